/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Virtual time: the helpers that ../vtime.c.inc calls
 */

#include "qemu/osdep.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
#include "system/vtime-poll.h"
#include "system/vtime.h"

VtimeThread vtime_thread(CPUState *cpu)
{
    CPUX86State *env = cpu_env(cpu);

    return (VtimeThread) {
        .address_space = env->cr[3] & PG_ADDRESS_MASK,
        .tls = env->segs[R_FS].base,
        .in_user_mode = (env->hflags & HF_CPL_MASK) == 3,
    };
}

bool vtime_pause_is_marked(CPUState *cpu)
{
    return cpu_env(cpu)->regs[R_EAX] == VTIME_POLL_MARK;
}

/*
 * Make @addr the same in every address space, or return false if it is not RAM.
 * A kernel's addresses are so already, and the TLB is slow to look at.
 */
static bool make_global(CPUX86State *env, target_ulong *addr, int mmu_idx,
                        uintptr_t retaddr)
{
    CPUTLBEntryFull *full;
    void *host;

    if ((target_long)*addr < 0) {
        return true;
    }
    probe_access_full(env, *addr, 1, MMU_DATA_LOAD, mmu_idx, true, &host, &full,
                      retaddr);
    if (host) {
        *addr = full->phys_addr | (*addr & ~TARGET_PAGE_MASK);
    }
    return host;
}

void helper_vtime_locked(CPUX86State *env, target_ulong addr, uint32_t mmu_idx)
{
    if (make_global(env, &addr, mmu_idx, GETPC())) {
        vtime_locked_write(env_cpu(env), addr, GETPC());
    }
}

void helper_vtime_unlock(CPUX86State *env, target_ulong addr, uint32_t mmu_idx)
{
    if (make_global(env, &addr, mmu_idx, GETPC())) {
        vtime_unlock_write(env_cpu(env), addr, GETPC());
    }
}

void helper_vtime_book(CPUX86State *env)
{
    vtime_book_instructions(env_cpu(env));
}

void helper_vtime_switch(CPUX86State *env, uint32_t cost)
{
    vtime_charge(env_cpu(env), cost);
    vtime_book_instructions(env_cpu(env));
}
