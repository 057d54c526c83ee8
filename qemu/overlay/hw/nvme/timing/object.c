/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The timing model as part of -device nvme: properties, counters and lifetime
 */

#include "qemu/osdep.h"
#include "hw/qdev-properties.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "system/system.h"
#include "../ssd/nand.h"
#include "internal.h"

/* The property "timing" owns it, whether it is on or not. */
static NvmeTiming *timing_of(Object *obj)
{
    return object_property_find(obj, "timing")->opaque;
}

static bool may_change(Object *obj, Visitor *v, const char *name, Error **errp)
{
    if (visit_is_input(v) && DEVICE(obj)->realized) {
        qdev_prop_set_after_realize(DEVICE(obj), name, errp);
        return false;
    }
    return true;
}

static void visit_on(Object *obj, Visitor *v, const char *name, void *opaque,
                     Error **errp)
{
    if (may_change(obj, v, name, errp)) {
        visit_type_bool(v, name, &((NvmeTiming *)opaque)->on, errp);
    }
}

static void visit_parameter(Object *obj, Visitor *v, const char *name,
                            void *opaque, Error **errp)
{
    const SsdParameter *p = opaque;
    uint64_t *value = ssd_parameter(&timing_of(obj)->config, p);
    QEnumLookup choices = { .array = p->choices, .size = p->most + 1 };
    int index = *value;
    bool flag = *value;

    if (!may_change(obj, v, name, errp)) {
        return;
    }
    if (p->choices) {
        visit_type_enum(v, name, &index, &choices, errp);
        *value = index;
    } else if (p->most == 1) {
        visit_type_bool(v, name, &flag, errp);
        *value = flag;
    } else {
        visit_type_size(v, name, value, errp);
    }
}

static void release(Object *obj, const char *name, void *opaque)
{
    timing_faults_free(opaque);
    g_free(opaque);
}

void nvme_timing_add_properties(NvmeCtrl *n)
{
    NvmeTiming *t = g_new0(NvmeTiming, 1);

    t->ctrl = n;
    QTAILQ_INIT(&t->undos);
    ssd_config_init(&t->config);
    object_property_add(OBJECT(n), "timing", "bool", visit_on, visit_on,
                        release, t);
    for (const SsdParameter *p = ssd_parameters; p->name; p++) {
        g_autofree char *name = g_strconcat("timing.", p->name, NULL);

        object_property_add(OBJECT(n), name,
                            p->choices ? "str" : p->most == 1 ? "bool" : "size",
                            visit_parameter, visit_parameter, NULL, (void *)p);
    }
    timing_faults_add_property(t);
}

static void put(Visitor *v, const char *name, uint64_t value)
{
    visit_type_uint64(v, name, &value, &error_abort);
}

static void put_queue(Visitor *v, NvmeTiming *t, uint16_t sq)
{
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

static void get_counters(Object *obj, Visitor *v, const char *name,
                         void *opaque, Error **errp)
{
    NvmeTiming *t = opaque;
    const SsdCommon *common = ssd_common(t->ssd);
    const SsdZones *zones = ssd_zones(t->ssd);

    visit_start_struct(v, name, NULL, 0, &error_abort);
    put(v, "capacity", ssd_zones_capacity(zones));
    put(v, "flash-size", ssd_zones_flash_size(zones));
    put(v, "blocks", ssd_zones_blocks(zones));
    put(v, "interrupts", t->interrupts);
    put(v, "media-errors", t->media_errors);
    for (int i = 0; i < SSD_COUNTERS; i++) {
        put(v, ssd_counter_names[i], common->counters[i]);
    }

    visit_start_list(v, "die-busy-ns", NULL, 0, &error_abort);
    for (uint32_t die = 0; die < ssd_nand_dies(common->nand); die++) {
        put(v, NULL, ssd_nand_busy_ns(common->nand, die, timing_now()));
    }
    visit_end_list(v, NULL);

    visit_start_list(v, "queues", NULL, 0, &error_abort);
    for (int sq = 1; sq <= t->ctrl->params.max_ioqpairs; sq++) {
        put_queue(v, t, sq);
    }
    visit_end_list(v, NULL);
    visit_end_struct(v, NULL);
}

/* Only now do all the namespaces exist. */
static void start(Notifier *notifier, void *unused)
{
    NvmeTiming *t = container_of(notifier, NvmeTiming, machine_done);

    timing_namespaces_start(t, &error_fatal);
    timing_queues_init(t);
    timing_faults_start(t);
    object_property_add(OBJECT(t->ctrl), "counters", "struct", get_counters,
                        NULL, NULL, t);
}

bool nvme_timing_realize(NvmeCtrl *n, Error **errp)
{
    NvmeTiming *t = timing_of(OBJECT(n));

    if (!t->on && !QTAILQ_EMPTY(&t->faults)) {
        error_setg(errp, "faults need timing=on");
        return false;
    }
    if (!t->on) {
        return true;
    }
    if (n->params.sriov_max_vfs) {
        error_setg(errp, "the timing model does not support SR-IOV");
        return false;
    }
    if (n->params.max_ioqpairs > SSD_MAX_QUEUES) {
        error_setg(errp, "the timing model takes at most %d I/O queues",
                   SSD_MAX_QUEUES);
        return false;
    }
    if (!ssd_config_check(&t->config, errp)) {
        return false;
    }

    /* Real drives have no shadow doorbells, and the model needs each ring. */
    n->params.dbcs = false;
    n->timing = t;
    return true;
}

void nvme_timing_init_ctrl(NvmeCtrl *n)
{
    timing_features_advertise(n->timing);
    n->timing->machine_done.notify = start;
    qemu_add_machine_init_done_notifier(&n->timing->machine_done);
}

void nvme_timing_unrealize(NvmeCtrl *n)
{
    NvmeTiming *t = g_steal_pointer(&n->timing);

    qemu_remove_machine_init_done_notifier(&t->machine_done);
    if (t->ssd) {
        object_property_del(OBJECT(n), "counters");
        timer_del(&t->timer);
        timing_faults_stop(t);
        g_clear_pointer(&t->ssd, ssd_free);
        timing_undo_free(t);
    }
    t->on = false;
}
