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
 * themselves up and wait to be started, and then pause and stop when told to.
 * count.c says which of their requests count. Without a board nothing changes.
 */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/io.h>
#include <sys/mman.h>

#include "fio.h"
#include "window-job.h"
#include "window.h"

/* A job with a rate always makes up this much lost time: no sleep ends on time. */
#define CATCH_UP_US		200

/* Poisson arrivals bunch. At half load, fewer than 1 in 200 wait behind this many. */
#define POISSON_BACKLOG		8

/* What fio has open besides the jobs' files, at most: in all, and for each job. */
#define OWN_DESCRIPTORS		24
#define ENGINE_DESCRIPTORS	2

struct board *board;
struct window_job *window_jobs;

/*
 * A job opens its files at its first requests. If that outgrows the table of
 * descriptors, all threads that open one wait for an RCU grace period of 10 ms
 * or more. So grow it now.
 */
static void reserve_descriptors(int fd)
{
	long count = OWN_DESCRIPTORS;

	for_each_td(td) {
		count += td->o.nr_files + ENGINE_DESCRIPTORS;
	} end_for_each();
	close(fcntl(fd, F_DUPFD, min(count, sysconf(_SC_OPEN_MAX) - 1)));
}

void window_init(void)
{
	const char *fd = getenv(BOARD_VARIABLE);

	if (!fd)
		return;
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED,
		     atoi(fd), 0);
	window_jobs = mmap(NULL, thread_number * sizeof(*window_jobs), PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (board == MAP_FAILED || window_jobs == MAP_FAILED || groupid >= BOARD_MAX_TENANTS) {
		log_err("fio: cannot use the conductor's board\n");
		exit(1);
	}
	reserve_descriptors(atoi(fd));
	unsetenv(BOARD_VARIABLE);

	for_each_td(td) {
		struct window_job *job = job_of(td);

		job->shared = &board->jobs[td->thread_number - 1];
		job->shared->progress.tenant = td->groupid;
		job->tenant = &board->tenants[td->groupid];
		job->tenant->jobs_left++;
		job->has_workers = td->o.io_submit_mode == IO_MODE_OFFLOAD;

		/* fio would not set the job up until the delay had passed. */
		job->delay = td->o.start_delay * 1000;
		td->o.start_delay = 0;
		job->shared->lead = job->delay + td->o.ramp_time * 1000;
	} end_for_each();
	board->nr_jobs = thread_number;

	/* A job whose files could not be set up has ended already. */
	for_each_td(td) {
		if (td->runstate >= TD_EXITED)
			window_leave(td);
	} end_for_each();
}

/* Have QEMU book this thread's CPU time to its tenant, unless fio has given up root. */
void window_enter(struct thread_data *td)
{
	if (!board || !board->account_port || ioperm(board->account_port, 4, 1))
		return;
	outl(td->groupid, board->account_port);
	/* A thread that has access to a port is slower to switch to. */
	ioperm(board->account_port, 4, 0);
}

/* Not with a signal, which a job that has changed its uid may not send. */
static void wake_conductor(void)
{
	eventfd_write(board->wake_fd, 1);
}

static void report_ready(struct thread_data *td)
{
	if (!__atomic_exchange_n(&job_of(td)->ready, true, __ATOMIC_SEQ_CST) &&
	    __sync_add_and_fetch(&board->nr_ready, 1) == board->nr_jobs)
		wake_conductor();
}

void window_start(struct thread_data *td)
{
	struct board_tenant *tenant;
	struct window_job *job;
	uint64_t epoch;

	if (!board)
		return;

	job = job_of(td);
	tenant = job->tenant;
	count_describe(td);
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
	job->from = max(tenant->released + job->shared->lead, board->begin);
}

/* Move the job's schedule on, as if it had kept to its rate for @us. */
static void skip_time(struct thread_data *td, enum fio_ddir ddir, uint64_t us)
{
	td->rate_io_issue_bytes[ddir] += td->rate_bps[ddir] * (us / 1e6);
	td->rate_next_io_time[ddir] += us;
	td->last_usec[ddir] += us;
}

/*
 * fio waits for all of a job's requests before it sleeps, and so keeps several in
 * flight only by falling a latency behind and catching up. Leave room for that,
 * going by the latency before the last wait: the last may have been a stall.
 */
static uint64_t allowed_lag(struct thread_data *td, enum fio_ddir ddir)
{
	double interval = td->o.max_bs[ddir] * 1e6 / td->rate_bps[ddir];
	uint64_t queue = (td->o.iodepth - 1) * interval;
	uint64_t us = CATCH_UP_US + min(queue, 2 * job_of(td)->usual_latency / 1000);

	if (td->o.rate_process == RATE_PROCESS_POISSON)
		us += POISSON_BACKLOG * interval;
	return us;
}

/* After a stall, fio would run flat out until its average was the rate again. */
void window_pace(struct thread_data *td, const struct io_u *io_u)
{
	enum fio_ddir ddir = io_u->ddir;
	struct window_job *job;
	uint64_t now, limit;

	if (!board || !ddir_rw(ddir) || !td->rate_bps[ddir])
		return;

	job = job_of(td);
	now = utime_since(&td->epoch, &io_u->start_time);
	limit = td->rate_next_io_time[ddir] + allowed_lag(td, ddir);
	if (now > limit && !job->tenant->catches_up)
		skip_time(td, ddir, now - limit);
	job->usual_latency = job->last_latency;
}

static void pause_job(struct thread_data *td)
{
	uint64_t since = board_now(), us;

	io_u_quiesce(td);
	board_wait_while_paused(job_of(td)->tenant);

	/* No job with a rate is to catch up after a pause. */
	us = (board_now() - since) / 1000;
	for_each_rw_ddir(ddir)
		skip_time(td, ddir, us);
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
	struct window_job *job;

	if (!board)
		return;

	job = job_of(td);
	tenant = job->tenant;
	if (board_state(tenant) == BOARD_PAUSED)
		pause_job(td);
	if (board_state(tenant) == BOARD_STOPPED)
		fio_mark_td_terminate(td);
	else if (tenant->io_class != job->io_class)
		change_class(td, tenant->io_class);
}

void window_leave(struct thread_data *td)
{
	struct window_job *job;

	/* A worker of io_submit_mode=offload is not a job. */
	if (!board || td->parent)
		return;

	job = job_of(td);
	if (td->error) {
		board->failed = true;
		wake_conductor();
	}
	if (!__atomic_exchange_n(&job->left, true, __ATOMIC_SEQ_CST)) {
		job->left_at = board_now();
		if (!__sync_sub_and_fetch(&job->tenant->jobs_left, 1))
			wake_conductor();
	}
	report_ready(td);
}
