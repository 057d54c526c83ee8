// SPDX-License-Identifier: GPL-2.0-only
/*
 * dare-sched: troute and nqreg choose the queues
 * daredevil: and the high group is served request by request; the paper's dare-full
 */
#include "troute.h"

static const struct blex_policy dare_sched = {
	.name		= "dare-sched",
	.private_size	= sizeof(struct troute),
	.route		= troute_route,
	.start		= troute_start,
	.stop		= troute_stop,
	.show_sq	= troute_show_sq,
	.show_tenants	= troute_show_tenants,
};

BLEX_POLICY(dare_sched);

const struct blex_policy daredevil = {
	.name		= "daredevil",
	.private_size	= sizeof(struct troute),
	.route		= troute_route,
	.eager_high	= true,
	.start		= troute_start,
	.stop		= troute_stop,
	.show_sq	= troute_show_sq,
	.show_tenants	= troute_show_tenants,
};

BLEX_POLICY(daredevil);
