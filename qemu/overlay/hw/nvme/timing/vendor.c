/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Runs the vendor-specific commands and log pages of ../vendor/
 *
 * An extension's opcodes go into the controller's tables of supported commands,
 * so such a command passes the same checks as any other before it gets here.
 * Its cost is left in t->vendor_cost, for queues.c to charge.
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/units.h"
#include "../vendor.h"
#include "internal.h"

/* These bound what a handler may work out from the guest's numbers. */
#define MAX_FIRMWARE_NS (3600 * NANOSECONDS_PER_SECOND)
#define MAX_TRANSFER (64 * MiB)     /* for a controller without an MDTS */

typedef enum Kind { ADMIN, IO, LOG, KINDS } Kind;

static const struct {
    const char *name;
    unsigned first;
} kinds[KINDS] = {
    [ADMIN] = { "admin command", NVME_ADM_CMD_VENDOR_START },
    [IO] = { "I/O command", NVME_CMD_VENDOR_START },
    [LOG] = { "log page", NVME_LOG_VENDOR_START },
};

typedef struct Registered {
    const NvmeVendorExtension *extension;
    const char *file;
} Registered;

static Registered *registered;
static int nr_registered;

/* A call, with what its handler does not see. */
typedef struct Call {
    NvmeVendorCall public;
    const NvmeLogRequest *log;
    GSList *buffers;
} Call;

/* An I/O command whose handler is to run again. */
typedef struct Sleeper {
    NvmeRequest *req;
    const void *channel;
    int64_t due;
} Sleeper;

void nvme_vendor_register(const NvmeVendorExtension *extension,
                          const char *file)
{
    registered = g_renew(Registered, registered, nr_registered + 1);
    registered[nr_registered++] =
        (Registered) { extension, g_path_get_basename(file) };
}

static const NvmeVendorHandler *handler_of(int owner, Kind kind, uint8_t id)
{
    const NvmeVendorExtension *e = registered[owner].extension;

    return &(kind == ADMIN ? e->admin : kind == IO ? e->io : e->logs)[id];
}

static bool is_present(NvmeCtrl *n, int owner)
{
    const NvmeVendorExtension *e = registered[owner].extension;

    return !e->is_present || e->is_present(n);
}

/* Returns the first extension from @start on that has this handler, or -1. */
static int find_owner(NvmeCtrl *n, Kind kind, uint8_t id, int start)
{
    for (int i = start; i < nr_registered; i++) {
        if (handler_of(i, kind, id)->run && is_present(n, i)) {
            return i;
        }
    }
    return -1;
}

static bool check_id(NvmeCtrl *n, Kind kind, uint8_t id, Error **errp)
{
    int owner = find_owner(n, kind, id, 0), rival;

    if (owner < 0) {
        return true;
    }
    if (id < kinds[kind].first) {
        error_setg(errp, "vendor/%s has the %s %02Xh, but vendor-specific ones "
                   "start at %02Xh", registered[owner].file, kinds[kind].name,
                   id, kinds[kind].first);
        return false;
    }
    rival = find_owner(n, kind, id, owner + 1);
    if (rival >= 0) {
        error_setg(errp, "vendor/%s and vendor/%s both have the %s %02Xh",
                   registered[owner].file, registered[rival].file,
                   kinds[kind].name, id);
        return false;
    }
    return true;
}

bool timing_vendor_check(NvmeCtrl *n, Error **errp)
{
    for (Kind kind = 0; kind < KINDS; kind++) {
        for (int id = 0; id < NVME_VENDOR_IDS; id++) {
            if (!check_id(n, kind, id, errp)) {
                return false;
            }
        }
    }
    return true;
}

static void advertise(uint32_t *effects, const NvmeVendorHandler *handlers)
{
    for (int opcode = 0; opcode < NVME_VENDOR_IDS; opcode++) {
        if (handlers[opcode].run) {
            effects[opcode] = NVME_CMD_EFF_CSUPP | handlers[opcode].effects;
        }
    }
}

void timing_vendor_init(NvmeTiming *t)
{
    NvmeCtrl *n = t->ctrl;

    t->vendor_states = g_new0(void *, nr_registered);
    for (int i = 0; i < nr_registered; i++) {
        const NvmeVendorExtension *e = registered[i].extension;

        if (!is_present(n, i)) {
            continue;
        }
        advertise(n->cse.acs, e->admin);
        advertise(n->cse.iocs.nvm, e->io);
        advertise(n->cse.iocs.zoned, e->io);
        t->vendor_states[i] = g_malloc0(e->state_size);
        if (e->init) {
            e->init(n, t->vendor_states[i]);
        }
    }
}

void timing_vendor_reset(NvmeTiming *t)
{
    for (int i = 0; i < nr_registered; i++) {
        if (registered[i].extension->reset && is_present(t->ctrl, i)) {
            registered[i].extension->reset(t->ctrl, t->vendor_states[i]);
        }
    }
}

void timing_vendor_free(NvmeTiming *t)
{
    for (int i = 0; i < nr_registered; i++) {
        if (registered[i].extension->exit && is_present(t->ctrl, i)) {
            registered[i].extension->exit(t->ctrl, t->vendor_states[i]);
        }
        g_free(t->vendor_states[i]);
    }
    g_clear_pointer(&t->vendor_states, g_free);
}

static uint16_t run_handler(NvmeRequest *req, int owner, Kind kind, uint8_t id,
                            const NvmeLogRequest *log)
{
    NvmeTiming *t = nvme_ctrl(req)->timing;
    uint32_t nsid = le32_to_cpu(req->cmd.nsid);
    Call call = {
        .public = {
            .ctrl = t->ctrl,
            .state = t->vendor_states[owner],
            .ns = nvme_ns(t->ctrl, nsid),
            .nsid = nsid,
            .cdw10 = le32_to_cpu(req->cmd.cdw10),
            .cdw11 = le32_to_cpu(req->cmd.cdw11),
            .cdw12 = le32_to_cpu(req->cmd.cdw12),
            .cdw13 = le32_to_cpu(req->cmd.cdw13),
            .cdw14 = le32_to_cpu(req->cmd.cdw14),
            .cdw15 = le32_to_cpu(req->cmd.cdw15),
            .req = req,
            .has_slept = req != t->executing,
        },
        .log = log,
    };
    uint16_t status = handler_of(owner, kind, id)->run(&call.public);

    /* Nothing else would complete it, and the emulator would wait for ever. */
    assert(status != NVME_NO_COMPLETE);

    req->cqe.result = cpu_to_le32(call.public.result);
    t->vendor_cost.firmware_ns = MIN(call.public.firmware_ns, MAX_FIRMWARE_NS);
    g_slist_free_full(call.buffers, g_free);
    return status;
}

uint16_t nvme_timing_vendor_command(NvmeRequest *req)
{
    Kind kind = req->sq->sqid ? IO : ADMIN;
    int owner = find_owner(nvme_ctrl(req), kind, req->cmd.opcode, 0);

    assert(owner >= 0);
    return run_handler(req, owner, kind, req->cmd.opcode, NULL);
}

bool timing_vendor_log(const NvmeLogRequest *log, uint16_t *status)
{
    int owner = find_owner(nvme_ctrl(log->req), LOG, log->id, 0);

    if (owner < 0) {
        return false;
    }
    *status = run_handler(log->req, owner, LOG, log->id, log);
    return true;
}

uint16_t nvme_vendor_sleep(NvmeVendorCall *call, const void *channel,
                           uint64_t timeout_ns)
{
    NvmeTiming *t = call->ctrl->timing;
    Sleeper *sleeper = g_new(Sleeper, 1);

    assert(call->req->sq->sqid && !t->vendor_cost.asleep);
    *sleeper = (Sleeper) {
        .req = call->req,
        .channel = channel,
        .due = timing_now() + MAX(MIN(timeout_ns, MAX_FIRMWARE_NS), 1),
    };
    g_queue_push_tail(&t->sleepers, sleeper);
    t->sleepers_due = MIN(t->sleepers_due, sleeper->due);
    t->vendor_cost.asleep = true;
    return NVME_SUCCESS;
}

void nvme_vendor_wake(NvmeCtrl *n, const void *channel)
{
    TimedDrive *d = n->timing->drive;
    NvmeTiming *t;

    QTAILQ_FOREACH(t, &d->controllers, next) {
        for (GList *l = t->sleepers.head; l; l = l->next) {
            Sleeper *sleeper = l->data;

            if (sleeper->channel == channel) {
                t->sleepers_due = sleeper->due = timing_now();
                timing_arm_timer(d);
            }
        }
    }
}

static void run_again(NvmeTiming *t, NvmeRequest *req, int64_t now)
{
    t->ram_size = 0;
    t->vendor_cost = (VendorCost) {};
    req->status = nvme_timing_vendor_command(req);
    req->timed->from_host += t->vendor_cost.from_host;
    req->timed->to_host += t->vendor_cost.to_host;
    if (!t->vendor_cost.asleep) {
        ssd_wake(req->timed, now);
    }
}

/* A handler may wake a command that this has passed.  That sets the timer. */
void timing_vendor_run_sleepers(NvmeTiming *t, int64_t now)
{
    t->sleepers_due = SSD_NEVER;
    for (GList *l = t->sleepers.head, *next; l; l = next) {
        Sleeper *sleeper = l->data;

        next = l->next;
        if (sleeper->due > now) {
            t->sleepers_due = MIN(t->sleepers_due, sleeper->due);
            continue;
        }
        g_queue_delete_link(&t->sleepers, l);
        run_again(t, sleeper->req, now);
        g_free(sleeper);
    }
}

void timing_vendor_drop_sleeper(NvmeTiming *t, NvmeRequest *req)
{
    GList *l = t->sleepers.head;

    while (((Sleeper *)l->data)->req != req) {
        l = l->next;
    }
    g_free(l->data);
    g_queue_delete_link(&t->sleepers, l);
    ssd_wake(req->timed, timing_now());
}

static uint16_t prepare_transfer(NvmeVendorCall *call, uint64_t length)
{
    if (length > MAX_TRANSFER) {
        return NVME_INVALID_FIELD | NVME_DNR;
    }
    nvme_sg_unmap(&call->req->sg);      /* of an earlier transfer */
    return nvme_check_mdts(call->ctrl, length);
}

uint16_t nvme_vendor_receive(NvmeVendorCall *call, uint64_t length,
                             const void **data)
{
    Call *whole = container_of(call, Call, public);
    uint16_t status = prepare_transfer(call, length);
    void *buffer;

    *data = NULL;
    if (status || !length) {
        return status;
    }
    buffer = g_malloc0(length);
    whole->buffers = g_slist_prepend(whole->buffers, buffer);
    status = nvme_h2c(call->ctrl, buffer, length, call->req);
    if (!status) {
        *data = buffer;
        call->ctrl->timing->vendor_cost.from_host += length;
    }
    return status;
}

uint16_t nvme_vendor_send(NvmeVendorCall *call, const void *data, size_t size,
                          uint64_t offset, uint64_t length)
{
    uint16_t status = prepare_transfer(call, length);

    if (offset > size || length > size - offset) {
        return NVME_INVALID_FIELD | NVME_DNR;
    }
    if (status || !length) {
        return status;
    }
    status = nvme_c2h(call->ctrl, (uint8_t *)data + offset, length, call->req);
    if (!status) {
        call->ctrl->timing->vendor_cost.to_host += length;
    }
    return status;
}

/* As with the standard pages, the host may ask for more than there is. */
uint16_t nvme_vendor_send_log(NvmeVendorCall *call, const void *page,
                              size_t size)
{
    const NvmeLogRequest *log = container_of(call, Call, public)->log;

    assert(log);    /* a command's handler uses nvme_vendor_send() */
    if (log->offset >= size) {
        return NVME_INVALID_FIELD | NVME_DNR;
    }
    return nvme_vendor_send(call, page, size, log->offset,
                            MIN(size - log->offset, log->length));
}

NvmeVendorHealth nvme_vendor_health(NvmeVendorCall *call)
{
    TimedDrive *d = call->ctrl->timing->drive;
    const SsdCommon *common = ssd_common(d->ssd);
    SsdWear wear = timing_drive_wear(d);

    return (NvmeVendorHealth) {
        .flash_bytes_written = common->counters[SSD_FLASH_BYTES],
        .flash_bytes_read = common->counters[SSD_FLASH_BYTES_READ],
        .blocks = wear.blocks,
        .free_blocks = wear.free_blocks,
        .least_erases = wear.least_erases,
        .most_erases = wear.most_erases,
        .unrecovered_reads = d->health.unrecovered_reads,
        .protection_errors = d->health.protection_errors,
        .unsafe_shutdowns = d->health.unsafe_shutdowns,
        .power_loss_protection = common->config.power_loss_protection,
    };
}
