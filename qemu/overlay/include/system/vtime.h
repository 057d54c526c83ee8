/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Virtual time: deterministic scheduling of several vCPUs under -icount
 */

#ifndef SYSTEM_VTIME_H
#define SYSTEM_VTIME_H

extern bool vtime_enabled;

/* Read the options of -icount mips=... */
bool vtime_configure(QemuOpts *opts, Error **errp);

/* The clock after @insns instructions.  Read under vm_clock_seqlock. */
int64_t vtime_ns(int64_t insns);

/* The body of the vCPU thread.  Called with the BQL held. */
G_NORETURN void vtime_run(void);

void vtime_kick(CPUState *cpu);

/* -icount regions=FILE */
extern bool vtime_has_regions;

struct TCGOp;

bool vtime_regions_load(const char *path, Error **errp);
void vtime_regions_visit(Visitor *v);

/* Make the block that is being translated count its @insns. */
void vtime_regions_gen(struct TCGOp *first_insn, uint64_t pc, int insns);

/* The last @insns of the current block were counted, and have not run. */
void vtime_regions_refund(CPUState *cpu, int insns);

/* What takes time besides instructions. */
typedef enum VtimeCost {
    VTIME_COST_KERNEL_ENTRY,
    VTIME_COST_ADDRESS_SPACE_SWITCH,
    VTIME_COST_INTERRUPT,
    VTIME_COST_WAKE,
    VTIME_COST_MMIO_READ,
    VTIME_COST_MMIO_WRITE,
    VTIME_COST_LOCKED_INSTRUCTION,
    VTIME_COST_LINE_TRANSFER,
    VTIME_COST_LOCK_HANDOVER,
    VTIME_COST__MAX,
} VtimeCost;

/* Whether any of those is set. */
extern bool vtime_has_costs;

/*
 * The running vCPU calls these between blocks, or from the last instruction of
 * one, where icount is exact.  Those with a @retaddr come before the access,
 * and may restart the instruction in a later turn.  All vCPUs must name a byte
 * by the same @addr.
 */
void vtime_charge(CPUState *cpu, VtimeCost cost);
void vtime_mmio(CPUState *cpu, VtimeCost cost, uintptr_t retaddr);
void vtime_locked_write(CPUState *cpu, uint64_t addr, uintptr_t retaddr);
void vtime_unlock_write(CPUState *cpu, uint64_t addr, uintptr_t retaddr);

/* What a vCPU is running. */
typedef struct VtimeThread {
    uint64_t address_space;
    uint64_t tls;
    bool in_user_mode;
} VtimeThread;

/* Provided by the target. */
VtimeThread vtime_thread(CPUState *cpu);

/* Book the instructions so far, because vtime_thread() is about to change. */
void vtime_book_instructions(CPUState *cpu);

#define VTIME_MAX_ACCOUNTS 1025

/*
 * From now on, book the time of the thread that runs on @cpu to @account.
 * Account 0 has the time of all other threads.
 */
void vtime_open_account(CPUState *cpu, unsigned int account);

#endif
