/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A small NVMe host for qtests: it drives the queues itself, and polls
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "qapi/error.h"
#include "qemu/units.h"
#include "qobject/qdict.h"
#include "qobject/qjson.h"
#include "qobject/qlist.h"
#include "../qtest/libqos/malloc-pc.h"
#include "../qtest/libqos/pci-pc.h"
#include "nvme-host.h"

#define CONTROLLER "/machine/peripheral/nvme0"
#define DOORBELLS 0x1000
#define ADMIN_QUEUE_SIZE 8

/* Enabled for all command sets, with entries of 64 and 16 bytes. */
#define CC_ENABLED (1 | NVME_CC_CSS_ALL << CC_CSS_SHIFT | \
                    6 << CC_IOSQES_SHIFT | 4 << CC_IOCQES_SHIFT)

static uint64_t new_queue(Host *h, HostQueue *q, uint16_t size, size_t entry)
{
    *q = (HostQueue) {
        .addr = guest_alloc(&h->alloc, size * entry),
        .size = size,
    };
    qtest_memset(h->qts, q->addr, 0, size * entry);
    return q->addr;
}

static void advance(HostQueue *q)
{
    if (++q->index == q->size) {
        q->index = 0;
        q->wrapped = !q->wrapped;
    }
}

void host_reset(Host *h)
{
    qpci_io_writel(h->dev, h->bar, NVME_REG_CC, 0);
    qpci_io_writel(h->dev, h->bar, NVME_REG_AQA,
                   (ADMIN_QUEUE_SIZE - 1) * 0x10001);
    qpci_io_writeq(h->dev, h->bar, NVME_REG_ASQ,
                   new_queue(h, h->sq, ADMIN_QUEUE_SIZE, sizeof(NvmeCmd)));
    qpci_io_writeq(h->dev, h->bar, NVME_REG_ACQ,
                   new_queue(h, h->cq, ADMIN_QUEUE_SIZE, sizeof(NvmeCqe)));
    qpci_io_writel(h->dev, h->bar, NVME_REG_CC,
                   CC_ENABLED | h->weighted << CC_AMS_SHIFT);
    g_assert_cmphex(qpci_io_readl(h->dev, h->bar, NVME_REG_CSTS), ==,
                    NVME_CSTS_READY);
}

Host *host_new_with(const char *devices)
{
    Host *h = g_new0(Host, 1);
    g_autofree char *bios = NULL;
    int fd = g_file_open_tmp(NULL, &bios, NULL);

    /* No instruction runs, so any firmware will do. */
    g_assert_no_errno(ftruncate(fd, 64 * KiB));
    h->qts = qtest_initf("-machine q35 -nodefaults -bios '%s' "
                         "-global apic.vapic=off %s", bios, devices);
    unlink(bios);
    close(fd);

    pc_alloc_init(&h->alloc, h->qts, ALLOC_NO_FLAGS);
    h->data = guest_alloc(&h->alloc, 4 * KiB);
    h->bus = qpci_new_pc(h->qts, &h->alloc);
    h->dev = qpci_device_find(h->bus, QPCI_DEVFN(4, 0));
    qpci_device_enable(h->dev);
    h->bar = qpci_iomap(h->dev, 0, NULL);
    host_reset(h);
    return h;
}

Host *host_new(const char *properties)
{
    g_autofree char *devices = g_strdup_printf(
        "-blockdev null-co,node-name=disk,read-zeroes=on "
        "-device nvme,id=nvme0,addr=4,serial=test,%s "
        "-device nvme-ns,drive=disk", properties);

    return host_new_with(devices);
}

Host *host_new_beside(Host *first, int devfn, uint64_t bar)
{
    uint64_t memory = guest_alloc(&first->alloc, MiB);
    Host *h = g_new(Host, 1);

    *h = (Host) {
        .qts = first->qts,
        .bus = first->bus,
        .dev = g_new0(QPCIDevice, 1),
        .bar.addr = bar,
        .borrowed = true,
    };
    alloc_init(&h->alloc, ALLOC_NO_FLAGS, memory, memory + MiB, 4 * KiB);
    h->data = guest_alloc(&h->alloc, 4 * KiB);
    h->dev->bus = h->bus;
    h->dev->devfn = devfn;
    qpci_config_writew(h->dev, PCI_COMMAND,
                       PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    host_reset(h);
    return h;
}

Host *host_new_in_slot(Host *first, uint32_t bar)
{
    QPCIDevice slot = { .bus = first->bus, .devfn = QPCI_DEVFN(5, 0) };
    QPCIDevice path = { .bus = first->bus, .devfn = 1 << 8 };

    qpci_config_writel(&slot, PCI_PRIMARY_BUS, 0x010100);
    qpci_config_writel(&slot, PCI_MEMORY_BASE,
                       bar | bar >> 16);
    qpci_config_writew(&slot, PCI_COMMAND,
                       PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER);
    qpci_config_writel(&path, PCI_BASE_ADDRESS_0, bar);
    return host_new_beside(first, path.devfn, bar);
}

void host_free(Host *h)
{
    g_free(h->dev);
    alloc_destroy(&h->alloc);
    if (!h->borrowed) {
        qpci_free_pc(h->bus);
        qtest_quit(h->qts);
    }
    g_free(h);
}

void host_sq_doorbell(Host *h, uint16_t sqid, uint32_t value)
{
    qpci_io_writel(h->dev, h->bar, DOORBELLS + 8 * sqid, value);
}

void host_cq_doorbell(Host *h, uint16_t cqid, uint32_t value)
{
    qpci_io_writel(h->dev, h->bar, DOORBELLS + 8 * cqid + 4, value);
}

void host_submit(Host *h, uint16_t sqid, NvmeCmd cmd)
{
    HostQueue *sq = &h->sq[sqid];

    qtest_memwrite(h->qts, sq->addr + sq->index * sizeof(cmd), &cmd,
                   sizeof(cmd));
    advance(sq);
    host_sq_doorbell(h, sqid, sq->index);
}

bool host_reap(Host *h, uint16_t cqid, NvmeCqe *cqe)
{
    HostQueue *cq = &h->cq[cqid];

    qtest_memread(h->qts, cq->addr + cq->index * sizeof(*cqe), cqe,
                  sizeof(*cqe));
    if ((cqe->status & 1) == cq->wrapped) {
        return false;
    }
    cqe->status >>= 1;
    advance(cq);
    return true;
}

NvmeCqe host_wait(Host *h, uint16_t cqid)
{
    NvmeCqe cqe;

    for (int steps = 0; !host_reap(h, cqid, &cqe); steps++) {
        g_assert_cmpint(steps, <, 10000);
        qtest_clock_step(h->qts, 1000);
    }
    host_cq_doorbell(h, cqid, h->cq[cqid].index);
    return cqe;
}

static NvmeCqe admin(Host *h, uint8_t opcode, uint64_t prp, uint32_t cdw10,
                     uint32_t cdw11)
{
    host_submit(h, 0, (NvmeCmd) { .opcode = opcode, .dptr.prp1 = prp,
                                  .cdw10 = cdw10, .cdw11 = cdw11 });
    return host_wait(h, 0);
}

NvmeCqe host_admin(Host *h, uint8_t opcode, uint32_t cdw10, uint32_t cdw11)
{
    return admin(h, opcode, h->data, cdw10, cdw11);
}

uint16_t host_create_cq(Host *h, uint16_t cqid, uint16_t size)
{
    return admin(h, NVME_ADM_CMD_CREATE_CQ,
                 new_queue(h, &h->cq[cqid], size, sizeof(NvmeCqe)),
                 (size - 1) << 16 | cqid, NVME_CQ_PC | h->flags).status;
}

uint16_t host_create_sq(Host *h, uint16_t sqid, uint16_t cqid, uint16_t size)
{
    return admin(h, NVME_ADM_CMD_CREATE_SQ,
                 new_queue(h, &h->sq[sqid], size, sizeof(NvmeCmd)),
                 (size - 1) << 16 | sqid,
                 cqid << 16 | NVME_SQ_PC | h->flags).status;
}

void host_inject(Host *h, const char *faults)
{
    qtest_qmp_assert_success(h->qts,
        "{'execute': 'qom-set', 'arguments':"
        " {'path': %s, 'property': 'faults', 'value': %p}}",
        CONTROLLER, qobject_from_json(faults, &error_abort));
    qtest_clock_step(h->qts, 1);
}

static QDict *get_counters(Host *h)
{
    return qtest_qmp_assert_success_ref(h->qts,
        "{'execute': 'qom-get', 'arguments':"
        " {'path': %s, 'property': 'counters'}}", CONTROLLER);
}

int64_t host_drive_counter(Host *h, const char *name)
{
    g_autoptr(QDict) counters = get_counters(h);

    return qdict_get_int(counters, name);
}

int64_t host_counter(Host *h, uint16_t sqid, const char *name)
{
    g_autoptr(QDict) counters = get_counters(h);
    const QListEntry *entry = qlist_first(qdict_get_qlist(counters, "queues"));
    QDict *queue;

    while (--sqid) {
        entry = qlist_next(entry);
    }
    queue = qobject_to(QDict, qlist_entry_obj(entry));
    if (!qdict_haskey(queue, name)) {
        queue = qdict_get_qdict(queue, "stage-ns");
    }
    return qdict_get_int(queue, name);
}
