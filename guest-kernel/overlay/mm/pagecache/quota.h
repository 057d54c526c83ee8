/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef PAGECACHE_QUOTA_H
#define PAGECACHE_QUOTA_H

#include <linux/types.h>

/* All sizes are in pages. */

/* Programs need a few pages at once to make progress, so a lower limit acts as this. */
#define QUOTA_MIN_LIMIT		64UL

/* Few enough to keep a pause for reclaim short. */
#define QUOTA_MAX_BATCH		256UL

/* A part of a limit is a fraction of this. */
#define QUOTA_WHOLE		(1U << 24)

unsigned long quota_batch(unsigned long limit);
long quota_credit(unsigned long limit, unsigned long usage);
unsigned long quota_largest_folio(unsigned long limit);
u32 quota_part(u32 part, unsigned int weight, u64 weights);
unsigned long quota_dirty(unsigned long limit, u32 part);

/* The search for the cgroup that has most pages for its weight. Zero it to begin. */
struct quota_victim {
	void *owner;
	unsigned long pages;
	unsigned int weight;
};

void quota_consider(struct quota_victim *victim, void *owner, unsigned long pages,
		    unsigned int weight);

#endif
