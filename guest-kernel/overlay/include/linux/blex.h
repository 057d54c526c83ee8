/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * blex, as a driver and the rest of the kernel see it. See block/blex/core.c.
 */
#ifndef _LINUX_BLEX_H
#define _LINUX_BLEX_H

#include <linux/jump_label.h>
#include <linux/sched.h>
#include <linux/spinlock.h>

/* Of a controller's submission queues, this many are used. */
#define BLEX_MAX_QUEUES	128

/* In a layout: this queue is reached through blk-mq's static map alone. */
#define BLEX_UNROUTED	U8_MAX

/* For set_task_ioprio(): only see that the task has an io_context. */
#define IOPRIO_KEEP	(-1)

struct blex;
struct request;

enum blex_prio {
	BLEX_HIGH,
	BLEX_LOW,
	BLEX_NR_PRIOS,
};

/* The classes of weighted round-robin, without the urgent one. */
enum blex_class {
	BLEX_CLASS_HIGH,
	BLEX_CLASS_MEDIUM,
	BLEX_CLASS_LOW,
	BLEX_NR_CLASSES,
};

/**
 * struct blex_arbiter - a controller's weighted round-robin
 * @set_weights: start to give the classes these weights, from 1 to 256, or
 *	return false if that cannot be done now. Does not sleep. The caller has
 *	entered the queue of a namespace.
 * @ctrl: its first argument
 */
struct blex_arbiter {
	bool (*set_weights)(void *ctrl, const unsigned int weights[BLEX_NR_CLASSES]);
	void *ctrl;
};

/**
 * struct blex_cq - a CQ, as the block layer sees it
 * @index: its id less one
 * @cpu: where its interrupt last arrived
 * @irqs: interrupts that found completions
 * @batches: interrupts that completed their requests as a batch
 */
struct blex_cq {
	unsigned int index;
	unsigned int cpu;
	u64 irqs;
	u64 batches;
};

/**
 * struct nproxy - an SQ, as the block layer sees it
 * @index: of its hardware context in every namespace; its id less one
 * @cq: where it completes to, or NULL if it is not routed to
 * @prio: its group, which is that of its CQ
 * @eager: ring the doorbell for each command, and complete each at once
 * @submitted: commands; written under the driver's lock of the SQ
 * @lock_wait_ns: spent waiting for that lock; written under it
 * @completed: commands; written by whoever is reaping the CQ
 */
struct nproxy {
	unsigned int index;
	struct blex_cq *cq;
	enum blex_prio prio;
	bool eager;
	u64 submitted;
	u64 lock_wait_ns;
	u64 completed;
} ____cacheline_aligned_in_smp;

/**
 * struct blex_layout - a controller's queues, as its driver describes them
 * @nr_sqs: hardware contexts
 * @depth: entries in each queue
 * @cq_of: for each, the index of its CQ or %BLEX_UNROUTED. The CQs in use are
 *	numbered from 0 without a gap.
 * @cpu_of_cq: where each CQ's interrupt is aimed
 * @arbiter: zeroed unless weighted round-robin is selected
 */
struct blex_layout {
	unsigned int nr_sqs;
	unsigned int depth;
	u8 cq_of[BLEX_MAX_QUEUES];
	u16 cpu_of_cq[BLEX_MAX_QUEUES];
	struct blex_arbiter arbiter;
};

/* The group of the CQ with this index, and of its SQs. */
static inline enum blex_prio blex_group_of(unsigned int cq, unsigned int nr_cqs)
{
	return cq < nr_cqs / 2 ? BLEX_HIGH : BLEX_LOW;
}

#ifdef CONFIG_BLK_BLEX
DECLARE_STATIC_KEY_FALSE(blex_key);
DECLARE_STATIC_KEY_FALSE(blex_tracking_key);

/* Whether the kernel was booted with a stack other than vanilla. */
#define blex_enabled()	static_branch_unlikely(&blex_key)

/* Whether that stack follows requests to the driver and back. */
#define blex_tracking()	static_branch_unlikely(&blex_tracking_key)

void blex_share_ionice(void);

/* The current task is forking @task. An @io_thread submits on its creator's behalf. */
static inline void blex_init_task(struct task_struct *task, bool io_thread)
{
	task->troute_tenants = NULL;
	if (blex_enabled() && io_thread)
		blex_share_ionice();
}

/* Whether the stack is a module that has not been loaded. Drivers must not probe yet. */
bool blex_awaits_policy(void);

void troute_exit_task(void);

static inline void blex_exit_task(void)
{
	if (current->troute_tenants)
		troute_exit_task();
}
#else
#define blex_enabled()	false
#define blex_tracking()	false
#define blex_awaits_policy()	false

static inline void blex_init_task(struct task_struct *task, bool io_thread) { }
static inline void blex_exit_task(void) { }
#endif

/* These may only be called if blex_enabled(). */
struct blex *blex_alloc(const char *name);
void blex_free(struct blex *blex);
void blex_set_layout(struct blex *blex, const struct blex_layout *layout);
struct nproxy *blex_nproxy(struct blex *blex, unsigned int index);
void blex_lock_contended(struct nproxy *sq, spinlock_t *lock) __acquires(lock);
bool blex_sets_weights(void);
enum blex_class blex_class_of(unsigned int index, enum blex_prio group);
bool __blex_hold(struct request *rq);

/*
 * The driver is about to prepare @rq. If this returns true, the driver leaves
 * it alone, and will be given it again later.
 */
static inline bool blex_hold(struct request *rq)
{
	return blex_tracking() && __blex_hold(rq);
}

static inline void blex_count_submission(struct nproxy *sq)
{
	WRITE_ONCE(sq->submitted, sq->submitted + 1);
}

static inline void blex_count_completion(struct nproxy *sq)
{
	WRITE_ONCE(sq->completed, sq->completed + 1);
}

/* The CQ of @sq has interrupted, and its requests are @batched or have been completed. */
static inline void blex_count_irq(struct nproxy *sq, bool batched)
{
	struct blex_cq *cq = READ_ONCE(sq->cq);

	if (!cq)
		return;
	WRITE_ONCE(cq->cpu, raw_smp_processor_id());
	WRITE_ONCE(cq->irqs, cq->irqs + 1);
	WRITE_ONCE(cq->batches, cq->batches + batched);
}

#endif /* _LINUX_BLEX_H */
