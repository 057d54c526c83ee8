/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A min-heap of queues by merit, which is queried without a lock
 */
#ifndef BLEX_HEAP_H
#define BLEX_HEAP_H

#include <linux/atomic.h>
#include <linux/list.h>
#include <linux/types.h>

/* Merits are in thousandths, as is alpha. */
#define MERIT_ONE	1000

/**
 * struct merit_queue - a member of a heap: a CQ or an SQ
 * @link: in the heap's members
 * @merit: smoothed; written only by whoever refreshes the heap
 * @cpu: points to the CPU that is nearest to it; may be NULL
 * @tenants: that it has been given and that have not left
 * @newcomers: how many of those came in the latest burst
 * @joined: when the last of them came, in jiffies
 */
struct merit_queue {
	struct list_head link;
	u64 merit;
	const unsigned int *cpu;
	atomic_t tenants;
	atomic_t newcomers;
	unsigned long joined;
};

/**
 * struct merit_rules - what the heaps of one kind of queue have in common
 * @alpha: weight of the latest period against all before it
 * @mru: queries for single requests between two refreshes
 * @measure: a queue's merit over the period since the last call for it
 */
struct merit_rules {
	unsigned int alpha;
	unsigned int mru;
	u64 (*measure)(struct merit_queue *queue);
};

struct merit_heap {
	struct merit_snapshot __rcu *snapshot;
	const struct merit_rules *rules;
	struct list_head members;
	unsigned int nr_members;
	atomic_t mru;
	unsigned long refreshing;
};

/* In this order, and with no query running. */
void merit_heap_init(struct merit_heap *heap, const struct merit_rules *rules);
void merit_heap_add(struct merit_heap *heap, struct merit_queue *queue);
void merit_heap_start(struct merit_heap *heap);
void merit_heap_stop(struct merit_heap *heap);

/* The queue of least merit, for one request. */
struct merit_queue *merit_heap_top(struct merit_heap *heap);

/* The best queue for a tenant on @cpu, which must leave it in the end. */
struct merit_queue *merit_heap_join(struct merit_heap *heap, unsigned int cpu);

static inline void merit_queue_leave(struct merit_queue *queue)
{
	atomic_dec(&queue->tenants);
}

#endif /* BLEX_HEAP_H */
