/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Virtual time: what a real processor pays for besides its instructions
 *
 * Each cost is a fixed time for which the vCPU stalls.  Only cache lines need
 * state: one that another vCPU wrote last has to be fetched from there.
 *
 * Following every access would slow emulation several times over.  But data
 * that CPUs share is itself atomic or is guarded by a lock.  So we follow only
 * locked instructions, and the plain stores that release a spinlock.  Each pays
 * a transfer if its line has to move.  A vCPU that holds a lock after another
 * also pays a handover, for all the lines that the lock guards.
 *
 * Say that vCPUs queue for a lock and hold it for 300 ns.  With transfers of
 * 100 ns and handovers of 250 ns, the lock then passes every 650 ns.
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/option.h"
#include "qemu/timer.h"
#include "hw/core/cpu.h"

#include "vtime-internal.h"

#define MAX_COST_NS SCALE_MS

#define LINE_BITS 6

/*
 * Lines that share a slot evict each other, and then move for free once.  More
 * slots would not stay in the host's cache, and each write looks at one.
 */
#define SLOT_BITS 10

/*
 * After a line has moved, this many writes to it are kept in the order of their
 * times.  That is several turns' worth, so it covers a contended lock.
 */
#define CONTENDED_WRITES 64

static const struct {
    const char *option;
    VtimeUse use;
} costs[VTIME_COST__MAX] = {
    [VTIME_COST_KERNEL_ENTRY] = { "kernel-entry", VTIME_USE_KERNEL_ENTRY },
    [VTIME_COST_ADDRESS_SPACE_SWITCH] = {
        "address-space-switch", VTIME_USE_ADDRESS_SPACE_SWITCH
    },
    [VTIME_COST_INTERRUPT] = { "interrupt", VTIME_USE_INTERRUPT },
    [VTIME_COST_WAKE] = { "wake", VTIME_USE_WAKE },
    [VTIME_COST_MMIO_READ] = { "mmio-read", VTIME_USE_MMIO },
    [VTIME_COST_MMIO_WRITE] = { "mmio-write", VTIME_USE_MMIO },
    [VTIME_COST_LOCKED_INSTRUCTION] = {
        "locked-instruction", VTIME_USE_LOCKED_INSTRUCTION
    },
    [VTIME_COST_LINE_TRANSFER] = { "line-transfer", VTIME_USE_LINE_TRANSFER },
    [VTIME_COST_LOCK_HANDOVER] = { "lock-handover", VTIME_USE_LINE_TRANSFER },
};

typedef struct Line {
    uint32_t tag;
    uint32_t writer:12;     /* the vCPU that last wrote it */
    uint32_t holder:12;     /* the vCPU that last released a lock in it */
    uint32_t contended:8;   /* for this many more writes */
} Line;

bool vtime_has_costs;

static uint32_t cost_ns[VTIME_COST__MAX];
static Line lines[1 << SLOT_BITS];

/* In whole instructions, so that a turn has one unit wherever it is split. */
void vtime_charge(CPUState *cpu, VtimeCost cost)
{
    int64_t insns = ((uint64_t)cost_ns[cost] * vtime_turn.mips + 500) / 1000;

    if (insns) {
        vtime_book_stall(costs[cost].use, insns);
        vtime_cpus_stall(cpu, insns);
    }
}

uint32_t vtime_charge_wake(CPUState *cpu)
{
    vtime_book(cpu, VTIME_USE_WAKE, (uint64_t)cost_ns[VTIME_COST_WAKE] << 32);
    return cost_ns[VTIME_COST_WAKE];
}

/*
 * The device sees the access before its cost, and may wake another vCPU.  With
 * no @retaddr it is a fetch of code, which is free: to end the turn for that
 * would keep the code from ever running.
 */
void vtime_mmio(CPUState *cpu, VtimeCost cost, uintptr_t retaddr)
{
    if (vtime_has_costs && retaddr) {
        vtime_cpus_wait_for_others(cpu, retaddr);
        vtime_cpus_end_turn(cpu);
        vtime_charge(cpu, cost);
    }
}

/* Fibonacci hashing: locks lie at the same offset of many pages. */
static uint32_t tag_of(uint64_t addr)
{
    return (addr >> LINE_BITS) * 0x9e3779b97f4a7c15ULL >> 32;
}

static Line *slot_of(uint32_t tag)
{
    return &lines[tag >> (32 - SLOT_BITS)];
}

/* Returns whether the line is contended. */
static bool write_line(CPUState *cpu, Line *line, uintptr_t retaddr)
{
    if (line->writer == cpu->cpu_index && !line->contended) {
        return false;
    }
    vtime_cpus_wait_for_others(cpu, retaddr);
    if (line->writer == cpu->cpu_index) {
        line->contended--;
    } else {
        line->writer = cpu->cpu_index;
        line->contended = CONTENDED_WRITES;
        vtime_charge(cpu, VTIME_COST_LINE_TRANSFER);
    }
    return true;
}

void vtime_locked_write(CPUState *cpu, uint64_t addr, uintptr_t retaddr)
{
    uint32_t tag = tag_of(addr);
    Line *line = slot_of(tag);

    if (line->tag != tag) {
        *line = (Line) { tag, cpu->cpu_index, cpu->cpu_index };
    } else if (write_line(cpu, line, retaddr)) {
        vtime_cpus_watch_line(cpu, tag);
    }
    vtime_charge(cpu, VTIME_COST_LOCKED_INSTRUCTION);
}

void vtime_unlock_write(CPUState *cpu, uint64_t addr, uintptr_t retaddr)
{
    uint32_t tag = tag_of(addr);
    Line *line = slot_of(tag);

    if (line->tag != tag) {
        return;
    }
    /* A queued lock is taken with a plain store, so only its release shows. */
    if (line->holder != cpu->cpu_index) {
        line->holder = cpu->cpu_index;
        vtime_charge(cpu, VTIME_COST_LOCK_HANDOVER);
    }
    if (write_line(cpu, line, retaddr)) {
        vtime_cpus_release_line(cpu, tag);
    }
}

bool vtime_costs_configure(QemuOpts *opts, Error **errp)
{
    for (VtimeCost cost = 0; cost < VTIME_COST__MAX; cost++) {
        uint64_t ns = qemu_opt_get_number(opts, costs[cost].option, 0);

        if (ns > MAX_COST_NS) {
            error_setg(errp, "icount: %s must be at most %d nanoseconds",
                       costs[cost].option, MAX_COST_NS);
            return false;
        }
        cost_ns[cost] = ns;
        vtime_has_costs |= ns;
    }
    return true;
}
