// SPDX-License-Identifier: GPL-2.0-only
/*
 * blex: a block layer in which any CPU can submit to any SQ
 *
 * blk-mq binds each CPU to one hardware context, and so to one SQ. An SQ is
 * first in, first out. If eight tenants on a CPU each keep 32 writes of 128 KiB
 * in flight, a ninth tenant's 4 KiB read waits for 32 MiB to be fetched, while
 * most of the drive's queues have never been created.
 *
 * Under blex the driver creates every SQ. Each keeps a hardware context in
 * every namespace, for its tags, time-outs and flushes, and has one nproxy that
 * all namespaces share. A policy picks an nproxy for each request before the
 * request is allocated. Software contexts, which belong to the static map, are
 * bypassed: a request that has to wait does so on its hardware context.
 *
 * The CQs, each with its SQs, are split into a high and a low priority group.
 * With 64 of each, SQs 1 to 32 are high and 33 to 64 are low.
 *
 * After Li et al., "Daredevil: Rescue Your Flash Storage from Inflexible Kernel
 * Storage Stack", EuroSys 2025, section 5.1.
 */
#include <linux/debugfs.h>
#include <linux/moduleparam.h>
#include <linux/sched/clock.h>
#include <linux/slab.h>

#include "hooks.h"
#include "policy.h"

#define CREATE_TRACE_POINTS
#include <trace/events/blex.h>

DEFINE_STATIC_KEY_FALSE(blex_key);
EXPORT_SYMBOL_GPL(blex_key);

static char *stack = "vanilla";
module_param(stack, charp, 0444);
MODULE_PARM_DESC(stack, "routing policy, loadable for a module's, or vanilla for none");

static const struct blex_policy *policy __read_mostly;

/* No controller has been probed yet. */
void blex_select_policy(const struct blex_policy *chosen)
{
	static_branch_enable(&blex_key);
	if (chosen->issue)
		static_branch_enable(&blex_tracking_key);
	/* Pairs with blex_awaits_policy(). */
	smp_store_release(&policy, chosen);
}

bool blex_awaits_policy(void)
{
	/* A probe that sees the policy sees all that was written before it. */
	return !strcmp(stack, "loadable") && !smp_load_acquire(&policy);
}
EXPORT_SYMBOL_GPL(blex_awaits_policy);

int __init blex_register_policy(const struct blex_policy *candidate)
{
	if (!strcmp(candidate->name, stack))
		blex_select_policy(candidate);
	return 0;
}

/* A misspelt stack must not pass for a measurement of that stack. */
static int __init blex_check_stack(void)
{
	WARN(!policy && !blex_awaits_policy() && strcmp(stack, "vanilla"),
	     "blex: no stack is called %s\n", stack);
	return 0;
}
late_initcall(blex_check_stack);

static struct nproxy *sq_of_current_flow(const struct blex_group *group)
{
	return group->sqs[blex_current_flow() % group->nr_sqs];
}

struct blk_mq_hw_ctx *__blex_route(struct request_queue *q, blk_opf_t opf,
				   struct bio *bio)
{
	struct blex *blex = q->tag_set->blex;
	struct blex_io io = { .opf = opf, .queue = q };
	struct nproxy *sq;

	/* Elevators assume the static map, and only poll queues are polled. */
	if (q->elevator || (opf & REQ_POLLED) || !blex->routing)
		return NULL;

	io.prio = blex_prio_of(bio ? bio_prio(bio) : get_current_ioprio());
	if (!bio && blex_must_keep_order(q, opf))
		sq = sq_of_current_flow(&blex->groups[io.prio]);
	else
		sq = policy->route(blex, &io);
	trace_blex_route(blex->name, opf, bio ? bio->bi_iter.bi_size : 0, sq);
	return xa_load(&q->hctx_table, sq->index);
}

struct nproxy *blex_nproxy(struct blex *blex, unsigned int index)
{
	return blex->sqs[index].cq ? &blex->sqs[index] : NULL;
}
EXPORT_SYMBOL_GPL(blex_nproxy);

bool blex_sets_weights(void)
{
	return policy->sets_weights;
}
EXPORT_SYMBOL_GPL(blex_sets_weights);

/* The driver asks when it creates an SQ, which is before there is a layout. */
enum blex_class blex_class_of(unsigned int index, enum blex_prio group)
{
	if (policy->sets_weights)
		return blex_class_by_turns(index);
	return group == BLEX_HIGH ? BLEX_CLASS_HIGH : BLEX_CLASS_LOW;
}
EXPORT_SYMBOL_GPL(blex_class_of);

void __blex_map_hctx(struct blk_mq_hw_ctx *hctx)
{
	struct blk_mq_tag_set *set = hctx->queue->tag_set;

	/*
	 * Every reset swaps the hardware contexts for new or recycled ones.
	 * blk-mq forgets to tell those that they share their tags, and a
	 * recycled one may remember a CPU that was offline in its last life.
	 */
	hctx->flags |= set->flags & BLK_MQ_F_TAG_QUEUE_SHARED;
	clear_bit(BLK_MQ_S_INACTIVE, &hctx->state);

	hctx->nproxy = blex_nproxy(set->blex, hctx->queue_num);
	if (hctx->nproxy) {
		hctx->type = HCTX_TYPE_DEFAULT;
		cpumask_copy(hctx->cpumask, cpu_possible_mask);
	}
}

/* Only a lock that was found taken is timed, so the usual path reads no clock. */
void blex_lock_contended(struct nproxy *sq, spinlock_t *lock)
	__acquires(lock)
{
	u64 start = local_clock();

	spin_lock(lock);
	WRITE_ONCE(sq->lock_wait_ns, sq->lock_wait_ns + max_t(s64, local_clock() - start, 0));
}
EXPORT_SYMBOL_GPL(blex_lock_contended);

/*
 * io_uring's threads share their creator's io_context, and so follow its
 * ionice, but only if it has one by then.
 */
void blex_share_ionice(void)
{
	if (!current->io_context)
		set_task_ioprio(current, IOPRIO_KEEP);
}

static void blex_stop(struct blex *blex)
{
	if (blex->routing && blex->policy->stop)
		blex->policy->stop(blex);
	blex->routing = false;
}

static void blex_place_sq(struct blex *blex, struct nproxy *sq, unsigned int cq,
			  enum blex_prio prio)
{
	struct blex_group *group = &blex->groups[prio];

	WRITE_ONCE(sq->cq, &blex->cqs[cq]);
	sq->prio = prio;
	sq->eager = prio == BLEX_HIGH && blex->policy->eager_high;
	/* A reset cancels commands, and those never complete. */
	sq->completed = sq->submitted;
	group->sqs[group->nr_sqs++] = sq;
}

/**
 * blex_set_layout - describe a controller's queues
 * @blex: the controller's
 * @layout: as they are now
 *
 * Call this from ->map_queues(), where no request is alive.
 */
void blex_set_layout(struct blex *blex, const struct blex_layout *layout)
{
	unsigned int i, nr_cqs = 0, classes = 0;
	const char *lack = NULL;

	for (i = 0; i < layout->nr_sqs; i++) {
		if (layout->cq_of[i] != BLEX_UNROUTED) {
			nr_cqs = max(nr_cqs, layout->cq_of[i] + 1U);
			classes |= BIT(blex_class_by_turns(i));
		}
	}
	if (nr_cqs < BLEX_NR_PRIOS)
		lack = "two CQs with interrupts";
	else if (blex->policy->sets_weights &&
		 (!layout->arbiter.set_weights || hweight32(classes) < BLEX_NR_CLASSES))
		lack = "weighted round-robin, and an SQ in each class";

	guard(mutex)(&blex->layout_lock);
	blex_stop(blex);
	blex->routing = !lack;
	blex->depth = layout->depth;
	blex->arbiter = layout->arbiter;
	memset(blex->groups, 0, sizeof(blex->groups));

	for (i = 0; i < BLEX_MAX_QUEUES; i++) {
		unsigned int cq = i < layout->nr_sqs ? layout->cq_of[i] : BLEX_UNROUTED;

		blex->cqs[i].cpu = layout->cpu_of_cq[i];
		if (blex->routing && cq != BLEX_UNROUTED)
			blex_place_sq(blex, &blex->sqs[i], cq, blex_group_of(cq, nr_cqs));
		else
			WRITE_ONCE(blex->sqs[i].cq, NULL);
	}

	if (!blex->routing) {
		pr_notice("%s: blex: falling back to vanilla: %s needs %s\n",
			  blex->name, blex->policy->name, lack);
		return;
	}
	if (blex->policy->start)
		blex->policy->start(blex);
	pr_info("%s: blex: %s on %u high and %u low SQs, %u CQs\n", blex->name,
		blex->policy->name, blex->groups[BLEX_HIGH].nr_sqs,
		blex->groups[BLEX_LOW].nr_sqs, nr_cqs);
}
EXPORT_SYMBOL_GPL(blex_set_layout);

struct blex *blex_alloc_for(const char *name, const struct blex_policy *policy)
{
	struct blex *blex = kvzalloc(sizeof(*blex) + policy->private_size, GFP_KERNEL);
	unsigned int i;

	if (!blex)
		return NULL;
	strscpy(blex->name, name);
	blex->policy = policy;
	blex->private = blex + 1;
	mutex_init(&blex->layout_lock);
	for (i = 0; i < BLEX_MAX_QUEUES; i++) {
		blex->sqs[i].index = i;
		blex->cqs[i].index = i;
	}
	return blex;
}

struct blex *blex_alloc(const char *name)
{
	struct blex *blex = blex_alloc_for(name, policy);

	if (blex && IS_ENABLED(CONFIG_DEBUG_FS))
		blex_debugfs_register(blex);
	return blex;
}
EXPORT_SYMBOL_GPL(blex_alloc);

/* The controller and all its namespaces are gone. */
void blex_free(struct blex *blex)
{
	if (!blex)
		return;
	debugfs_remove(blex->debugfs);
	blex_stop(blex);
	kvfree(blex);
}
EXPORT_SYMBOL_GPL(blex_free);
