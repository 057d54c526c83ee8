/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Chaining the jumps that QEMU would look up each time; see tb-links.c
 */

#ifndef ACCEL_TCG_TB_LINKS_H
#define ACCEL_TCG_TB_LINKS_H

#include "qemu/rcu.h"
#include "exec/translation-block.h"
#include "exec/vaddr.h"
#include "hw/core/cpu.h"
#include "tcg/tcg.h"

/* More than the code buffer holds.  Only those in use take memory. */
#define TB_LINK_SITES (1 << 19)

/* What one vCPU knows. */
typedef struct TbLinks {
    struct rcu_head rcu;
    uint32_t missed;
    uint32_t last_site;                 /* whose target is valid */
    uint32_t nr_listed;
    vaddr target[TB_LINK_SITES];
    uint32_t listed[TB_LINK_SITES];     /* the sites that have had a target */
} TbLinks;

void tb_links_init(CPUState *cpu);
void tb_links_destroy(CPUState *cpu);

/*
 * Try to leave @tb by goto_tb @slot for @pc, with the flags that it began with.
 * This falls through to cold code, which must be tcg_gen_lookup_and_goto_ptr().
 */
void tb_links_gen(TranslationBlock *tb, int slot, TCGv_i64 pc);

/* The site that wants a look-up, or 0.  Take it first: a look-up may fault. */
static inline uint32_t tb_links_take_miss(CPUState *cpu)
{
    uint32_t site = cpu->neg.links->missed;

    cpu->neg.links->missed = 0;
    return site;
}

/* The look-up of @pc for @site has found @code, which this returns. */
const void *tb_links_learn(CPUState *cpu, uint32_t site, vaddr pc,
                           const void *code);

/* @cpu, which is ours or is stopped, has new mappings or breakpoints. */
void tb_links_distrust(CPUState *cpu);

/* All blocks have been flushed. */
void tb_links_reset(void);

#endif
