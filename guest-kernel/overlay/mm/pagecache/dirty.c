// SPDX-License-Identifier: GPL-2.0-only
/*
 * Dirty pages under a limit
 *
 * Where a folio enters the cache, the task may hold other folios or a journal
 * handle, and cannot safely wait for long. So writers wait earlier, where file
 * systems expect them to: in balance_dirty_pages_ratelimited(). A cgroup's
 * flushers start when a quarter of its part of the limit is dirty, and its
 * writers wait while half is dirty or under writeback.
 *
 * Linux's own thresholds for a cgroup cannot do this. They go by statistics that
 * may be seconds old, in which time a writer fills any limit.
 */
#include <linux/backing-dev.h>
#include <linux/hrtimer.h>
#include <linux/sched/signal.h>
#include <linux/writeback.h>

#include "group.h"
#include "quota.h"

/* Nothing tells us when writeback ends. A pause is a quarter of the wait so far, within these. */
#define MIN_PAUSE	(50 * NSEC_PER_USEC)
#define MAX_PAUSE	(4 * NSEC_PER_MSEC)

/* With nothing to write back, pages can only be busy with reads, which soon end. */
#define READS_END	(2 * NSEC_PER_MSEC)

/* If our flushers do nothing for this long, the pages are in another's inode, as metadata is. */
#define FLUSH_ALL_AFTER	(20 * NSEC_PER_MSEC)

/* Well above io.max's slice of 100 ms. Btrfs, for one, holds back small amounts of metadata. */
#define GIVE_UP_AFTER	(500 * NSEC_PER_MSEC)

static void flush(struct bdi_writeback *wb)
{
	/* As wb_start_writeback(), which is private to fs/fs-writeback.c. */
	if (test_and_set_bit(WB_start_all, &wb->state))
		return;
	wb->start_all_reason = WB_REASON_VMSCAN;
	wb_start_background_writeback(wb);
}

/* Wake the flushers of @group's tree, and of @mapping if there is one, but no neighbour's. */
void pagecache_start_writeback(struct pagecache_group *group, struct address_space *mapping)
{
	struct bdi_writeback *wb, *of_mapping = mapping ? READ_ONCE(mapping->host->i_wb) : NULL;
	struct cgroup *top = group->memcg->css.cgroup;
	struct backing_dev_info *bdi;
	u64 now = ktime_get_ns();

	if (now - READ_ONCE(group->flushed_at) < MIN_PAUSE)
		return;
	WRITE_ONCE(group->flushed_at, now);

	guard(rcu)();
	list_for_each_entry_rcu(bdi, &bdi_list, bdi_list) {
		list_for_each_entry_rcu(wb, &bdi->wb_list, bdi_node) {
			if (!wb_has_dirty_io(wb) || test_bit(WB_start_all, &wb->state) ||
			    !wb_tryget(wb))
				continue;
			if (wb == of_mapping || cgroup_is_descendant(wb->memcg_css->cgroup, top))
				flush(wb);
			wb_put(wb);
		}
	}
}

static void pause_for(struct pagecache_group *group, u64 now, u64 ns)
{
	ktime_t timeout = clamp_t(u64, ns, MIN_PAUSE, MAX_PAUSE);
	int token = io_schedule_prepare();

	__set_current_state(TASK_KILLABLE);
	schedule_hrtimeout(&timeout, HRTIMER_MODE_REL);
	io_schedule_finish(token);
	pagecache_stat_add(group, PAGECACHE_WRITEBACK_WAIT, ktime_get_ns() - now);
}

/*
 * Pause a task of @group once for the pages in @count, which the caller counts
 * afresh each time. Returns false, at once, if they have stood still for too long.
 */
bool pagecache_wait_writeback(struct pagecache_group *group, struct address_space *mapping,
			      const struct pagecache_count *count, struct pagecache_wait *wait)
{
	u64 now = ktime_get_ns(), still;

	if (!wait->began)
		wait->began = wait->changed = now;
	if (count->dirty != wait->last.dirty || count->writeback != wait->last.writeback)
		wait->changed = now;
	wait->last = *count;
	still = now - wait->changed;

	if (still > (count->dirty || count->writeback ? GIVE_UP_AFTER : READS_END)) {
		/* Spare the next task the same wait. */
		if (!count->writeback)
			WRITE_ONCE(group->unwritable,
				   max(memcg_page_state_exact(group->memcg, NR_FILE_DIRTY), 0L));
		return false;
	}
	if (still > FLUSH_ALL_AFTER && !count->writeback && !wait->flushed_all) {
		wait->flushed_all = true;
		wakeup_flusher_threads(WB_REASON_VMSCAN);
	}
	pagecache_start_writeback(group, mapping);
	pause_for(group, now, (now - wait->began) / 4);
	return true;
}

/* The weights of @group and of those of its siblings that have tasks. */
static u64 sibling_weights(struct pagecache_group *group)
{
	struct cgroup_subsys_state *css;
	u64 weights = pagecache_weight(group);

	guard(rcu)();
	css_for_each_child(css, &group->parent->memcg->css) {
		struct pagecache_group *other = pagecache_group_of(css);

		if (other && other != group && cgroup_is_populated(css->cgroup))
			weights += pagecache_weight(other);
	}
	return weights;
}

static bool is_under_limit(struct pagecache_group *group)
{
	for_each_level(level, group) {
		if (pagecache_is_limited(level))
			return true;
	}
	return false;
}

/* The pages of its own that @group may have dirty or under writeback, worked out once a tick. */
static unsigned long dirty_limit(struct pagecache_group *group)
{
	unsigned long pages = READ_ONCE(group->dirty_limit);
	u32 part = QUOTA_WHOLE;

	if (pages && time_is_after_eq_jiffies(READ_ONCE(group->dirty_limit_jiffies)))
		return pages;

	pages = PAGECACHE_NO_LIMIT;
	for_each_level(level, group) {
		if (pagecache_is_limited(level))
			pages = min(pages, quota_dirty(READ_ONCE(level->limit), part));
		if (!is_under_limit(level->parent))
			break;
		part = quota_part(part, pagecache_weight(level), sibling_weights(level));
	}
	WRITE_ONCE(group->dirty_limit, pages);
	WRITE_ONCE(group->dirty_limit_jiffies, jiffies);
	return pages;
}

static int balance(struct pagecache_group *group, struct address_space *mapping, bool nowait)
{
	struct pagecache_wait wait = {};
	unsigned long limit;

	while ((limit = dirty_limit(group)) != PAGECACHE_NO_LIMIT) {
		struct pagecache_count count = pagecache_count_own(group);

		if (count.dirty > limit / 2)
			pagecache_start_writeback(group, mapping);
		/* The server of a loop or ublk device may be what cleans the pages. */
		if (count.dirty + count.writeback <= limit ||
		    (current->flags & (PF_KTHREAD | PF_LOCAL_THROTTLE)) ||
		    fatal_signal_pending(current))
			break;
		if (nowait)
			return -EAGAIN;
		/* Here it is safe to wait for a drive, however long that takes. */
		if (count.writeback && wait.began)
			wait.changed = ktime_get_ns();
		if (!pagecache_wait_writeback(group, mapping, &count, &wait))
			break;
	}
	return 0;
}

int __pagecache_cgroup_balance_dirty(struct address_space *mapping, bool nowait)
{
	struct pagecache_group *group = pagecache_get_current();
	int err = balance(group, mapping, nowait);

	pagecache_put(group);
	return err;
}
