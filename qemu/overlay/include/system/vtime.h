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

#endif
