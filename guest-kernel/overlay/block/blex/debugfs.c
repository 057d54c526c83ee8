// SPDX-License-Identifier: GPL-2.0-only
/*
 * blex/CONTROLLER/{queues,tenants,state} in debugfs: lines of key=value words
 * for each SQ that is routed to, for each tenant, and for the policy as a whole
 */
#include <linux/debugfs.h>
#include <linux/seq_file.h>

#include "policy.h"

static struct dentry *blex_debugfs_root;

static int queues_show(struct seq_file *m, void *unused)
{
	struct blex *blex = m->private;
	unsigned int i;

	guard(mutex)(&blex->layout_lock);
	for (i = 0; i < BLEX_MAX_QUEUES; i++) {
		struct nproxy *sq = blex_nproxy(blex, i);

		if (!sq)
			continue;
		seq_printf(m, "sq=%u cq=%u group=%s submitted=%llu in_flight=%llu lock_wait_ns=%llu",
			   sq->index + 1, sq->cq->index + 1, blex_prio_name(sq->prio),
			   READ_ONCE(sq->submitted), blex_in_flight(sq),
			   READ_ONCE(sq->lock_wait_ns));
		seq_printf(m, " cq_irqs=%llu cq_batches=%llu cq_cpu=%u", READ_ONCE(sq->cq->irqs),
			   READ_ONCE(sq->cq->batches), READ_ONCE(sq->cq->cpu));
		if (blex->policy->show_sq)
			blex->policy->show_sq(blex, sq, m);
		seq_putc(m, '\n');
	}
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(queues);

static int tenants_show(struct seq_file *m, void *unused)
{
	struct blex *blex = m->private;

	guard(mutex)(&blex->layout_lock);
	if (blex->routing && blex->policy->show_tenants)
		blex->policy->show_tenants(blex, m);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(tenants);

static int state_show(struct seq_file *m, void *unused)
{
	struct blex *blex = m->private;

	guard(mutex)(&blex->layout_lock);
	if (blex->routing && blex->policy->show_state)
		blex->policy->show_state(blex, m);
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(state);

void blex_debugfs_register(struct blex *blex)
{
	blex->debugfs = debugfs_create_dir(blex->name, blex_debugfs_root);
	debugfs_create_file("queues", 0400, blex->debugfs, blex, &queues_fops);
	debugfs_create_file("tenants", 0400, blex->debugfs, blex, &tenants_fops);
	debugfs_create_file("state", 0400, blex->debugfs, blex, &state_fops);
}

static int __init blex_debugfs_init(void)
{
	blex_debugfs_root = debugfs_create_dir("blex", NULL);
	return 0;
}
subsys_initcall(blex_debugfs_init);
