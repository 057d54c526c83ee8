/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Virtual time on a host with costs: each vCPU keeps a clock of its own
 *
 * Under plain turns a lock hardly excludes.  Four vCPUs can each hold it for
 * most of their turn, and the four turns count as the same two microseconds.
 *
 * So here the turn goes to the vCPU whose clock is furthest behind.  Its turn
 * may take it past the next such vCPU, whose time is the horizon.  But before
 * any MMIO or a write to a contended cache line, it waits for the others to
 * catch up.  Those accesses thus happen in the order of their times, and a lock
 * is held for as long as it would be, whatever the quantum.
 *
 * The guest's clock is that of the vCPU furthest behind, so it never goes back.
 * It stands at the horizon while a vCPU runs ahead.
 *
 * The host may split a turn anywhere.  Nothing here may depend on that, so
 * halted vCPUs are looked at only after a turn or a timer.
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "exec/cpu-common.h"
#include "hw/boards.h"
#include "hw/core/cpu.h"
#include "system/cpu-timers.h"
#include "system/vtime-poll.h"

#include "vtime-internal.h"

/* A marked PAUSE ends after this at the latest: its loop may watch the time. */
#define LONGEST_POLL_NS (50 * SCALE_US)

typedef struct Vcpu {
    VtimeClock clock;   /* when it goes on */
    bool awake;
    bool spinning;      /* it has been in PAUSE ... */
    int64_t since;      /* ... since this time ... */
    uint32_t line;      /* ... and probably waits for this cache line */
    bool polling;       /* that PAUSE was marked, and may be cut short */
    uint64_t seen;      /* the completions before its last marked PAUSE ended */
} Vcpu;

static Vcpu *vcpus;
static unsigned int nr_vcpus;
static int64_t horizon;
static uint64_t completions;

/* Stalls that did not fit in the budget, and so are not yet on the clock. */
static int64_t owed_insns;

/* Up to this count, instructions do not wait for other vCPUs. */
static int64_t ordered_insns;

static Vcpu *vcpu_of(CPUState *cpu)
{
    return &vcpus[cpu->cpu_index];
}

static void stand_at(int64_t ns)
{
    vtime_set_clock(&(VtimeClock) { .ns = ns }, INT64_MAX);
}

void vtime_cpus_wake(int64_t ns)
{
    CPUState *cpu;

    CPU_FOREACH(cpu) {
        Vcpu *vcpu = vcpu_of(cpu);

        if (!vcpu->awake && vtime_runnable(cpu)) {
            vcpu->awake = true;
            vcpu->clock.ns = MAX(vcpu->clock.ns, ns) + vtime_charge_wake(cpu);
            vtime_turn.left = 0;
        }
        if (vcpu->polling && (vcpu->seen != completions || cpu_has_work(cpu))) {
            vcpu->polling = false;
            vcpu->seen = completions;
            vcpu->clock.ns = MIN(vcpu->clock.ns, MAX(vcpu->since, ns));
            vtime_turn.left = 0;
        }
    }
}

void vtime_completion_posted(void)
{
    completions++;
}

/* Give the turn to the awake vCPU that is furthest behind, if there is one. */
static bool next_turn(int64_t now)
{
    CPUState *cpu, *next = NULL;
    int64_t earliest = INT64_MAX;

    vtime_turn.left = 0;
    vtime_cpus_wake(now);
    horizon = INT64_MAX;
    CPU_FOREACH(cpu) {
        Vcpu *vcpu = vcpu_of(cpu);

        if (vcpu->awake && !cpu->stopped) {
            /* A debugger may have held it while the others ran. */
            vcpu->clock.ns = MAX(vcpu->clock.ns, now);
            horizon = MIN(horizon, MAX(earliest, vcpu->clock.ns));
            if (vcpu->clock.ns < earliest) {
                earliest = vcpu->clock.ns;
                next = cpu;
            }
        }
    }
    if (next) {
        vtime_begin_turn(next);
        /*
         * A lone vCPU has nobody to take turns with, and a timer or an IPI that
         * wakes another ends its turn.  Each block that a turn splits has to be
         * translated again.
         */
        if (horizon == INT64_MAX) {
            vtime_turn.left = VTIME_MAX_QUANTUM;
        }
        ordered_insns = icount_get_raw() + 1;
    }
    return next;
}

/* Run the turn's vCPU until the turn ends or the clock reaches @deadline. */
static void execute(CPUState *cpu, int64_t deadline)
{
    Vcpu *vcpu = vcpu_of(cpu);
    VtimeClock *clock = &vcpu->clock;
    int64_t budget = vtime_turn.left;
    int reason;

    if (vcpu->spinning) {
        vcpu->spinning = vcpu->polling = false;
        vtime_book(cpu, VTIME_USE_SPIN, (clock->ns - vcpu->since) << 32);
    }
    clock->insns = icount_get_raw();
    clock->step = vtime_turn.step;
    if (deadline <= horizon) {
        budget = vtime_clock_budget(clock, clock->insns, deadline - clock->ns,
                                    budget);
    }
    vtime_set_clock(clock, horizon);
    reason = vtime_execute(budget);

    *clock = vtime_clock;
    vtime_clock_advance(clock, icount_get_raw() + owed_insns);
    owed_insns = 0;
    /* Whether the guest's clock shows a last stall depends on the budget. */
    if (vtime_turn.left <= 0) {
        vtime_cpus_wake(MIN(clock->ns, horizon));
    }
    if (reason == EXCP_YIELD) {
        vcpu->spinning = true;
        vcpu->since = clock->ns;
        vcpu->polling = vtime_pause_is_marked(cpu);
        clock->ns += vcpu->polling ? LONGEST_POLL_NS : VTIME_PAUSE_NS;
    } else if (reason == EXCP_HLT || reason == EXCP_HALTED) {
        vcpu->awake = false;
    }
}

void vtime_cpus_step(int64_t until_timer)
{
    int64_t now = icount_get();
    int64_t deadline = INT64_MAX;

    if (until_timer > 0) {
        deadline = now + MIN(until_timer, INT64_MAX - now);
    }
    if ((vtime_turn.left <= 0 || vtime_turn.cpu->stopped) && !next_turn(now)) {
        stand_at(now);
        vtime_idle(until_timer);
    } else if (deadline <= MIN(vcpu_of(vtime_turn.cpu)->clock.ns, horizon)) {
        stand_at(deadline);
    } else {
        execute(vtime_turn.cpu, deadline);
    }
}

int64_t vtime_cpus_now(void)
{
    return vtime_clock_ns(&vtime_clock, icount_get_raw() + owed_insns);
}

/* Cut the budget to @insns.  icount_get_raw() has brought it up to date. */
static void shorten_budget(CPUState *cpu, int64_t insns)
{
    cpu->icount_budget = insns;
    cpu->neg.icount_decr.u16.low = MIN(cpu->neg.icount_decr.u16.low, insns);
    cpu->icount_extra = insns - cpu->neg.icount_decr.u16.low;
}

/* A timer may be due during the stall, and the clock must not pass that. */
void vtime_cpus_stall(CPUState *cpu, int64_t insns)
{
    icount_get_raw();
    vtime_turn.left -= insns;
    if (insns < cpu->icount_budget) {
        qatomic_set_i64(&vtime_clock.insns, vtime_clock.insns - insns);
        shorten_budget(cpu, cpu->icount_budget - insns);
    } else {
        owed_insns += insns;
        shorten_budget(cpu, 0);
    }
}

void vtime_cpus_end_turn(CPUState *cpu)
{
    icount_get_raw();
    vtime_turn.left = 0;
    shorten_budget(cpu, 0);
}

/* Not at a turn's first instruction, nor at an instruction's second access. */
void vtime_cpus_wait_for_others(CPUState *cpu, uintptr_t retaddr)
{
    int64_t insns = icount_get_raw();

    if (insns > ordered_insns && vtime_cpus_now() > horizon) {
        vtime_turn.left = 0;
        cpu->exception_index = EXCP_INTERRUPT;
        cpu_loop_exit_restore(cpu, retaddr);
    }
    ordered_insns = insns;
}

void vtime_cpus_watch_line(CPUState *cpu, uint32_t line)
{
    vcpu_of(cpu)->line = line;
}

/* The next holder goes on when the release is paid for: no sooner or later. */
void vtime_cpus_release_line(CPUState *cpu, uint32_t line)
{
    for (Vcpu *vcpu = vcpus; vcpu < vcpus + nr_vcpus; vcpu++) {
        if (vcpu->spinning && vcpu->line == line) {
            vcpu->clock.ns = MAX(vtime_cpus_now(), vcpu->since);
            vtime_cpus_end_turn(cpu);
        }
    }
}

void vtime_cpus_init(void)
{
    nr_vcpus = current_machine->smp.max_cpus;
    vcpus = g_new0(Vcpu, nr_vcpus);
}
