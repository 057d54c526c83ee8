// SPDX-License-Identifier: GPL-2.0-only
/*
 * Bulk shares one SQ, and each thread may have only a few requests in the drive
 *
 * The rest wait in the host. An urgent request then has one busy SQ to wait for,
 * and threads are equal because they have equally many places in it. The quota
 * is fixed, so a few threads cannot fill the drive; dare-pack finds its own.
 */
#include <linux/workqueue.h>

#include "policy.h"

/* Sixteen threads with 128 KiB each just fill a pm1735-datasheet. */
#define QUOTA	1

struct quota {
	/* For all below. It is taken in interrupts. */
	spinlock_t lock;
	unsigned int sent[BLEX_NR_FLOWS];
	struct list_head held[BLEX_NR_FLOWS];
	/* Requests whose turn has come, and the work that sends them on. */
	struct list_head due;
	struct work_struct work;
};

static struct nproxy *quota_route(struct blex *blex, const struct blex_io *io)
{
	struct blex_group *group = &blex->groups[io->prio];

	return group->sqs[io->prio == BLEX_HIGH ? raw_smp_processor_id() % group->nr_sqs : 0];
}

static bool quota_issue(struct blex *blex, struct request *rq)
{
	struct quota *quota = blex->private;
	unsigned int flow = blex_rq(rq)->flow;

	if (blex_rq(rq)->sq->prio == BLEX_HIGH)
		return true;

	guard(spinlock_irqsave)(&quota->lock);
	if (quota->sent[flow] < QUOTA) {
		quota->sent[flow]++;
		return true;
	}
	list_add_tail(&rq->queuelist, &quota->held[flow]);
	return false;
}

/* The request's place passes to its thread's next. */
static void quota_done(struct blex *blex, struct request *rq)
{
	struct quota *quota = blex->private;
	unsigned int flow = blex_rq(rq)->flow;

	if (blex_rq(rq)->sq->prio == BLEX_HIGH)
		return;

	guard(spinlock_irqsave)(&quota->lock);
	if (list_empty(&quota->held[flow])) {
		quota->sent[flow]--;
		return;
	}
	list_move_tail(quota->held[flow].next, &quota->due);
	kblockd_schedule_work(&quota->work);
}

/* ->done() may be in an interrupt, where blex_release() must not be called. */
static void quota_release(struct work_struct *work)
{
	struct quota *quota = container_of(work, struct quota, work);
	LIST_HEAD(due);

	scoped_guard(spinlock_irq, &quota->lock)
		list_splice_init(&quota->due, &due);
	blex_release(&due);
}

static void quota_start(struct blex *blex)
{
	struct quota *quota = blex->private;
	unsigned int flow;

	spin_lock_init(&quota->lock);
	for (flow = 0; flow < BLEX_NR_FLOWS; flow++)
		INIT_LIST_HEAD(&quota->held[flow]);
	INIT_LIST_HEAD(&quota->due);
	INIT_WORK(&quota->work, quota_release);
}

static void quota_stop(struct blex *blex)
{
	struct quota *quota = blex->private;

	cancel_work_sync(&quota->work);
}

static const struct blex_policy quota = {
	.name		= "quota",
	.private_size	= sizeof(struct quota),
	.route		= quota_route,
	.issue		= quota_issue,
	.done		= quota_done,
	.start		= quota_start,
	.stop		= quota_stop,
};

BLEX_POLICY(quota);
