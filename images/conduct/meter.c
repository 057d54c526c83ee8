// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the conductor asks of QEMU's isa-meter
 *
 * Where there is no such device, the writes go nowhere.
 */
#include <sys/io.h>
#include <sys/uio.h>

#include "conduct.h"

static void write_wide(int port, uint64_t value)
{
	outl(value, METER_LOW);
	outl(value >> 32, port);
}

void meter_open(void)
{
	must(ioperm(METER_LOW, METER_PORTS, 1));
}

/*
 * The meter keeps physical addresses, and compaction moves even a locked page.
 * It cannot move one that a pipe refers to, so the pipe stays open and unread.
 */
static void pin(void *start, size_t size)
{
	struct iovec pages = { start, size };
	int ends[2];

	must(pipe2(ends, O_CLOEXEC));
	must(fcntl(ends[1], F_SETPIPE_SZ, size));
	if (must(vmsplice(ends[1], &pages, 1, SPLICE_F_NONBLOCK)) != (long)size)
		errx(1, "the board does not fit in a pipe");
}

void meter_watch_jobs(void)
{
	pin(board->jobs, board->nr_jobs * sizeof(*board->jobs));
	for_each_job(job)
		write_wide(METER_RECORD, (uintptr_t)&job->progress);
	write_wide(METER_PHASE, plan.warmup);
}

void meter_start_at(uint64_t time)
{
	outl(delay_until(time), METER_START);
}

void meter_count_at(uint64_t time)
{
	write_wide(METER_COUNTERS, delay_until(time));
}

/* An @interval of 0 ends the samples, and the meter forgets the jobs. */
void meter_sample_every(uint64_t interval)
{
	write_wide(METER_INTERVAL, interval);
}

void meter_read_gauges(void)
{
	outl(0, METER_GAUGES);
}
