/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * Eviction from one cgroup's file lists. mm/vmscan.c includes this at its end.
 *
 * try_to_free_mem_cgroup_pages() will not do. It chooses among the descendants
 * itself, shrinks their slab caches too, goes by statistics that may be seconds
 * old, and sleeps for up to 100 ms when it meets pages under writeback.
 */
#ifdef CONFIG_MEMCG_PAGECACHE

#include "group.h"

static void pagecache_shrink_lruvec(struct lruvec *lruvec, struct scan_control *sc)
{
	unsigned long inactive = lruvec_lru_size(lruvec, LRU_INACTIVE_FILE, sc->reclaim_idx);
	unsigned long active = lruvec_lru_size(lruvec, LRU_ACTIVE_FILE, sc->reclaim_idx);

	/* Skip the priorities at which only a few pages would be scanned. */
	if (sc->priority && (inactive + active) >> sc->priority < SWAP_CLUSTER_MAX)
		return;
	sc->may_deactivate = active > inactive || !sc->priority ? DEACTIVATE_FILE : 0;
	shrink_lruvec(lruvec, sc);
}

unsigned long pagecache_shrink(struct mem_cgroup *memcg, unsigned long pages, gfp_t gfp)
{
	struct scan_control sc = {
		.gfp_mask = (current_gfp_context(gfp) & GFP_RECLAIM_MASK) |
			    (GFP_HIGHUSER_MOVABLE & ~GFP_RECLAIM_MASK),
		.reclaim_idx = MAX_NR_ZONES - 1,
		.target_mem_cgroup = memcg,
		.may_unmap = 1,
	};
	unsigned int noreclaim_flag = memalloc_noreclaim_save();
	int nid;

	set_task_reclaim_state(current, &sc.reclaim_state);
	for (sc.priority = DEF_PRIORITY; sc.priority >= 0 && !sc.nr_reclaimed; sc.priority--) {
		for_each_node_state(nid, N_MEMORY) {
			sc.nr_to_reclaim = pages - min(pages, sc.nr_reclaimed);
			if (sc.nr_to_reclaim)
				pagecache_shrink_lruvec(mem_cgroup_lruvec(memcg, NODE_DATA(nid)),
							&sc);
		}
	}
	set_task_reclaim_state(current, NULL);
	memalloc_noreclaim_restore(noreclaim_flag);
	return sc.nr_reclaimed;
}

#endif
