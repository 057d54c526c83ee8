/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * blex, as a routing policy sees it
 */
#ifndef BLEX_POLICY_H
#define BLEX_POLICY_H

#include <linux/blex.h>
#include <linux/blk-mq.h>
#include <linux/init.h>
#include <linux/ioprio.h>
#include <linux/mutex.h>
#include <linux/sizes.h>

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
 * @routing: false if the queues are not what the policy needs
 * @depth: entries in each queue
 * @arbiter: the driver's, if weighted round-robin is selected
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
	struct blex_arbiter arbiter;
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
 * @queue: its namespace's
 */
struct blex_io {
	blk_opf_t opf;
	enum blex_prio prio;
	struct request_queue *queue;
};

/*
 * A flow is a thread, known by its id modulo this number, as in sch_sfq. State
 * in such a table needs no allocation, and outlives a thread as its requests
 * do. Threads that start together have ids in a row, and so do not collide.
 */
#define BLEX_NR_FLOWS	2048

static inline unsigned int blex_current_flow(void)
{
	return (unsigned int)current->pid % BLEX_NR_FLOWS;
}

/**
 * struct blex_rq - what is known of a request, if the policy has ->issue()
 * @sq: its queue
 * @bytes: the data that it had to transfer when it was issued
 * @flow: of the thread that allocated it
 * @stage: private to track.c
 * @stamp: for the policy, from ->issue() on
 */
struct blex_rq {
	struct nproxy *sq;
	unsigned int bytes;
	u16 flow;
	u8 stage;
	u64 stamp;
};

/* A routed request has no elevator, and so can lend that one's space. */
static inline struct blex_rq *blex_rq(struct request *rq)
{
	BUILD_BUG_ON(sizeof(struct blex_rq) > sizeof(rq->elv));
	return (struct blex_rq *)&rq->elv;
}

/**
 * struct blex_policy - a stack
 * @name: the value of blex.stack= that selects it
 * @private_size: bytes of state for each controller
 * @route: return an SQ of either group. Called in the submitting task, on any
 *	number of CPUs at once. Must not sleep.
 * @issue: optional; a routed request, with all that has been merged into it,
 *	has reached the driver for the first time. Return false to keep it, with
 *	the use of its queuelist, until blex_release(). Not called in an
 *	interrupt, and must not sleep.
 * @done: optional; a request that was given to @issue is being freed, however
 *	it ended. May be called in an interrupt.
 * @eager_high: make the high group's queues eager
 * @sets_weights: the policy needs weighted round-robin, with SQs in all three
 *	classes. Otherwise the groups are in the high and the low class.
 * @start: optional; there is a layout to route on. May sleep, but not do I/O.
 * @stop: optional; that layout, or the controller, is going away
 * @show_sq: optional; add " key=value" words to an SQ's line in debugfs
 * @show_tenants: optional; fill the debugfs file of that name
 * @show_state: likewise
 */
struct blex_policy {
	const char *name;
	size_t private_size;
	struct nproxy *(*route)(struct blex *blex, const struct blex_io *io);
	bool (*issue)(struct blex *blex, struct request *rq);
	void (*done)(struct blex *blex, struct request *rq);
	bool eager_high;
	bool sets_weights;
	void (*start)(struct blex *blex);
	void (*stop)(struct blex *blex);
	void (*show_sq)(struct blex *blex, struct nproxy *sq, struct seq_file *m);
	void (*show_tenants)(struct blex *blex, struct seq_file *m);
	void (*show_state)(struct blex *blex, struct seq_file *m);
};

#define BLEX_MAX_PRIVATE_SIZE	SZ_16M

int __init blex_register_policy(const struct blex_policy *policy);
int blex_load_policy(const struct blex_policy *policy);

/* The same file can be built into the kernel, or as a module. */
#ifdef MODULE
#define blex_add_policy	blex_load_policy
#else
#define blex_add_policy	blex_register_policy
#endif

#define BLEX_POLICY(policy)						\
	static int __init policy##_register(void)			\
	{								\
		return blex_add_policy(&(policy));			\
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

/* Under a policy that sets weights, the SQs are in the three classes by turns. */
static inline enum blex_class blex_class_by_turns(unsigned int index)
{
	return index % BLEX_NR_CLASSES;
}

void blex_deal(const struct blex_group *group, struct nproxy *sq_of_cpu[NR_CPUS]);
bool blex_has_tag(const struct blex_io *io, const struct nproxy *sq);
void blex_release(struct list_head *requests);

/* Within blex, and for its tests. */
void blex_select_policy(const struct blex_policy *policy);
struct blex *blex_alloc_for(const char *name, const struct blex_policy *policy);
void blex_debugfs_register(struct blex *blex);

/*
 * Whether a request may be a zone's write that bypasses zone write plugging.
 * Several of those can be in flight, and they succeed only if the drive fetches
 * them in order. So no policy sees them: a thread's all go to one SQ, at once.
 */
static inline bool blex_must_keep_order(struct request_queue *q, blk_opf_t opf)
{
	return blk_queue_is_zoned(q) && (opf & REQ_OP_MASK) == REQ_OP_DRV_OUT;
}

#endif /* BLEX_POLICY_H */
