/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A small NVMe host for qtests: it drives the queues itself, and polls
 */

#ifndef TESTS_LAB_NVME_HOST_H
#define TESTS_LAB_NVME_HOST_H

#include "block/nvme.h"
#include "../qtest/libqos/libqos-malloc.h"
#include "../qtest/libqos/pci.h"
#include "../qtest/libqtest.h"

#define HOST_QUEUES 129

typedef struct HostQueue {
    uint64_t addr;
    uint16_t size;
    uint16_t index;     /* an SQ's tail, or a CQ's head */
    bool wrapped;       /* an odd number of times */
} HostQueue;

typedef struct Host {
    QTestState *qts;
    QGuestAllocator alloc;
    QPCIBus *bus;
    QPCIDevice *dev;
    QPCIBar bar;
    bool borrowed;      /* the machine is another host's */
    bool weighted;      /* for the next reset */
    uint16_t flags;     /* more of them, for the next queue */
    uint64_t data;      /* a page for commands' data */
    HostQueue sq[HOST_QUEUES], cq[HOST_QUEUES];
} Host;

/* Start QEMU with these properties of -device nvme, and enable it. */
Host *host_new(const char *properties);

/* The same with any @devices, of which the controller nvme0 has addr=4. */
Host *host_new_with(const char *devices);

/*
 * Enable a further controller of @first's machine, whose registers are already
 * at @bar.  @devfn has the bus in its second byte.  Free it before @first.
 */
Host *host_new_beside(Host *first, int devfn, uint64_t bar);

/* The same for the controller in an nvme-slot with addr=5, mapped at @bar. */
Host *host_new_in_slot(Host *first, uint32_t bar);

void host_free(Host *h);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Host, host_free)

/* Disable the controller, and enable it with new admin queues. */
void host_reset(Host *h);

/* Add faults over QMP, from a JSON list. */
void host_inject(Host *h, const char *faults);

/* A counter of the whole drive. */
int64_t host_drive_counter(Host *h, const char *name);

void host_sq_doorbell(Host *h, uint16_t sqid, uint32_t value);
void host_cq_doorbell(Host *h, uint16_t cqid, uint32_t value);
void host_submit(Host *h, uint16_t sqid, NvmeCmd cmd);

/*
 * Take an entry if there is one, without ringing the doorbell.  Its status has
 * the phase shifted out.
 */
bool host_reap(Host *h, uint16_t cqid, NvmeCqe *cqe);

/* Step the clock until there is an entry, take it and ring. */
NvmeCqe host_wait(Host *h, uint16_t cqid);

NvmeCqe host_admin(Host *h, uint8_t opcode, uint32_t cdw10, uint32_t cdw11);

/* These return the command's status. */
uint16_t host_create_cq(Host *h, uint16_t cqid, uint16_t size);
uint16_t host_create_sq(Host *h, uint16_t sqid, uint16_t cqid, uint16_t size);

/* A counter of an SQ over QMP, or the time that it has spent in a stage. */
int64_t host_counter(Host *h, uint16_t sqid, const char *name);

#endif
