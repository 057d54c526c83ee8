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

enum blex_prio {
	BLEX_HIGH,
	BLEX_LOW,
	BLEX_NR_PRIOS,
};

/**
 * struct nproxy - an SQ, as the block layer sees it
 * @index: of its hardware context in every namespace; the SQ's id less one
 * @cq: index of the CQ that it completes to
 * @prio: its group, which is that of its CQ
 * @routed: whether it is in a group at all
 */
struct nproxy {
	unsigned int index;
	unsigned int cq;
	enum blex_prio prio;
	bool routed;
};

struct blex_group {
	unsigned int nr_sqs;
	struct nproxy *sqs[BLEX_MAX_QUEUES];
};

/**
 * struct blex - a controller's queues, shared by all its namespaces
 * @dev: the controller
 * @routing: false if the queues are too few for two groups
 * @groups: the SQs of each priority; neither is empty while @routing
 * @sqs: by index; an nproxy stays at its address for the controller's life
 * @private: the policy's, of the size that it asks for, zeroed at first
 *
 * The layout changes only while every namespace's queue is frozen, so routing
 * reads it without a lock.
 */
struct blex {
	struct device *dev;
	bool routing;
	struct blex_group groups[BLEX_NR_PRIOS];
	struct nproxy sqs[BLEX_MAX_QUEUES];
	void *private;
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
 */
struct blex_policy {
	const char *name;
	size_t private_size;
	struct nproxy *(*route)(struct blex *blex, const struct blex_io *io);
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

#endif /* BLEX_POLICY_H */
