// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Calls a function by a pointer, until a debugger sets "done".  Nothing flushes
 * the TLB meanwhile, so the emulator keeps the call chained.
 */

#include <stdatomic.h>
#include <stdio.h>

#define PAGE 4096

static atomic_long calls;
static atomic_bool done;

/* QEMU steps through a page that has a breakpoint, so this has one to itself. */
static __attribute__((noipa, aligned(PAGE))) void callee(void)
{
	calls++;
}

static __attribute__((noipa, aligned(PAGE))) void call(void (*function)(void))
{
	function();
}

int main(void)
{
	puts("spinning");
	fflush(stdout);
	while (!done)
		call(callee);
	return 0;
}
