/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What window.c and count.c share
 */
#ifndef FIO_WINDOW_JOB_H
#define FIO_WINDOW_JOB_H

#include "fio.h"
#include "board.h"

/* Aligned, so that no two jobs write to one cache line. */
struct window_job {
	_Alignas(64) struct board_job *shared;
	struct board_tenant *tenant;
	bool ready, left;
	bool has_workers;	/* so several threads count for it */
	uint32_t io_class;
	uint64_t delay;		/* its start_delay */
	uint64_t from, left_at;
	uint64_t longest_sync;
	uint64_t last_latency;
	uint64_t usual_latency;	/* what that was at the previous submission */
};

extern struct board *board;

/* In shared memory, since jobs may be processes. */
extern struct window_job *window_jobs;

/* The workers of io_submit_mode=offload act for their parent. */
static inline struct window_job *job_of(const struct thread_data *td)
{
	return &window_jobs[(td->parent ?: td)->thread_number - 1];
}

/* Describe the job on the board, for the host's check of the counts. */
void count_describe(struct thread_data *td);

#endif
