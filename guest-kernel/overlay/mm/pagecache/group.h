/* SPDX-License-Identifier: GPL-2.0-only */
#ifndef PAGECACHE_GROUP_H
#define PAGECACHE_GROUP_H

#include <linux/memcontrol.h>
#include <linux/pagecache_cgroup.h>
#include <linux/spinlock.h>
#include <linux/wait.h>

#include "bucket.h"

#define PAGECACHE_NO_LIMIT	PAGE_COUNTER_MAX

enum pagecache_stat {
	PAGECACHE_RECLAIMED,		/* pages */
	PAGECACHE_OVERRUNS,
	PAGECACHE_WRITEBACK_WAIT,	/* ns */
	PAGECACHE_TOKEN_WAIT,		/* ns */
	NR_PAGECACHE_STATS,
};

/* What we add to a memory cgroup. It lives as long as that does. Sizes are in pages. */
struct pagecache_group {
	struct mem_cgroup *memcg;
	struct pagecache_group *parent;
	atomic64_t stats[NR_PAGECACHE_STATS];	/* its descendants' included */

	/* group.c changes these, under its mutex. A weight of 0 is unset. */
	unsigned long limit;
	unsigned int own_weight, io_weight;
	bool weighs_children;
	bool will_weigh_children;

	/* limit.c */
	spinlock_t limit_lock;		/* for @credit and @peak */
	long credit;			/* may be added before the next count */
	unsigned long peak;
	atomic_long_t reserved;		/* its own, on their way into the cache */

	/* dirty.c. A race costs no more than a wait or a wake-up. */
	unsigned long dirty_limit;
	unsigned long dirty_limit_jiffies;
	unsigned long unwritable;	/* its own dirty pages that the flushers left */
	u64 flushed_at;

	/* share.c: its place among its siblings, under the parent's @share_lock */
	struct bucket bucket;
	pid_t last_writer;
	wait_queue_head_t debtors;

	/* share.c: its children */
	spinlock_t share_lock;
	struct list_head buckets;
	unsigned int waiters;
	s64 spent;			/* bytes, since the last deal */
};

struct pagecache_count {
	unsigned long cached;
	unsigned long reserved;
	unsigned long dirty;		/* less the unwritable */
	unsigned long writeback;
};

/* One task's wait for writeback. Zero it to begin. */
struct pagecache_wait {
	u64 began, changed;
	struct pagecache_count last;
	bool flushed_all;
};

#define for_each_level(level, group) \
	for (struct pagecache_group *level = (group); level; level = level->parent)

static inline bool pagecache_is_limited(const struct pagecache_group *group)
{
	return READ_ONCE(group->limit) != PAGECACHE_NO_LIMIT;
}

static inline unsigned int pagecache_weight(const struct pagecache_group *group)
{
	return READ_ONCE(group->own_weight) ?: READ_ONCE(group->io_weight) ?: CGROUP_WEIGHT_DFL;
}

static inline void pagecache_put(struct pagecache_group *group)
{
	css_put(&group->memcg->css);
}

/* group.c */
struct pagecache_group *pagecache_group_of(struct cgroup_subsys_state *css);
struct pagecache_group *pagecache_get_current(void);
void pagecache_set_limit(struct pagecache_group *group, unsigned long limit);
void pagecache_set_weight(struct pagecache_group *group, unsigned int weight);
void pagecache_stat_add(struct pagecache_group *group, enum pagecache_stat stat, u64 value);
struct pagecache_count pagecache_count_own(struct pagecache_group *group);
struct pagecache_count pagecache_count_tree(struct pagecache_group *group);

/* limit.c */
void pagecache_enforce_limit(struct pagecache_group *group);

/* reclaim.c, and shrink.h */
unsigned long pagecache_reclaim(struct pagecache_group *top, unsigned long pages, gfp_t gfp);
unsigned long pagecache_shrink(struct mem_cgroup *memcg, unsigned long pages, gfp_t gfp);

/* dirty.c */
void pagecache_start_writeback(struct pagecache_group *group, struct address_space *mapping);
bool pagecache_wait_writeback(struct pagecache_group *group, struct address_space *mapping,
			      const struct pagecache_count *count, struct pagecache_wait *wait);

/* share.c */
void pagecache_pay_for_read(struct pagecache_group *group, unsigned long pages);

#endif
