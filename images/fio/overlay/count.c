// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Which requests count
 *
 * A job's active time is the part of the board's window in which its tenant
 * runs. It begins at the tenant's release, plus the job's startdelay and
 * ramp_time, and ends when the tenant is stopped or has done its work. The job's
 * statistics are those of the requests that complete in that time.
 *
 * A request that is in flight at the end is in no statistic, however long it has
 * waited. fio reaps it all the same, and its times then show that it was in
 * flight. So a submission costs nothing here.
 *
 * A completion takes no locked instruction, unless the job has workers.
 */
#include <stdlib.h>
#include <string.h>

#include "lib/pow2.h"
#include "window-job.h"
#include "window.h"

/* Under direct=1, these complete a request only after the drive has. */
static const char *const direct_engines[] = {
	"libaio", "io_uring", "posixaio", "sync", "psync", "vsync", "pvsync", "pvsync2", NULL,
};

static bool is_namespace(const char *name)
{
	char path[PATH_MAX];

	return realpath(name, path) &&
	       (!strncmp(path, "/dev/nvme", 9) || !strncmp(path, "/dev/ng", 7));
}

static bool sets_option(struct thread_data *td, const char *name)
{
	struct flist_head *entry;

	flist_for_each(entry, &td->opt_list) {
		if (!strcmp(flist_entry(entry, struct print_option, list)->name, name))
			return true;
	}
	return false;
}

static bool engine_is_direct(struct thread_data *td)
{
	/* write_mode sends no data, and an odd size includes metadata. */
	if (!strcmp(td->io_ops->name, "io_uring_cmd"))
		return !sets_option(td, "write_mode") &&
		       !sets_option(get_global_options(), "write_mode") &&
		       is_power_of_2(td_max_bs(td));

	for (const char *const *name = direct_engines; *name; name++) {
		if (!strcmp(td->io_ops->name, *name))
			return td->o.odirect;
	}
	return false;
}

static bool is_direct(struct thread_data *td)
{
	struct fio_file *f;
	unsigned int i;

	/* verify_only counts writes that it never makes; the others make I/O uncounted. */
	if (td->o.verify_only || td->o.pre_read || td->o.exec_prerun || td->o.exec_postrun)
		return false;
	/* Its namespaces have no device file. With metadata, a request is not all data. */
	if (!strcmp(td->io_ops->name, "spdk"))
		return is_power_of_2(td_max_bs(td));
	for_each_file(td, f, i) {
		if (!is_namespace(f->file_name))
			return false;
	}
	return td->files_index && engine_is_direct(td);
}

void count_describe(struct thread_data *td)
{
	struct board_job *shared = job_of(td)->shared;

	shared->depth = td->o.iodepth;
	shared->direct = is_direct(td);
}

static uint64_t active_until(const struct window_job *job)
{
	return min(job->tenant->end, board->end);
}

static bool is_active(const struct window_job *job, uint64_t time)
{
	return time >= job->from && time < active_until(job);
}

static void add(bool atomic, uint64_t *to, uint64_t amount)
{
	if (fio_unlikely(atomic))
		__sync_fetch_and_add(to, amount);
	else
		*to += amount;
}

static void add_request(bool atomic, struct board_totals *to, uint64_t bytes,
			uint64_t latency)
{
	add(atomic, &to->ios, 1);
	add(atomic, &to->bytes, bytes);
	add(atomic, &to->latency, latency);
}

static void raise_to(bool atomic, uint64_t *most, uint64_t value)
{
	uint64_t old;

	if (fio_unlikely(atomic)) {
		while ((old = *most) < value)
			__sync_bool_compare_and_swap(most, old, value);
	} else if (*most < value) {
		*most = value;
	}
}

/*
 * A sample clears the maximum. A lesser latency goes to the dummy, without a
 * branch, so the job runs the same instructions however often it is sampled.
 */
static void note_latency(bool atomic, struct board_progress *progress, uint64_t latency)
{
	uint64_t *most = progress->max_latency;

	if (fio_unlikely(atomic))
		raise_to(true, most, latency);
	else
		most[latency <= most[0]] = latency;
}

static void count_in_flight(struct window_job *job, enum fio_ddir ddir,
			    uint64_t started, uint64_t completed)
{
	struct board_counts *counts = &job->shared->counts;
	uint64_t wait = min(completed, board->end) - started;
	bool atomic = job->has_workers;

	add(atomic, &counts->in_flight, 1);
	/* No latency figure covers syncs, so one matters only if it seems stuck. */
	if (ddir_rw(ddir))
		raise_to(atomic, &counts->longest_wait[ddir], wait);
	else if (wait > job->longest_sync)
		raise_to(atomic, &counts->longest_wait[BOARD_SYNC], wait);
}

/* The timeline covers the whole run, and the drive's counters the whole window. */
static void count_for_run(bool atomic, struct board_job *shared, const struct io_u *io_u,
			  uint64_t completed, uint64_t latency)
{
	uint64_t bytes = io_u->xfer_buflen - (io_u->error ? 0 : io_u->resid);
	int order = bytes > 1 ? min(64 - __builtin_clzll(bytes - 1), BOARD_ORDERS - 1) : 0;

	if (!io_u->error) {
		add_request(atomic, &shared->progress.totals,
			    io_u->ddir == DDIR_TRIM ? 0 : bytes, latency);
		note_latency(atomic, &shared->progress, latency);
	}
	if (completed < board->begin)
		return;
	if (io_u->error || completed >= board->end)
		add_request(atomic, &shared->unsettled[io_u->ddir], bytes, latency);
	else
		add_request(atomic, &shared->shapes[io_u->ddir][order], bytes, latency);
}

void window_complete(struct thread_data *td, const struct io_u *io_u,
		     const struct timespec *time)
{
	uint64_t started, completed;
	struct window_job *job;

	if (!board || td_ioengine_flagged(td, FIO_NOSTATS))
		return;

	job = job_of(td);
	started = board_ns(&io_u->start_time);
	completed = time ? board_ns(time) : board_now();
	if (completed >= active_until(job) && started < active_until(job))
		count_in_flight(job, io_u->ddir, started, completed);
	if (io_u->error && !is_active(job, completed))
		add(job->has_workers, &job->shared->counts.failed_outside, 1);

	job->last_latency = completed - started;
	if (ddir_rw(io_u->ddir))
		count_for_run(job->has_workers, job->shared, io_u, completed, completed - started);
	else
		raise_to(job->has_workers, &job->longest_sync, completed - started);
}

bool window_covers(struct thread_data *td, const struct timespec *time)
{
	return !board || is_active(job_of(td), board_ns(time));
}

bool window_count(struct thread_data *td, enum fio_ddir ddir,
		  unsigned int bytes, const struct timespec *started,
		  const struct timespec *completed)
{
	uint64_t since = board_ns(started), until = board_ns(completed);
	struct window_job *job;

	if (!board)
		return true;

	job = job_of(td);
	if (!is_active(job, until))
		return false;
	if (ddir_rw(ddir)) {
		struct board_counts *counts = &job->shared->counts;
		bool atomic = job->has_workers;

		add_request(atomic, &counts->completed[ddir], bytes, until - since);
		if (since < job->from)
			add_request(atomic, &counts->early[ddir], bytes, job->from - since);
	}
	return true;
}

void window_restart(struct thread_data *td)
{
	struct window_job *job;
	uint64_t now;

	if (!board || td->parent)
		return;

	job = job_of(td);
	memset(job->shared->counts.completed, 0, sizeof(job->shared->counts.completed));
	memset(job->shared->counts.early, 0, sizeof(job->shared->counts.early));

	/* latency_target measures only its last round. The end of a ramp is known. */
	if (td->latency_end_run) {
		now = board_now();
		job->shared->lead = now - job->tenant->released;
		job->from = max(now, board->begin);
	}
}

void window_finish(struct thread_data *td)
{
	struct board_counts *counts;
	struct window_job *job;
	struct io_u *io_u;
	uint64_t until, ms;
	int i;

	if (!board)
		return;

	job = job_of(td);
	counts = &job->shared->counts;
	until = min(job->left_at, active_until(job));
	ms = (until - min(job->from, until)) / 1000000 ?: 1;
	for_each_rw_ddir(ddir) {
		td->ts.total_io_u[ddir] = counts->completed[ddir].ios;
		td->ts.io_bytes[ddir] = counts->completed[ddir].bytes;
		td->ts.runtime[ddir] = counts->completed[ddir].ios ? ms : 0;
	}

	/* Only now, since an iolog that is read in chunks raises it. */
	job->shared->largest = td_max_bs(td);
	io_u_qiter(&td->io_u_all, io_u, i)
		counts->abandoned += (io_u->flags & (IO_U_F_FLIGHT | IO_U_F_FREE)) == IO_U_F_FLIGHT;
}
