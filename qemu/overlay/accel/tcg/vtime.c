/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Virtual time: deterministic scheduling of several vCPUs under -icount
 *
 * Plain icount shares one instruction per nanosecond among all vCPUs, and lets
 * each run for its share of the time to the next timer.  That can be
 * milliseconds, which the others then see as latency.
 *
 * Here the runnable vCPUs take turns of a fixed number of instructions, and
 * the clock follows vtime-clock.h.  This thread also runs the virtual timers
 * and skips idle time, so nothing that the guest can see waits for the main
 * loop.  The host never cuts a turn short: its requests are served when the
 * vCPU next comes out, and the turn then goes on where it was.
 *
 * If more than instructions takes time, vtime-cpus.c deals the turns instead.
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/cutils.h"
#include "qemu/main-loop.h"
#include "qemu/option.h"
#include "qemu/seqlock.h"
#include "qemu/timer.h"
#include "qom/object.h"
#include "exec/cpu-common.h"
#include "hw/core/cpu.h"
#include "system/cpu-timers.h"
#include "system/cpu-timers-internal.h"
#include "system/cpus.h"
#include "system/runstate.h"

#include "tcg-accel-ops.h"
#include "tcg-accel-ops-icount.h"
#include "vtime-internal.h"

/* 2 us at 4000 MIPS: short against any I/O, long against a switch of vCPU. */
#define VTIME_DEFAULT_QUANTUM 8000

#define VTIME_MAX_SPEEDS 64

bool vtime_enabled;
VtimeClock vtime_clock;
VtimeTurn vtime_turn;

static struct {
    uint32_t mips[VTIME_MAX_SPEEDS];
    uint32_t nr_speeds;
    uint32_t top_mips;
    uint32_t quantum;
    bool paced;

    int64_t horizon;
    uint32_t runnable;  /* when the turn began */
    int64_t pause_ns;   /* what the last PAUSE has yet to cost */
    int64_t unslept_ns; /* idle time skipped but not yet waited for */
    bool at_breakpoint; /* and the main loop has yet to stop the VM */
} vtime = { .horizon = INT64_MAX };

int64_t vtime_ns(int64_t insns)
{
    return MIN(vtime_clock_ns(&vtime_clock, insns), vtime.horizon);
}

/* The guest has set an earlier timer: come out and shorten the budget. */
void vtime_kick(CPUState *unused)
{
    if (current_cpu && current_cpu->running) {
        cpu_exit(current_cpu);
    }
}

void vtime_set_clock(const VtimeClock *clock, int64_t horizon)
{
    seqlock_write_lock(&timers_state.vm_clock_seqlock,
                       &timers_state.vm_clock_lock);
    vtime_clock = *clock;
    vtime.horizon = horizon;
    seqlock_write_unlock(&timers_state.vm_clock_seqlock,
                         &timers_state.vm_clock_lock);
}

static void vtime_skip(int64_t ns)
{
    VtimeClock clock = vtime_clock;

    clock.ns += ns;
    vtime_set_clock(&clock, INT64_MAX);
}

static int64_t vtime_until_timer(void)
{
    return timerlist_deadline_ns(main_loop_tlg.tl[QEMU_CLOCK_VIRTUAL]);
}

bool vtime_runnable(CPUState *cpu)
{
    return !cpu->stopped &&
           (!cpu->halted || (cpu->interrupt_request && cpu_has_work(cpu)));
}

/* Turns are equal in time, so a slower vCPU gets fewer instructions. */
void vtime_begin_turn(CPUState *cpu)
{
    uint32_t mips = vtime.mips[MIN(cpu->cpu_index, vtime.nr_speeds - 1)];

    vtime_turn = (VtimeTurn) {
        .cpu = cpu,
        .left = DIV_ROUND_UP((uint64_t)vtime.quantum * mips, vtime.top_mips),
        .mips = mips,
        .step = vtime_clock_step(mips, 1),
    };
}

int vtime_execute(int64_t budget)
{
    CPUState *cpu = vtime_turn.cpu;
    int64_t start = icount_get_raw();
    int reason;

    cpu->icount_budget = budget;
    cpu->neg.icount_decr.u16.low = MIN(budget, UINT16_MAX);
    cpu->icount_extra = budget - cpu->neg.icount_decr.u16.low;

    bql_unlock();
    reason = tcg_cpu_exec(cpu);
    icount_process_data(cpu);
    bql_lock();

    vtime_book_instructions(cpu);
    vtime_turn.left -= icount_get_raw() - start;
    switch (reason) {
    case EXCP_YIELD:
    case EXCP_HLT:
    case EXCP_HALTED:
        vtime_turn.left = 0;
        break;
    case EXCP_DEBUG:
        cpu_handle_guest_debug(cpu);
        vtime.at_breakpoint = true;
        break;
    }
    return reason;
}

/*
 * Wait for @ns of idle time to pass on the wall clock, or for input.  Returns
 * how much of it did.  Waits are whole milliseconds; the rest is owed.
 */
static int64_t vtime_sleep(int64_t ns)
{
    int64_t owed = vtime.unslept_ns + MIN(ns, NANOSECONDS_PER_SECOND);
    int64_t slept = 0;

    if (owed >= SCALE_MS) {
        int64_t start = get_clock();

        qemu_cond_timedwait_bql(first_cpu->halt_cond, owed / SCALE_MS);
        slept = get_clock() - start;
        ns = MIN(ns, MAX(slept - vtime.unslept_ns, 0));
    }
    vtime.unslept_ns = MAX(vtime.unslept_ns + ns - slept, 0);
    return ns;
}

void vtime_idle(int64_t until_timer)
{
    if (until_timer < 0) {
        qemu_cond_wait_bql(first_cpu->halt_cond);
        return;
    }
    vtime_skip(vtime.paced ? vtime_sleep(until_timer) : until_timer);

    /* Timers that wake no vCPU must not lock out the monitor. */
    bql_unlock();
    bql_lock();
}

/* Give the turn to the next runnable vCPU, if there is one. */
static bool vtime_next_turn(void)
{
    CPUState *cpu, *first = NULL, *next = NULL;
    VtimeClock clock = vtime_clock;

    vtime.runnable = 0;
    CPU_FOREACH(cpu) {
        if (vtime_runnable(cpu)) {
            vtime.runnable++;
            first = first ?: cpu;
            if (!next && cpu->cpu_index > vtime_turn.cpu->cpu_index) {
                next = cpu;
            }
        }
    }
    if (!first) {
        return false;
    }

    vtime_begin_turn(next ?: first);
    vtime_clock_set_pace(&clock, icount_get_raw(), vtime_turn.mips,
                         vtime.runnable);
    vtime_set_clock(&clock, INT64_MAX);
    return true;
}

/* Run a vCPU until its turn ends or a timer is due, or else let time pass. */
static void vtime_step(int64_t until_timer)
{
    int64_t budget;

    if ((!vtime_turn.left || vtime_turn.cpu->stopped) && !vtime_next_turn()) {
        vtime_idle(until_timer);
        return;
    }
    budget = vtime_turn.left;
    if (until_timer > 0) {
        budget = vtime_clock_budget(&vtime_clock, icount_get_raw(), until_timer,
                                    budget);
    }
    if (vtime_execute(budget) == EXCP_YIELD) {
        vtime_book(vtime_turn.cpu, VTIME_USE_SPIN,
                   (uint64_t)VTIME_PAUSE_NS << 32);
        /* Not skipped here: a VM that is being stopped hides its timers. */
        vtime.pause_ns = VTIME_PAUSE_NS / vtime.runnable;
    }
}

static void vtime_serve_host(void)
{
    CPUState *cpu;

    CPU_FOREACH(cpu) {
        if (cpu->stop || !cpu_work_list_empty(cpu)) {
            current_cpu = cpu;
            qemu_wait_io_event_common(cpu);
        }
        if (cpu->unplug && cpu->created && cpu->stopped) {
            if (cpu == vtime_turn.cpu) {
                vtime_turn.cpu = first_cpu;
                vtime_turn.left = 0;
            }
            tcg_cpu_destroy(cpu);
        }
    }
    current_cpu = vtime_turn.cpu;
}

static void vtime_vm_state_changed(void *opaque, bool running, RunState state)
{
    vtime.at_breakpoint = false;
}

void vtime_run(void)
{
    vtime_turn.cpu = first_cpu;
    vtime_cpus_init();
    qemu_add_vm_change_state_handler(vtime_vm_state_changed, NULL);

    for (;;) {
        int64_t until_timer;

        vtime_serve_host();
        if (!runstate_is_running()) {
            if (all_cpu_threads_idle()) {
                qemu_cond_wait_bql(first_cpu->halt_cond);
            }
            continue;
        }
        if (vtime.at_breakpoint) {
            /* The stopped vCPU would pass for idle, and time be skipped. */
            qemu_cond_wait_bql(first_cpu->halt_cond);
            continue;
        }

        until_timer = vtime_until_timer();
        if (vtime.pause_ns) {
            vtime_skip(qemu_soonest_timeout(vtime.pause_ns, until_timer));
            vtime.pause_ns = 0;
        } else if (until_timer == 0) {
            qemu_clock_run_timers(QEMU_CLOCK_VIRTUAL);
            if (vtime_has_costs) {
                vtime_cpus_wake(icount_get());
            }
        } else if (vtime_has_costs) {
            vtime_cpus_step(until_timer);
        } else {
            vtime_step(until_timer);
        }
    }
}

static void vtime_get_counters(Object *obj, Visitor *v, const char *name,
                               void *opaque, Error **errp)
{
    int64_t ns = icount_get(), insns = icount_get_raw();

    visit_start_struct(v, name, NULL, 0, &error_abort);
    visit_type_int64(v, "ns", &ns, &error_abort);
    visit_type_int64(v, "instructions", &insns, &error_abort);
    vtime_regions_visit(v);
    vtime_accounts_visit(v);
    visit_end_struct(v, NULL);
}

bool vtime_configure(QemuOpts *opts, Error **errp)
{
    g_auto(GStrv) speeds = g_strsplit(qemu_opt_get(opts, "mips"), ":", -1);
    uint64_t quantum = qemu_opt_get_number(opts, "quantum",
                                           VTIME_DEFAULT_QUANTUM);
    const char *regions = qemu_opt_get(opts, "regions");
    Object *obj;

    if (qemu_opt_get(opts, "shift") || qemu_opt_get(opts, "align") ||
        qemu_opt_get(opts, "rr")) {
        error_setg(errp, "icount: mips excludes shift, align and rr");
        return false;
    }
    if (quantum < 1 || quantum > VTIME_MAX_QUANTUM) {
        error_setg(errp, "icount: quantum must be between 1 and %d",
                   VTIME_MAX_QUANTUM);
        return false;
    }
    vtime.nr_speeds = g_strv_length(speeds);
    if (vtime.nr_speeds < 1 || vtime.nr_speeds > VTIME_MAX_SPEEDS) {
        error_setg(errp, "icount: mips takes 1 to %d speeds", VTIME_MAX_SPEEDS);
        return false;
    }
    for (int i = 0; speeds[i]; i++) {
        if (qemu_strtoui(speeds[i], NULL, 10, &vtime.mips[i]) < 0 ||
            vtime.mips[i] < VTIME_MIN_MIPS || vtime.mips[i] > VTIME_MAX_MIPS) {
            error_setg(errp, "icount: mips must be between %d and %d",
                       VTIME_MIN_MIPS, VTIME_MAX_MIPS);
            return false;
        }
        vtime.top_mips = MAX(vtime.top_mips, vtime.mips[i]);
    }
    if (regions && !vtime_regions_load(regions, errp)) {
        return false;
    }
    if (!vtime_costs_configure(opts, errp)) {
        return false;
    }
    vtime_accounts_init();
    vtime.quantum = quantum;
    vtime.paced = qemu_opt_get_bool(opts, "sleep", true);

    obj = object_property_add_new_container(object_get_root(), "vtime");
    object_property_add(obj, "counters", "struct", vtime_get_counters,
                        NULL, NULL, NULL);
    use_icount = ICOUNT_PRECISE;
    vtime_enabled = true;
    return true;
}
