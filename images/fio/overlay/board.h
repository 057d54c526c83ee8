/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The memory that the conductor shares with the tenants
 *
 * The conductor says when each tenant runs, at which priority, and when its
 * requests count. fio's jobs obey, and add up their requests here. Times are
 * nanoseconds of CLOCK_MONOTONIC.
 *
 * Each job counts in a page of its own, and the conductor sums a tenant's jobs.
 * Counters that jobs shared would be contention that stock fio does not have.
 */
#ifndef BOARD_H
#define BOARD_H

#include <limits.h>
#include <linux/futex.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define BOARD_VARIABLE		"FIO_BOARD"	/* names its descriptor */
#define BOARD_MAX_TENANTS	1024
#define BOARD_MAX_JOBS		4096
#define BOARD_DIRECTIONS	3		/* read, write and trim */
#define BOARD_SYNC		BOARD_DIRECTIONS
#define BOARD_ORDERS		33
#define BOARD_PAGE_SIZE		4096

#define NSEC_PER_SEC		1000000000ULL

enum board_state { BOARD_PAUSED, BOARD_RUNNING, BOARD_STOPPED };

struct board_totals {
	uint64_t ios, bytes, latency;
};

struct board_tenant {
	/* The conductor's */
	uint32_t state;		/* a futex */
	uint32_t io_class;	/* 0 until it is changed */
	bool catches_up;	/* with its rate after a stall, as stock fio does */
	uint64_t released;	/* when it was first let run, or 0 */
	uint64_t end;		/* when it stops or stopped, if that is known */

	uint32_t jobs_left;
};

/* What a sample reads of a job. QEMU's hw/misc/meter.c knows this layout. */
struct board_progress {
	uint64_t tenant;
	struct board_totals totals;	/* so far; a trim adds no bytes */
	uint64_t max_latency[2];	/* since a sample last cleared it, and a dummy */
};

/* What a job did in its active time, which count.c defines */
struct board_counts {
	struct board_totals completed[BOARD_DIRECTIONS];

	/* Those of them that were submitted earlier, with the time waited by then */
	struct board_totals early[BOARD_DIRECTIONS];

	/* In flight at its end, and the longest wait of those in each direction */
	uint64_t in_flight;
	uint64_t longest_wait[BOARD_SYNC + 1];

	uint64_t failed_outside;	/* requests that failed at another time */
	uint64_t abandoned;		/* requests that the job never reaped */
};

struct board_job {
	_Alignas(BOARD_PAGE_SIZE) struct board_progress progress;
	uint32_t depth;		/* the most requests that it has in flight */
	bool direct;		/* its requests, and no others, go to a drive */
	uint64_t largest;	/* request, in bytes */
	uint64_t lead;		/* from the tenant's release to its active time */
	struct board_counts counts;

	/* In the window, by direction and by the size's logarithm, rounded up */
	struct board_totals shapes[BOARD_DIRECTIONS][BOARD_ORDERS];

	/* Failed in the window or ended after it, so the drive may have counted them */
	struct board_totals unsettled[BOARD_DIRECTIONS];
};

struct board {
	int wake_fd;		/* the eventfd that tells the conductor of a ready or ended tenant */
	uint16_t account_port;	/* to which each thread writes its tenant, or 0 */
	uint64_t begin, end;	/* the window */

	uint32_t nr_jobs, nr_ready;
	uint32_t failed;
	struct board_tenant tenants[BOARD_MAX_TENANTS];
	struct board_job jobs[BOARD_MAX_JOBS];
};

static inline uint64_t board_ns(const struct timespec *time)
{
	return time->tv_sec * NSEC_PER_SEC + time->tv_nsec;
}

static inline struct timespec board_timespec(uint64_t ns)
{
	return (struct timespec) { ns / NSEC_PER_SEC, ns % NSEC_PER_SEC };
}

static inline uint64_t board_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return board_ns(&now);
}

static inline enum board_state board_state(const struct board_tenant *tenant)
{
	return __atomic_load_n(&tenant->state, __ATOMIC_ACQUIRE);
}

static inline void board_set_state(struct board_tenant *tenant,
				   enum board_state state)
{
	__atomic_store_n(&tenant->state, state, __ATOMIC_RELEASE);
	syscall(SYS_futex, &tenant->state, FUTEX_WAKE, INT_MAX, NULL);
}

static inline void board_wait_while_paused(struct board_tenant *tenant)
{
	while (board_state(tenant) == BOARD_PAUSED)
		syscall(SYS_futex, &tenant->state, FUTEX_WAIT, BOARD_PAUSED, NULL);
}

#endif
