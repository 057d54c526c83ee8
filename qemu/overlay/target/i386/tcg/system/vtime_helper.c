/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Virtual time: the helpers that ../vtime.c.inc calls
 */

#include "qemu/osdep.h"
#include "cpu.h"
#include "exec/exec-all.h"
#include "exec/helper-proto.h"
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

/* Returns false if @addr is not mapped, or is not RAM. */
static bool translate(CPUX86State *env, target_ulong addr, int mmu_idx,
                      uintptr_t retaddr, uint64_t *phys)
{
    CPUTLBEntryFull *full;
    void *host;

    probe_access_full(env, addr, 1, MMU_DATA_LOAD, mmu_idx, true, &host, &full,
                      retaddr);
    if (host) {
        *phys = full->phys_addr | (addr & ~TARGET_PAGE_MASK);
    }
    return host;
}

void helper_vtime_locked(CPUX86State *env, target_ulong addr, uint32_t mmu_idx)
{
    uint64_t phys;

    if (translate(env, addr, mmu_idx, GETPC(), &phys)) {
        vtime_locked_write(env_cpu(env), phys, GETPC());
    }
}

void helper_vtime_unlock(CPUX86State *env, target_ulong addr, uint32_t mmu_idx)
{
    uint64_t phys;

    if (translate(env, addr, mmu_idx, GETPC(), &phys)) {
        vtime_unlock_write(env_cpu(env), phys, GETPC());
    }
}

void helper_vtime_book(CPUX86State *env)
{
    vtime_book_instructions(env_cpu(env));
}

void helper_vtime_switch(CPUX86State *env, uint32_t cost)
{
    vtime_book_instructions(env_cpu(env));
    vtime_charge(env_cpu(env), cost);
}
