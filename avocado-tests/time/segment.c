// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Faults for ever in a load of FS, an instruction that the emulator's accounts of
 * CPU time hear of before it runs.
 */

#include <setjmp.h>
#include <signal.h>

#define NO_SUCH_SEGMENT 0xfffb

static sigjmp_buf faulted;

static void on_fault(int signal)
{
	siglongjmp(faulted, 1);
}

int main(void)
{
	signal(SIGSEGV, on_fault);
	sigsetjmp(faulted, 1);
	asm volatile("mov %0, %%fs" : : "r" (NO_SUCH_SEGMENT));
	return 1;
}
