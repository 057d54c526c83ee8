/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Shortcuts from one translation block to the next; see tb-shortcut.h
 */

#include "qemu/osdep.h"
#include "qemu/madvise.h"
#include "accel/tcg/tb-hints.h"
#include "exec/exec-all.h"
#include "tb-shortcut.h"

TbShortcut tb_shortcuts[TB_SHORTCUTS]
    QEMU_ALIGNED(TB_SHORTCUTS * sizeof(TbShortcut));
uint32_t tb_shortcut_era = NB_MMU_MODES;

static void __attribute__((constructor)) tb_shortcut_init(void)
{
    qemu_madvise(tb_shortcuts, sizeof(tb_shortcuts), QEMU_MADV_HUGEPAGE);
}

void tb_shortcut_add(CPUState *cpu, vaddr pc, const TranslationBlock *tb)
{
    /* Before the cflags, so that a block that goes now takes this along. */
    uint32_t era = qatomic_load_acquire(&tb_shortcut_era);
    int mmu_idx = cpu_mmu_index(cpu, true);
    uintptr_t addend;
    void *host;

    if (tb_cflags(tb) != tb_hint_cflags(pc, cpu->tcg_cflags) ||
        (cpu->tcg_cflags & CF_PARALLEL) || tb->cs_base ||
        tb_page_addr1(tb) != -1) {
        return;
    }

    /*
     * The jump cache outlasts the TLB's entry, and what is there now may be
     * another page, if the guest has yet to flush a mapping that it changed.
     */
    probe_access_flags(cpu_env(cpu), pc, 1, MMU_INST_FETCH, mmu_idx, true,
                       &host, 0);
    if (host && tb_shortcut_maps(cpu, mmu_idx, pc, &addend) &&
        qemu_ram_addr_from_host(host) == tb_page_addr0(tb)) {
        *tb_shortcut_slot(pc) = (TbShortcut) {
            pc, addend, tb->tc.ptr, tb->flags, era + mmu_idx,
        };
    }
}

void tb_shortcut_forget_all(void)
{
    /* Wipe the table long before an era can come round again. */
    uint32_t era = qatomic_add_fetch(&tb_shortcut_era, NB_MMU_MODES);

    if (era % (1u << 24) == 0) {
        for (int i = 0; i < TB_SHORTCUTS; i++) {
            qatomic_set(&tb_shortcuts[i].tag, era - 1);
        }
    }
}
