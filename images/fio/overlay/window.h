/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef FIO_WINDOW_H
#define FIO_WINDOW_H

struct thread_data;

/* Before any job starts. */
void window_init(void);

/* A job is ready for I/O. Returns when all are, with its epoch set. */
void window_start(struct thread_data *td);

/* Whether something that happens at @time is measured. */
bool window_covers(const struct timespec *time);

void window_count(struct thread_data *td, enum fio_ddir ddir,
		  unsigned int bytes);

/* Replace the job's totals with those of the window. */
void window_finish(struct thread_data *td);

#endif
