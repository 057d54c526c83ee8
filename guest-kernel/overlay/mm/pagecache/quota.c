// SPDX-License-Identifier: GPL-2.0-only
/*
 * The arithmetic of a limit, and of its division among weighted cgroups
 *
 * Reclaim takes from whichever sibling has most pages for its weight. Under a
 * limit of 400 MiB, cgroups with the weights 100 and 300 that both want more
 * thus settle at 100 and 300 MiB. If the second wants only 50, the first has 350.
 */
#include <linux/math64.h>
#include <linux/minmax.h>

#include "quota.h"

static unsigned long effective(unsigned long limit)
{
	return max(limit, QUOTA_MIN_LIMIT);
}

/* The pages that are added between two counts, and that are reclaimed at once. */
unsigned long quota_batch(unsigned long limit)
{
	return clamp(limit / 32, QUOTA_MIN_LIMIT / 8, QUOTA_MAX_BATCH);
}

/* The pages that may be added before the next count or, if negative, the excess. */
long quota_credit(unsigned long limit, unsigned long usage)
{
	return min_t(long, effective(limit) - usage, quota_batch(limit));
}

/* A folio is dirtied and reclaimed whole, so a larger one would upset the other sums. */
unsigned long quota_largest_folio(unsigned long limit)
{
	return effective(limit) / 8;
}

/* What is left of @part for a cgroup with @weight, among siblings with @weights in all. */
u32 quota_part(u32 part, unsigned int weight, u64 weights)
{
	return div64_u64((u64)part * weight, weights);
}

/*
 * The pages that a cgroup with @part of @limit may have dirty or under
 * writeback. The other half is clean, and can be reclaimed without a wait.
 */
unsigned long quota_dirty(unsigned long limit, u32 part)
{
	return effective(mul_u64_u32_div(limit, part, QUOTA_WHOLE)) / 2;
}

void quota_consider(struct quota_victim *victim, void *owner, unsigned long pages,
		    unsigned int weight)
{
	if (pages && (!victim->owner || (u64)pages * victim->weight > (u64)victim->pages * weight))
		*victim = (struct quota_victim) { owner, pages, weight };
}
