/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Chaining the jumps that QEMU would look up each time
 *
 * Those are returns, indirect jumps and jumps to another page, which may have
 * been mapped anew.  Yet most go where they went the last time.  So each such
 * site is chained to one block, behind a guard:
 *
 *     if (pc == this vCPU's target[site]) goto the block; else look up pc;
 *
 * A vCPU's target is a PC for which its own look-up has found that very block.
 * Like the jump cache, it holds until the vCPU's TLB is flushed.
 *
 * None of this is locked, so it is off when vCPUs have a thread each.
 */

#include "qemu/osdep.h"
#include "accel/tcg/tb-hints.h"
#include "accel/tcg/tb-links.h"
#include "exec/exec-all.h"
#include "hw/core/cpu.h"
#include "tcg/tcg-op.h"
#include "internal-common.h"

/* Rewriting a jump costs as much as some tens of look-ups. */
#define MISSES_TO_RECHAIN 1024

/*
 * A jump to one of these would pass its guard.  So they are not canonical, and
 * the guest cannot guess them.  A site with the second is still listed.
 */
static vaddr no_target, lost_target;

typedef struct Site {
    const void *code;   /* to which it was last chained */
    uint32_t misses;
    uint32_t slot;
    TranslationBlock *from;
} Site;

static Site sites[TB_LINK_SITES];
static uint32_t last_site;

void tb_links_init(CPUState *cpu)
{
    if (!no_target) {
        no_target = deposit64(g_random_int(), 32, 32, g_random_int());
        no_target = deposit64(no_target, 62, 2, 2);
        lost_target = no_target ^ 1;
    }
    cpu->neg.links = g_new0(TbLinks, 1);
}

void tb_links_destroy(CPUState *cpu)
{
    g_free_rcu(cpu->neg.links, rcu);
}

static void meet_new_sites(TbLinks *links)
{
    for (uint32_t id = links->last_site + 1; id <= last_site; id++) {
        links->target[id] = no_target;
    }
    links->last_site = last_site;
}

void tb_links_gen(TranslationBlock *tb, int slot, TCGv_i64 pc)
{
    intptr_t offset = offsetof(ArchCPU, parent_obj.neg.links) -
                      offsetof(ArchCPU, env);
    TCGLabel *miss;
    TCGv_i64 target;
    TCGv_ptr links;
    CPUState *cpu;

    if (last_site == TB_LINK_SITES - 1 ||
        (tb_cflags(tb) & (CF_PARALLEL | CF_NO_GOTO_TB | CF_NO_GOTO_PTR))) {
        return;
    }
    sites[++last_site] = (Site) { .from = tb, .slot = slot };
    CPU_FOREACH(cpu) {
        meet_new_sites(cpu->neg.links);
    }

    miss = gen_new_label();
    target = tcg_temp_new_i64();
    links = tcg_temp_new_ptr();
    tcg_gen_ld_ptr(links, tcg_env, offset);
    tcg_gen_ld_i64(target, links, offsetof(TbLinks, target[last_site]));
    tcg_gen_brcond_i64(TCG_COND_NE, target, pc, miss);
    tcg_gen_goto_tb(slot);

    gen_set_label(miss);
    links = tcg_temp_new_ptr();
    tcg_gen_ld_ptr(links, tcg_env, offset);
    tcg_gen_st_i32(tcg_constant_i32(last_site), links,
                   offsetof(TbLinks, missed));
}

/* Unlike tb_remove_from_jmp_list(), this lets the slot be chained again. */
static void unchain(TranslationBlock *from, int slot)
{
    uintptr_t dest = qatomic_read(&from->jmp_dest[slot]);
    TranslationBlock *to = (TranslationBlock *)dest;

    if (!dest || (dest & 1)) {
        return;
    }
    qemu_spin_lock(&to->jmp_lock);
    if (qatomic_cmpxchg(&from->jmp_dest[slot], dest, 0) == dest) {
        uintptr_t *link = &to->jmp_list_head;

        while (*link != ((uintptr_t)from | slot)) {
            TranslationBlock *other = (TranslationBlock *)(*link & ~1);

            link = &other->jmp_list_next[*link & 1];
        }
        *link = from->jmp_list_next[slot];
        tb_reset_jump(from, slot);
    }
    qemu_spin_unlock(&to->jmp_lock);
}

static void chain(CPUState *cpu, uint32_t id, vaddr pc, const void *code)
{
    TranslationBlock *to = tcg_tb_lookup((uintptr_t)code);
    Site *site = &sites[id];
    CPUState *other;

    /* As in cpu_exec_loop(), a block on two pages is not chained to. */
    if (!to || tb_page_addr1(to) != -1 ||
        tb_cflags(to) != tb_hint_cflags(pc, cpu->tcg_cflags)) {
        return;
    }
    CPU_FOREACH(other) {
        if (other->neg.links->target[id] != no_target) {
            other->neg.links->target[id] = lost_target;
        }
    }
    unchain(site->from, site->slot);
    tb_add_jump(site->from, site->slot, to);
    site->code = qatomic_read(&site->from->jmp_dest[site->slot]) ==
                 (uintptr_t)to ? code : NULL;
}

const void *tb_links_learn(CPUState *cpu, uint32_t id, vaddr pc,
                           const void *code)
{
    TbLinks *links = cpu->neg.links;
    Site *site = &sites[id];

    if (code == tcg_code_gen_epilogue) {
        return code;
    }

    /* The commonest target is the likeliest to be chained, and to stay so. */
    if (code != site->code && site->misses++ % MISSES_TO_RECHAIN == 0) {
        chain(cpu, id, pc, code);
    }
    if (code == site->code && QTAILQ_EMPTY(&cpu->breakpoints)) {
        if (links->target[id] == no_target) {
            links->listed[links->nr_listed++] = id;
        }
        links->target[id] = pc;
    }
    return code;
}

void tb_links_distrust(CPUState *cpu)
{
    TbLinks *links = cpu->neg.links;

    /* A vCPU that was plugged in comes here on its way to 64-bit mode. */
    meet_new_sites(links);
    while (links->nr_listed) {
        links->target[links->listed[--links->nr_listed]] = no_target;
    }
}

void tb_links_reset(void)
{
    CPUState *cpu;

    last_site = 0;
    CPU_FOREACH(cpu) {
        tb_links_distrust(cpu);
    }
}
