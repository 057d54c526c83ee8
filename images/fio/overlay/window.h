/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef FIO_WINDOW_H
#define FIO_WINDOW_H

#include "fio.h"

/* In the main thread, once the jobs are known. */
void window_init(void);

/* The job is set up. Returns when it may start. */
void window_start(struct thread_data *td);

/* Before each request. Waits while the job is paused, and may end it. */
void window_obey(struct thread_data *td);

bool window_covers(const struct timespec *time);

/* Returns whether the request completed in the window. */
bool window_count(struct thread_data *td, enum fio_ddir ddir,
		  unsigned int bytes, const struct timespec *started,
		  const struct timespec *completed);

/* Make the job's totals those of the window. */
void window_finish(struct thread_data *td);

/* The job has ended, in whichever way. May be called more than once. */
void window_leave(struct thread_data *td);

#endif
