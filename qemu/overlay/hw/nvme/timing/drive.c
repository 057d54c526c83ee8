/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A drive: one model, behind one or more controllers
 *
 * The controllers of a subsystem are the paths to one drive, and each may have
 * virtual functions.  They share the model's 128 queues, in which every
 * controller has a fixed range of places.  With two paths of 64 SQs each, the
 * second one's SQ 1 is the model's queue 65.
 *
 * The first controller owns the drive: it has the parameters and shows the
 * counters.  If it is destroyed, the next one takes over.
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "system/power-off.h"
#include "system/system.h"
#include "internal.h"

/* The most I/O SQs that the host can give to @n. */
static uint32_t most_sqs(NvmeCtrl *n)
{
    PCIDevice *pci = PCI_DEVICE(n);

    if (pci_is_vf(pci)) {
        NvmeCtrl *pf = NVME(pcie_sriov_get_pf(pci));

        /* One of its resources is the admin queue. */
        return MIN(le16_to_cpu(pf->pri_ctrl_cap.vqfrsm),
                   n->params.sriov_vq_flexible) - 1;
    }
    return n->params.max_ioqpairs -
           (n->params.sriov_max_vfs ? n->params.sriov_vq_flexible : 0);
}

/* Give @t the first range of places that is free and long enough. */
static bool add_controller(TimedDrive *d, NvmeTiming *t, Error **errp)
{
    uint32_t wanted = most_sqs(t->ctrl), found = 0, place = 1;

    for (; place < NR_QIDS && found < wanted; place++) {
        found = d->places[place] ? 0 : found + 1;
    }
    if (found < wanted) {
        error_setg(errp, "the timing model takes at most %d I/O queues, over "
                   "all the controllers of a drive", SSD_MAX_QUEUES);
        return false;
    }
    t->drive = d;
    t->nr_sqs = wanted;
    t->place_before = place - wanted - 1;
    for (uint32_t sqid = 1; sqid <= wanted; sqid++) {
        d->places[timing_place(t, sqid)] = t;
    }
    QTAILQ_INSERT_TAIL(&d->controllers, t, next);

    t->config = timing_owner(d)->config;
    timing_features_advertise(t);
    timing_logs_advertise(t);
    timing_media_advertise(t);
    timing_namespaces_advertise(t);
    return true;
}

static void start_controllers(TimedDrive *d)
{
    NvmeTiming *t;

    QTAILQ_FOREACH(t, &d->controllers, next) {
        if (!t->started) {
            t->started = true;
            timing_vendor_init(t);
            timing_queues_start(t);
            timing_faults_start(t);
        }
    }
    timing_report_capacity(d);
}

void timing_drive_power_on(TimedDrive *d)
{
    if (!d->powered) {
        d->powered = true;
        d->halted = false;
        d->powered_since = timing_now();
        d->health.power_cycles++;
    }
}

static bool is_shut_down(TimedDrive *d)
{
    NvmeTiming *t;

    QTAILQ_FOREACH(t, &d->controllers, next) {
        uint32_t cc = ldl_le_p(&t->ctrl->bar.cc);

        if (!t->physical && NVME_CC_EN(cc) && !NVME_CC_SHN(cc)) {
            return false;
        }
    }
    return true;
}

void timing_drive_power_off(TimedDrive *d)
{
    if (d->powered) {
        d->health.power_on_ns = timing_drive_health(d).power_on_ns;
        d->health.unsafe_shutdowns += !is_shut_down(d);
        d->powered = false;
    }
}

Health timing_drive_health(TimedDrive *d)
{
    Health health = d->health;

    health.power_on_ns += d->powered ? timing_now() - d->powered_since : 0;
    health.busy_ns += ssd_busy_ns(d->ssd, timing_now());
    return health;
}

/* A ZNS namespace keeps no record of its blocks, and is left out. */
SsdWear timing_drive_wear(TimedDrive *d)
{
    const SsdZones *zones = ssd_zones(d->ssd);
    SsdWear all = {};

    for (uint32_t i = 0; i < zones->count; i++) {
        SsdWear wear;

        if (zones->zones[i].zns) {
            continue;
        }
        wear = ssd_ftl_wear(zones->zones[i].ftl);
        if (!all.blocks || wear.least_erases < all.least_erases) {
            all.least_erases = wear.least_erases;
        }
        all.most_erases = MAX(all.most_erases, wear.most_erases);
        all.erased_bytes += wear.erased_bytes;
        all.blocks += wear.blocks;
        all.free_blocks += wear.free_blocks;
    }
    return all;
}

/*
 * The machine is off, but its clock runs until the main loop has noticed.  The
 * images and the state must not depend on how long that takes.
 */
void timing_drive_halt(TimedDrive *d)
{
    NvmeTiming *t;

    if (d->halted) {
        return;
    }
    d->halted = true;
    QTAILQ_FOREACH(t, &d->controllers, next) {
        stl_le_p(&t->ctrl->bar.csts, NVME_CSTS_FAILED);
    }
    timing_drive_power_off(d);
    timing_state_save(d);
}

static void guest_powers_off(Notifier *notifier, void *unused)
{
    TimedDrive *d = container_of(notifier, TimedDrive, power_off);

    /* The state counts the cache as written, so no fault may take it back. */
    nvme_timing_save_cache(timing_owner(d)->ctrl);
    timing_drive_halt(d);
}

static bool start(TimedDrive *d, Error **errp)
{
    if (!timing_namespaces_start(d, errp)) {
        return false;
    }
    if (!timing_state_load(d, errp) || !timing_iceclave_start(d, errp)) {
        g_clear_pointer(&d->ssd, ssd_free);
        return false;
    }
    timing_fdp_start(d);
    timing_queues_init(d);
    timing_drive_power_on(d);
    start_controllers(d);
    timing_observe_start(timing_owner(d));
    d->power_off.notify = guest_powers_off;
    notifier_list_add(&guest_power_off_notifiers, &d->power_off);
    return true;
}

/* Only now do all the controllers and namespaces exist. */
static void machine_done(Notifier *notifier, void *unused)
{
    start(container_of(notifier, TimedDrive, machine_done), &error_fatal);
}

static TimedDrive *drive_of(NvmeSubsystem *subsys)
{
    for (int i = 0; i < NVME_MAX_CONTROLLERS; i++) {
        NvmeCtrl *n = nvme_subsys_ctrl(subsys, i);

        if (n && n->timing && n->timing->drive) {
            return n->timing->drive;
        }
    }
    return NULL;
}

static TimedDrive *new_drive(NvmeTiming *owner)
{
    TimedDrive *d = g_new0(TimedDrive, 1);

    d->subsys = owner->ctrl->subsys;
    d->arbitration_set_by = owner->ctrl->cntlid;
    d->state_path = g_strdup(owner->state_path);
    d->state_id = g_strdup(owner->state_id ?: "");
    QTAILQ_INIT(&d->controllers);
    QTAILQ_INIT(&d->undos);
    return d;
}

static void free_drive(TimedDrive *d)
{
    if (d->machine_done.notify) {
        qemu_remove_machine_init_done_notifier(&d->machine_done);
    }
    if (d->ssd) {
        notifier_remove(&d->power_off);
        timer_del(&d->timer);
        timing_iceclave_free(d);
        ssd_free(d->ssd);
    }
    timing_undo_free(d);
    timing_media_free(d);
    g_free(d->state_path);
    g_free(d->state_id);
    g_free(d);
}

/* A further path may repeat the owner's parameters, or leave them out. */
static bool agrees_with_owner(NvmeTiming *t, NvmeTiming *owner, Error **errp)
{
    const char *name = t->state_path ? "state" :
                       t->engine_path ? "tee-engine" :
                       t->ftl_settings ? "namespaces" : NULL;

    for (const SsdParameter *p = ssd_parameters; p->name && !name; p++) {
        uint64_t value = *ssd_parameter(&t->config, p);

        if (value != p->initial && value != *ssd_parameter(&owner->config, p)) {
            name = p->name;
        }
    }
    if (name) {
        error_setg(errp, "timing.%s belongs on the first controller of the "
                   "subsystem", name);
    }
    return !name;
}

/* If this fails, @t and its virtual functions must be unrealized. */
bool timing_drive_join(NvmeTiming *t, Error **errp)
{
    TimedDrive *d = drive_of(t->ctrl->subsys);
    bool first = !d;

    if (first ? !timing_fdp_configure(t, errp) :
                !agrees_with_owner(t, timing_owner(d), errp)) {
        return false;
    }
    d = d ?: new_drive(t);
    if (!add_controller(d, t, errp)) {
        if (first) {
            free_drive(d);
        }
        return false;
    }
    for (int i = 0; i < t->ctrl->params.sriov_max_vfs; i++) {
        NvmeCtrl *vf = NVME(PCI_DEVICE(t->ctrl)->exp.sriov_pf.vf[i]);

        if (!add_controller(d, vf->timing, errp)) {
            return false;
        }
    }

    if (d->ssd) {
        start_controllers(d);
    } else if (phase_check(PHASE_MACHINE_READY)) {
        return start(d, errp);
    } else if (first) {
        d->machine_done.notify = machine_done;
        qemu_add_machine_init_done_notifier(&d->machine_done);
    }
    return true;
}

/* @t has been reset, so none of its queues is ready. */
void timing_drive_leave(NvmeTiming *t)
{
    TimedDrive *d = t->drive;
    bool owner = t == timing_owner(d);

    if (t->started) {
        t->started = false;
        timing_faults_stop(t);
        timing_vendor_free(t);
    }
    if (d->ssd && owner) {
        timing_observe_stop(t);
    }
    for (uint32_t sqid = 1; sqid <= t->nr_sqs; sqid++) {
        d->places[timing_place(t, sqid)] = NULL;
    }
    QTAILQ_REMOVE(&d->controllers, t, next);
    t->drive = NULL;

    if (QTAILQ_EMPTY(&d->controllers)) {
        free_drive(d);
    } else if (d->ssd && owner) {
        timing_observe_start(timing_owner(d));
    }
}

/* The places of the flexible queues are the virtual functions' for good. */
uint16_t timing_virtualization_check(NvmeRequest *req)
{
    uint32_t dw10 = le32_to_cpu(req->cmd.cdw10);

    if (nvme_ctrl(req)->nr_sec_ctrls &&
        extract32(dw10, 0, 4) == NVME_VIRT_MNGMT_ACTION_PRM_ALLOC &&
        extract32(dw10, 8, 3) == NVME_VIRT_RES_QUEUE &&
        extract32(le32_to_cpu(req->cmd.cdw11), 0, 16)) {
        return NVME_INVALID_NUM_RESOURCES | NVME_DNR;
    }
    return NVME_SUCCESS;
}
