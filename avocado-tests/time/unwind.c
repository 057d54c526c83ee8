// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Faults in RDPMC, whose block ends in a helper that never returns.  Prints the
 * time that took, which is longer if the emulator counts the faulting instruction.
 */

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <x86intrin.h>

#define FAULTS 1000

static sigjmp_buf faulted;
static int faults;

static void on_fault(int signal)
{
	faults++;
	siglongjmp(faulted, 1);
}

int main(void)
{
	unsigned long long start = __rdtsc();

	signal(SIGSEGV, on_fault);
	sigsetjmp(faulted, 1);
	if (faults < FAULTS)
		__rdpmc(0);
	printf("faults %d\ncycles %llu\n", faults, __rdtsc() - start);
	return 0;
}
