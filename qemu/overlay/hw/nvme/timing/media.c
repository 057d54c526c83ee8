/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Blocks that cannot be read
 *
 * A block is unreadable while a media-error fault covers it, or from Write
 * Uncorrectable until it is next written or deallocated.  Read, Compare, Verify
 * and Copy then fail with Unrecovered Read Error.
 */

#include "qemu/osdep.h"
#include "internal.h"

static void add_mark(IntervalTreeRoot *marks, uint64_t start, uint64_t last)
{
    IntervalTreeNode *mark = g_new0(IntervalTreeNode, 1);

    mark->start = start;
    mark->last = last;
    interval_tree_insert(mark, marks);
}

void timing_media_clear(TimedDrive *d, const SsdExtent *extent)
{
    IntervalTreeRoot *marks = &d->namespaces[extent->nsid].uncorrectable;
    uint64_t start = extent->offset, last = start + extent->bytes - 1;
    IntervalTreeNode *mark;

    while (extent->bytes &&
           (mark = interval_tree_iter_first(marks, start, last))) {
        interval_tree_remove(mark, marks);
        if (mark->start < start) {
            add_mark(marks, mark->start, start - 1);
        }
        if (mark->last > last) {
            add_mark(marks, last + 1, mark->last);
        }
        g_free(mark);
    }
}

void timing_media_mark(TimedDrive *d, const SsdExtent *extent)
{
    timing_media_clear(d, extent);      /* so that marks never overlap */
    add_mark(&d->namespaces[extent->nsid].uncorrectable, extent->offset,
             extent->offset + extent->bytes - 1);
}

uint16_t nvme_timing_write_uncorrectable(NvmeRequest *req)
{
    NvmeTiming *t = nvme_ctrl(req)->timing;
    uint64_t size = le64_to_cpu(req->ns->id_ns.nsze);
    uint64_t slba = timing_slba(req);
    uint32_t nlb = timing_nlb(req);
    SsdExtent extent;

    if (slba >= size || nlb > size - slba) {
        return NVME_LBA_RANGE | NVME_DNR;
    }
    extent = timing_extent(req->ns, slba, nlb);
    timing_media_mark(t->drive, &extent);
    return NVME_SUCCESS;
}

static uint64_t first_marked(TimedDrive *d, NvmeNamespace *ns, uint64_t slba,
                             uint32_t nlb)
{
    SsdExtent extent = timing_extent(ns, slba, nlb);
    IntervalTreeNode *mark =
        interval_tree_iter_first(&d->namespaces[extent.nsid].uncorrectable,
                                 extent.offset,
                                 extent.offset + extent.bytes - 1);

    return mark ? MAX(slba, mark->start / ns->lbasz) : NO_LBA;
}

/* Returns NO_LBA if all these blocks can be read. */
uint64_t timing_media_first_unreadable(TimedDrive *d, NvmeNamespace *ns,
                                       uint64_t slba, uint32_t nlb)
{
    return MIN(first_marked(d, ns, slba, nlb),
               timing_fault_first_lba(d, nvme_nsid(ns), slba, nlb));
}

uint16_t nvme_timing_check_read(NvmeRequest *req, NvmeNamespace *ns,
                                uint64_t slba, uint32_t nlb)
{
    NvmeTiming *t = nvme_ctrl(req)->timing;
    uint64_t lba = timing_media_first_unreadable(t->drive, ns, slba, nlb);

    if (lba == NO_LBA) {
        return NVME_SUCCESS;
    }
    return timing_log_error(t, req, NVME_UNRECOVERED_READ | NVME_DNR,
                            nvme_nsid(ns), lba);
}

/*
 * This follows the handler so that a malformed command fails as such.  Copy and
 * Dataset Management have many ranges, and a hook for each.
 */
void timing_media_executed(NvmeTiming *t, NvmeRequest *req)
{
    uint64_t slba = timing_slba(req);
    uint32_t nlb = timing_nlb(req);

    switch (req->cmd.opcode) {
    case NVME_CMD_READ:
    case NVME_CMD_COMPARE:
    case NVME_CMD_VERIFY:
        if (!req->status || STATUS_TYPE(req->status) == STATUS_TYPE_MEDIA) {
            req->status = nvme_timing_check_read(req, req->ns, slba, nlb) ?:
                          req->status;
        }
        break;
    case NVME_CMD_WRITE:
    case NVME_CMD_WRITE_ZEROES:
        if (!req->status) {
            SsdExtent extent = timing_extent(req->ns, slba, nlb);

            timing_media_clear(t->drive, &extent);
        }
        break;
    }
}

void timing_media_advertise(NvmeTiming *t)
{
    NvmeCtrl *n = t->ctrl;

    n->id_ctrl.oncs |= cpu_to_le16(NVME_ONCS_WRITE_UNCORR);
    n->cse.iocs.nvm[NVME_CMD_WRITE_UNCOR] = NVME_CMD_EFF_CSUPP |
                                            NVME_CMD_EFF_LBCC;
}

void timing_media_free(TimedDrive *d)
{
    for (uint32_t nsid = 1; nsid <= NVME_MAX_NAMESPACES; nsid++) {
        timing_media_clear(d, ALL_OF(nsid));
    }
}
