/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The arithmetic of virtual time
 *
 * One host thread runs the vCPUs in turn, yet they must seem to run at once.
 * So while N of them are runnable, an instruction advances the clock by 1/N of
 * what it takes on its vCPU.  At 4000 MIPS an instruction takes 0.25 ns; with
 * four runnable vCPUs a turn of 8000 instructions is 500 ns, and after a round
 * of 2000 ns each has done 8000 instructions, as four real CPUs would have.
 *
 * The clock is linear in the instruction count between two changes of pace.
 * Fractions of a nanosecond are carried in 32.32 fixed point.
 */

#ifndef ACCEL_TCG_VTIME_CLOCK_H
#define ACCEL_TCG_VTIME_CLOCK_H

/* A turn at these limits lasts 0.1 s, well within the 32 integer bits. */
#define VTIME_MIN_MIPS      10
#define VTIME_MAX_MIPS      100000
#define VTIME_MAX_QUANTUM   1000000

typedef struct VtimeClock {
    int64_t insns;      /* the count at the last change of pace */
    int64_t ns;         /* the time then ... */
    uint32_t fraction;  /* ... and its fraction */
    uint64_t step;      /* ns per instruction since, 32.32 */
} VtimeClock;

static inline uint64_t vtime_clock_offset(const VtimeClock *c, int64_t insns)
{
    return c->fraction + (insns - c->insns) * c->step;
}

static inline int64_t vtime_clock_ns(const VtimeClock *c, int64_t insns)
{
    return c->ns + (vtime_clock_offset(c, insns) >> 32);
}

/* Make @insns the clock's origin. */
static inline void vtime_clock_advance(VtimeClock *c, int64_t insns)
{
    uint64_t offset = vtime_clock_offset(c, insns);

    c->insns = insns;
    c->ns += offset >> 32;
    c->fraction = offset;
}

/* The step while a vCPU of speed @mips runs, as one of @runnable. */
static inline uint64_t vtime_clock_step(uint32_t mips, uint32_t runnable)
{
    return DIV_ROUND_UP(1000ULL << 32, (uint64_t)mips * runnable);
}

/* From @insns on, the clock has that step. */
static inline void vtime_clock_set_pace(VtimeClock *c, int64_t insns,
                                        uint32_t mips, uint32_t runnable)
{
    vtime_clock_advance(c, insns);
    c->step = vtime_clock_step(mips, runnable);
}

/* The fewest instructions, up to @limit, that let @ns > 0 pass. */
static inline int64_t vtime_clock_budget(const VtimeClock *c, int64_t insns,
                                         int64_t ns, int64_t limit)
{
    uint32_t fraction = vtime_clock_offset(c, insns);
    uint64_t wanted = ((uint64_t)MIN(ns, INT32_MAX) << 32) - fraction;

    return MIN(DIV_ROUND_UP(wanted, c->step), limit);
}

#endif
