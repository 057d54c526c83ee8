// SPDX-License-Identifier: GPL-2.0-only
/*
 * Following a request to the driver and back, for policies that count bytes or
 * hold requests back
 *
 *	allocated -> ->issue() -> [held -> blex_release()] -> driver -> ->done()
 *
 * ->issue() comes as late as it can, so a request is held only after the plug
 * has merged it, and its submitter never waits. A held request owns a tag and a
 * reference to its queue, so a freeze waits for it, and it has not been started,
 * so it cannot time out. ->done() comes when the request is freed, which every
 * request is exactly once, be it completed, failed, cancelled or retried first.
 */
#include "../blk-mq.h"
#include "policy.h"

enum {
	/*
	 * The flush machinery's own request, which is zeroed and never freed,
	 * or one that must keep its order.
	 */
	UNTRACKED,
	ALLOCATED,
	ISSUED,
};

DEFINE_STATIC_KEY_FALSE(blex_tracking_key);
EXPORT_SYMBOL_GPL(blex_tracking_key);

static bool routed(struct request *rq)
{
	return rq->mq_hctx->nproxy && !(rq->rq_flags & RQF_SCHED_TAGS);
}

void __blex_init_request(struct request *rq)
{
	if (routed(rq)) {
		blex_rq(rq)->flow = blex_current_flow();
		blex_rq(rq)->stage = ALLOCATED;
		if (blex_must_keep_order(rq->q, rq->cmd_flags))
			blex_rq(rq)->stage = UNTRACKED;
	}
}

bool __blex_hold(struct request *rq)
{
	struct blex *blex = rq->q->tag_set->blex;
	struct blex_rq *brq = blex_rq(rq);

	if (!routed(rq) || brq->stage != ALLOCATED)
		return false;

	brq->sq = rq->mq_hctx->nproxy;
	/* A discard is as long as its range, but moves no data. */
	brq->bytes = bio_has_data(rq->bio) ? blk_rq_bytes(rq) : 0;
	brq->stage = ISSUED;
	return !blex->policy->issue(blex, rq);
}
EXPORT_SYMBOL_GPL(__blex_hold);

void __blex_free_request(struct request *rq)
{
	struct blex *blex = rq->q->tag_set->blex;

	if (routed(rq) && blex_rq(rq)->stage == ISSUED && blex->policy->done)
		blex->policy->done(blex, rq);
}

/**
 * blex_has_tag - whether a request would get a tag of an SQ without sleeping
 * @io: the request
 * @sq: the SQ
 *
 * The namespaces that are busy on an SQ divide its tags equally. Another CPU may
 * take the last one first, so this is only a hint.
 */
bool blex_has_tag(const struct blex_io *io, const struct nproxy *sq)
{
	struct blk_mq_hw_ctx *hctx = xa_load(&io->queue->hctx_table, sq->index);
	struct sbitmap_queue *tags = &hctx->tags->bitmap_tags;

	return hctx_may_queue(hctx, tags) && sbitmap_weight(&tags->sb) < tags->sb.depth;
}
EXPORT_SYMBOL_GPL(blex_has_tag);

/**
 * blex_release - send on requests that ->issue() has kept
 * @requests: linked by their queuelist; emptied
 *
 * They go through their hardware contexts, and so wait there while the queue is
 * quiesced. Call this in process context, with no spinlock held.
 */
void blex_release(struct list_head *requests)
{
	while (!list_empty(requests)) {
		struct blk_mq_hw_ctx *hctx = list_entry_rq(requests->next)->mq_hctx;
		struct request_queue *q = hctx->queue;
		struct request *rq, *next;

		/* Another CPU may see the requests to their end before we run @hctx. */
		percpu_ref_get(&q->q_usage_counter);
		spin_lock(&hctx->lock);
		list_for_each_entry_safe(rq, next, requests, queuelist) {
			if (rq->mq_hctx != hctx)
				break;
			list_move_tail(&rq->queuelist, &hctx->dispatch);
		}
		spin_unlock(&hctx->lock);
		blk_mq_run_hw_queue(hctx, false);
		percpu_ref_put(&q->q_usage_counter);
	}
}
EXPORT_SYMBOL_GPL(blex_release);
