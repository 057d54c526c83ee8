// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Cheaper polling during a long wait
 *
 * SPDK spins on its completion queues, and emulating a second of that takes the
 * host about ten. So a thread that has found nothing for a while executes a
 * marked PAUSE after each round of its queues. QEMU ends that PAUSE when a drive
 * next completes a command; see its vtime-poll.h. The thread keeps its vCPU all
 * the while, and finds the completion when it would have by spinning.
 *
 * The linker puts this between SPDK's programs and its library.
 */
#include "glue.h"

/* Enough for a read of the fastest drives, whose polling is thus all emulated. */
#define EAGER_POLLS	256

#define VTIME_POLL_MARK	0x6e716c6162504f4cULL

__thread unsigned int empty_polls;

/* When the thread polls this queue again, it has been round all of them. */
static __thread struct spdk_nvme_qpair *last_of_round;

int32_t __wrap_spdk_nvme_qpair_process_completions(struct spdk_nvme_qpair *qpair, uint32_t most)
{
	int32_t found = __real_spdk_nvme_qpair_process_completions(qpair, most);

	if (found) {
		empty_polls = 0;
	} else if (empty_polls < EAGER_POLLS) {
		empty_polls++;
		last_of_round = qpair;
	} else if (qpair == last_of_round) {
		asm volatile("pause" : : "a" (VTIME_POLL_MARK) : "memory");
	}
	return found;
}
