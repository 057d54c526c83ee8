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
	pid_t *pids;
	int nr_scripts;
	struct board_totals totals;	/* so far */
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

static inline uint64_t delay_until(uint64_t time)
{
	return time - earlier(time, board_now());
}

/* plan.c */
void read_plan(const char *path);
bool parse_action(const char *text, struct event *event);

/* command.c */
void command_spawn(struct tenant *t, const sigset_t *blocked);
bool command_reap(struct tenant *t, pid_t pid, int status);
void command_set_state(struct tenant *t, enum board_state state);
void command_set_class(struct tenant *t);
void command_kill(struct tenant *t);
void command_count(struct tenant *t, uint64_t time);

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
