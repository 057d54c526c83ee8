/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * blex, as a routing policy sees it
 */
#ifndef BLEX_POLICY_H
#define BLEX_POLICY_H

#include <linux/blex.h>
#include <linux/blk_types.h>
#include <linux/init.h>
#include <linux/ioprio.h>
#include <linux/mutex.h>

struct seq_file;

struct blex_group {
	unsigned int nr_sqs;
	struct nproxy *sqs[BLEX_MAX_QUEUES];
};

/**
 * struct blex - a controller's queues, shared by all its namespaces
 * @name: the controller's
 * @policy: what routes its requests
 * @private: the policy's, of the size that it asks for, zeroed at first
 * @routing: false if the queues are too few for two groups
 * @depth: entries in each queue
 * @groups: the SQs of each priority; neither is empty while @routing
 * @sqs: by index; an nproxy stays at its address for the controller's life
 * @cqs: likewise
 * @layout_lock: for readers of the layout that are not routing a request
 * @debugfs: its folder
 *
 * The layout changes only while every namespace's queue is frozen, so routing
 * reads it without a lock.
 */
struct blex {
	char name[16];
	const struct blex_policy *policy;
	void *private;
	bool routing;
	unsigned int depth;
	struct blex_group groups[BLEX_NR_PRIOS];
	struct nproxy sqs[BLEX_MAX_QUEUES];
	struct blex_cq cqs[BLEX_MAX_QUEUES];
	struct mutex layout_lock;
	struct dentry *debugfs;
};

/**
 * struct blex_io - what is known of a request before it has a queue
 * @opf: its operation and flags
 * @prio: from ionice, per-I/O priority or the cgroup's io.prio.class
 */
struct blex_io {
	blk_opf_t opf;
	enum blex_prio prio;
};

/**
 * struct blex_policy - a stack
 * @name: the value of blex.stack= that selects it
 * @private_size: bytes of state for each controller
 * @route: return an SQ of either group. Called in the submitting task, on any
 *	number of CPUs at once. Must not sleep.
 * @eager_high: make the high group's queues eager
 * @start: optional; there is a layout to route on. May sleep, but not do I/O.
 * @stop: optional; that layout, or the controller, is going away
 * @show_sq: optional; add " key=value" words to an SQ's line in debugfs
 * @show_tenants: optional; fill the debugfs file of that name
 */
struct blex_policy {
	const char *name;
	size_t private_size;
	struct nproxy *(*route)(struct blex *blex, const struct blex_io *io);
	bool eager_high;
	void (*start)(struct blex *blex);
	void (*stop)(struct blex *blex);
	void (*show_sq)(struct blex *blex, struct nproxy *sq, struct seq_file *m);
	void (*show_tenants)(struct blex *blex, struct seq_file *m);
};

int __init blex_register_policy(const struct blex_policy *policy);

#define BLEX_POLICY(policy)						\
	static int __init policy##_register(void)			\
	{								\
		return blex_register_policy(&(policy));			\
	}								\
	subsys_initcall(policy##_register)

static inline enum blex_prio blex_prio_of(int ioprio)
{
	return IOPRIO_PRIO_CLASS(ioprio) == IOPRIO_CLASS_RT ? BLEX_HIGH : BLEX_LOW;
}

static inline const char *blex_prio_name(enum blex_prio prio)
{
	return prio == BLEX_HIGH ? "high" : "low";
}

/* Commands in the SQ or in the device. Exact only if neither count is moving. */
static inline u64 blex_in_flight(const struct nproxy *sq)
{
	u64 completed = READ_ONCE(sq->completed);

	return max_t(s64, READ_ONCE(sq->submitted) - completed, 0);
}

/* Within blex, and for its tests. */
struct blex *blex_alloc_for(const char *name, const struct blex_policy *policy);
void blex_debugfs_register(struct blex *blex);

#endif /* BLEX_POLICY_H */
