/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: which submission queue is fetched from next
 */

#ifndef HW_NVME_SSD_ARBITER_H
#define HW_NVME_SSD_ARBITER_H

#include "qemu/bitmap.h"
#include "config.h"

/* Queues are numbered from 1, as in NVMe. */
typedef struct SsdArbiter {
    uint32_t burst;     /* commands in a turn; 0 for no limit */
    uint32_t cap;       /* commands in the device for each queue; 0 for any */

    uint16_t turn;      /* the queue whose turn it is, or was last */
    uint32_t taken;     /* commands taken in this turn */
    uint32_t in_device[SSD_MAX_QUEUES + 1];
    DECLARE_BITMAP(ready, SSD_MAX_QUEUES + 1);
    DECLARE_BITMAP(eligible, SSD_MAX_QUEUES + 1);   /* ready, and under cap */
} SsdArbiter;

void ssd_arbiter_set_ready(SsdArbiter *a, uint16_t sq, bool ready);
bool ssd_arbiter_has_work(const SsdArbiter *a);

/* Choose a queue and count one of its commands in.  Needs work to be there. */
uint16_t ssd_arbiter_take(SsdArbiter *a);

/* Count a command out. */
void ssd_arbiter_give_back(SsdArbiter *a, uint16_t sq);

#endif
