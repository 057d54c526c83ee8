// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One clock and one measured window for all jobs
 *
 * Each fio job keeps its own time: it starts when its buffers are ready, and
 * its ramp ends at the first completion after ramp_time. Windows then differ by
 * tens of milliseconds. A latency-sensitive job that outlives the others by
 * that much adds hundreds of fast samples to a few dozen slow ones.
 *
 * Given a board, each reporting group is a tenant of the conductor. Its jobs set
 * themselves up and wait to be started, and only completions in the board's
 * window are counted. Without a board nothing changes.
 */
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>

#include "fio.h"
#include "smalloc.h"
#include "board.h"
#include "window.h"

struct window_job {
	bool ready, left;
	uint32_t io_class;
	uint64_t delay, began;
	uint64_t ios[DDIR_RWDIR_CNT];
	uint64_t bytes[DDIR_RWDIR_CNT];
};

static struct board *board;

/* In shared memory, since jobs may be processes. */
static struct window_job *jobs;

static struct window_job *job_of(struct thread_data *td)
{
	return &jobs[td->thread_number - 1];
}

static struct board_tenant *tenant_of(struct thread_data *td)
{
	return &board->tenants[td->groupid];
}

void window_init(void)
{
	const char *fd = getenv(BOARD_VARIABLE);

	if (!fd)
		return;
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED,
		     atoi(fd), 0);
	jobs = scalloc(thread_number, sizeof(*jobs));
	if (board == MAP_FAILED || !jobs || groupid >= BOARD_MAX_TENANTS) {
		log_err("fio: cannot use the conductor's board\n");
		exit(1);
	}
	unsetenv(BOARD_VARIABLE);

	for_each_td(td) {
		/* fio would not set the job up until the delay had passed. */
		job_of(td)->delay = td->o.start_delay * 1000;
		td->o.start_delay = 0;
		board->jobs[td->thread_number - 1].tenant = td->groupid;
		tenant_of(td)->jobs_left++;
	} end_for_each();
	board->nr_jobs = thread_number;
}

static void report_ready(struct thread_data *td)
{
	if (!__atomic_exchange_n(&job_of(td)->ready, true, __ATOMIC_SEQ_CST) &&
	    __sync_add_and_fetch(&board->nr_ready, 1) == board->nr_jobs)
		kill(board->conductor, SIGUSR1);
}

void window_start(struct thread_data *td)
{
	struct board_tenant *tenant;
	struct window_job *job;
	uint64_t epoch;

	if (!board)
		return;

	job = job_of(td);
	tenant = tenant_of(td);
	/* Another job's exitall is not meant for one that has yet to start. */
	td_set_runstate(td, TD_SETTING_UP);
	report_ready(td);
	board_wait_while_paused(tenant);

	epoch = board_now() + job->delay;
	if (job->delay && board_state(tenant) != BOARD_STOPPED) {
		td->epoch = board_timespec(min(epoch, board->end));
		clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &td->epoch, NULL);
	}
	fio_gettime(&td->epoch, NULL);
	job->began = epoch + td->o.ramp_time * 1000;
	__sync_bool_compare_and_swap(&tenant->began, 0, job->began);
}

static void pause_job(struct thread_data *td)
{
	uint64_t since = board_now(), us;
	int ddir;

	io_u_quiesce(td);
	board_wait_while_paused(tenant_of(td));

	/* A job with a rate is not to catch up afterwards. */
	us = (board_now() - since) / 1000;
	for (ddir = 0; ddir < DDIR_RWDIR_CNT; ddir++) {
		td->rate_io_issue_bytes[ddir] += td->rate_bps[ddir] * (us / 1e6);
		td->last_usec[ddir] += us;
	}
}

/* Some engines put td->ioprio in each request, so the job does this itself. */
static void change_class(struct thread_data *td, uint32_t io_class)
{
	job_of(td)->io_class = io_class;
	td->ioprio = ioprio_value(io_class, td->o.ioprio, td->o.ioprio_hint);
	if (ioprio_set(IOPRIO_WHO_PROCESS, 0, io_class, td->o.ioprio,
		       td->o.ioprio_hint))
		td_verror(td, errno, "ioprio_set");
}

void window_obey(struct thread_data *td)
{
	struct board_tenant *tenant;

	if (!board)
		return;

	tenant = tenant_of(td);
	if (board_state(tenant) == BOARD_PAUSED)
		pause_job(td);
	if (board_state(tenant) == BOARD_STOPPED)
		fio_mark_td_terminate(td);
	else if (tenant->io_class != job_of(td)->io_class)
		change_class(td, tenant->io_class);
}

bool window_covers(const struct timespec *time)
{
	return !board || board_ns(time) - board->begin < board->end - board->begin;
}

static void add(struct board_totals *to, unsigned int bytes, uint64_t latency)
{
	__sync_fetch_and_add(&to->ios, 1);
	__sync_fetch_and_add(&to->bytes, bytes);
	__sync_fetch_and_add(&to->latency, latency);
}

bool window_count(struct thread_data *td, enum fio_ddir ddir,
		  unsigned int bytes, const struct timespec *started,
		  const struct timespec *completed)
{
	uint64_t latency = board_ns(completed) - board_ns(started), most;
	bool covered = window_covers(completed);
	struct board_tenant *tenant;

	if (!board || !ddir_rw(ddir))
		return covered;

	tenant = tenant_of(td);
	add(&tenant->totals, bytes, latency);
	while ((most = tenant->max_latency) < latency)
		__sync_bool_compare_and_swap(&tenant->max_latency, most, latency);

	if (covered) {
		int order = bytes > 1 ? 32 - __builtin_clz(bytes - 1) : 0;

		add(&tenant->shapes[ddir][order], bytes, latency);
		board->jobs[td->thread_number - 1].ios++;
		job_of(td)->ios[ddir]++;
		job_of(td)->bytes[ddir] += bytes;
	}
	return covered;
}

void window_finish(struct thread_data *td)
{
	uint64_t from, to;
	int ddir;

	if (!board)
		return;

	from = max(job_of(td)->began, board->begin);
	to = min(board_now(), board->end);
	for (ddir = 0; ddir < DDIR_RWDIR_CNT; ddir++) {
		uint64_t ios = job_of(td)->ios[ddir];

		td->ts.total_io_u[ddir] = ios;
		td->ts.io_bytes[ddir] = job_of(td)->bytes[ddir];
		td->ts.runtime[ddir] = ios ? (to - min(from, to)) / 1000000 ?: 1 : 0;
	}
	window_leave(td);
}

void window_leave(struct thread_data *td)
{
	if (!board)
		return;

	if (td->error) {
		board->failed = true;
		kill(board->conductor, SIGUSR1);
	}
	if (!__atomic_exchange_n(&job_of(td)->left, true, __ATOMIC_SEQ_CST) &&
	    !__sync_sub_and_fetch(&tenant_of(td)->jobs_left, 1))
		kill(board->conductor, SIGUSR1);
	report_ready(td);
}
