/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Lay generated code out in the order in which it runs
 *
 * A guest I/O passes through some 3,000 blocks, most of them once.  That is
 * more code than the host's second-level cache holds, and more jumps than it
 * can remember, so its time goes on fetching instructions.
 *
 * Hence there are two streams.  The hot one has what a chained block executes.
 * The cold one has the rest: its header, exits, slow paths and unwind data.
 * Blocks are translated as they are first reached, so in the hot stream a
 * block's successor often starts where it ends.  It then falls through.
 *
 *     hot:   sub $5, budget; js 1f; ...; jcc 2f; jmp 3f; <the next block>
 *     cold:  <TranslationBlock> 1: ... 2: ... 3: ... <slow paths> <unwind data>
 *
 * Only the hot stream can be unwound, so the cold one must not fault.
 */

#if TCG_TARGET_REG_BITS != 64
#error "The host must be x86-64"
#endif

#define JMP_BYTES 5
#define JCC_BYTES 6

/* Takes the place of a jump by nothing, and differs from it in one byte. */
#define OPC_TEST_EAX_Iz 0xa9

/* Whether the last byte of a jump's opcode makes it conditional. */
static bool is_jcc(uint8_t opc)
{
    return (opc & 0xf0) == (uint8_t)OPC_JCC_long;
}

static bool tcg_layout_is_hot(TCGContext *s)
{
    return s->code_ptr >= s->code_buf;
}

static void tcg_layout_switch(TCGContext *s, bool hot)
{
    if (hot != tcg_layout_is_hot(s)) {
        tcg_insn_unit *here = s->code_ptr;

        s->code_ptr = s->layout.other_ptr;
        s->layout.other_ptr = here;
    }
}

/* Returns what tcg_gen_code() should if a stream or the block is full, or 0. */
static int tcg_layout_overflow(TCGContext *s)
{
    if (!tcg_layout_is_hot(s)) {
        return (void *)s->code_ptr > s->code_gen_highwater ? -1 : 0;
    }
    if ((void *)s->code_ptr > s->layout.hot_highwater) {
        /* That makes tcg_tb_alloc() give up this region. */
        qatomic_set(&s->code_gen_ptr, s->code_gen_highwater);
        return -1;
    }
    /* As seen by gen_insn_end_off. */
    return tcg_current_code_size(s) > UINT16_MAX ? -2 : 0;
}

/*
 * Leave the block unless the vCPU's budget covers it.  This rewrites the half
 * of the word that is for another thread's kick, but virtual time has none.
 */
static void tcg_layout_start(TCGContext *s)
{
    int budget = (int)offsetof(CPUNegativeOffsetState, icount_decr) -
                 (int)sizeof(CPUNegativeOffsetState);
    int cost = s->gen_tb->cflags & CF_USE_ICOUNT ? s->gen_tb->icount : 0;
    int opc = cost == (int8_t)cost ? OPC_ARITH_EvIb : OPC_ARITH_EvIz;
    TCGLabel *leave;

    s->layout.other_ptr = s->code_gen_ptr;
    s->layout.jump_end = NULL;
    if (!s->layout.checks_budget) {
        return;
    }
    leave = gen_new_label();
    tcg_out_modrm_offset(s, opc, cost ? ARITH_SUB : ARITH_CMP, TCG_AREG0,
                         budget);
    if (opc == OPC_ARITH_EvIb) {
        tcg_out8(s, cost);
    } else {
        tcg_out32(s, cost);
    }
    tcg_out_jxx(s, JCC_JS, leave, false);

    tcg_layout_switch(s, false);
    tcg_out_label(s, leave);
    if (cost) {
        tcg_out_modrm_offset(s, OPC_ARITH_EvIz, ARITH_ADD, TCG_AREG0, budget);
        tcg_out32(s, cost);
    }
    tcg_out_exit_tb(s, (uintptr_t)tcg_splitwx_to_rx(s->gen_tb) +
                       TB_EXIT_REQUESTED);
    tcg_layout_switch(s, true);
}

/* End the hot stream's part, and go on in the cold one. */
static void tcg_layout_finish(TCGContext *s)
{
    assert(tcg_layout_is_hot(s));

    /* A helper that never returns still unwinds from its return address. */
    if (QTAILQ_LAST(&s->ops)->opc == INDEX_op_call) {
        tcg_out_nopn(s, 1);
    }
    tcg_layout_switch(s, false);
}

/*
 * Another thread may unchain a jump while it runs, so its displacement must lie
 * within one aligned word.  Pad until those at @first and @last bytes on do.
 */
static void tcg_layout_pad(TCGContext *s, int first, int last)
{
    uintptr_t at = (uintptr_t)s->code_ptr;
    int pad = 0;

    while ((at + pad + first) % 8 > 4 || (at + pad + last) % 8 > 4) {
        pad++;
    }
    for (; pad > 0; pad -= 3) {
        tcg_out_nopn(s, MIN(pad, 3));
    }
}

static void tcg_layout_out_jump(TCGContext *s, int opc, int which)
{
    tcg_out_opc(s, opc, 0, 0, 0);
    set_jmp_insn_offset(s, which);
    tcg_out32(s, 0);
}

/*
 * A guest's branch comes as "jcc 1f; jmp A; 1: jmp B".  If @op is the last of
 * those, go back and make them "jcc B; jmp A".
 */
static bool tcg_layout_merge_jumps(TCGContext *s, const TCGOp *op)
{
    const TCGOp *before = QTAILQ_PREV(op, link);
    TCGRelocation *use;
    TCGLabel *label, *other;
    int opc;

    if (s->layout.jump_end != s->code_ptr ||
        before->opc != INDEX_op_set_label) {
        return false;
    }
    label = arg_label(before->args[0]);
    use = QSIMPLEQ_FIRST(&label->relocs);
    if (!use || QSIMPLEQ_NEXT(QSIMPLEQ_FIRST(&label->branches), next) ||
        use->ptr + 4 != s->layout.jump_start || !is_jcc(use->ptr[-1])) {
        return false;
    }
    QSIMPLEQ_FOREACH(other, &s->labels, next) {
        if (other != label && other->has_value &&
            tcg_pcrel_diff(s, other->u.value_ptr) >=
            s->layout.jump_start - s->code_ptr) {
            return false;   /* there is another way to one of the jumps */
        }
    }
    QSIMPLEQ_INIT(&label->relocs);

    opc = use->ptr[-1] | P_EXT;
    s->code_ptr = s->layout.jump_start - JCC_BYTES;
    tcg_layout_pad(s, 2, JCC_BYTES + 1);
    tcg_layout_out_jump(s, opc, op->args[0]);
    tcg_layout_out_jump(s, OPC_JMP_long, !op->args[0]);
    return true;
}

/* What follows a goto_tb runs only until that is chained, so it is cold. */
static void tcg_layout_goto_tb(TCGContext *s, const TCGOp *op)
{
    assert(tcg_layout_is_hot(s));
    if (!tcg_layout_merge_jumps(s, op)) {
        s->layout.jump_start = s->code_ptr;
        tcg_layout_pad(s, 1, 1);
        tcg_layout_out_jump(s, OPC_JMP_long, op->args[0]);
        s->layout.jump_end = s->code_ptr;
    }
    tcg_layout_switch(s, false);
    set_jmp_reset_offset(s, op->args[0]);
}

static void tcg_layout_patch(uintptr_t jmp_rw, int32_t displacement)
{
    uint8_t *opc = (uint8_t *)jmp_rw - 1;

    qatomic_set((int32_t *)jmp_rw, displacement);
    if (*opc == OPC_JMP_long || *opc == OPC_TEST_EAX_Iz) {
        qatomic_store_release(opc, displacement ? OPC_JMP_long :
                                                  OPC_TEST_EAX_Iz);
    }
}

void tcg_layout_prefer(TranslationBlock *tb, int n, const void *target)
{
    int32_t jcc = tb->jmp_insn_offset[n], jmp = tb->jmp_insn_offset[!n];
    uint8_t *opc = tcg_splitwx_to_rw(tb->tc.ptr) + jcc - 1;

    if (jmp == jcc + JMP_BYTES && is_jcc(*opc) &&
        target == tb->tc.ptr + jmp + 4 && !(tb_cflags(tb) & CF_PARALLEL) &&
        !qatomic_load_acquire(&tb->jmp_dest[!n])) {
        *opc ^= 1;
        tb->jmp_insn_offset[n] = jmp;
        tb->jmp_insn_offset[!n] = jcc;
        tcg_layout_patch((uintptr_t)opc + 1,
                         tb->jmp_reset_offset[!n] - (jcc + 4));
    }
}
