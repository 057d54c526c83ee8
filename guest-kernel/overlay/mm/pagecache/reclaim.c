// SPDX-License-Identifier: GPL-2.0-only
/*
 * Whose pages a limit evicts
 *
 * The search goes down from the cgroup with the limit, at each level to the
 * child that has most pages for its weight. A cgroup's own pages compete with
 * its children's at the default weight, and a removed cgroup has the least.
 */
#include "group.h"
#include "quota.h"

static struct pagecache_group *heaviest_part(struct pagecache_group *group)
{
	struct quota_victim victim = {};
	struct cgroup_subsys_state *css;

	css_for_each_child(css, &group->memcg->css) {
		struct pagecache_group *child = pagecache_group_of(css);

		if (child)
			quota_consider(&victim, child, pagecache_count_tree(child).cached,
				       css_is_dying(css) ? CGROUP_WEIGHT_MIN :
							   pagecache_weight(child));
	}
	if (victim.owner)
		quota_consider(&victim, group, pagecache_count_own(group).cached,
			       CGROUP_WEIGHT_DFL);
	return victim.owner ?: group;
}

static struct pagecache_group *get_victim(struct pagecache_group *group)
{
	struct pagecache_group *part;

	guard(rcu)();
	while ((part = heaviest_part(group)) != group)
		group = part;
	return css_tryget(&group->memcg->css) ? group : NULL;
}

static unsigned long shrink(struct pagecache_group *group, unsigned long pages, gfp_t gfp)
{
	unsigned long reclaimed = pagecache_shrink(group->memcg, pages, gfp);

	pagecache_stat_add(group, PAGECACHE_RECLAIMED, reclaimed);
	return reclaimed;
}

/* Evict up to a batch of clean pages from @top or a descendant. Returns how many. */
unsigned long pagecache_reclaim(struct pagecache_group *top, unsigned long pages, gfp_t gfp)
{
	struct pagecache_group *victim = get_victim(top);
	struct mem_cgroup *memcg = NULL;
	unsigned long reclaimed = 0;

	pages = min(pages, QUOTA_MAX_BATCH);
	if (victim) {
		reclaimed = shrink(victim, pages, gfp);
		pagecache_put(victim);
	}

	/* The victim's pages are all dirty or in use, so anybody's will do. */
	while (!reclaimed && (memcg = mem_cgroup_iter(top->memcg, memcg, NULL))) {
		struct pagecache_group *other = pagecache_group_of(&memcg->css);

		if (other && other != victim)
			reclaimed = shrink(other, pages, gfp);
	}
	mem_cgroup_iter_break(top->memcg, memcg);
	return reclaimed;
}
