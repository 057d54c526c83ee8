/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A guess that makes translated code faster.  A wrong one costs only time.
 */

#ifndef ACCEL_TCG_TB_HINTS_H
#define ACCEL_TCG_TB_HINTS_H

#include "exec/translation-block.h"
#include "exec/vaddr.h"

/*
 * CF_PCREL lets all processes share a library's blocks, at the price of keeping
 * the PC up to date.  Kernels, in the upper half, and programs with a fixed
 * address, in the first 4 GiB, have nothing to share.
 */
static inline uint32_t tb_hint_cflags(vaddr pc, uint32_t cflags)
{
    return (int64_t)pc <= UINT32_MAX ? cflags & ~CF_PCREL : cflags;
}

#endif
