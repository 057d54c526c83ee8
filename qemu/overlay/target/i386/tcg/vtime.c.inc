/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Virtual time: the x86 instructions that it must hear of
 */

#include "system/vtime.h"

/* "movb $0, (%rdi)" is how x86 code releases a spinlock. */
static bool is_unlock(X86DecodedInsn *decode)
{
    return decode->e.gen == gen_MOV && decode->op[0].has_ea &&
           decode->op[0].ot == MO_8 && decode->op[1].unit == X86_OP_IMM &&
           !decode->op[1].imm;
}

static bool writes_register(X86DecodedInsn *decode, X86OpUnit unit, int n)
{
    return decode->op[0].unit == unit && decode->op[0].n == n;
}

/* Whether the instruction may change vtime_thread(), at no cost of its own. */
static bool changes_thread(X86DecodedInsn *decode)
{
    X86GenFunc gen = decode->e.gen;

    return gen == gen_SYSRET || gen == gen_SYSEXIT || gen == gen_IRET ||
           gen == gen_RETF || gen == gen_CALLF_m || gen == gen_WRMSR ||
           gen == gen_WRxxBASE || gen == gen_LFS ||
           writes_register(decode, X86_OP_SEG, R_FS);
}

static void gen_switch(VtimeCost cost)
{
    gen_helper_vtime_switch(tcg_env, tcg_constant_i32(cost));
}

/* Called before the instruction, with its memory operand's address in A0. */
static void gen_vtime(DisasContext *s, X86DecodedInsn *decode)
{
    if (vtime_has_costs && (s->prefix & PREFIX_LOCK)) {
        gen_helper_vtime_locked(tcg_env, s->A0, tcg_constant_i32(s->mem_index));
    } else if (vtime_has_costs && is_unlock(decode)) {
        gen_helper_vtime_unlock(tcg_env, s->A0, tcg_constant_i32(s->mem_index));
    } else if (decode->e.gen == gen_SYSCALL || decode->e.gen == gen_SYSENTER) {
        gen_switch(VTIME_COST_KERNEL_ENTRY);
    } else if (writes_register(decode, X86_OP_CR, 3)) {
        gen_switch(VTIME_COST_ADDRESS_SPACE_SWITCH);
    } else if (changes_thread(decode)) {
        gen_helper_vtime_book(tcg_env);
    } else {
        return;
    }
    /* The count of instructions is exact only at the end of a block. */
    translator_io_start(&s->base);
}
