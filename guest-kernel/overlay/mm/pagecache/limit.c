// SPDX-License-Identifier: GPL-2.0-only
/*
 * The limit on a cgroup's page cache
 *
 * Before a folio enters the cache, it takes credit from each limit above its
 * cgroup. When a limit's credit runs out, the usage is counted and the credit
 * renewed from what room is left. So evictions need no hook, and nothing drifts.
 *
 * With no room, the task reclaims. If nothing can be reclaimed:
 *
 * - Readahead, a large folio and a caller that must not block are refused, since
 *   each of them has another way.
 * - Any other caller waits for writeback if it may. It can hold locks that the
 *   flusher needs, so it stops waiting when writeback stands still.
 * - At last the folio is let in over the limit, which counts as an overrun. No
 *   read, write or fault fails for the limit, and nobody is killed for it.
 */
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/swap.h>

#include "group.h"
#include "quota.h"

/* A referenced folio survives one scan, and an active one another. */
#define MAX_FRUITLESS_SCANS	3

/* After an overrun, usage may grow by this fraction before all is scanned in vain again. */
#define OVERRUN_GRACE		64

static unsigned long count_usage(struct pagecache_group *group)
{
	struct pagecache_count count = pagecache_count_tree(group);

	return count.cached + count.reserved;
}

/* Take credit for @pages, which are already reserved. Returns 0, or how many do not fit. */
static unsigned long take_credit(struct pagecache_group *group, long pages)
{
	unsigned long usage, excess = 0;

	spin_lock(&group->limit_lock);
	if (group->credit >= pages) {
		group->credit -= pages;
	} else {
		usage = count_usage(group);
		group->credit = quota_credit(group->limit, usage);
		if (group->credit < 0)
			excess = -group->credit;
		else
			WRITE_ONCE(group->peak, max(group->peak, usage));
	}
	spin_unlock(&group->limit_lock);
	return excess;
}

/* Returns NULL if @pages are now reserved, or else the group whose limit they would exceed. */
static struct pagecache_group *try_reserve(struct pagecache_group *group, unsigned long pages,
					   unsigned long *excess)
{
	atomic_long_add(pages, &group->reserved);
	for_each_level(level, group) {
		*excess = pagecache_is_limited(level) ? take_credit(level, pages) : 0;
		if (*excess) {
			atomic_long_sub(pages, &group->reserved);
			return level;
		}
	}
	return NULL;
}

static void overrun(struct pagecache_group *group, unsigned long pages,
		    struct pagecache_group *full, bool scanned)
{
	atomic_long_add(pages, &group->reserved);
	pagecache_stat_add(full, PAGECACHE_OVERRUNS, 1);
	for_each_level(level, full) {
		unsigned long usage;

		if (!pagecache_is_limited(level))
			continue;
		spin_lock(&level->limit_lock);
		usage = count_usage(level);
		WRITE_ONCE(level->peak, max(level->peak, usage));
		level->credit = level == full && scanned ? usage / OVERRUN_GRACE : 0;
		spin_unlock(&level->limit_lock);
	}
}

static bool may_reclaim(gfp_t gfp)
{
	return gfpflags_allow_blocking(gfp) && !(current->flags & PF_MEMALLOC) &&
	       !fatal_signal_pending(current);
}

/* __GFP_FS says nothing here: XFS and Btrfs clear it for all their files. */
static bool may_wait(gfp_t gfp)
{
	return (current_gfp_context(gfp) & __GFP_IO) && !(gfp & __GFP_NOFAIL) &&
	       !(current->flags & (PF_KTHREAD | PF_MEMALLOC_NOFS)) && !current->journal_info;
}

static int reserve(struct pagecache_group *group, struct address_space *mapping,
		   unsigned long pages, gfp_t gfp, bool optional)
{
	struct pagecache_wait wait = {};
	struct pagecache_count count;
	struct pagecache_group *full;
	unsigned long excess;
	int fruitless = 0;

	while ((full = try_reserve(group, pages, &excess)) && may_reclaim(gfp)) {
		if (pagecache_reclaim(full, excess + quota_batch(READ_ONCE(full->limit)), gfp) ||
		    ++fruitless < MAX_FRUITLESS_SCANS)
			continue;
		pagecache_start_writeback(full, mapping);
		if (optional || !may_wait(gfp))
			break;
		count = pagecache_count_tree(full);
		if (!pagecache_wait_writeback(group, mapping, &count, &wait))
			break;
	}
	if (full && optional)
		return -ENOMEM;
	if (full)
		overrun(group, pages, full, fruitless >= MAX_FRUITLESS_SCANS);
	return 0;
}

static unsigned long lowest_limit(struct pagecache_group *group)
{
	unsigned long limit = PAGECACHE_NO_LIMIT;

	for_each_level(level, group)
		limit = min(limit, READ_ONCE(level->limit));
	return limit;
}

int __pagecache_cgroup_add_folio(struct address_space *mapping, struct folio *folio,
				 pgoff_t index, gfp_t gfp, void **shadowp)
{
	struct pagecache_group *group = pagecache_group_of(&folio_memcg(folio)->css);
	unsigned long pages = folio_nr_pages(folio), limit = lowest_limit(group);
	bool large = folio_order(folio) > mapping_min_folio_order(mapping);
	bool readahead = gfp & __GFP_NORETRY;	/* see readahead_gfp_mask() */
	bool optional = (large || readahead || !gfpflags_allow_blocking(gfp)) &&
			!(gfp & __GFP_NOFAIL);
	int err;

	if (limit != PAGECACHE_NO_LIMIT) {
		if (optional && large && pages > quota_largest_folio(limit))
			return -ENOMEM;
		err = reserve(group, mapping, pages, gfp, optional);
		if (err)
			return err;
	}
	err = __filemap_add_folio(mapping, folio, index, gfp, shadowp);
	if (limit != PAGECACHE_NO_LIMIT)
		atomic_long_sub_return_release(pages, &group->reserved);
	if (!err && readahead)
		pagecache_pay_for_read(group, pages);
	return err;
}

/* Bring the usage down to a new limit, as far as can be, and begin a new peak. */
void pagecache_enforce_limit(struct pagecache_group *group)
{
	/* Take no more than there is now, or tasks that refill the cache could keep us here. */
	long left = pagecache_count_tree(group).cached;
	struct pagecache_wait wait = {};
	int fruitless = 0;

	while (left > 0 && !signal_pending(current)) {
		struct pagecache_count count = pagecache_count_tree(group);
		unsigned long limit = READ_ONCE(group->limit), reclaimed;

		if (count.cached <= limit)
			break;
		reclaimed = pagecache_reclaim(group, count.cached - limit, GFP_KERNEL);
		if (reclaimed) {
			left -= reclaimed;
			fruitless = 0;
			continue;
		}
		if (!fruitless++)
			lru_add_drain_all();
		if (fruitless > MAX_FRUITLESS_SCANS &&
		    !pagecache_wait_writeback(group, NULL, &count, &wait))
			break;
	}
	spin_lock(&group->limit_lock);
	WRITE_ONCE(group->peak, pagecache_count_tree(group).cached);
	spin_unlock(&group->limit_lock);
}
