/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What our files need of each other and of SPDK, which is the same in all its versions
 */
#ifndef GLUE_H
#define GLUE_H

#include <stdint.h>

struct spdk_nvme_qpair;

/* The linker's name for SPDK's own function. */
int32_t __real_spdk_nvme_qpair_process_completions(struct spdk_nvme_qpair *qpair, uint32_t most);

/* The fio plugin's. */
extern struct ioengine_ops ioengine;

/* The polls that this thread has made in a row without finding a completion. */
extern __thread unsigned int empty_polls;

#endif
