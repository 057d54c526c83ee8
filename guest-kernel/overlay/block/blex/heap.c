// SPDX-License-Identifier: GPL-2.0-only
/*
 * A min-heap of queues by merit, which is queried without a lock
 *
 * Queries read a snapshot under RCU. Each also spends some of the heap's MRU
 * budget: one for a single request, and all of it for a tenant. Whoever uses
 * the budget up measures every member, smooths
 *
 *	merit = alpha * measured + (1 - alpha) * merit
 *
 * and publishes a new snapshot. Nobody waits for that, or repeats it.
 *
 * Merit looks backwards. If 32 tenants start together, none has done any I/O
 * when the next one asks, and all would get the same top. So a tenant takes the
 * least of, in this order:
 *
 *	newcomers	tenants that came too recently to show in the merit
 *	merit
 *	tenants		on an idle device, where all merits are 0
 *	distance	a queue that interrupts the tenant's CPU saves an IPI
 *
 * The counts are live, not part of the snapshot, so that tenants who ask at the
 * same moment see each other.
 */
#include <linux/jiffies.h>
#include <linux/math64.h>
#include <linux/min_heap.h>
#include <linux/slab.h>

#include "heap.h"

/* Long enough for dozens of requests to complete, and at least two ticks. */
#define NEWCOMER_MS	20

struct merit_entry {
	u64 merit;
	struct merit_queue *queue;
};

DEFINE_MIN_HEAP(struct merit_entry, merit_entries);

struct merit_snapshot {
	struct rcu_head rcu;
	struct merit_entry entries[];
};

struct candidate {
	const struct merit_entry *entry;
	int newcomers;
	int tenants;
	bool distant;
};

static bool entry_less(const void *a, const void *b, void *unused)
{
	return ((const struct merit_entry *)a)->merit < ((const struct merit_entry *)b)->merit;
}

static void entry_swap(void *a, void *b, void *unused)
{
	swap(*(struct merit_entry *)a, *(struct merit_entry *)b);
}

/* The caller is the only one to do so. Without memory, the old snapshot stays. */
static void publish(struct merit_heap *heap, gfp_t gfp)
{
	static const struct min_heap_callbacks by_merit = {
		.less	= entry_less,
		.swp	= entry_swap,
	};
	const struct merit_rules *rules = heap->rules;
	struct merit_snapshot *snapshot;
	struct merit_entries entries;
	struct merit_queue *queue;

	snapshot = kmalloc(struct_size(snapshot, entries, heap->nr_members), gfp);
	if (!snapshot)
		return;

	min_heap_init(&entries, snapshot->entries, heap->nr_members);
	list_for_each_entry(queue, &heap->members, link) {
		u64 merit = div_u64(rules->alpha * rules->measure(queue) +
				    (MERIT_ONE - rules->alpha) * queue->merit, MERIT_ONE);

		WRITE_ONCE(queue->merit, merit);
		entries.data[entries.nr++] = (struct merit_entry){ merit, queue };
	}
	min_heapify_all(&entries, &by_merit, NULL);

	snapshot = rcu_replace_pointer(heap->snapshot, snapshot, true);
	if (snapshot)
		kfree_rcu(snapshot, rcu);
}

static void refresh(struct merit_heap *heap)
{
	if (test_and_set_bit_lock(0, &heap->refreshing))
		return;
	publish(heap, GFP_NOWAIT);
	atomic_set(&heap->mru, heap->rules->mru);
	clear_bit_unlock(0, &heap->refreshing);
}

struct merit_queue *merit_heap_top(struct merit_heap *heap)
{
	if (atomic_dec_return(&heap->mru) <= 0)
		refresh(heap);

	guard(rcu)();
	return rcu_dereference(heap->snapshot)->entries[0].queue;
}

static int newcomers_of(struct merit_queue *queue)
{
	if (jiffies - READ_ONCE(queue->joined) > msecs_to_jiffies(NEWCOMER_MS))
		return 0;
	return atomic_read(&queue->newcomers);
}

static bool better(const struct candidate *a, const struct candidate *b)
{
	if (a->newcomers != b->newcomers)
		return a->newcomers < b->newcomers;
	if (a->entry->merit != b->entry->merit)
		return a->entry->merit < b->entry->merit;
	if (a->tenants != b->tenants)
		return a->tenants < b->tenants;
	return a->distant < b->distant;
}

/* Improve @best from the subtree at @i. At most seven levels deep. */
static void search(const struct merit_entry *entries, unsigned int nr, unsigned int i,
		   unsigned int cpu, struct candidate *best)
{
	struct merit_queue *queue;
	struct candidate this;

	if (i >= nr)
		return;
	if (best->entry && !best->newcomers && entries[i].merit > best->entry->merit)
		return;

	queue = entries[i].queue;
	this.entry = &entries[i];
	this.tenants = atomic_read(&queue->tenants);
	this.newcomers = newcomers_of(queue);
	this.distant = queue->cpu && READ_ONCE(*queue->cpu) != cpu;
	if (!best->entry || better(&this, best))
		*best = this;

	search(entries, nr, 2 * i + 1, cpu, best);
	search(entries, nr, 2 * i + 2, cpu, best);
}

struct merit_queue *merit_heap_join(struct merit_heap *heap, unsigned int cpu)
{
	struct merit_queue *queue;
	struct candidate best;

	refresh(heap);

	guard(rcu)();
	do {
		best.entry = NULL;
		search(rcu_dereference(heap->snapshot)->entries, heap->nr_members, 0, cpu, &best);
		queue = best.entry->queue;
	} while (!atomic_try_cmpxchg(&queue->tenants, &best.tenants, best.tenants + 1));

	atomic_set(&queue->newcomers, best.newcomers + 1);
	WRITE_ONCE(queue->joined, jiffies);
	return queue;
}

void merit_heap_init(struct merit_heap *heap, const struct merit_rules *rules)
{
	*heap = (struct merit_heap){ .rules = rules, .mru = ATOMIC_INIT(rules->mru) };
	INIT_LIST_HEAD(&heap->members);
}

void merit_heap_add(struct merit_heap *heap, struct merit_queue *queue)
{
	list_add_tail(&queue->link, &heap->members);
	heap->nr_members++;
}

void merit_heap_start(struct merit_heap *heap)
{
	publish(heap, GFP_NOIO | __GFP_NOFAIL);
}

void merit_heap_stop(struct merit_heap *heap)
{
	kfree(rcu_replace_pointer(heap->snapshot, NULL, true));
}
