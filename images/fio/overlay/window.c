// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One measured window for all jobs, and for the device
 *
 * Each fio job keeps its own time: it starts when its buffers are ready, and
 * its ramp ends at the first completion after ramp_time. Windows then differ by
 * tens of milliseconds. A latency-sensitive job that outlives the others by
 * that much adds hundreds of fast samples to a few dozen slow ones.
 *
 * With FIO_WINDOW="WARMUP DURATION", in nanoseconds, jobs start together and
 * share an epoch. Only completions between WARMUP and WARMUP + DURATION are
 * counted, and QEMU's isa-meter samples the device at the same two instants.
 * Without the variable nothing changes.
 */
#include <stdio.h>
#include <stdlib.h>
#include <sys/io.h>

#include "fio.h"
#include "smalloc.h"
#include "window.h"

#define NSEC_PER_SEC	1000000000ULL
#define METER_PORT	0x520

/* Waiting jobs look this often, so all hear of a start twice as far ahead. */
#define POLL_NS		1000000

struct window_job {
	bool ready;
	uint64_t ios[DDIR_RWDIR_CNT];
	uint64_t bytes[DDIR_RWDIR_CNT];
};

static uint64_t warmup, duration;

/* In shared memory, since jobs may be processes. */
static struct {
	uint64_t epoch;
	struct window_job jobs[];
} *window;

static uint64_t to_ns(const struct timespec *time)
{
	return time->tv_sec * NSEC_PER_SEC + time->tv_nsec;
}

static uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return to_ns(&now);
}

static struct window_job *job_of(struct thread_data *td)
{
	return &window->jobs[td->thread_number - 1];
}

static uint64_t delay_until(uint64_t time)
{
	uint64_t now = now_ns();

	return time > now ? time - now : 0;
}

static void sample_at(uint64_t time)
{
	uint64_t delay = delay_until(time);

	outl(delay, METER_PORT);
	outl(delay >> 32, METER_PORT + 4);
}

/* Jobs that fio holds back, as for startdelay, are not waited for. */
static bool all_ready(void)
{
	for_each_td(td) {
		if (td->runstate != TD_NOT_CREATED &&
		    td->runstate < TD_EXITED && !job_of(td)->ready)
			return false;
	} end_for_each();
	return true;
}

void window_init(void)
{
	const char *spec = getenv("FIO_WINDOW");

	if (!spec)
		return;
	if (sscanf(spec, "%" SCNu64 " %" SCNu64, &warmup, &duration) != 2) {
		log_err("fio: FIO_WINDOW is not two numbers\n");
		exit(1);
	}
	window = scalloc(1, sizeof(*window) +
			 thread_number * sizeof(window->jobs[0]));
	if (!window || ioperm(METER_PORT, 12, 1)) {
		log_err("fio: cannot set up the window: %s\n", strerror(errno));
		exit(1);
	}
}

void window_start(struct thread_data *td)
{
	uint64_t epoch;

	if (!window || window->epoch)
		return;

	job_of(td)->ready = true;
	while (!window->epoch && !all_ready())
		usleep(POLL_NS / 1000);

	epoch = now_ns() + 2 * POLL_NS;
	if (__sync_bool_compare_and_swap(&window->epoch, 0, epoch)) {
		outl(delay_until(epoch), METER_PORT + 8);
		sample_at(epoch + warmup);
		sample_at(epoch + warmup + duration);
	}

	td->epoch.tv_sec = window->epoch / NSEC_PER_SEC;
	td->epoch.tv_nsec = window->epoch % NSEC_PER_SEC;
	while (now_ns() < window->epoch)
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &td->epoch, NULL);
}

bool window_covers(const struct timespec *time)
{
	return !window || to_ns(time) - (window->epoch + warmup) < duration;
}

void window_count(struct thread_data *td, enum fio_ddir ddir,
		  unsigned int bytes)
{
	if (window && ddir_rw(ddir)) {
		job_of(td)->ios[ddir]++;
		job_of(td)->bytes[ddir] += bytes;
	}
}

void window_finish(struct thread_data *td)
{
	int ddir;

	if (!window)
		return;

	for (ddir = 0; ddir < DDIR_RWDIR_CNT; ddir++) {
		uint64_t ios = job_of(td)->ios[ddir];

		td->ts.total_io_u[ddir] = ios;
		td->ts.io_bytes[ddir] = job_of(td)->bytes[ddir];
		td->ts.runtime[ddir] = ios ? (duration + 999999) / 1000000 : 0;
	}
}
