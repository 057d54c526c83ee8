// SPDX-License-Identifier: GPL-2.0-only
/*
 * dare-base: each request goes to the next SQ of its priority's group
 */
#include <linux/atomic.h>

#include "policy.h"

struct dare_base {
	atomic_t next[BLEX_NR_PRIOS];
};

static struct nproxy *dare_base_route(struct blex *blex, const struct blex_io *io)
{
	struct blex_group *group = &blex->groups[io->prio];
	struct dare_base *state = blex->private;
	unsigned int turn = atomic_fetch_inc_relaxed(&state->next[io->prio]);

	return group->sqs[turn % group->nr_sqs];
}

static const struct blex_policy dare_base = {
	.name		= "dare-base",
	.private_size	= sizeof(struct dare_base),
	.route		= dare_base_route,
};

BLEX_POLICY(dare_base);
