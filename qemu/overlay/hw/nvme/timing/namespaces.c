/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Namespace Management and Attachment, within the modelled drive's capacity
 */

#include "qemu/osdep.h"
#include "hw/qdev-properties-system.h"
#include "hw/qdev-properties.h"
#include "qapi/error.h"
#include "qemu/cutils.h"
#include "qemu/error-report.h"
#include "qemu/memfd.h"
#include "qobject/qdict.h"
#include "system/block-backend.h"
#include "internal.h"

#define NVME_ADM_CMD_NS_MANAGEMENT      0x0d

#define NVME_NS_INSUFFICIENT_CAPACITY   0x0115
#define NVME_NS_ID_UNAVAILABLE          0x0116
#define NVME_NS_THIN_UNSUPPORTED        0x011b

/* The bits of FLBAS that select a format beyond the first sixteen. */
#define FLBAS_UPPER_INDEX 0x60

enum { SELECT_CREATE, SELECT_DELETE };

QEMU_BUILD_BUG_ON(NVME_MAX_NAMESPACES != SSD_MAX_NAMESPACES);

/* As nvme-ns numbers them. */
static const NvmeLBAF formats[] = {
    { .ds = 9 }, { .ds = 9, .ms = 8 },
    { .ds = 9, .ms = 16 }, { .ds = 9, .ms = 64 },
    { .ds = 12 }, { .ds = 12, .ms = 8 },
    { .ds = 12, .ms = 16 }, { .ds = 12, .ms = 64 },
};

void timing_report_capacity(TimedDrive *d)
{
    const SsdZones *zones = ssd_zones(d->ssd);
    NvmeTiming *t;

    QTAILQ_FOREACH(t, &d->controllers, next) {
        stq_le_p(t->ctrl->id_ctrl.tnvmcap, ssd_zones_capacity(zones));
        stq_le_p(t->ctrl->id_ctrl.unvmcap, ssd_zones_unallocated(zones));
    }
}

void timing_namespaces_advertise(NvmeTiming *t)
{
    uint32_t *effects = t->ctrl->cse.acs;

    effects[NVME_ADM_CMD_FORMAT_NVM] |= NVME_CMD_EFF_NCC;

    /* A virtual function must not reach the namespaces of the others. */
    if (t->physical) {
        t->ctrl->id_ctrl.oacs &= ~cpu_to_le16(NVME_OACS_NMS | NVME_OACS_VMS);
        effects[NVME_ADM_CMD_NS_ATTACHMENT] = 0;
        effects[NVME_ADM_CMD_VIRT_MNGMT] = 0;
        return;
    }
    effects[NVME_ADM_CMD_NS_MANAGEMENT] = NVME_CMD_EFF_CSUPP | NVME_CMD_EFF_NIC;
}

/* The model knows only of data, and not of metadata or of part of a zone. */
static void describe(NvmeNamespace *ns, SsdNamespace *to)
{
    ns->timed_size = ns->size;
    if (ns->lbaf.ms || ns->params.zoned) {
        ns->timed_size = nvme_l2b(ns, le64_to_cpu(ns->id_ns.nsze));
    }
    to->bytes = ns->timed_size;
    to->zone_size = nvme_l2b(ns, ns->zone_size);
    to->zone_capacity = nvme_l2b(ns, ns->zone_capacity);
}

/* A private namespace may be that of a controller without the model. */
static bool is_on_drive(TimedDrive *d, NvmeNamespace *ns)
{
    NvmeTiming *t;

    QTAILQ_FOREACH(t, &d->controllers, next) {
        if (ns->params.shared || ns->ctrl == t->ctrl) {
            return true;
        }
    }
    return false;
}

bool timing_namespaces_start(TimedDrive *d, Error **errp)
{
    SsdNamespace namespaces[SSD_MAX_NAMESPACES + 1] = {};
    NvmeTiming *owner = timing_owner(d);

    /* A power cut could take back what such a controller has written since. */
    for (int i = 0; owner->config.power_loss && i < NVME_MAX_CONTROLLERS; i++) {
        NvmeCtrl *n = nvme_subsys_ctrl(d->subsys, i);

        if (n && !n->timing) {
            error_setg(errp, "a subsystem that has a controller without "
                       "timing=on needs timing.power-loss=off");
            return false;
        }
    }
    if (owner->ftl_settings) {
        memcpy(namespaces, owner->ftl_settings, sizeof(namespaces));
    }
    for (uint32_t nsid = 1; nsid <= NVME_MAX_NAMESPACES; nsid++) {
        NvmeNamespace *ns = nvme_subsys_ns(d->subsys, nsid);

        if (ns && is_on_drive(d, ns)) {
            describe(ns, &namespaces[nsid]);
        } else if (!buffer_is_zero(&namespaces[nsid], sizeof(SsdNamespace))) {
            error_setg(errp, "timing.namespaces has the nsid %u, which the "
                       "drive lacks", nsid);
            return false;
        }
    }
    d->ssd = ssd_new(&owner->config, namespaces, &timing_ssd_ops, d, errp);
    return d->ssd;
}

/* Add @nsid to the Changed Namespace List, and tell a host that has asked. */
void timing_namespace_changed(NvmeCtrl *n, uint32_t nsid, bool notify)
{
    set_bit(nsid, n->changed_nsids);
    if (notify && NVME_AEC_NS_ATTR(n->features.async_config)) {
        nvme_enqueue_event(n, NVME_AER_TYPE_NOTICE,
                           NVME_AER_INFO_NOTICE_NS_ATTR_CHANGED,
                           NVME_LOG_CHANGED_NSLIST);
    }
}

void nvme_timing_attachment_changed(NvmeCtrl *n, uint32_t nsid)
{
    if (nvme_ns(n, nsid)) {
        clear_bit(nsid, n->timing->detached);
    } else {
        set_bit(nsid, n->timing->detached);
        timing_iceclave_namespace_detached(n, nsid);
    }
    timing_namespace_changed(n, nsid, true);
}

bool nvme_timing_is_detached(NvmeCtrl *n, uint32_t nsid)
{
    return test_bit(nsid, n->timing->detached);
}

/*
 * A sparse file that has no name, and so ends with QEMU.  It is in TMPDIR, or
 * in memory if it is too long for that file system, as ext4 ends at 16 TiB.
 * qcow2 would not do: it ignores a small discard, and makes its whole map for a
 * large one.
 */
static int new_file(uint64_t size, Error **errp)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *path = NULL;
    int fd = g_file_open_tmp("nvme-ns-XXXXXX", &path, &error);

    if (fd < 0) {
        error_setg(errp, "%s", error->message);
        return -1;
    }
    unlink(path);
    if (!ftruncate(fd, size)) {
        return fd;
    }
    close(fd);
    return qemu_memfd_create("nvme-ns", size, false, 0, 0, errp);
}

static BlockBackend *new_backend(uint64_t size, Error **errp)
{
    int fd = new_file(size, errp);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    BlockBackend *blk;
    QDict *options;

    if (fd < 0) {
        return NULL;
    }
    options = qdict_new();
    qdict_put_str(options, "driver", "file");
    blk = blk_new_open(path, NULL, options,
                       BDRV_O_RDWR | BDRV_O_UNMAP | BDRV_O_NO_FLUSH, errp);
    close(fd);
    return blk;
}

static bool add_device(NvmeCtrl *n, uint32_t nsid, const NvmeIdNs *id,
                       const NvmeLBAF *format, const char *ruhs, Error **errp)
{
    uint64_t size = le64_to_cpu(id->nsze) * ((1 << format->ds) + format->ms);
    BlockBackend *blk = new_backend(ROUND_UP(size, BDRV_SECTOR_SIZE), errp);
    DeviceState *dev;

    if (!blk) {
        return false;
    }
    dev = qdev_new(TYPE_NVME_NS);
    qdev_prop_set_drive(dev, "drive", blk);
    blk_unref(blk);
    qdev_prop_set_uint32(dev, "nsid", nsid);
    qdev_prop_set_bit(dev, "detached", true);
    qdev_prop_set_bit(dev, "shared", id->nmic & NVME_ID_NS_IND_NMIC_SHRNS);
    qdev_prop_set_uint32(dev, "logical_block_size", 1 << format->ds);
    qdev_prop_set_uint32(dev, "physical_block_size", 1 << format->ds);
    qdev_prop_set_uint16(dev, "ms", format->ms);
    qdev_prop_set_uint8(dev, "mset", NVME_ID_NS_FLBAS_EXTENDED(id->flbas));
    qdev_prop_set_uint8(dev, "pi", NVME_ID_NS_DPS_TYPE(id->dps));
    qdev_prop_set_uint8(dev, "pil", !!(id->dps & NVME_ID_NS_DPS_FIRST_EIGHT));
    if (*ruhs) {
        qdev_prop_set_string(dev, "fdp.ruhs", ruhs);
    }
    return qdev_realize_and_unref(dev, BUS(&n->bus), errp);
}

static uint16_t create_namespace(NvmeTiming *t, NvmeRequest *req)
{
    NvmeCtrl *n = t->ctrl;
    SsdZones *zones = ssd_zones(t->drive->ssd);
    g_autoptr(GString) ruhs = g_string_new(NULL);
    const NvmeLBAF *format;
    uint64_t blocks, size;
    uint32_t nsid = 1;
    Error *err = NULL;
    NvmeIdNs id;
    uint16_t status = nvme_h2c(n, &id, sizeof(id), req);

    if (status) {
        return status;
    }
    blocks = le64_to_cpu(id.nsze);
    if (!blocks || le64_to_cpu(id.ncap) > blocks ||
        le32_to_cpu(req->cmd.cdw11) >> 24 != NVME_CSI_NVM) {
        return NVME_INVALID_FIELD | NVME_DNR;
    }
    if (id.ncap != id.nsze) {
        return NVME_NS_THIN_UNSUPPORTED | NVME_DNR;
    }
    if (NVME_ID_NS_FLBAS_INDEX(id.flbas) >= ARRAY_SIZE(formats) ||
        (n->features.hbs.lbafee && (id.flbas & FLBAS_UPPER_INDEX))) {
        return NVME_INVALID_FORMAT | NVME_DNR;
    }
    format = &formats[NVME_ID_NS_FLBAS_INDEX(id.flbas)];
    if (NVME_ID_NS_DPS_TYPE(id.dps) >
        (format->ms ? NVME_ID_NS_DPS_TYPE_3 : 0)) {
        return NVME_INVALID_FORMAT | NVME_DNR;
    }
    status = timing_fdp_list_handles(t->drive, &id, ruhs);
    if (status) {
        return status;
    }

    while (nvme_subsys_ns(n->subsys, nsid)) {
        nsid++;
    }
    if (nsid > NVME_MAX_NAMESPACES) {
        return NVME_NS_ID_UNAVAILABLE | NVME_DNR;
    }

    size = MIN(blocks, 1ULL << 40) << format->ds;
    if (!ssd_zones_add_namespace(zones, nsid, size)) {
        return NVME_NS_INSUFFICIENT_CAPACITY | NVME_DNR;
    }
    if (!add_device(n, nsid, &id, format, ruhs->str, &err)) {
        warn_reportf_err(err, "nvme: cannot create a namespace: ");
        ssd_zones_remove_namespace(zones, nsid);
        return NVME_INTERNAL_DEV_ERROR;
    }
    nvme_subsys_ns(n->subsys, nsid)->timed_size = size;
    req->cqe.result = cpu_to_le32(nsid);
    return NVME_SUCCESS;
}

/* Its image is closed, and is not changed. */
static void delete_namespace(NvmeTiming *t, NvmeNamespace *ns)
{
    TimedDrive *d = t->drive;
    NvmeSubsystem *subsys = d->subsys;
    uint32_t nsid = nvme_nsid(ns);

    for (int i = 0; i < NVME_MAX_CONTROLLERS; i++) {
        NvmeCtrl *n = nvme_subsys_ctrl(subsys, i);

        if (n && nvme_ns(n, nsid)) {
            nvme_detach_ns(n, ns);
            timing_namespace_changed(n, nsid, n != t->ctrl);
        }
        if (n && n->timing) {
            clear_bit(nsid, n->timing->detached);
        }
    }
    timing_iceclave_namespace_erased(d, nsid);
    timing_media_clear(d, ALL_OF(nsid));
    timing_undo_supersede(d, ALL_OF(nsid));
    d->namespaces[nsid] = (TimedNamespace) {};
    ssd_zones_remove_namespace(ssd_zones(d->ssd), nsid);
    subsys->namespaces[nsid] = NULL;
    timing_fdp_refresh_handles(d);
    if (ns != &t->ctrl->namespace) {
        object_unparent(OBJECT(ns));
    }
}

static uint16_t delete_namespaces(NvmeTiming *t, uint32_t which)
{
    bool all = which == NVME_NSID_BROADCAST;

    if (!all && !nvme_subsys_ns(t->ctrl->subsys, which)) {
        return timing_no_such_namespace(which);
    }
    for (uint32_t nsid = 1; nsid <= NVME_MAX_NAMESPACES; nsid++) {
        NvmeNamespace *ns = nvme_subsys_ns(t->ctrl->subsys, nsid);

        if (ns && (all || nsid == which)) {
            delete_namespace(t, ns);
        }
    }
    return NVME_SUCCESS;
}

/* What a new namespace may be like. */
static uint16_t identify_any_namespace(NvmeTiming *t, NvmeRequest *req)
{
    NvmeIdNs id = {
        .nlbaf = ARRAY_SIZE(formats) - 1,
        .mc = NVME_ID_NS_MC_EXTENDED | NVME_ID_NS_MC_SEPARATE,
        .dpc = 0x1f,
        .nmic = NVME_ID_NS_IND_NMIC_SHRNS,
    };

    for (int i = 0; i < ARRAY_SIZE(formats); i++) {
        id.lbaf[i].ds = formats[i].ds;
        id.lbaf[i].ms = cpu_to_le16(formats[i].ms);
    }
    return nvme_c2h(t->ctrl, &id, sizeof(id), req);
}

static bool identify(NvmeTiming *t, NvmeRequest *req, uint16_t *status)
{
    uint32_t nsid = le32_to_cpu(req->cmd.nsid);
    NvmeNamespace *ns = nvme_subsys_ns(t->ctrl->subsys, nsid);

    if (nsid == NVME_NSID_BROADCAST &&
        ((NvmeIdentify *)&req->cmd)->cns == NVME_ID_CNS_NS) {
        *status = identify_any_namespace(t, req);
        return true;
    }
    /* Upstream gives no capacity, and says that a private one is not ready. */
    if (ns) {
        stq_le_p(ns->id_ns.nvmcap, ns->timed_size ?: ns->size);
        ns->id_ns_ind.nstat |= NVME_ID_NS_IND_NSTAT_NRDY;
    }
    return false;
}

static uint16_t manage(NvmeTiming *t, NvmeRequest *req)
{
    switch (le32_to_cpu(req->cmd.cdw10) & 0xf) {
    case SELECT_CREATE:
        return create_namespace(t, req);
    case SELECT_DELETE:
        return delete_namespaces(t, le32_to_cpu(req->cmd.nsid));
    default:
        return NVME_INVALID_FIELD | NVME_DNR;
    }
}

bool timing_namespace_command(NvmeTiming *t, NvmeRequest *req, uint16_t *status)
{
    switch (req->cmd.opcode) {
    case NVME_ADM_CMD_IDENTIFY:
        return identify(t, req, status);
    case NVME_ADM_CMD_FORMAT_NVM:
        *status = timing_format_check(t, req);
        return *status != NVME_SUCCESS;
    case NVME_ADM_CMD_NS_MANAGEMENT:
        if (t->physical) {
            return false;
        }
        *status = manage(t, req);
        timing_report_capacity(t->drive);
        return true;
    default:
        return false;
    }
}
