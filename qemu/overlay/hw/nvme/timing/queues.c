/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Binds the SSD model in ../ssd to the NVMe controller's queues
 *
 * When the model fetches a command, the controller's ordinary handler runs to
 * its end, block layer included, in no guest time.  Only the completion is held
 * back until the model says so.  Every command thus keeps its real data path.
 *
 * A bottom half runs when the host pleases, so none is used for anything that
 * the guest can see.  It all happens in the drive's one timer, on the
 * virtual clock.
 */

#include "qemu/osdep.h"
#include "block/aio-wait.h"
#include "hw/pci/pcie_host.h"
#include "system/block-backend.h"
#include "system/vtime-poll.h"
#include "../trace.h"
#include "internal.h"

/*
 * Admin commands bypass the model: each takes this long, one at a time.  A
 * vendor-specific one may take longer.
 */
#define ADMIN_COMMAND_NS (10 * SCALE_US)

void timing_arm_timer(TimedDrive *d)
{
    NvmeTiming *t;
    int64_t due;

    if (d->running) {
        return;
    }
    due = ssd_next_event(d->ssd);
    QTAILQ_FOREACH(t, &d->controllers, next) {
        due = MIN(due, MIN(t->admin_due, t->interrupt_due));
        due = MIN(due, t->sleepers_due);
        if (!bitmap_empty(t->cqs_to_post, NR_QIDS)) {
            due = timing_now();
            break;
        }
    }
    if (due != SSD_NEVER) {
        timer_mod_anticipate(&d->timer, due);
    }
}

static bool has_failed(NvmeCtrl *n)
{
    return ldl_le_p(&n->bar.csts) & NVME_CSTS_FAILED;
}

static bool can_fetch(NvmeSQueue *sq)
{
    return sq->head != sq->tail && !QTAILQ_EMPTY(&sq->req_list) &&
           !has_failed(sq->ctrl) && sq != sq->ctrl->timing->draining;
}

static void update_sq(NvmeTiming *t, NvmeSQueue *sq)
{
    if (sq->sqid) {
        ssd_set_ready(t->drive->ssd, timing_place(t, sq->sqid), can_fetch(sq),
                      timing_now());
    } else if (can_fetch(sq) && t->admin_due == SSD_NEVER) {
        t->admin_due = timing_now() + ADMIN_COMMAND_NS;
    }
    timing_arm_timer(t->drive);
}

static void count_waiting(NvmeTiming *t, NvmeSQueue *sq)
{
    timing_observe_waiting(&t->sqs[sq->sqid],
                           (sq->tail + sq->size - sq->head) % sq->size);
}

/*
 * Even a request that needs no waiting completes in a bottom half, and to
 * schedule one wakes the main loop: two switches of thread, for a loop that
 * then waits for the BQL and finds nothing to do.  It sets notify_me under the
 * BQL before it sleeps, so we can hide that while we run them ourselves.
 */
static void process_sq_quietly(NvmeTiming *t, NvmeSQueue *sq)
{
    AioContext *ctx = qemu_get_aio_context();
    uint32_t sleepers = qatomic_xchg(&ctx->notify_me, 0);

    nvme_process_sq(sq);
    if (t->executing) {
        aio_bh_poll(ctx);
    }

    /* Write notify_me before looking for work, as aio_ctx_prepare() does. */
    qatomic_set_mb(&ctx->notify_me, sleepers);
    if (aio_compute_timeout(ctx) >= 0) {
        aio_notify(ctx);
    }
}

/* Run the command at the head of @sq.  Returns NULL if it cannot be read. */
static NvmeRequest *execute(NvmeTiming *t, NvmeSQueue *sq)
{
    NvmeRequest *req = QTAILQ_FIRST(&sq->req_list);
    uint32_t head = sq->head;

    if (!can_fetch(sq)) {
        return NULL;
    }
    t->executing = req;
    t->ram_size = 0;
    t->vendor_cost = (VendorCost) {};
    process_sq_quietly(t, sq);
    if (sq->head == head) {
        req = NULL;
    } else if (t->executing &&
               (sq->sqid || req->cmd.opcode != NVME_ADM_CMD_ASYNC_EV_REQ)) {
        AIO_WAIT_WHILE_UNLOCKED(NULL, t->executing);
    }
    t->executing = NULL;
    return req;
}

bool nvme_timing_intercept(NvmeRequest *req, uint16_t *status)
{
    NvmeTiming *t = nvme_ctrl(req)->timing;

    if (req->sq->sqid) {
        if (req->cmd.opcode == NVME_CMD_IO_MGMT_RECV) {
            timing_fdp_refresh_status(t->drive,
                                      nvme_ns(t->ctrl,
                                              le32_to_cpu(req->cmd.nsid)));
        }
        timing_undo_save(t, req);
        return false;
    }
    /* No admin command may be fused or use an SGL, and the handler says so. */
    if (NVME_CMD_FLAGS_FUSE(req->cmd.flags) ||
        NVME_CMD_FLAGS_PSDT(req->cmd.flags) != NVME_PSDT_PRP) {
        return false;
    }
    if (req->cmd.opcode == NVME_ADM_CMD_VIRT_MNGMT) {
        *status = timing_virtualization_check(req);
        return *status != NVME_SUCCESS;
    }
    return timing_feature_command(t, req, status) ||
           timing_namespace_command(t, req, status);
}

/* Note how far memory goes on from @addr: a command's pages tend to follow. */
static bool find_ram(NvmeTiming *t, hwaddr addr)
{
    AddressSpace *as = pci_get_address_space(PCI_DEVICE(t->ctrl));
    hwaddr offset, size = UINT32_MAX;
    MemoryRegion *mr;

    RCU_READ_LOCK_GUARD();
    mr = address_space_translate(as, addr, &offset, &size, false,
                                 MEMTXATTRS_UNSPECIFIED);
    if (!memory_access_is_direct(mr, true, MEMTXATTRS_UNSPECIFIED)) {
        return false;
    }
    t->ram_start = addr;
    t->ram_size = size;
    return true;
}

/*
 * Anything but memory goes through a bounce buffer.  A guest can make a
 * transfer wait for that for ever, and execute() would wait with it.
 */
bool nvme_timing_can_dma(NvmeCtrl *n, hwaddr addr, hwaddr len)
{
    NvmeTiming *t = n->timing;

    for (hwaddr part; len; addr += part, len -= part) {
        if (addr - t->ram_start >= t->ram_size && !find_ram(t, addr)) {
            return false;
        }
        part = MIN(len, t->ram_size - (addr - t->ram_start));
    }
    return true;
}

void nvme_timing_copied(NvmeRequest *req, NvmeNamespace *source,
                        uint64_t source_slba, uint64_t slba, uint32_t nlb)
{
    NvmeTiming *t = nvme_ctrl(req)->timing;
    SsdExtent extent = timing_extent(req->ns, slba, nlb);
    SsdExtent from = timing_extent(source, source_slba, nlb);

    t->copied = t->copied ?: g_array_new(false, false, sizeof(from));
    g_array_append_val(t->copied, from);
    timing_undo_supersede(t->drive, &extent);
    timing_media_clear(t->drive, &extent);
    timing_log_traffic(t->drive, req->ns,
                       (Traffic) { .bytes_written = extent.bytes });
}

void timing_unmap(TimedDrive *d, const SsdExtent *extent)
{
    timing_undo_supersede(d, extent);
    timing_media_clear(d, extent);
    ssd_zones_unmap(ssd_zones(d->ssd), extent);
}

void nvme_timing_unmap(NvmeRequest *req, uint64_t slba, uint32_t nlb)
{
    NvmeTiming *t = nvme_ctrl(req)->timing;
    SsdExtent extent = timing_extent(req->ns, slba, nlb);

    t->unmapped += extent.bytes;
    timing_unmap(t->drive, &extent);
    if (req->ns->lbaf.ms && req->cmd.opcode == NVME_CMD_DSM) {
        timing_metadata_deallocated(t, &extent);
    }
}

/* Read, Write and Copy have the bit in the same place. */
static bool has_fua(NvmeRequest *req)
{
    return le16_to_cpu(((NvmeRwCmd *)&req->cmd)->control) & NVME_RW_FUA;
}

static bool writes_through(NvmeTiming *t, NvmeRequest *req)
{
    return has_fua(req) || !t->cache_enabled ||
           !blk_enable_write_cache(req->ns->blkconf.blk);
}

/* The ranges were written one after the other, from the destination on. */
static void describe_copy(NvmeTiming *t, NvmeRequest *req, SsdCommand *cmd)
{
    NvmeCopyCmd *copy = (NvmeCopyCmd *)&req->cmd;

    /* Even a Copy that is not timed moves the write pointer of a zone. */
    if (!t->config.timed_copy && !req->ns->params.zoned) {
        return;
    }
    cmd->opcode = SSD_COPY;
    cmd->fua = writes_through(t, req);
    cmd->handle = timing_fdp_handle(req);
    cmd->extent = timing_extent(req->ns, le64_to_cpu(copy->sdlba), 0);
    for (guint i = 0; i < t->copied->len; i++) {
        cmd->extent.bytes += g_array_index(t->copied, SsdExtent, i).bytes;
    }
    if (t->config.timed_copy) {
        cmd->sources = g_steal_pointer(&t->copied);
    }
}

/* Only commands that succeeded get here, so their fields have been checked. */
static void describe(NvmeTiming *t, NvmeRequest *req, SsdCommand *cmd)
{
    NvmeRwCmd *rw = (NvmeRwCmd *)&req->cmd;
    uint32_t nsid = le32_to_cpu(rw->nsid), nlb = timing_nlb(req);
    uint64_t slba = timing_slba(req);

    if (rw->opcode == NVME_CMD_FLUSH) {
        cmd->opcode = SSD_FLUSH;
        cmd->extent.nsid = nsid == NVME_NSID_BROADCAST ? 0 : nsid;
        return;
    }
    /* A namespace that was hot-plugged has no place on the flash. */
    if (!req->ns->timed_size || !ssd_zones(t->drive->ssd)->zone_of[nsid]) {
        return;
    }
    if (req->ns->params.zoned && timing_zns_describe(req, cmd)) {
        cmd->fua = cmd->opcode == SSD_COPY && writes_through(t, req);
        return;
    }

    switch (rw->opcode) {
    case NVME_CMD_READ:
    case NVME_CMD_COMPARE:
        cmd->opcode = SSD_READ;
        break;
    case NVME_CMD_ZONE_APPEND:
        /* The handler has put the LBA that it assigned in the command. */
        cmd->append = true;
        /* fall through */
    case NVME_CMD_WRITE:
        cmd->opcode = SSD_WRITE;
        cmd->fua = writes_through(t, req);
        cmd->handle = timing_fdp_handle(req);
        break;
    case NVME_CMD_WRITE_ZEROES:
        nvme_timing_unmap(req, slba, nlb);
        /* fall through */
    case NVME_CMD_DSM:
        cmd->unmapped = t->unmapped;
        return;
    case NVME_CMD_COPY:
        if (t->copied) {
            describe_copy(t, req, cmd);
        }
        return;
    default:
        return;
    }
    cmd->extent = timing_extent(req->ns, slba, nlb);
    cmd->metadata = req->ns->lbaf.ms ? timing_metadata_bytes(req) : 0;

    /* What a read with FUA returns must survive a power cut. */
    if (has_fua(req) && cmd->opcode == SSD_READ) {
        timing_undo_supersede(t->drive, &cmd->extent);
    }
}

static bool fetch(void *opaque, SsdCommand *cmd)
{
    TimedDrive *d = opaque;
    NvmeTiming *t = d->places[cmd->sq];
    NvmeSQueue *sq = t->ctrl->sq[cmd->sq - t->place_before];
    int64_t submitted = t->sqs[sq->sqid].submitted[sq->head];
    NvmeRequest *req = execute(t, sq);

    if (req) {
        count_waiting(t, sq);
        req->timed = cmd;
        cmd->opaque = req;
        cmd->submitted = submitted;
        cmd->extra_ns = timing_fault_delay(t) + t->vendor_cost.firmware_ns;
        cmd->from_host = t->vendor_cost.from_host;
        cmd->to_host = t->vendor_cost.to_host;
        cmd->asleep = t->vendor_cost.asleep;
        timing_metadata_executed(t, req);
        timing_media_executed(t, req);
        timing_logs_executed(t, req);
        if (req->status == NVME_SUCCESS) {
            describe(t, req, cmd);
        }
        timing_undo_attach(d, cmd);
        trace_pci_nvme_timing_fetch(timing_now(), cmd->sq, nvme_cid(req),
                                    req->cmd.opcode, cmd->extent.bytes);
    }
    t->unmapped = 0;
    g_clear_pointer(&t->copied, g_array_unref);
    return can_fetch(sq);
}

static void queue_cqe(NvmeRequest *req)
{
    QTAILQ_INSERT_TAIL(&nvme_cq(req)->req_list, req, entry);
    nvme_timing_kick_cq(nvme_cq(req));
}

static void complete(void *opaque, SsdCommand *cmd)
{
    NvmeRequest *req = g_steal_pointer(&cmd->opaque);

    if (req && req->sq == nvme_ctrl(req)->timing->draining) {
        update_sq(nvme_ctrl(req)->timing, &nvme_ctrl(req)->admin_sq);
    }
    if (req && !timing_fault_loses(nvme_ctrl(req)->timing, req)) {
        queue_cqe(req);
        return;
    }
    if (req) {
        req->timed = NULL;
    }
    ssd_retire(cmd, false, cmd->stage_began);
}

const SsdOps timing_ssd_ops = { .fetch = fetch, .complete = complete };

/*
 * The host repeats a command that Delete SQ has ended without a completion.  A
 * zone would refuse that, as its write pointer has moved.  So the deletion
 * waits for such commands, and nothing more is fetched from their SQ.
 */
static bool admin_command_must_wait(NvmeTiming *t)
{
    NvmeCtrl *n = t->ctrl;
    NvmeDeleteQ next;
    uint16_t sqid;

    if (!can_fetch(&n->admin_sq) ||
        pci_dma_read(PCI_DEVICE(n),
                     n->admin_sq.dma_addr + (n->admin_sq.head << NVME_SQES),
                     &next, sizeof(next)) ||
        next.opcode != NVME_ADM_CMD_DELETE_SQ) {
        return false;
    }
    sqid = le16_to_cpu(next.qid);
    if (!sqid || sqid > t->nr_sqs || !n->sq[sqid] ||
        !timing_zns_is_changing(n->sq[sqid])) {
        return false;
    }
    t->draining = n->sq[sqid];
    update_sq(t, t->draining);
    return true;
}

static void run_admin_command(NvmeTiming *t)
{
    NvmeCtrl *n = t->ctrl;
    NvmeRequest *req = execute(t, &n->admin_sq);

    if (req && req->status == NVME_SUCCESS &&
        req->cmd.opcode == NVME_ADM_CMD_CREATE_SQ) {
        NvmeCreateSq *create = (NvmeCreateSq *)&req->cmd;
        SsdClass class = NVME_SQ_FLAGS_QPRIO(le16_to_cpu(create->sq_flags));
        bool weighted = t->config.weighted &&
                        NVME_CC_AMS(ldl_le_p(&n->bar.cc)) == 1;

        ssd_arbiter_set_class(ssd_arbiter(t->drive->ssd),
                              timing_place(t, le16_to_cpu(create->sqid)),
                              weighted ? class : SSD_URGENT);
    }
    update_sq(t, &n->admin_sq);
}

static void finish_slow_admin_command(NvmeTiming *t)
{
    queue_cqe(g_steal_pointer(&t->slow_admin));
    update_sq(t, &t->ctrl->admin_sq);
}

bool nvme_timing_may_interrupt(NvmeCQueue *cq)
{
    NvmeTiming *t = cq->ctrl->timing;
    TimedCq *timed = &t->cqs[cq->cqid];
    int64_t patience = NVME_INTC_TIME(t->coalescing) * 100 * SCALE_US;

    if (!cq->irq_enabled) {
        return true;
    }
    if (cq->cqid && patience && timed->due > timing_now() &&
        timed->unsignalled <= NVME_INTC_THR(t->coalescing) &&
        !test_bit(cq->vector, t->uncoalesced_vectors)) {
        timed->due = MIN(timed->due, timing_now() + patience);
        t->interrupt_due = MIN(t->interrupt_due, timed->due);
        return false;
    }
    *timed = (TimedCq) { .due = SSD_NEVER };
    t->drive->interrupts += cq->cqid > 0;
    return true;
}

static void release_interrupts(NvmeTiming *t, int64_t now)
{
    t->interrupt_due = SSD_NEVER;
    for (int cqid = 1; cqid <= t->nr_sqs; cqid++) {
        TimedCq *timed = &t->cqs[cqid];
        NvmeCQueue *cq = t->ctrl->cq[cqid];

        if (timed->due > now) {
            t->interrupt_due = MIN(t->interrupt_due, timed->due);
        } else if (cq && cq->head != cq->tail) {
            set_bit(cqid, t->cqs_to_post);
        } else {
            *timed = (TimedCq) { .due = SSD_NEVER };
        }
    }
}

static void run_controller(NvmeTiming *t, int64_t time)
{
    NvmeCtrl *n = t->ctrl;
    unsigned long cqid;

    if (t->admin_due <= time) {
        t->admin_due = SSD_NEVER;
        if (t->slow_admin) {
            finish_slow_admin_command(t);
        } else if (!admin_command_must_wait(t)) {
            run_admin_command(t);
        }
    }
    if (t->sleepers_due <= time) {
        timing_vendor_run_sleepers(t, time);
    }
    if (t->interrupt_due <= time) {
        release_interrupts(t, time);
    }
    while ((cqid = find_first_bit(t->cqs_to_post, NR_QIDS)) < NR_QIDS) {
        clear_bit(cqid, t->cqs_to_post);
        if (n->cq[cqid] && !has_failed(n)) {
            nvme_post_cqes(n->cq[cqid]);
            vtime_completion_posted();
        }
    }
}

/*
 * The guest can aim a controller's CQ or interrupt at the registers of any, or
 * at configuration space, where a function or a bridge above it can be reset.
 * That would free the queues that are in use here.
 */
static void set_running(TimedDrive *d, bool running)
{
    NvmeTiming *t;

    d->running = running;
    if (d->host_bridge) {
        d->host_bridge->mem_reentrancy_guard.engaged_in_io = running;
    }
    QTAILQ_FOREACH(t, &d->controllers, next) {
        DEVICE(t->ctrl)->mem_reentrancy_guard.engaged_in_io = running;
    }
}

static void run(void *opaque)
{
    TimedDrive *d = opaque;
    int64_t time = timing_now();
    NvmeTiming *t;

    set_running(d, true);
    ssd_advance(d->ssd, time);
    QTAILQ_FOREACH(t, &d->controllers, next) {
        run_controller(t, time);
    }
    set_running(d, false);
    timing_arm_timer(d);
}

void nvme_timing_sq_doorbell(NvmeSQueue *sq)
{
    NvmeTiming *t = sq->ctrl->timing;
    TimedSq *timed = &t->sqs[sq->sqid];
    int64_t time = timing_now();

    if (!timed->submitted) {
        /* If the drive had lost its power, it evidently has it again. */
        timing_drive_power_on(t->drive);
        timed->submitted = g_new0(int64_t, sq->size);
        timed->cqid = sq->cqid;
    }
    timed->doorbells++;
    while (timed->tail != sq->tail) {
        timed->submitted[timed->tail] = time;
        timed->tail = (timed->tail + 1) % sq->size;
    }
    count_waiting(t, sq);
    update_sq(t, sq);
}

/*
 * Commands in the model cannot be recalled from the flash.  They run on without
 * their requests, and complete to nobody.
 */
void nvme_timing_sq_deleted(NvmeSQueue *sq)
{
    NvmeTiming *t = sq->ctrl->timing;
    TimedSq *timed = &t->sqs[sq->sqid];

    g_clear_pointer(&timed->submitted, g_free);
    timed->tail = 0;
    timing_observe_waiting(timed, 0);
    if (t->draining == sq) {
        t->draining = NULL;
    }
    if (!sq->sqid) {
        t->admin_due = SSD_NEVER;
        t->slow_admin = NULL;
        return;
    }

    ssd_set_ready(t->drive->ssd, timing_place(t, sq->sqid), false,
                  timing_now());
    for (uint32_t i = 0; i < sq->size; i++) {
        NvmeRequest *req = &sq->io_req[i];

        if (!req->timed) {
            continue;
        }
        trace_pci_nvme_timing_drop(timing_now(), req->timed->sq, nvme_cid(req));
        if (req->timed->asleep) {
            timing_vendor_drop_sleeper(t, req);
        }
        if (req->timed->opaque) {
            req->timed->opaque = NULL;
        } else {
            ssd_retire(req->timed, false, timing_now());
        }
    }
    timing_arm_timer(t->drive);
}

void nvme_timing_kick_cq(NvmeCQueue *cq)
{
    set_bit(cq->cqid, cq->ctrl->timing->cqs_to_post);
    timing_arm_timer(cq->ctrl->timing->drive);
}

void nvme_timing_executed(NvmeRequest *req)
{
    NvmeTiming *t = nvme_ctrl(req)->timing;
    int64_t firmware_ns = 0;

    /* Otherwise it is an Asynchronous Event Request from long ago. */
    if (req == t->executing) {
        t->executing = NULL;
        firmware_ns = t->vendor_cost.firmware_ns;
    }
    if (req->sq->sqid) {
        return;
    }
    if (firmware_ns) {
        t->slow_admin = req;
        t->admin_due = timing_now() + firmware_ns;
    } else {
        queue_cqe(req);
    }
}

void nvme_timing_posted(NvmeRequest *req)
{
    NvmeTiming *t = nvme_ctrl(req)->timing;
    SsdCommand *cmd = g_steal_pointer(&req->timed);

    if (cmd) {
        const int64_t *ns = cmd->stage_ns;

        ssd_retire(cmd, true, timing_now());
        timing_observe_posted(t, req, cmd);
        trace_pci_nvme_timing_post(cmd->sq, nvme_cid(req),
                                   ns[SSD_STAGE_QUEUE], ns[SSD_STAGE_FETCH],
                                   ns[SSD_STAGE_BUFFER], ns[SSD_STAGE_FIRMWARE],
                                   ns[SSD_STAGE_FLASH], ns[SSD_STAGE_LINK],
                                   ns[SSD_STAGE_COMPLETION]);
    }
    t->cqs[req->sq->cqid].unsignalled++;
    update_sq(t, req->sq);
}

void nvme_timing_reset(NvmeCtrl *n)
{
    NvmeTiming *t = n->timing;

    for (int cqid = 0; cqid < NR_QIDS; cqid++) {
        t->cqs[cqid] = (TimedCq) { .due = SSD_NEVER };
    }
    if (t->started) {
        timing_features_reset(t);
        timing_logs_reset(t);
        timing_vendor_reset(t);
    }
}

void timing_queues_start(NvmeTiming *t)
{
    t->admin_due = t->interrupt_due = t->sleepers_due = SSD_NEVER;
    nvme_timing_reset(t->ctrl);
}

void timing_queues_init(TimedDrive *d)
{
    d->host_bridge = DEVICE(object_resolve_path_type("", TYPE_PCIE_HOST_BRIDGE,
                                                     NULL));
    timer_init_ns(&d->timer, QEMU_CLOCK_VIRTUAL, run, d);
}
