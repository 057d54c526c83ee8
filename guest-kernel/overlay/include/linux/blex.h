/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * blex, as a driver sees it. See block/blex/core.c.
 */
#ifndef _LINUX_BLEX_H
#define _LINUX_BLEX_H

#include <linux/jump_label.h>
#include <linux/types.h>

/* Of a controller's submission queues, this many are used. */
#define BLEX_MAX_QUEUES	128

/* In a layout: this queue is reached through blk-mq's static map alone. */
#define BLEX_UNROUTED	U8_MAX

struct blex;
struct device;

#ifdef CONFIG_BLK_BLEX
DECLARE_STATIC_KEY_FALSE(blex_key);

/* Whether the kernel was booted with a stack other than vanilla. */
#define blex_enabled()	static_branch_unlikely(&blex_key)
#else
#define blex_enabled()	false
#endif

/* These may only be called if blex_enabled(). */
struct blex *blex_alloc(struct device *dev);
void blex_free(struct blex *blex);
void blex_set_layout(struct blex *blex, const u8 *cq_of, unsigned int nr_sqs);

#endif /* _LINUX_BLEX_H */
