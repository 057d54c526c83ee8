// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Sends one indirect call to changing targets, from two processes that have
 * unlike code at the same addresses.  Prints how many calls each got wrong.
 */

#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define PAGE 4096
#define TARGETS 3

/* Enough for the emulator to chain the call to each target in turn. */
#define CALLS 1500

static __attribute__((noipa)) int call(char *code)
{
	return ((int (*)(void))code)();
}

static int wrong_calls(char *code, int cpu, int first_value)
{
	cpu_set_t cpus = {};
	int wrong = 0;

	CPU_SET(cpu, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus))
		return -1;
	for (int i = 0; i < TARGETS; i++)
		memcpy(code + i * PAGE, (char[]){ 0xb8, first_value + i, 0, 0, 0, 0xc3 }, 6);

	for (int i = 0; i < 100 * CALLS; i++) {
		int target = i / CALLS % TARGETS;

		wrong += call(code + target * PAGE) != first_value + target;
		if (i % 1000 == 0)
			sched_yield();
	}
	return wrong;
}

int main(void)
{
	char *code = mmap(NULL, TARGETS * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	for (int cpu = 0; cpu < 2; cpu++) {
		if (!fork()) {
			dprintf(1, "%s %d\n", cpu ? "apart" : "together",
				wrong_calls(code, cpu, 20));
			return 0;
		}
		dprintf(1, "parent %d\n", wrong_calls(code, 0, 10));
		wait(NULL);
	}
	return 0;
}
