// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Under MPX a jump clears the bounds registers, unless BNDPRESERVE is set.  So
 * one jump leads to either of two translations of its target.  Prints how often
 * a bound was cleared without BNDPRESERVE, and how often preserved with it.
 */

#include <stdint.h>
#include <stdio.h>

#define XFEATURE_BNDCSR (1 << 4)
#define BNDCFG_ENABLE 1
#define BNDCFG_PRESERVE 2

/* Offsets in an XSAVE area, in words. */
#define XSTATE_BV (512 / 8)
#define BNDCFGU (1024 / 8)

#define CALLS 1500

static void configure(uint64_t bndcfgu)
{
	static _Alignas(64) uint64_t area[512];

	area[XSTATE_BV] = XFEATURE_BNDCSR;
	area[BNDCFGU] = bndcfgu;
	asm("xrstor %0" : : "m"(area), "a"(XFEATURE_BNDCSR), "d"(0) : "memory");
}

static __attribute__((noipa)) int bound_outlives_jump(void)
{
	uint64_t bound[2];

	asm("	bndmk 15(%1), %%bnd0\n"
	    "	lea 1f(%%rip), %%rax\n"
	    "	jmp *%%rax\n"
	    "1:	bndmov %%bnd0, %%bnd1\n"
	    "	bndmov %%bnd1, %0"
	    : "=m"(bound) : "r"(bound) : "rax");
	return bound[0] == (uintptr_t)bound;
}

int main(void)
{
	int cleared = 0, preserved = 0;

	configure(BNDCFG_ENABLE);
	for (int i = 0; i < CALLS; i++)
		cleared += !bound_outlives_jump();
	configure(BNDCFG_ENABLE | BNDCFG_PRESERVE);
	for (int i = 0; i < CALLS; i++)
		preserved += bound_outlives_jump();
	printf("cleared %d\npreserved %d\n", cleared, preserved);
	return 0;
}
