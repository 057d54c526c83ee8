// SPDX-License-Identifier: GPL-2.0-only
/*
 * memory.pagecache_usage, _limit, _weight and _stat
 *
 * The root has all but the weight. Its limit is on the whole machine's cache.
 */
#include <linux/seq_file.h>

#include "group.h"

static u64 usage_read(struct cgroup_subsys_state *css, struct cftype *cft)
{
	return (u64)pagecache_count_tree(pagecache_group_of(css)).cached * PAGE_SIZE;
}

static int limit_show(struct seq_file *m, void *v)
{
	unsigned long limit = READ_ONCE(pagecache_group_of(seq_css(m))->limit);

	if (limit == PAGECACHE_NO_LIMIT)
		seq_puts(m, "max\n");
	else
		seq_printf(m, "%llu\n", (u64)limit * PAGE_SIZE);
	return 0;
}

static ssize_t limit_write(struct kernfs_open_file *of, char *buf, size_t nbytes, loff_t off)
{
	struct pagecache_group *group = pagecache_group_of(of_css(of));
	unsigned long limit;

	buf = strstrip(buf);
	if (!*buf || page_counter_memparse(buf, "max", &limit))
		return -EINVAL;
	pagecache_set_limit(group, limit);
	pagecache_enforce_limit(group);
	return nbytes;
}

static u64 weight_read(struct cgroup_subsys_state *css, struct cftype *cft)
{
	return pagecache_weight(pagecache_group_of(css));
}

static ssize_t weight_write(struct kernfs_open_file *of, char *buf, size_t nbytes, loff_t off)
{
	unsigned int weight = 0;

	if (!sysfs_streq(buf, "default")) {
		if (kstrtouint(strstrip(buf), 0, &weight))
			return -EINVAL;
		if (weight < CGROUP_WEIGHT_MIN || weight > CGROUP_WEIGHT_MAX)
			return -ERANGE;
	}
	pagecache_set_weight(pagecache_group_of(of_css(of)), weight);
	return nbytes;
}

static int stat_show(struct seq_file *m, void *v)
{
	struct pagecache_group *group = pagecache_group_of(seq_css(m));
	atomic64_t *stats = group->stats;

	/* Without a limit, nobody follows the usage. */
	if (pagecache_is_limited(group)) {
		u64 peak = max(READ_ONCE(group->peak), pagecache_count_tree(group).cached);

		seq_printf(m, "peak %llu\n", peak * PAGE_SIZE);
	}
	seq_printf(m, "reclaimed %llu\n", atomic64_read(&stats[PAGECACHE_RECLAIMED]) << PAGE_SHIFT);
	seq_printf(m, "overruns %llu\n", atomic64_read(&stats[PAGECACHE_OVERRUNS]));
	seq_printf(m, "writeback_wait_usec %llu\n",
		   div_u64(atomic64_read(&stats[PAGECACHE_WRITEBACK_WAIT]), NSEC_PER_USEC));
	seq_printf(m, "token_wait_usec %llu\n",
		   div_u64(atomic64_read(&stats[PAGECACHE_TOKEN_WAIT]), NSEC_PER_USEC));
	return 0;
}

static struct cftype pagecache_files[] = {
	{
		.name = "pagecache_usage",
		.read_u64 = usage_read,
	},
	{
		.name = "pagecache_limit",
		.seq_show = limit_show,
		.write = limit_write,
	},
	{
		.name = "pagecache_weight",
		.flags = CFTYPE_NOT_ON_ROOT,
		.read_u64 = weight_read,
		.write = weight_write,
	},
	{
		.name = "pagecache_stat",
		.seq_show = stat_show,
	},
	{ }
};

static int __init pagecache_files_init(void)
{
	return cgroup_add_dfl_cftypes(&memory_cgrp_subsys, pagecache_files);
}
subsys_initcall(pagecache_files_init);
