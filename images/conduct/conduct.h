/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef CONDUCT_H
#define CONDUCT_H

#include <signal.h>
#include <stdbool.h>
#include <stdio.h>

#include "../fio/overlay/board.h"
#include "../guest.h"

#define NEVER	UINT64_MAX

enum action { START, PAUSE, RESUME, STOP, IONICE };

struct event {
	uint64_t at;		/* after the start of the warm-up */
	uint64_t every;		/* or 0 for once */
	enum action action;
	int tenant, argument;
};

struct command_thread {
	pid_t pid;		/* which is also its session */
	bool ended;
};

struct tenant {
	char *name;
	struct board_tenant *shared;
	int io_class;
	bool awaited;		/* the run ends when all such have */
	int *after, nr_after;	/* it waits for these to end */

	bool started, paused;
	uint64_t start;		/* when the timetable starts it */

	/* For a command */
	char **scripts;
	struct command_thread *threads;
	int nr_scripts;
	char *setup;
	pid_t setup_pid;	/* while that runs */
	bool has_daemons;
	FILE *failures;		/* of its daemons, until it is stopped */

	/* To count a command */
	bool counting;		/* since it was first let run */
	uint64_t cpu_before, cpu_ns;
	int timer;		/* the kernel's, or -1 to use io.stat and these: */
	struct board_totals inherited;	/* from its cgroup's earlier users */
	struct board_totals before[BOARD_DIRECTIONS];	/* its active time */
	struct board_counts counts;
};

struct plan {
	uint64_t warmup, duration;
	uint64_t interval;	/* between samples; 0 in a live guest */
	char *job_file;		/* fio's, which has the first tenants */
	struct tenant tenants[BOARD_MAX_TENANTS];
	int nr_tenants;
	struct event *events;
	int nr_events;
};

extern struct board *board;
extern struct plan plan;

#define for_each_tenant(t) \
	for (struct tenant *t = plan.tenants; t < plan.tenants + plan.nr_tenants; t++)

#define for_each_job(job) \
	for (struct board_job *job = board->jobs; job < board->jobs + board->nr_jobs; job++)

static inline uint64_t earlier(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

static inline uint64_t larger(uint64_t a, uint64_t b)
{
	return a > b ? a : b;
}

static inline void add_totals(struct board_totals *to, const struct board_totals *from)
{
	to->ios += from->ios;
	to->bytes += from->bytes;
	to->latency += from->latency;
}

static inline bool count_is_timed(const struct tenant *t)
{
	return t->nr_scripts && t->timer >= 0;
}

static inline uint64_t delay_until(uint64_t time)
{
	return time - earlier(time, board_now());
}

/* plan.c */
void read_plan(const char *path);
bool parse_action(const char *text, struct event *event);

/* command.c. @changes is an inotify descriptor, on which the conductor waits. */
void command_start_setup(struct tenant *t, const sigset_t *blocked);
void command_spawn(struct tenant *t, const sigset_t *blocked, int changes);
void command_check_daemons(struct tenant *t);
void command_reap(struct tenant *t, pid_t pid, int status);
void command_set_state(struct tenant *t, enum board_state state);
void command_set_class(struct tenant *t);
bool command_lingers(struct tenant *t, int changes);
void command_kill(struct tenant *t);

/* count.c */
void count_open(struct tenant *t);
void count_set_window(struct tenant *t);
void count_follow_state(struct tenant *t);
void count_sample(struct tenant *t, uint64_t time, struct board_progress *sample);
void count_report(FILE *out, struct tenant *t, struct board_job *sum);

/* memory.c */
void memory_read(void);
void memory_report(FILE *out);

/* meter.c */
void meter_open(void);
void meter_watch_jobs(void);
void meter_start_at(uint64_t time);
void meter_count_at(uint64_t time);
void meter_sample_every(uint64_t interval);
void meter_read_gauges(void);

/* report.c */
void report_sample(FILE *out, uint64_t time, uint64_t epoch);
void report_end(FILE *out, uint64_t epoch);

#endif
