/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef PAGECACHE_BUCKET_H
#define PAGECACHE_BUCKET_H

#include <linux/list.h>
#include <linux/sizes.h>
#include <linux/time64.h>
#include <linux/types.h>

/* Large enough to be worth a wake-up, and small beside what a slow drive writes in a second. */
#define BUCKET_ROUND		SZ_1M

/* In rounds. A contender that stumbles does not stop the others at once. */
#define BUCKET_DEPTH		4

/* Time in writes excuses this many times as much outside them. */
#define BUCKET_PATIENCE_RATE	4

/* What 2 ms of writing earn: more than a paced writer does between two sleeps. */
#define BUCKET_MIN_PATIENCE	(8 * NSEC_PER_MSEC)

/* The longest that the others wait for a contender that is busy with something else. */
#define BUCKET_MAX_PATIENCE	(250 * NSEC_PER_MSEC)

/* A write that lasts this long is stuck. balance_dirty_pages() pauses for 200 ms at most. */
#define BUCKET_STUCK		(500 * NSEC_PER_MSEC)

/* A cgroup's bucket. Its siblings' are on the same list, and the caller locks them all. */
struct bucket {
	struct list_head node;
	unsigned int weight;
	s64 tokens;		/* bytes; negative in debt */
	unsigned int waiters;	/* tasks that wait for the debt to be paid */

	unsigned int writers;	/* tasks in a write, the waiters included */
	u64 patience;		/* ns */
	u64 now;		/* when @patience was brought up to date */
	u64 spent_at;
	bool asleep;		/* for the caller to set before a deal */
	bool contends;		/* as of the last deal */
};

void bucket_enter(struct bucket *bucket, u64 now);
void bucket_leave(struct bucket *bucket, u64 now);
void bucket_spend(struct bucket *bucket, u64 now, s64 bytes);
void bucket_deal(struct list_head *buckets, u64 now);

#endif
