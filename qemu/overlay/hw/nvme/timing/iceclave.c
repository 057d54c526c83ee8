/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * IceClave's commands, which hw/nvme/iceclave-abi.h describes
 *
 * A task is a program with its parcel and its result.  It is the drive's, so
 * that any path reaches it, but only through the namespace that it was sent to
 * and with its id.  It ends with the controller that took its first piece, and
 * is stopped if that controller loses the namespace.
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/cutils.h"
#include "qemu/units.h"
#include "../ssd/nand.h"
#include "../vendor.h"
#include "program.h"

#define MAX_PARCEL (sizeof(IceClaveParcel) + ICECLAVE_MAX_ARGS + \
                    ICECLAVE_MAX_EXTENTS * sizeof(IceClaveExtent) + \
                    ICECLAVE_MAX_MODULE)

/* Even on a controller without an MDTS. */
#define MAX_PIECE (2 * MiB)

#define INVALID (NVME_INVALID_FIELD | NVME_DNR)

QEMU_BUILD_BUG_ON((int)ICECLAVE_MODE_PLAIN != SSD_TEE_PLAIN ||
                  (int)ICECLAVE_MODE_SECURE_MAPPING != SSD_TEE_SECURE_MAPPING ||
                  (int)ICECLAVE_MODE_SPLIT_COUNTERS != SSD_TEE_SPLIT_COUNTERS);

typedef struct Task {
    Program program;
    IceClave *ice;
    uint64_t id;
    NvmeCtrl *ctrl;         /* NULL once it is forgotten but still has a TEE */
    GByteArray *parcel;     /* until it has ended */
    uint32_t parcel_size;
} Task;

struct IceClave {
    WasmEngine *engine;
    SsdTees *tees;
    GQueue tasks;           /* the oldest first */
};

static IceClave *iceclave_of(NvmeCtrl *n)
{
    return n->timing->drive->iceclave;
}

static uint64_t id_of(NvmeVendorCall *call)
{
    return (uint64_t)call->cdw15 << 32 | call->cdw14;
}

static Task *find_task(NvmeVendorCall *call)
{
    for (GList *l = iceclave_of(call->ctrl)->tasks.head; l; l = l->next) {
        Task *task = l->data;

        if (task->id == id_of(call) && task->program.nsid == call->nsid) {
            return task;
        }
    }
    return NULL;
}

static IceClaveState state_of(const Task *task)
{
    if (task->parcel) {
        return task->program.tee ? ICECLAVE_RUNNING : ICECLAVE_RECEIVING;
    }
    return task->program.reason ? ICECLAVE_ABORTED : ICECLAVE_DONE;
}

static void free_task(Task *task)
{
    program_destroy(&task->program);
    g_clear_pointer(&task->parcel, g_byte_array_unref);
    g_free(task);
}

static void stop(Task *task, const char *why)
{
    program_abort(&task->program, ICECLAVE_ABORT_TERMINATED, "%s", why);
}

static void forget(Task *task)
{
    g_queue_remove(&task->ice->tasks, task);
    nvme_vendor_wake(task->ctrl, task);
    if (task->program.tee) {
        stop(task, "nobody waits for it");
        task->ctrl = NULL;
    } else {
        free_task(task);
    }
}

static void program_ended(Program *program)
{
    Task *task = container_of(program, Task, program);

    g_clear_pointer(&task->parcel, g_byte_array_unref);
    if (task->ctrl) {
        nvme_vendor_wake(task->ctrl, task);
    } else {
        free_task(task);
    }
}

/* A host that has died leaves its task behind, so the oldest idle one goes. */
static Task *new_task(NvmeVendorCall *call)
{
    IceClave *ice = iceclave_of(call->ctrl);
    Task *task = g_new(Task, 1);

    if (ice->tasks.length == ICECLAVE_MAX_TASKS) {
        GList *l = ice->tasks.head;

        while (state_of(l->data) == ICECLAVE_RUNNING) {
            l = l->next;
        }
        forget(l->data);
    }
    *task = (Task) {
        .program.drive = call->ctrl->timing->drive,
        .program.nsid = call->nsid,
        .program.ended = program_ended,
        .ice = ice,
        .id = id_of(call),
        .ctrl = call->ctrl,
        .parcel = g_byte_array_new(),
        .parcel_size = call->cdw12,
    };
    g_queue_push_tail(&ice->tasks, task);
    return task;
}

/* Divide the whole parcel into the program's fields and its @module. */
static uint16_t unpack(Task *task, const SsdConfig *c, Bytes *module)
{
    const IceClaveParcel *header = (IceClaveParcel *)task->parcel->data;
    Program *p = &task->program;

    p->extents.size = le32_to_cpu(header->extents) * sizeof(IceClaveExtent);
    p->args.size = le32_to_cpu(header->args_size);
    module->size = le32_to_cpu(header->module_size);
    p->budget = le64_to_cpu(header->budget) ?: c->tee_budget;
    if (le32_to_cpu(header->magic) != ICECLAVE_MAGIC ||
        sizeof(*header) + p->extents.size + p->args.size + module->size !=
        task->parcel_size) {
        return INVALID;
    }
    if (le32_to_cpu(header->extents) > ICECLAVE_MAX_EXTENTS ||
        p->args.size > ICECLAVE_MAX_ARGS ||
        module->size > ICECLAVE_MAX_MODULE || p->budget > c->tee_max_budget) {
        return ICECLAVE_SC_TOO_LARGE | NVME_DNR;
    }
    p->extents.data = (const uint8_t *)(header + 1);
    p->args.data = p->extents.data + p->extents.size;
    module->data = p->args.data + p->args.size;
    return NVME_SUCCESS;
}

/* Append those of the program's extents that are not empty to @all. */
static uint16_t list_extents(Program *p, NvmeNamespace *ns, GArray *all)
{
    uint64_t size = nvme_l2b(ns, le64_to_cpu(ns->id_ns.nsze));

    for (size_t at = 0; at < p->extents.size; at += sizeof(IceClaveExtent)) {
        const IceClaveExtent *given = (IceClaveExtent *)(p->extents.data + at);
        SsdExtent extent = { p->nsid, le64_to_cpu(given->offset),
                             le64_to_cpu(given->length) };

        if (extent.offset > size || extent.bytes > size - extent.offset) {
            return NVME_LBA_RANGE | NVME_DNR;
        }
        if (extent.bytes) {
            g_array_append_val(all, extent);
        }
    }
    return NVME_SUCCESS;
}

static uint16_t start(Task *task, NvmeNamespace *ns)
{
    g_autoptr(GArray) extents = g_array_new(false, false, sizeof(SsdExtent));
    Program *p = &task->program;
    SsdTees *tees = task->ice->tees;
    Ssd *ssd = p->drive->ssd;
    Bytes module;
    uint16_t status = unpack(task, &ssd_common(ssd)->config, &module) ?:
                      list_extents(p, ns, extents);

    if (status) {
        return status;
    }
    /* A namespace that was hot-plugged has no place on the flash. */
    if (!ns->timed_size || !ssd_zones(ssd)->zone_of[p->nsid]) {
        return INVALID;
    }
    if (ssd_tees_count(tees) == ssd_tees_limit(tees)) {
        return ICECLAVE_SC_NO_TEE | NVME_DNR;
    }
    program_load(p, task->ice->engine, module);
    p->tee = ssd_tee_create(tees, (SsdExtent *)extents->data, extents->len, p,
                            &p->figures);
    return p->tee ? NVME_SUCCESS : ICECLAVE_SC_OWNED | NVME_DNR;
}

static uint16_t take_piece(Task *task, NvmeVendorCall *call)
{
    uint32_t length = call->cdw10, offset = call->cdw11;
    const void *piece;
    uint16_t status;

    if (offset != task->parcel->len || call->cdw12 != task->parcel_size ||
        length > task->parcel_size - offset) {
        return INVALID;
    }
    status = nvme_vendor_receive(call, length, &piece);
    if (status) {
        return status;
    }
    g_byte_array_append(task->parcel, piece, length);
    return task->parcel->len == task->parcel_size ? start(task, call->ns) :
                                                    NVME_SUCCESS;
}

static uint16_t offload(NvmeVendorCall *call)
{
    Task *task = find_task(call);
    bool first = !call->cdw11;
    uint16_t status;

    if (task && (first || state_of(task) != ICECLAVE_RECEIVING)) {
        return ICECLAVE_SC_TASK_EXISTS | NVME_DNR;
    }
    if (!task && !first) {
        return ICECLAVE_SC_NO_TASK | NVME_DNR;
    }
    if (first && call->cdw12 > MAX_PARCEL) {
        return ICECLAVE_SC_TOO_LARGE | NVME_DNR;
    }
    if (first && call->cdw12 < sizeof(IceClaveParcel)) {
        return INVALID;
    }
    task = task ?: new_task(call);
    status = take_piece(task, call);
    if (status) {
        forget(task);
    }
    return status;
}

static IceClaveReport report_of(const Task *task)
{
    const Program *p = &task->program;
    const SsdTeeFigures *f = &p->figures;
    IceClaveReport report = {
        .state = cpu_to_le32(state_of(task)),
        .output_size = cpu_to_le32(p->output ? p->output->len : 0),
        .instructions = cpu_to_le64(f->instructions),
        .bytes_read = cpu_to_le64(f->bytes_read),
        .translations = cpu_to_le64(f->translations),
        .mapping_misses = cpu_to_le64(f->mapping_misses),
        .switches = cpu_to_le64(f->switches),
        .counter_misses = cpu_to_le64(f->mee.counter_misses),
        .encryptions = cpu_to_le64(f->mee.encryptions),
        .verifications = cpu_to_le64(f->mee.verifications),
        .lifecycle_ns = cpu_to_le64(f->ns[SSD_TEE_LIFECYCLE]),
        .queue_ns = cpu_to_le64(f->ns[SSD_TEE_QUEUE]),
        .load_ns = cpu_to_le64(f->ns[SSD_TEE_LOAD]),
        .compute_ns = cpu_to_le64(f->ns[SSD_TEE_COMPUTE]),
        .switch_ns = cpu_to_le64(f->ns[SSD_TEE_SWITCH]),
        .cipher_ns = cpu_to_le64(f->ns[SSD_TEE_CIPHER]),
        .memory_ns = cpu_to_le64(f->ns[SSD_TEE_MEMORY]),
    };
    uint64_t total = 0;

    for (int i = 0; i < SSD_TEE_TIMES; i++) {
        total += f->ns[i];
    }
    report.total_ns = cpu_to_le64(total);
    if (!task->parcel) {
        report.reason = cpu_to_le32(p->reason);
        report.exit_code = cpu_to_le32(p->exit_code);
        pstrcpy(report.message, sizeof(report.message), p->message ?: "");
    }
    return report;
}

static uint16_t wait_for_task(NvmeVendorCall *call)
{
    Task *task = find_task(call);
    IceClaveReport report;

    if (!task) {
        return ICECLAVE_SC_NO_TASK | NVME_DNR;
    }
    if (call->cdw10 > sizeof(report)) {
        return INVALID;
    }
    if (state_of(task) == ICECLAVE_RUNNING && call->cdw11 && !call->has_slept) {
        return nvme_vendor_sleep(call, task, (uint64_t)call->cdw11 * SCALE_US);
    }
    report = report_of(task);
    return nvme_vendor_send(call, &report, sizeof(report), 0, call->cdw10);
}

static uint16_t get_result(NvmeVendorCall *call)
{
    Task *task = find_task(call);

    if (!task) {
        return ICECLAVE_SC_NO_TASK | NVME_DNR;
    }
    if (task->parcel) {
        return ICECLAVE_SC_RUNNING | NVME_DNR;
    }
    return nvme_vendor_send(call, task->program.output->data,
                            task->program.output->len, call->cdw11,
                            call->cdw10);
}

/* It completes when the TEE is gone, and another can have the same blocks. */
static uint16_t terminate(NvmeVendorCall *call)
{
    Task *task = find_task(call);

    if (!task) {
        return call->has_slept ? NVME_SUCCESS : ICECLAVE_SC_NO_TASK | NVME_DNR;
    }
    if (state_of(task) == ICECLAVE_RUNNING) {
        stop(task, "the host has terminated the task");
        return nvme_vendor_sleep(call, task, UINT64_MAX);
    }
    forget(task);
    return NVME_SUCCESS;
}

static uint16_t get_info(NvmeVendorCall *call)
{
    const SsdCommon *common = ssd_common(call->ctrl->timing->drive->ssd);
    const SsdConfig *c = &common->config;
    SsdTees *tees = iceclave_of(call->ctrl)->tees;
    uint32_t max_transfer = MAX_PIECE;
    IceClaveInfo info = {
        .magic = cpu_to_le32(ICECLAVE_MAGIC),
        .mode = cpu_to_le32(c->tee_mode),
        .cores = cpu_to_le32(c->tee_cores),
        .tees = cpu_to_le32(ssd_tees_limit(tees)),
        .running = cpu_to_le32(ssd_tees_count(tees)),
        .unit_size = cpu_to_le32(c->mapping_size),
        .dies = cpu_to_le32(ssd_nand_dies(common->nand)),
        .tee_memory = cpu_to_le64(c->tee_memory),
        .default_budget = cpu_to_le64(c->tee_budget),
        .max_budget = cpu_to_le64(c->tee_max_budget),
    };

    while (nvme_check_mdts(call->ctrl, max_transfer)) {
        max_transfer /= 2;
    }
    info.max_transfer = cpu_to_le32(max_transfer);
    return nvme_vendor_send(call, &info, sizeof(info), 0, call->cdw10);
}

static void forget_tasks_of(NvmeCtrl *n, void *unused)
{
    for (GList *l = iceclave_of(n)->tasks.head, *next; l; l = next) {
        Task *task = l->data;

        next = l->next;
        if (task->ctrl == n) {
            forget(task);
        }
    }
}

static bool is_present(NvmeCtrl *n)
{
    NvmeTiming *t = n->timing;

    return t->drive ? t->drive->iceclave != NULL : t->engine_path != NULL;
}

static const NvmeVendorExtension iceclave = {
    .io[ICECLAVE_OP_OFFLOAD] = { offload },
    .io[ICECLAVE_OP_WAIT] = { wait_for_task },
    .io[ICECLAVE_OP_RESULT] = { get_result },
    .io[ICECLAVE_OP_TERMINATE] = { terminate },
    .io[ICECLAVE_OP_INFO] = { get_info },
    .is_present = is_present,
    .reset = forget_tasks_of,
    .exit = forget_tasks_of,
};

NVME_VENDOR_EXTENSION(iceclave)

/* Stop the programs on @nsid that @n has taken, or with NULL any controller. */
static void stop_all(TimedDrive *d, NvmeCtrl *n, uint32_t nsid, const char *why)
{
    for (GList *l = d->iceclave ? d->iceclave->tasks.head : NULL; l;
         l = l->next) {
        Task *task = l->data;

        if (task->program.nsid == nsid && task->program.tee &&
            (!n || task->ctrl == n)) {
            stop(task, why);
        }
    }
}

void timing_iceclave_namespace_erased(TimedDrive *d, uint32_t nsid)
{
    stop_all(d, NULL, nsid, "its namespace was formatted or deleted");
}

/* No Terminate could reach these programs, and they would keep their blocks. */
void timing_iceclave_namespace_detached(NvmeCtrl *n, uint32_t nsid)
{
    stop_all(n->timing->drive, n, nsid, "its namespace was detached");
}

bool timing_iceclave_start(TimedDrive *d, Error **errp)
{
    ERRP_GUARD();
    NvmeTiming *owner = timing_owner(d);
    WasmEngine *engine;

    if (!owner->engine_path) {
        return true;
    }
    engine = wasm_engine_load(owner->engine_path, owner->config.tee_memory,
                              program_imports, errp);
    if (!engine) {
        error_prepend(errp, "timing.tee-engine: ");
        return false;
    }
    d->iceclave = g_new0(IceClave, 1);
    d->iceclave->engine = engine;
    d->iceclave->tees = ssd_tees_new(ssd_zones(d->ssd), &program_tee_ops);
    return true;
}

/* The controllers are gone, so every task is forgotten and has been stopped. */
void timing_iceclave_free(TimedDrive *d)
{
    if (d->iceclave) {
        while (ssd_tees_count(d->iceclave->tees)) {
            ssd_advance(d->ssd, ssd_next_event(d->ssd));
        }
        ssd_tees_free(d->iceclave->tees);
        wasm_engine_unload(d->iceclave->engine);
        g_clear_pointer(&d->iceclave, g_free);
    }
}
