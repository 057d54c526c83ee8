// SPDX-License-Identifier: GPL-2.0-only
/*
 * Page-cache control for cgroups, after chapter 5 of Kang's dissertation
 *
 * The I/O controllers see a buffered write only when a flusher sends it on, long
 * after it has taken its place in the cache. So whoever fills pages fastest has
 * most of the cache and of the drive, whatever the weights. Two controls act
 * above the block layer instead:
 *
 * - A limit on the page cache of a cgroup and its descendants. limit.c keeps
 *   it, by having reclaim.c evict clean pages from the cgroups that have most
 *   for their weight. dirty.c sees to it that there are clean pages.
 * - A weight, by which siblings share the rate of buffered writes. share.c
 *   charges them tokens, which bucket.c deals.
 *
 * This file has each cgroup's state and settings. The memory controller already
 * knows who owns each folio and counts them, so nothing is counted twice, and no
 * hook runs until a limit or a weight is set.
 */
#include <linux/mutex.h>
#include <linux/slab.h>
#include <linux/xarray.h>

#include "group.h"

DEFINE_STATIC_KEY_FALSE(pagecache_cgroup_key);

/* By the ID of the memory controller's css. Changes and walks hold the mutex. */
static DEFINE_XARRAY(groups);
static DEFINE_MUTEX(settings_mutex);

/* Returns NULL only for a cgroup that has yet to come online. */
struct pagecache_group *pagecache_group_of(struct cgroup_subsys_state *css)
{
	return xa_load(&groups, css->id);
}

/* The group that the task's new folios are charged to. Call pagecache_put() on it. */
struct pagecache_group *pagecache_get_current(void)
{
	return pagecache_group_of(&get_mem_cgroup_from_mm(NULL)->css);
}

void pagecache_stat_add(struct pagecache_group *group, enum pagecache_stat stat, u64 value)
{
	for_each_level(level, group)
		atomic64_add(value, &level->stats[stat]);
}

static unsigned long pages_in(struct mem_cgroup *memcg, int state)
{
	return max(memcg_page_state_exact(memcg, state), 0L);
}

/* memory.stat may be seconds old, so add up the CPUs' counters. tmpfs is not a cache. */
struct pagecache_count pagecache_count_own(struct pagecache_group *group)
{
	unsigned long unwritable = READ_ONCE(group->unwritable);
	struct mem_cgroup *memcg = group->memcg;
	struct pagecache_count count;

	/* First, so that a folio which arrives meanwhile is not missed. */
	count.reserved = atomic_long_read_acquire(&group->reserved);
	count.cached = pages_in(memcg, NR_FILE_PAGES);
	count.cached -= min(count.cached, pages_in(memcg, NR_SHMEM));
	count.writeback = pages_in(memcg, NR_WRITEBACK);
	count.dirty = pages_in(memcg, NR_FILE_DIRTY);
	if (count.dirty < unwritable)
		WRITE_ONCE(group->unwritable, count.dirty);
	count.dirty -= min(count.dirty, unwritable);
	return count;
}

/* A removed cgroup's pages count for its ancestors until they are evicted. */
struct pagecache_count pagecache_count_tree(struct pagecache_group *group)
{
	struct pagecache_count sum = {}, own;
	struct cgroup_subsys_state *css;

	rcu_read_lock();
	css_for_each_descendant_pre(css, &group->memcg->css) {
		struct pagecache_group *each = pagecache_group_of(css);

		if (!each)
			continue;
		own = pagecache_count_own(each);
		sum.cached += own.cached;
		sum.reserved += own.reserved;
		sum.dirty += own.dirty;
		sum.writeback += own.writeback;
	}
	rcu_read_unlock();
	return sum;
}

/* An I/O weight alone must leave Linux as it is. It counts here only under a limit. */
static bool asks_for_shares(struct pagecache_group *group)
{
	if (group->own_weight)
		return true;
	for_each_level(level, group) {
		if (group->io_weight && pagecache_is_limited(level))
			return true;
	}
	return false;
}

/* Work out which siblings share by weight, and whether any hook has work to do. */
static void apply_settings(void)
{
	struct pagecache_group *group;
	bool in_use = false;
	unsigned long id;

	lockdep_assert_held(&settings_mutex);
	xa_for_each(&groups, id, group) {
		in_use |= group->own_weight || pagecache_is_limited(group);
		if (group->parent && asks_for_shares(group))
			group->parent->will_weigh_children = true;
	}
	xa_for_each(&groups, id, group) {
		WRITE_ONCE(group->weighs_children, group->will_weigh_children);
		group->will_weigh_children = false;
		WRITE_ONCE(group->dirty_limit, 0);
	}
	if (in_use && !mem_cgroup_disabled())
		static_branch_enable(&pagecache_cgroup_key);
	else
		static_branch_disable(&pagecache_cgroup_key);
}

void pagecache_set_limit(struct pagecache_group *group, unsigned long limit)
{
	guard(mutex)(&settings_mutex);
	scoped_guard(spinlock, &group->limit_lock) {
		WRITE_ONCE(group->limit, limit);
		group->credit = 0;
	}
	apply_settings();
}

void pagecache_set_weight(struct pagecache_group *group, unsigned int weight)
{
	guard(mutex)(&settings_mutex);
	WRITE_ONCE(group->own_weight, weight);
	apply_settings();
}

/* io.weight or io.bfq.weight has been written. The I/O controller brings the memory controller. */
void pagecache_cgroup_io_weight(struct cgroup_subsys_state *io_css, unsigned int weight)
{
	struct cgroup_subsys_state *css = cgroup_get_e_css(io_css->cgroup, &memory_cgrp_subsys);

	if (css->cgroup == io_css->cgroup) {
		guard(mutex)(&settings_mutex);
		WRITE_ONCE(pagecache_group_of(css)->io_weight, weight);
		apply_settings();
	}
	css_put(css);
}

int pagecache_cgroup_online(struct mem_cgroup *memcg)
{
	struct pagecache_group *group = kzalloc(sizeof(*group), GFP_KERNEL);
	struct pagecache_group *parent;
	int err;

	if (!group)
		return -ENOMEM;
	parent = memcg->css.parent ? pagecache_group_of(memcg->css.parent) : NULL;
	group->memcg = memcg;
	group->parent = parent;
	group->limit = PAGECACHE_NO_LIMIT;
	spin_lock_init(&group->limit_lock);
	spin_lock_init(&group->share_lock);
	init_waitqueue_head(&group->debtors);
	INIT_LIST_HEAD(&group->buckets);
	INIT_LIST_HEAD(&group->bucket.node);

	guard(mutex)(&settings_mutex);
	err = xa_insert(&groups, memcg->css.id, group, GFP_KERNEL);
	if (err) {
		kfree(group);
	} else if (parent) {
		spin_lock(&parent->share_lock);
		list_add_tail(&group->bucket.node, &parent->buckets);
		spin_unlock(&parent->share_lock);
	}
	return err;
}

/* The cgroup has lost the controller's files, and so loses what was written to them. */
void pagecache_cgroup_reset(struct mem_cgroup *memcg)
{
	struct pagecache_group *group = pagecache_group_of(&memcg->css);

	if (pagecache_is_limited(group))
		pagecache_set_limit(group, PAGECACHE_NO_LIMIT);
	if (group->own_weight)
		pagecache_set_weight(group, 0);
}

static void leave_siblings(struct pagecache_group *group)
{
	if (group->parent) {
		spin_lock(&group->parent->share_lock);
		list_del_init(&group->bucket.node);
		spin_unlock(&group->parent->share_lock);
	}
}

void pagecache_cgroup_offline(struct mem_cgroup *memcg)
{
	struct pagecache_group *group = pagecache_group_of(&memcg->css);

	leave_siblings(group);
	pagecache_cgroup_reset(memcg);
	if (group->io_weight) {
		guard(mutex)(&settings_mutex);
		WRITE_ONCE(group->io_weight, 0);
		apply_settings();
	}
}

/* A grace period has passed since a walk could find the css. It may never have been online. */
void pagecache_cgroup_free(struct mem_cgroup *memcg)
{
	struct pagecache_group *group;

	scoped_guard(mutex, &settings_mutex)
		group = xa_erase(&groups, memcg->css.id);
	if (group)
		leave_siblings(group);
	kfree(group);
}
