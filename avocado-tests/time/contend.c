// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Four threads, each on its own CPU, hold a spinlock in turn for 4,000
 * instructions. Prints the mean nanoseconds from one holder to the next.
 */

#define _GNU_SOURCE
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <x86intrin.h>

#define THREADS	4
#define WARM_UP	200
#define PASSES	1000

static char lock __attribute__((aligned(64)));
static pthread_barrier_t start __attribute__((aligned(64)));
static unsigned long long first, last;
static int passes;

static void work(unsigned int instructions)
{
	unsigned int turns = instructions / 2;

	asm volatile("1: dec %0; jnz 1b" : "+r" (turns));
}

static void *contend(void *cpu)
{
	cpu_set_t set;
	int pass;

	CPU_ZERO(&set);
	CPU_SET((long)cpu, &set);
	sched_setaffinity(0, sizeof(set), &set);
	pthread_barrier_wait(&start);
	do {
		while (__atomic_load_n(&lock, __ATOMIC_RELAXED) ||
		       __atomic_exchange_n(&lock, 1, __ATOMIC_ACQUIRE))
			_mm_pause();
		pass = passes++;
		if (pass == WARM_UP)
			first = __rdtsc();
		if (pass == WARM_UP + PASSES)
			last = __rdtsc();
		work(4000);
		asm volatile("movb $0, %0" : "=m" (lock) : : "memory");
		work(400);
	} while (pass < WARM_UP + PASSES);
	return NULL;
}

int main(void)
{
	pthread_t threads[THREADS];

	pthread_barrier_init(&start, NULL, THREADS);
	for (long i = 0; i < THREADS; i++)
		pthread_create(&threads[i], NULL, contend, (void *)i);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	printf("%llu\n", (last - first) / PASSES);
	return 0;
}
