/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * blex, as blk-mq sees it. With the vanilla stack each of these is a no-op.
 */
#ifndef BLEX_HOOKS_H
#define BLEX_HOOKS_H

#include <linux/blex.h>
#include <linux/blk-mq.h>

struct blk_mq_hw_ctx *__blex_route(struct request_queue *q, blk_opf_t opf,
				   struct bio *bio);
void __blex_map_hctx(struct blk_mq_hw_ctx *hctx);
void __blex_init_request(struct request *rq);
void __blex_free_request(struct request *rq);

/* Whether @q belongs to a controller that blex serves. */
static inline bool blex_queue(struct request_queue *q)
{
	return blex_enabled() && q->tag_set->blex;
}

/* Whether any CPU may submit to @hctx, whatever the static map says. */
static inline bool blex_hctx(struct blk_mq_hw_ctx *hctx)
{
	return blex_enabled() && hctx->nproxy;
}

/*
 * Choose the hardware context for a request, or NULL for the static map's.
 * @bio is NULL for passthrough. The caller has entered @q.
 */
static inline struct blk_mq_hw_ctx *blex_route(struct request_queue *q,
					       blk_opf_t opf, struct bio *bio)
{
	return blex_queue(q) ? __blex_route(q, opf, bio) : NULL;
}

/* The static map has just been applied to @hctx. */
static inline void blex_map_hctx(struct blk_mq_hw_ctx *hctx)
{
	if (blex_queue(hctx->queue))
		__blex_map_hctx(hctx);
}

/* The current task has allocated @rq, and will be the one to submit it. */
static inline void blex_init_request(struct request *rq)
{
	if (blex_tracking())
		__blex_init_request(rq);
}

/* @rq is about to give up its tag and its reference to the queue. */
static inline void blex_free_request(struct request *rq)
{
	if (blex_tracking())
		__blex_free_request(rq);
}

#endif /* BLEX_HOOKS_H */
