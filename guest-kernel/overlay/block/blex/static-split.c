// SPDX-License-Identifier: GPL-2.0-only
/*
 * static-split: each CPU has one SQ for L-requests and one for T-requests
 *
 * The least that ends head-of-line blocking: blk-mq's map, twice. An L-request
 * then waits only for the arbiter to pass one T-queue for each CPU. Nothing
 * adapts, so a busy CPU cannot use the queues of an idle one, and a T-tenant's
 * fsync waits behind all the bulk of its CPU.
 *
 * With 4 CPUs and 64 SQs, 8 are used. With 4 SQs, as many as stock Linux would
 * use, two CPUs share each. The only decision shows in the blex_route event.
 *
 * This is the host's half of Zhang et al., "FlashShare", OSDI 2018.
 */
#include "policy.h"

struct static_split {
	struct nproxy *sqs[BLEX_NR_PRIOS][NR_CPUS];
};

static struct nproxy *static_split_route(struct blex *blex, const struct blex_io *io)
{
	struct static_split *split = blex->private;

	return split->sqs[io->prio][raw_smp_processor_id()];
}

static void static_split_start(struct blex *blex)
{
	struct static_split *split = blex->private;
	unsigned int prio;

	for (prio = 0; prio < BLEX_NR_PRIOS; prio++)
		blex_deal(&blex->groups[prio], split->sqs[prio]);
}

static const struct blex_policy static_split = {
	.name		= "static-split",
	.private_size	= sizeof(struct static_split),
	.route		= static_split_route,
	.start		= static_split_start,
};

BLEX_POLICY(static_split);
