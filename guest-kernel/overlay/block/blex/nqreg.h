/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * nqreg: which SQ of a group should serve next
 */
#ifndef BLEX_NQREG_H
#define BLEX_NQREG_H

#include <linux/cpumask.h>

#include "heap.h"
#include "policy.h"

/**
 * struct nqreg_sq - what nqreg knows of an SQ
 * @queue: in its CQ's heap
 * @nproxy: the SQ
 * @submitted: its count at the last refresh
 * @lock_wait_ns: likewise
 * @claims_lock: keeps @claims and @claimed in step
 * @claims: for each CPU, the tenants there that use it as default or outlier SQ
 * @claimed: the CPUs that have any
 */
struct nqreg_sq {
	struct merit_queue queue;
	struct nproxy *nproxy;
	u64 submitted;
	u64 lock_wait_ns;
	spinlock_t claims_lock;
	unsigned int claims[NR_CPUS];
	cpumask_t claimed;
};

/**
 * struct nqreg_cq - what nqreg knows of a CQ
 * @queue: in its group's heap
 * @sqs: the heap of its SQs
 * @cq: the CQ, or NULL if it is not in use
 * @depth: its entries
 * @irqs: its count at the last refresh
 * @completed: likewise, over all its SQs
 */
struct nqreg_cq {
	struct merit_queue queue;
	struct merit_heap sqs;
	struct blex_cq *cq;
	unsigned int depth;
	u64 irqs;
	u64 completed;
};

struct nqreg {
	struct blex *blex;
	struct merit_rules cq_rules, sq_rules;
	struct merit_heap groups[BLEX_NR_PRIOS];
	struct nqreg_cq cqs[BLEX_MAX_QUEUES];
	struct nqreg_sq sqs[BLEX_MAX_QUEUES];
};

u64 nqreg_cq_merit(u64 in_flight, unsigned int depth, u64 completed, u64 irqs);
u64 nqreg_sq_merit(u64 lock_wait_ns, u64 submitted, unsigned int claimed_cpus);

void nqreg_start(struct nqreg *reg, struct blex *blex);
void nqreg_stop(struct nqreg *reg);

/* An SQ for one request. */
struct nproxy *nqreg_borrow(struct nqreg *reg, enum blex_prio prio);

/* An SQ for a tenant on @cpu, until it is released. */
struct nproxy *nqreg_claim(struct nqreg *reg, enum blex_prio prio, unsigned int cpu);
void nqreg_move_claim(struct nqreg *reg, struct nproxy *sq, unsigned int from,
		      unsigned int to);
void nqreg_release(struct nqreg *reg, struct nproxy *sq, unsigned int cpu);

void nqreg_show_sq(struct nqreg *reg, struct nproxy *sq, struct seq_file *m);

#endif /* BLEX_NQREG_H */
