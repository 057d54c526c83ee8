/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Virtual time: what its files share
 */

#ifndef ACCEL_TCG_VTIME_INTERNAL_H
#define ACCEL_TCG_VTIME_INTERNAL_H

#include "system/vtime.h"
#include "vtime-clock.h"

/*
 * What PAUSE costs its vCPU.  A spinning vCPU waits for another or for the
 * clock, and emulating every turn of its loop would make a boot take a minute.
 */
#define VTIME_PAUSE_NS 500

/* vtime.c */

typedef struct VtimeTurn {
    CPUState *cpu;      /* whose turn it is, or was last */
    int64_t left;       /* instructions left in it */
    uint32_t mips;      /* that vCPU's speed ... */
    uint64_t step;      /* ... and as ns per instruction, 32.32 */
} VtimeTurn;

extern VtimeTurn vtime_turn;

/* The guest's clock is this one, but no later than the horizon. */
extern VtimeClock vtime_clock;
void vtime_set_clock(const VtimeClock *clock, int64_t horizon);

bool vtime_runnable(CPUState *cpu);
void vtime_begin_turn(CPUState *cpu);

/* Run the turn's vCPU for up to @budget instructions.  Returns an EXCP_*. */
int vtime_execute(int64_t budget);

/* No vCPU is runnable: let time pass until the next timer, or input. */
void vtime_idle(int64_t until_timer);

/* vtime-cpus.c */

void vtime_cpus_init(void);
void vtime_cpus_step(int64_t until_timer);

/* Wake, from @ns on, the vCPUs whose halt or marked PAUSE has ended. */
void vtime_cpus_wake(int64_t ns);

/* The running vCPU's own time. */
int64_t vtime_cpus_now(void);

/* Let the running vCPU lose the time of @insns instructions. */
void vtime_cpus_stall(CPUState *cpu, int64_t insns);

/* Restart the instruction later if other vCPUs have yet to reach its time. */
void vtime_cpus_wait_for_others(CPUState *cpu, uintptr_t retaddr);

/* End the turn after this instruction, with the clock as it is now. */
void vtime_cpus_end_turn(CPUState *cpu);

/* If @cpu now spins, it waits for @line; and those that wait may go on. */
void vtime_cpus_watch_line(CPUState *cpu, uint32_t line);
void vtime_cpus_release_line(CPUState *cpu, uint32_t line);

/* vtime-costs.c */

bool vtime_costs_configure(QemuOpts *opts, Error **errp);

/* Book the waking of @cpu, and return how many nanoseconds it takes. */
uint32_t vtime_charge_wake(CPUState *cpu);

/* vtime-accounts.c */

typedef enum VtimeUse {
    VTIME_USE_USER,
    VTIME_USE_KERNEL,
    VTIME_USE_KERNEL_ENTRY,
    VTIME_USE_ADDRESS_SPACE_SWITCH,
    VTIME_USE_INTERRUPT,
    VTIME_USE_WAKE,
    VTIME_USE_MMIO,
    VTIME_USE_LOCKED_INSTRUCTION,
    VTIME_USE_LINE_TRANSFER,
    VTIME_USE_SPIN,
    VTIME_USE__MAX,
} VtimeUse;

void vtime_accounts_init(void);
void vtime_accounts_visit(Visitor *v);

/* Book @time, in nanoseconds as 32.32, to the thread that is on @cpu. */
void vtime_book(CPUState *cpu, VtimeUse use, int64_t time);

/* The same for the running vCPU, and a time in instructions. */
void vtime_book_stall(VtimeUse use, int64_t insns);

#endif
