/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the parts of the command "iceclave" share
 */
#ifndef TOOL_H
#define TOOL_H

#include <err.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <iceclave.h>

#include "../sdk/runtime.h"

enum {
	EXIT_ANSWER = 1,	/* the program returned an error, or the answers differ */
	EXIT_USAGE,
	EXIT_SYSTEM,		/* the drive refused the program, or a system call failed */
	EXIT_ABORTED = 10,	/* plus the reason */
};

#define must(call) ({					\
	long ret_ = (call);				\
	if (ret_ < 0)					\
		err(EXIT_SYSTEM, "%s", #call);		\
	ret_;						\
})

/* What one TEE, or one process, reads and answers. */
struct part {
	struct iceclave_input input;
	struct IceClaveReport report;
	char *output;
};

struct work {
	const char *name;		/* of the program */
	struct iceclave_job job;	/* without extents */
	struct part parts[ICECLAVE_MAX_TEES];
	int nr_parts;
	uint64_t ns;			/* that the last run took */
};

/* A place to run a program. */
struct place {
	const char *suffix;		/* of the program's file */
	const char *where, *worker;	/* for messages */
	bool is_drive;
	void (*load)(struct work *work, const char *path);
	/* Fills in the parts' reports and outputs. Returns false if a signal stopped it. */
	bool (*run)(struct work *work);
};

extern const struct place in_drive, on_host;

/* The signal that asked the command to stop, or 0 */
extern sig_atomic_t stop_signal;

struct answer {
	char *text;
	size_t size;
};

/* The sums over all runs and parts */
struct figures {
	uint64_t runs, ns, max_ns;
	struct IceClaveReport sums;
};

struct answer merge_outputs(const struct work *work);
void add_figures(struct figures *figures, const struct work *work);
void print_figures(const struct figures *figures, const struct work *work,
		   const struct place *place, struct answer answer);
void print_info(const char *device);
void generate(const char *kind, const char *path, uint64_t offset, uint64_t size, uint64_t seed);

static inline void *allocated(void *memory)
{
	if (!memory)
		errx(EXIT_SYSTEM, "out of memory");
	return memory;
}

static inline uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

static inline bool succeeded(const struct part *part)
{
	return part->report.state == ICECLAVE_DONE && !part->report.exit_code;
}

#endif
