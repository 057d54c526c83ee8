/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The timing model as part of -device nvme: properties and lifetime
 */

#include "qemu/osdep.h"
#include "hw/qdev-properties.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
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

static void visit_string(Object *obj, Visitor *v, const char *name,
                         void *opaque, Error **errp)
{
    char **field = opaque;
    g_autofree char *value = visit_is_input(v) ? NULL : g_strdup(*field ?: "");

    if (may_change(obj, v, name, errp) &&
        visit_type_str(v, name, &value, errp) && visit_is_input(v)) {
        g_free(*field);
        *field = *value ? g_steal_pointer(&value) : NULL;
    }
}

static bool visit_setting(Visitor *v, const char *name, uint64_t *value,
                          Error **errp)
{
    bool present;

    return !visit_optional(v, name, &present) ||
           visit_type_size(v, name, value, errp);
}

static bool visit_ftl_fields(Visitor *v, SsdNamespace *all, Error **errp)
{
    uint32_t nsid;

    if (!visit_type_uint32(v, "nsid", &nsid, errp)) {
        return false;
    }
    if (!nsid || nsid > NVME_MAX_NAMESPACES) {
        error_setg(errp, "an 'nsid' in timing.namespaces must be between 1 and "
                   "%d", NVME_MAX_NAMESPACES);
        return false;
    }
    return visit_setting(v, "spare-permille", &all[nsid].spare_permille,
                         errp) &&
           visit_setting(v, "map-cache-size", &all[nsid].map_cache_size,
                         errp) &&
           visit_setting(v, "buffer-size", &all[nsid].buffer_size, errp) &&
           visit_check_struct(v, errp);
}

static void set_ftl_settings(Object *obj, Visitor *v, const char *name,
                             void *opaque, Error **errp)
{
    g_autofree SsdNamespace *all = NULL;
    NvmeTiming *t = opaque;
    GenericList *list, *item;
    bool ok = true;

    if (!may_change(obj, v, name, errp) ||
        !visit_start_list(v, name, &list, sizeof(*list), errp)) {
        return;
    }
    while (list) {
        all = all ?: g_new0(SsdNamespace, NVME_MAX_NAMESPACES + 1);
        ok = visit_start_struct(v, NULL, NULL, 0, errp);
        if (ok) {
            ok = visit_ftl_fields(v, all, errp);
            visit_end_struct(v, NULL);
        }
        item = list;
        list = ok ? visit_next_list(v, item, sizeof(*list)) : NULL;
        g_free(item);
    }
    visit_end_list(v, (void **)&list);
    if (ok) {
        g_free(t->ftl_settings);
        t->ftl_settings = g_steal_pointer(&all);
    }
}

static void release(Object *obj, const char *name, void *opaque)
{
    NvmeTiming *t = opaque;

    timing_faults_free(t);
    g_free(t->ftl_settings);
    g_free(t->state_path);
    g_free(t->state_id);
    g_free(t->engine_path);
    g_free(t);
}

void nvme_timing_add_properties(NvmeCtrl *n)
{
    NvmeTiming *t = g_new0(NvmeTiming, 1);

    t->ctrl = n;
    ssd_config_init(&t->config);
    object_property_add(OBJECT(n), "timing", "bool", visit_on, visit_on,
                        release, t);
    for (const SsdParameter *p = ssd_parameters; p->name; p++) {
        g_autofree char *name = g_strconcat("timing.", p->name, NULL);

        object_property_add(OBJECT(n), name,
                            p->choices ? "str" : p->most == 1 ? "bool" : "size",
                            visit_parameter, visit_parameter, NULL, (void *)p);
    }
    object_property_add(OBJECT(n), "timing.namespaces", "list", NULL,
                        set_ftl_settings, NULL, t);
    object_property_add(OBJECT(n), "timing.state", "str", visit_string,
                        visit_string, NULL, &t->state_path);
    object_property_add(OBJECT(n), "timing.state-id", "str", visit_string,
                        visit_string, NULL, &t->state_id);
    object_property_add(OBJECT(n), "timing.tee-engine", "str", visit_string,
                        visit_string, NULL, &t->engine_path);
    timing_faults_add_property(t);
    timing_observe_add_properties(t);
}

bool nvme_timing_realize(NvmeCtrl *n, Error **errp)
{
    NvmeTiming *t = timing_of(OBJECT(n));

    if (pci_is_vf(PCI_DEVICE(n))) {
        t->physical = NVME(pcie_sriov_get_pf(PCI_DEVICE(n)))->timing;
        t->on = t->physical;
    }
    if (!t->on && !QTAILQ_EMPTY(&t->faults)) {
        error_setg(errp, "faults need timing=on");
        return false;
    }
    if (!t->on && t->state_path) {
        error_setg(errp, "timing.state needs timing=on");
        return false;
    }
    if (!t->on && t->engine_path) {
        error_setg(errp, "timing.tee-engine needs timing=on");
        return false;
    }
    if (!t->on) {
        return true;
    }
    n->timing = t;
    if (!ssd_config_check(&t->config, errp) || !timing_faults_check(t, errp) ||
        !timing_vendor_check(n, errp)) {
        n->timing = NULL;
        return false;
    }

    /* Real drives have no shadow doorbells, and the model needs each ring. */
    n->params.dbcs = false;
    return true;
}

void nvme_timing_init_ctrl(NvmeCtrl *n, Error **errp)
{
    /* A virtual function joins with its physical one, which is not yet done. */
    if (!n->timing->physical && !timing_drive_join(n->timing, errp)) {
        /* This is the last step of realize, so all the rest is undone. */
        PCI_DEVICE_GET_CLASS(n)->exit(PCI_DEVICE(n));
    }
}

void nvme_timing_unrealize(NvmeCtrl *n)
{
    NvmeTiming *t = n->timing;

    if (t->drive) {
        timing_drive_leave(t);
    }
    n->timing = NULL;
    t->on = false;
}
