/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Binds the SSD model in ssd/ to the NVMe controller
 *
 * When the model fetches a command, the controller's ordinary handler runs to
 * its end, block layer included, in no guest time.  Only the completion is held
 * back until the model says so.  Every command thus keeps its real data path.
 *
 * A bottom half runs when the host pleases, so none is used for anything that
 * the guest can see.  It all happens in one timer on the virtual clock.
 */

#include "qemu/osdep.h"
#include "block/aio-wait.h"
#include "hw/qdev-properties.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/timer.h"
#include "system/block-backend.h"
#include "ssd/ssd.h"
#include "timing.h"
#include "trace.h"

/* Admin commands bypass the model: each takes this long, one at a time. */
#define ADMIN_COMMAND_NS (10 * SCALE_US)

#define NR_QIDS (SSD_MAX_QUEUES + 1)

/* What is known of an I/O SQ.  It outlives the queue, as the counters do. */
typedef struct TimedSq {
    uint16_t cqid;
    uint64_t doorbells;
    uint32_t tail;          /* entries before this have been stamped */
    int64_t *submitted;     /* for each entry, when its doorbell rang */
} TimedSq;

struct NvmeTiming {
    NvmeCtrl *ctrl;
    Ssd *ssd;
    QEMUTimer timer;
    bool running;

    uint32_t arbitration;   /* the feature's value */
    int64_t admin_due;
    NvmeRequest *executing;
    DECLARE_BITMAP(cqs_to_post, NR_QIDS);
    TimedSq sqs[NR_QIDS];
};

static int64_t now(void)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

static void arm_timer(NvmeTiming *t)
{
    int64_t due = MIN(ssd_next_event(t->ssd), t->admin_due);

    if (t->running) {
        return;
    }
    if (!bitmap_empty(t->cqs_to_post, NR_QIDS)) {
        due = now();
    }
    if (due != SSD_NEVER) {
        timer_mod_anticipate(&t->timer, due);
    }
}

static bool can_fetch(NvmeSQueue *sq)
{
    return sq->head != sq->tail && !QTAILQ_EMPTY(&sq->req_list) &&
           !(ldl_le_p(&sq->ctrl->bar.csts) & NVME_CSTS_FAILED);
}

static void update_sq(NvmeTiming *t, NvmeSQueue *sq)
{
    if (sq->sqid) {
        ssd_set_ready(t->ssd, sq->sqid, can_fetch(sq), now());
    } else if (can_fetch(sq) && t->admin_due == SSD_NEVER) {
        t->admin_due = now() + ADMIN_COMMAND_NS;
    }
    arm_timer(t);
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
    nvme_process_sq(sq);
    if (sq->head == head) {
        req = NULL;
    } else if (t->executing &&
               (sq->sqid || req->cmd.opcode != NVME_ADM_CMD_ASYNC_EV_REQ)) {
        AIO_WAIT_WHILE_UNLOCKED(NULL, t->executing);
    }
    t->executing = NULL;
    return req;
}

/* Only commands that succeeded get here, so their fields have been checked. */
static void describe(NvmeRequest *req, SsdCommand *cmd)
{
    NvmeRwCmd *rw = (NvmeRwCmd *)&req->cmd;

    switch (req->cmd.opcode) {
    case NVME_CMD_READ:
    case NVME_CMD_COMPARE:
        cmd->opcode = SSD_READ;
        break;
    case NVME_CMD_WRITE:
    case NVME_CMD_ZONE_APPEND:
        cmd->opcode = SSD_WRITE;
        cmd->fua = (le16_to_cpu(rw->control) & NVME_RW_FUA) ||
                   !blk_enable_write_cache(req->ns->blkconf.blk);
        break;
    case NVME_CMD_FLUSH:
        cmd->opcode = SSD_FLUSH;
        return;
    default:
        return;
    }
    cmd->extent = (SsdExtent) {
        .nsid = nvme_nsid(req->ns),
        .offset = nvme_l2b(req->ns, le64_to_cpu(rw->slba)),
        .bytes = nvme_l2b(req->ns, le16_to_cpu(rw->nlb) + 1),
    };
}

static bool fetch(void *opaque, SsdCommand *cmd)
{
    NvmeTiming *t = opaque;
    NvmeSQueue *sq = t->ctrl->sq[cmd->sq];
    int64_t submitted = t->sqs[cmd->sq].submitted[sq->head];
    NvmeRequest *req = execute(t, sq);

    if (req) {
        req->timed = cmd;
        cmd->opaque = req;
        cmd->submitted = submitted;
        if (req->status == NVME_SUCCESS) {
            describe(req, cmd);
        }
        trace_pci_nvme_timing_fetch(now(), cmd->sq, nvme_cid(req),
                                    req->cmd.opcode, cmd->extent.bytes);
    }
    return can_fetch(sq);
}

static void queue_cqe(NvmeRequest *req)
{
    QTAILQ_INSERT_TAIL(&nvme_cq(req)->req_list, req, entry);
    nvme_timing_kick_cq(nvme_cq(req));
}

static void complete(void *opaque, SsdCommand *cmd)
{
    NvmeRequest *req = cmd->opaque;

    if (req) {
        cmd->opaque = NULL;
        queue_cqe(req);
    } else {
        ssd_retire(cmd, false, cmd->stage_began);
    }
}

static void run(void *opaque)
{
    NvmeTiming *t = opaque;
    NvmeCtrl *n = t->ctrl;
    MemReentrancyGuard *guard = &DEVICE(n)->mem_reentrancy_guard;
    int64_t time = now();
    unsigned long cqid;

    /* The guest can aim our DMA at our own registers. */
    guard->engaged_in_io = true;
    t->running = true;

    ssd_advance(t->ssd, time);
    if (t->admin_due <= time) {
        t->admin_due = SSD_NEVER;
        execute(t, &n->admin_sq);
        update_sq(t, &n->admin_sq);
    }
    while ((cqid = find_first_bit(t->cqs_to_post, NR_QIDS)) < NR_QIDS) {
        clear_bit(cqid, t->cqs_to_post);
        if (n->cq[cqid]) {
            nvme_post_cqes(n->cq[cqid]);
        }
    }

    t->running = false;
    guard->engaged_in_io = false;
    arm_timer(t);
}

void nvme_timing_sq_doorbell(NvmeSQueue *sq)
{
    NvmeTiming *t = sq->ctrl->timing;
    TimedSq *timed = &t->sqs[sq->sqid];
    int64_t time = now();

    if (!timed->submitted) {
        timed->submitted = g_new0(int64_t, sq->size);
        timed->cqid = sq->cqid;
    }
    timed->doorbells++;
    while (timed->tail != sq->tail) {
        timed->submitted[timed->tail] = time;
        timed->tail = (timed->tail + 1) % sq->size;
    }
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
    if (!sq->sqid) {
        t->admin_due = SSD_NEVER;
        return;
    }

    ssd_set_ready(t->ssd, sq->sqid, false, now());
    for (uint32_t i = 0; i < sq->size; i++) {
        NvmeRequest *req = &sq->io_req[i];

        if (!req->timed) {
            continue;
        }
        trace_pci_nvme_timing_drop(now(), sq->sqid, nvme_cid(req));
        if (req->timed->opaque) {
            req->timed->opaque = NULL;
        } else {
            ssd_retire(req->timed, false, now());
        }
    }
    arm_timer(t);
}

void nvme_timing_kick_cq(NvmeCQueue *cq)
{
    set_bit(cq->cqid, cq->ctrl->timing->cqs_to_post);
    arm_timer(cq->ctrl->timing);
}

void nvme_timing_executed(NvmeRequest *req)
{
    NvmeTiming *t = nvme_ctrl(req)->timing;

    if (req == t->executing) {
        t->executing = NULL;
    }
    if (!req->sq->sqid) {
        queue_cqe(req);
    }
}

void nvme_timing_posted(NvmeRequest *req)
{
    SsdCommand *cmd = g_steal_pointer(&req->timed);

    if (cmd) {
        const int64_t *ns = cmd->stage_ns;

        ssd_retire(cmd, true, now());
        trace_pci_nvme_timing_post(cmd->sq, nvme_cid(req),
                                   ns[SSD_STAGE_QUEUE], ns[SSD_STAGE_FETCH],
                                   ns[SSD_STAGE_BUFFER], ns[SSD_STAGE_FIRMWARE],
                                   ns[SSD_STAGE_FLASH], ns[SSD_STAGE_LINK],
                                   ns[SSD_STAGE_COMPLETION]);
    }
    update_sq(nvme_ctrl(req)->timing, req->sq);
}

uint32_t nvme_timing_default_arbitration(NvmeCtrl *n)
{
    uint32_t burst = n->timing_config.arbitration_burst;

    return burst ? ctz32(burst) : NVME_ARB_AB_NOLIMIT;
}

bool nvme_timing_get_feature(NvmeCtrl *n, uint8_t fid, NvmeGetFeatureSelect sel,
                             uint32_t *result)
{
    if (fid != NVME_ARBITRATION) {
        return false;
    }
    switch (sel) {
    case NVME_GETFEAT_SELECT_CAP:
        *result = NVME_FEAT_CAP_CHANGE;
        break;
    case NVME_GETFEAT_SELECT_DEFAULT:
    case NVME_GETFEAT_SELECT_SAVED:
        *result = nvme_timing_default_arbitration(n);
        break;
    default:
        *result = n->timing->arbitration;
    }
    return true;
}

bool nvme_timing_set_feature(NvmeCtrl *n, uint8_t fid, uint32_t dw11)
{
    uint32_t log2 = NVME_ARB_AB(dw11);

    if (fid != NVME_ARBITRATION) {
        return false;
    }
    n->timing->arbitration = dw11;
    ssd_set_burst(n->timing->ssd, log2 == NVME_ARB_AB_NOLIMIT ? 0 : 1 << log2);
    return true;
}

void nvme_timing_reset(NvmeCtrl *n)
{
    nvme_timing_set_feature(n, NVME_ARBITRATION,
                            nvme_timing_default_arbitration(n));
}

static void put(Visitor *v, const char *name, uint64_t value)
{
    visit_type_uint64(v, name, &value, &error_abort);
}

static void get_counters(Object *obj, Visitor *v, const char *name,
                         void *opaque, Error **errp)
{
    NvmeTiming *t = opaque;

    visit_start_struct(v, name, NULL, 0, &error_abort);
    visit_start_list(v, "queues", NULL, 0, &error_abort);
    for (int sq = 1; sq <= t->ctrl->params.max_ioqpairs; sq++) {
        const SsdQueueCounters *c = ssd_queue_counters(t->ssd, sq);
        NvmeSQueue *live = t->ctrl->sq[sq];

        visit_start_struct(v, NULL, NULL, 0, &error_abort);
        put(v, "sq", sq);
        put(v, "cq", live ? live->cqid : t->sqs[sq].cqid);
        put(v, "reads", c->reads);
        put(v, "writes", c->writes);
        put(v, "others", c->others);
        put(v, "bytes", c->bytes);
        put(v, "doorbells", t->sqs[sq].doorbells);
        visit_start_struct(v, "stage-ns", NULL, 0, &error_abort);
        for (int stage = 0; stage < SSD_STAGES; stage++) {
            put(v, ssd_stage_names[stage], c->stage_ns[stage]);
        }
        visit_end_struct(v, NULL);
        visit_end_struct(v, NULL);
    }
    visit_end_list(v, NULL);
    visit_end_struct(v, NULL);
}

void nvme_timing_add_properties(NvmeCtrl *n)
{
    static Property properties[sizeof(SsdConfig) / sizeof(uint32_t)];

    ssd_config_init(&n->timing_config);
    for (int i = 0; ssd_parameters[i].name; i++) {
        properties[i] = (Property) {
            .name = ssd_parameters[i].name,
            .info = &qdev_prop_uint32,
            .offset = offsetof(NvmeCtrl, timing_config) +
                      ssd_parameters[i].offset,
        };
        qdev_property_add_static(DEVICE(n), &properties[i]);
    }
}

bool nvme_timing_realize(NvmeCtrl *n, Error **errp)
{
    static const SsdOps ops = { .fetch = fetch, .complete = complete };
    SsdConfig *config = &n->timing_config;
    NvmeTiming *t;

    if (!n->timing_on) {
        return true;
    }
    if (n->params.sriov_max_vfs) {
        error_setg(errp, "the timing model does not support SR-IOV");
        return false;
    }
    config->queues = n->params.max_ioqpairs;
    config->max_transfer = (uint64_t)SSD_UNIT << n->params.mdts;
    if (!ssd_config_check(config, errp)) {
        return false;
    }

    /* Real drives have no shadow doorbells, and the model needs each ring. */
    n->params.dbcs = false;

    t = n->timing = g_new0(NvmeTiming, 1);
    t->ctrl = n;
    t->ssd = ssd_new(config, &ops, t);
    t->admin_due = SSD_NEVER;
    timer_init_ns(&t->timer, QEMU_CLOCK_VIRTUAL, run, t);
    object_property_add(OBJECT(n), "counters", "struct", get_counters,
                        NULL, NULL, t);
    nvme_timing_reset(n);
    return true;
}

void nvme_timing_unrealize(NvmeCtrl *n)
{
    object_property_del(OBJECT(n), "counters");
    timer_del(&n->timing->timer);
    ssd_free(n->timing->ssd);
    g_clear_pointer(&n->timing, g_free);
}
