// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Jumps to addresses that the emulator might use to mark a chained jump's guard
 * as empty.  Each must fault.  Prints how many reached the chained code instead.
 */

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

#define PAGE 4096

/* Enough for the emulator to chain a jump anew. */
#define CALLS 1500

static const uintptr_t guesses[] = { 0, 1, -1, -2, 0x8badc0de8badc0de, 0x8badc0de8badc0df };

static sigjmp_buf faulted;
static atomic_bool rival_is_due;

static void on_fault(int signal)
{
	siglongjmp(faulted, 1);
}

static __attribute__((noipa)) void usual_target(void) {}
static __attribute__((noipa)) void rival_target(void) {}

static __attribute__((noipa)) void jump(uintptr_t address)
{
	((void (*)(void))address)();
}

static void chain_to(void (*target)(void))
{
	for (int i = 0; i < CALLS; i++)
		jump((uintptr_t)target);
}

static void pin(int cpu)
{
	cpu_set_t cpus = {};

	CPU_SET(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void *rival(void *unused)
{
	pin(1);
	for (;;) {
		while (!rival_is_due)
			;
		chain_to(rival_target);
		rival_is_due = 0;
	}
	return NULL;
}

static void flush_tlb(void)
{
	int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE;

	munmap(mmap(NULL, PAGE, PROT_READ | PROT_WRITE, flags, -1, 0), PAGE);
}

static void let_rival_rechain(void)
{
	rival_is_due = 1;
	while (rival_is_due)
		;
}

static int passes(uintptr_t guess, void (*empty_guard)(void))
{
	if (sigsetjmp(faulted, 1))
		return 0;
	chain_to(usual_target);
	empty_guard();
	jump(guess);
	return 1;
}

int main(void)
{
	int flushed = 0, rechained = 0;
	pthread_t thread;

	signal(SIGSEGV, on_fault);
	if (pthread_create(&thread, NULL, rival, NULL))
		return 1;
	pin(0);
	for (int i = 0; i < sizeof(guesses) / sizeof(*guesses); i++) {
		flushed += passes(guesses[i], flush_tlb);
		rechained += passes(guesses[i], let_rival_rechain);
	}
	printf("flushed %d\nrechained %d\n", flushed, rechained);
	return 0;
}
