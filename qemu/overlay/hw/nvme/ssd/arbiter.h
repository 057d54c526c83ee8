/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: which submission queue is fetched from next
 */

#ifndef HW_NVME_SSD_ARBITER_H
#define HW_NVME_SSD_ARBITER_H

#include "qemu/bitmap.h"
#include "config.h"

/* As in Create I/O Submission Queue. */
typedef enum SsdClass {
    SSD_URGENT,
    SSD_HIGH,
    SSD_MEDIUM,
    SSD_LOW,
    SSD_CLASSES,
} SsdClass;

typedef struct SsdArbiterClass {
    uint32_t weight;    /* commands in a round; not for the urgent class */
    uint32_t credit;    /* left in this round */
    uint16_t turn;      /* the queue whose turn it is, or was last */
    uint32_t taken;     /* commands taken in this turn */
    uint32_t nr_eligible;
    DECLARE_BITMAP(eligible, SSD_MAX_QUEUES + 1);
} SsdArbiterClass;

typedef struct SsdArbiterQueue {
    SsdClass class;
    bool ready;
    bool held;
    uint32_t in_device;
} SsdArbiterQueue;

/* Queues are numbered from 1, as in NVMe. */
typedef struct SsdArbiter {
    uint32_t burst;     /* commands in a turn; 0 for no limit */
    uint32_t cap;       /* commands in the device for each queue; 0 for any */
    SsdArbiterClass classes[SSD_CLASSES];
    SsdArbiterQueue queues[SSD_MAX_QUEUES + 1];
} SsdArbiter;

/* For plain round-robin, leave every queue in the urgent class. */
void ssd_arbiter_set_class(SsdArbiter *a, uint16_t sq, SsdClass class);
void ssd_arbiter_set_ready(SsdArbiter *a, uint16_t sq, bool ready);

/* A queue that is held gets no turn, ready or not. */
void ssd_arbiter_hold(SsdArbiter *a, uint16_t sq, bool held);

bool ssd_arbiter_has_work(const SsdArbiter *a);

/* Choose a queue and count one of its commands in.  Needs work to be there. */
uint16_t ssd_arbiter_take(SsdArbiter *a);

/* Count a command out. */
void ssd_arbiter_give_back(SsdArbiter *a, uint16_t sq);

#endif
