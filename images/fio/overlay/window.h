/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef FIO_WINDOW_H
#define FIO_WINDOW_H

#include "fio.h"

/* In the main thread, once the jobs are known. */
void window_init(void);

/* First thing in each thread that works for the job. */
void window_enter(struct thread_data *td);

/* The job is set up. Returns when it may start. */
void window_start(struct thread_data *td);

/* Before each request. Waits while the job is paused, and may end it. */
void window_obey(struct thread_data *td);

/* A request is about to be submitted. If it is late, later ones are put off too. */
void window_pace(struct thread_data *td, const struct io_u *io_u);

/* The job has ended, in whichever way. May be called more than once. */
void window_leave(struct thread_data *td);

/* A request has completed or failed. @time is NULL for now. */
void window_complete(struct thread_data *td, const struct io_u *io_u,
		     const struct timespec *time);

/* Returns whether @time is in the job's active time. */
bool window_covers(struct thread_data *td, const struct timespec *time);

/* Count a request if it completed in the job's active time, and return whether it did. */
bool window_count(struct thread_data *td, enum fio_ddir ddir,
		  unsigned int bytes, const struct timespec *started,
		  const struct timespec *completed);

/* fio has discarded the job's statistics so far. */
void window_restart(struct thread_data *td);

/* Make the job's totals those of its active time. */
void window_finish(struct thread_data *td);

#endif
