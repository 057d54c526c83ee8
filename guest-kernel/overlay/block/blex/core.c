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
#include <linux/device.h>
#include <linux/moduleparam.h>
#include <linux/slab.h>

#include "hooks.h"
#include "policy.h"

DEFINE_STATIC_KEY_FALSE(blex_key);

static char *stack = "vanilla";
module_param(stack, charp, 0444);
MODULE_PARM_DESC(stack, "routing policy, or vanilla for none");

static const struct blex_policy *policy __ro_after_init;

int __init blex_register_policy(const struct blex_policy *candidate)
{
	if (!strcmp(candidate->name, stack)) {
		policy = candidate;
		static_branch_enable(&blex_key);
	}
	return 0;
}

/* A misspelt stack must not pass for a measurement of that stack. */
static int __init blex_check_stack(void)
{
	WARN(!policy && strcmp(stack, "vanilla"), "blex: no stack is called %s\n", stack);
	return 0;
}
late_initcall(blex_check_stack);

struct blk_mq_hw_ctx *__blex_route(struct request_queue *q, blk_opf_t opf,
				   struct bio *bio)
{
	struct blex *blex = q->tag_set->blex;
	struct blex_io io = { .opf = opf };

	/* Elevators assume the static map, and only poll queues are polled. */
	if (q->elevator || (opf & REQ_POLLED) || !blex->routing)
		return NULL;

	io.prio = blex_prio_of(bio ? bio_prio(bio) : get_current_ioprio());
	return xa_load(&q->hctx_table, policy->route(blex, &io)->index);
}

void __blex_map_hctx(struct blk_mq_hw_ctx *hctx)
{
	struct nproxy *sq = &hctx->queue->tag_set->blex->sqs[hctx->queue_num];

	hctx->nproxy = sq->routed ? sq : NULL;
	if (sq->routed) {
		hctx->type = HCTX_TYPE_DEFAULT;
		cpumask_copy(hctx->cpumask, cpu_possible_mask);
	}
}

/**
 * blex_set_layout - describe a controller's queues
 * @blex: the controller's
 * @cq_of: for each hardware context, the index of its CQ or %BLEX_UNROUTED
 * @nr_sqs: entries in @cq_of
 *
 * The CQs in use must be numbered from 0 without a gap. Call this from
 * ->map_queues(), where no request is alive.
 */
void blex_set_layout(struct blex *blex, const u8 *cq_of, unsigned int nr_sqs)
{
	unsigned int i, nr_cqs = 0;

	for (i = 0; i < nr_sqs; i++) {
		if (cq_of[i] != BLEX_UNROUTED)
			nr_cqs = max(nr_cqs, cq_of[i] + 1U);
	}
	blex->routing = nr_cqs >= BLEX_NR_PRIOS;
	memset(blex->groups, 0, sizeof(blex->groups));

	for (i = 0; i < BLEX_MAX_QUEUES; i++) {
		struct nproxy *sq = &blex->sqs[i];
		struct blex_group *group;

		sq->index = i;
		sq->routed = blex->routing && i < nr_sqs && cq_of[i] != BLEX_UNROUTED;
		if (!sq->routed)
			continue;
		sq->cq = cq_of[i];
		sq->prio = sq->cq < nr_cqs / 2 ? BLEX_HIGH : BLEX_LOW;
		group = &blex->groups[sq->prio];
		group->sqs[group->nr_sqs++] = sq;
	}

	if (blex->routing)
		dev_info(blex->dev, "blex: %s on %u high and %u low SQs, %u CQs\n",
			 policy->name, blex->groups[BLEX_HIGH].nr_sqs,
			 blex->groups[BLEX_LOW].nr_sqs, nr_cqs);
	else
		dev_notice(blex->dev, "blex: falling back to vanilla: %s needs two CQs with interrupts\n",
			   policy->name);
}

struct blex *blex_alloc(struct device *dev)
{
	struct blex *blex = kvzalloc(sizeof(*blex) + policy->private_size, GFP_KERNEL);

	if (blex) {
		blex->dev = dev;
		blex->private = blex + 1;
	}
	return blex;
}

void blex_free(struct blex *blex)
{
	kvfree(blex);
}
