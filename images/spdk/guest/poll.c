// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Cheaper polling during a long wait
 *
 * SPDK spins on its completion queues, and every turn of that loop has to be
 * emulated. PAUSE lets 500 ns of the vCPU's time pass for the price of a few
 * instructions. A thread therefore pauses between polls once it has found
 * nothing for long enough that half a microsecond no longer matters. It keeps
 * its vCPU all the while, and a fast drive never sees a difference.
 *
 * The linker puts this between SPDK's programs and its library.
 */
#include <stdint.h>

/* About 30 us of polling on the server profile. */
#define EAGER_POLLS	1024

struct spdk_nvme_qpair;

int32_t __real_spdk_nvme_qpair_process_completions(struct spdk_nvme_qpair *qpair, uint32_t most);

int32_t __wrap_spdk_nvme_qpair_process_completions(struct spdk_nvme_qpair *qpair, uint32_t most)
{
	static __thread unsigned int empty_polls;
	int32_t found = __real_spdk_nvme_qpair_process_completions(qpair, most);

	if (found)
		empty_polls = 0;
	else if (empty_polls < EAGER_POLLS)
		empty_polls++;
	else
		__builtin_ia32_pause();
	return found;
}
