/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Shortcuts from one translation block to the next
 *
 * A jump that tb-links.c has not foreseen is looked up in its vCPU's jump
 * cache, which every TLB flush empties.  A hit reads the cache and then the
 * block's header, and the host has neither at hand, for all vCPUs share one
 * thread.
 *
 * So they share one table, whose entry holds all that a jump needs.  It does
 * not depend on any vCPU's mappings: it says where in the host's memory the
 * guest's code was, and is believed if the vCPU's TLB says the same.
 */

#ifndef ACCEL_TCG_TB_SHORTCUT_H
#define ACCEL_TCG_TB_SHORTCUT_H

#include "exec/cpu-all.h"
#include "exec/translation-block.h"
#include "hw/core/cpu.h"

/* One huge page, and few collisions among the thousand that are in use. */
#define TB_SHORTCUT_BITS 16
#define TB_SHORTCUTS (1 << TB_SHORTCUT_BITS)

typedef struct TbShortcut {
    vaddr pc;
    uintptr_t addend;   /* from @pc to the host's address, as in the TLB */
    const void *code;
    uint32_t flags;
    uint32_t tag;       /* the era in which it was made, plus the MMU index */
} TbShortcut;

extern TbShortcut tb_shortcuts[TB_SHORTCUTS];

/* Goes up by NB_MMU_MODES to make every entry stale. */
extern uint32_t tb_shortcut_era;

static inline TbShortcut *tb_shortcut_slot(vaddr pc)
{
    return &tb_shortcuts[(pc ^ pc >> TB_SHORTCUT_BITS) % TB_SHORTCUTS];
}

static inline bool tb_shortcut_maps(CPUState *cpu, int mmu_idx, vaddr pc,
                                    uintptr_t *addend)
{
    CPUTLBDescFast *tlb = &cpu->neg.tlb.f[mmu_idx];
    uintptr_t offset = pc >> (TARGET_PAGE_BITS - CPU_TLB_ENTRY_BITS);
    CPUTLBEntry *entry = (void *)tlb->table + (offset & tlb->mask);

    *addend = entry->addend;
    return entry->addr_code == (pc & TARGET_PAGE_MASK);
}

/* The code for @pc with no segment base and the usual cflags, or NULL. */
static inline const void *tb_shortcut_find(CPUState *cpu, vaddr pc,
                                           uint32_t flags)
{
    const TbShortcut *s = tb_shortcut_slot(pc);
    uint32_t mmu_idx = qatomic_read(&s->tag) - qatomic_read(&tb_shortcut_era);
    uintptr_t addend;

    if (likely(s->pc == pc && s->flags == flags && mmu_idx < NB_MMU_MODES &&
               tb_shortcut_maps(cpu, mmu_idx, pc, &addend) &&
               addend == s->addend)) {
        return s->code;
    }
    return NULL;
}

void tb_shortcut_add(CPUState *cpu, vaddr pc, const TranslationBlock *tb);

/* Call after any block has been made invalid.  Any thread may. */
void tb_shortcut_forget_all(void);

#endif
