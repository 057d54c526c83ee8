/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: a wire that carries one transfer at a time, first come first
 * served.  Each direction of the host link is one, and so is each channel.
 */

#ifndef HW_NVME_SSD_PIPE_H
#define HW_NVME_SSD_PIPE_H

typedef struct SsdPipe {
    uint32_t mb_per_s;  /* 0 for no limit */
    int64_t free_at;
} SsdPipe;

/* Queue a transfer at @now, and return the time at which it will have ended. */
static inline int64_t ssd_pipe_send(SsdPipe *p, int64_t now, uint64_t bytes)
{
    int64_t ns = p->mb_per_s ? DIV_ROUND_UP(bytes * 1000, p->mb_per_s) : 0;

    p->free_at = MAX(p->free_at, now) + ns;
    return p->free_at;
}

#endif
