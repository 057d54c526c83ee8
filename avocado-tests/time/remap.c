// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs code until the emulator has its shortcuts to it, and then changes it.
 * Prints what the code returned each time, by a direct jump and by a pointer.
 */

#define _GNU_SOURCE
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096
#define RWX (PROT_READ | PROT_WRITE | PROT_EXEC)

/* Enough for the emulator to chain a jump anew. */
#define CALLS 1500

static sigjmp_buf faulted;

static void on_fault(int signal)
{
	siglongjmp(faulted, 1);
}

static int run(char *code)
{
	int value;

	if (sigsetjmp(faulted, 1))
		return -1;
	value = ((int (*)(void))code)();
	for (int i = 0; i < CALLS; i++)
		((int (*)(void))code)();
	return value;
}

static void report(const char *step, char *pair)
{
	printf("%s %d %d\n", step, run(pair), run(pair + PAGE));
}

static void write_return(char *code, char value)
{
	memcpy(code, (char[]){ 0xb8, value, 0, 0, 0, 0xc3 }, 6);
}

int main(void)
{
	int file = memfd_create("code", 0);
	char *pair, *second;

	signal(SIGSEGV, on_fault);
	if (ftruncate(file, 2 * PAGE))
		return 1;
	pair = mmap(NULL, 2 * PAGE, RWX, MAP_SHARED | MAP_POPULATE, file, 0);
	second = pair + PAGE;

	memcpy(pair, "\xe9\xfb\x0f\0\0", 5); /* jmp second */
	write_return(second, 1);
	report("first", pair);

	write_return(second, 2);
	report("rewritten", pair);

	mprotect(second, PAGE, PROT_READ);
	report("forbidden", pair);

	/* The file keeps the old page, and so its translation. */
	mmap(second, PAGE, RWX, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	write_return(second, 3);
	report("remapped", pair);
	return 0;
}
