/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * isa-meter: samples the machine's counters at times that the guest chooses
 *
 * A query over QMP arrives when the host pleases, and a guest that samples
 * itself disturbs what it measures.  This device samples on the virtual clock,
 * and writes each sample to its chardev as one line of JSON.
 *
 * Times are nanoseconds.  A wide port takes the high 32 bits of a value whose
 * low 32 bits were written to port 0.
 *
 * Port 4 (wide) takes a delay.  When that has passed, a line maps the path of
 * every object that has a "counters" property to that property.
 *
 * A delay written to port 8 says that the workload starts then.  Devices can
 * time things from that, which the length of the boot does not move.
 *
 * A write to port 12 makes such a line at once, of the property "gauges".
 *
 * Port 16 is a watchdog: an NMI comes that many milliseconds after the last
 * write.  The usual watchdog devices count in seconds, and a guest that spins
 * takes several host seconds over each of its own.
 *
 * Port 20 (wide) takes the virtual address of a MeterRecord, in which a guest
 * thread adds up its requests.  The guest must keep that page where it is.
 *
 * Port 28 (wide) takes an interval, and starts a series of samples: one at the
 * workload's start if that is yet to come, and then one at each whole number of
 * intervals from the phase, a time after that start which port 24 (wide) takes.
 * Each is a line of gauges with two more keys: "ns" since the start, and
 * "tenants", the sums of each tenant's records.  A new interval applies after
 * the next sample.  An interval of 0 ends the series, and forgets the records.
 *
 * A thread that writes a tenant's number to port 32 has its CPU time booked to
 * the virtual clock's account of that number plus 1.
 */

#include "qemu/osdep.h"
#include "chardev/char-fe.h"
#include "exec/address-spaces.h"
#include "exec/target_page.h"
#include "hw/core/cpu.h"
#include "hw/isa/isa.h"
#include "hw/misc/meter.h"
#include "hw/nmi.h"
#include "hw/qdev-properties-system.h"
#include "hw/qdev-properties.h"
#include "qapi/error.h"
#include "qemu/log.h"
#include "qemu/timer.h"
#include "qobject/qdict.h"
#include "qobject/qjson.h"
#include "qobject/qlist.h"
#include "qobject/qnum.h"
#include "qom/qom-qobject.h"
#include "system/vtime.h"

#define TYPE_ISA_METER "isa-meter"
OBJECT_DECLARE_SIMPLE_TYPE(MeterState, ISA_METER)

#define METER_MAX_PENDING 8
#define METER_MAX_RECORDS 4096
#define METER_MAX_TENANTS (VTIME_MAX_ACCOUNTS - 1)
#define METER_MAX_NS (1LL << 60)
#define METER_MIN_INTERVAL_NS (100 * SCALE_US)

/* So that a record lies in one page. */
#define METER_RECORD_ALIGN 64

enum {
    METER_LOW = 0,
    METER_COUNTERS = 4,
    METER_START = 8,
    METER_GAUGES = 12,
    METER_WATCHDOG = 16,
    METER_RECORD = 20,
    METER_PHASE = 24,
    METER_INTERVAL = 28,
    METER_ACCOUNT = 32,
    METER_PORTS = 36,
};

/* Little-endian, in the guest's memory */
typedef struct MeterRecord {
    uint64_t tenant;
    uint64_t totals[3]; /* requests, bytes and latency */
    uint64_t longest;   /* latency since the last sample, which clears it */
} MeterRecord;

struct MeterState {
    ISADevice parent_obj;

    MemoryRegion io;
    CharBackend chr;
    uint32_t iobase;
    uint32_t low;
    QEMUTimer timers[METER_MAX_PENDING];
    QEMUTimer watchdog;

    QEMUTimer series;
    int64_t start;
    int64_t phase, interval, due;   /* phase and due count from the start */
    hwaddr records[METER_MAX_RECORDS];
    unsigned int nr_records;
};

static NotifierList workload_start = NOTIFIER_LIST_INITIALIZER(workload_start);

void meter_on_workload_start(Notifier *notifier)
{
    notifier_list_add(&workload_start, notifier);
}

typedef struct MeterSample {
    const char *property;
    QDict *values;
} MeterSample;

static int meter_collect(Object *obj, void *opaque)
{
    MeterSample *sample = opaque;

    if (object_property_find(obj, sample->property)) {
        g_autofree char *path = object_get_canonical_path(obj);

        qdict_put_obj(sample->values, path,
                      object_property_get_qobject(obj, sample->property,
                                                  &error_abort));
    }
    return 0;
}

static QDict *meter_gather(Object *below, const char *property)
{
    QDict *values = qdict_new();

    object_child_foreach_recursive(below, meter_collect,
                                   &(MeterSample) { property, values });
    return values;
}

static QDict *meter_gauges(void)
{
    return meter_gather(machine_get_container("peripheral"), "gauges");
}

/* Takes the reference to @values. */
static void meter_report(MeterState *s, QDict *values)
{
    g_autoptr(GString) line = qobject_to_json(QOBJECT(values));

    g_string_append_c(line, '\n');
    qemu_chr_fe_write_all(&s->chr, (uint8_t *)line->str, line->len);
    qobject_unref(values);
}

static void meter_sample(void *opaque)
{
    meter_report(opaque, meter_gather(object_get_root(), "counters"));
}

static void meter_add_record(MeterState *s, vaddr addr)
{
    vaddr page = addr & qemu_target_page_mask();
    hwaddr frame = -1;

    if (current_cpu && QEMU_IS_ALIGNED(addr, METER_RECORD_ALIGN)) {
        frame = cpu_get_phys_page_debug(current_cpu, page);
    }
    if (frame == -1 || s->nr_records == METER_MAX_RECORDS) {
        qemu_log_mask(LOG_GUEST_ERROR, "isa-meter: cannot add a record at 0x%"
                      VADDR_PRIx "\n", addr);
        return;
    }
    s->records[s->nr_records++] = frame + (addr - page);
}

/* Add a record to its tenant's entry in @sums, unless it is not in RAM. */
static void meter_take_record(hwaddr addr, GArray *sums)
{
    const MemTxAttrs ram_only = { .memory = true };
    MeterRecord record, *sum;
    uint64_t tenant;

    if (address_space_read(&address_space_memory, addr, ram_only, &record,
                           sizeof(record)) != MEMTX_OK) {
        return;
    }
    tenant = le64_to_cpu(record.tenant);
    if (tenant >= METER_MAX_TENANTS) {
        return;
    }

    g_array_set_size(sums, MAX(sums->len, tenant + 1));
    sum = &g_array_index(sums, MeterRecord, tenant);
    for (int i = 0; i < ARRAY_SIZE(sum->totals); i++) {
        sum->totals[i] += le64_to_cpu(record.totals[i]);
    }
    sum->longest = MAX(sum->longest, le64_to_cpu(record.longest));
    address_space_set(&address_space_memory,
                      addr + offsetof(MeterRecord, longest), 0,
                      sizeof(record.longest), ram_only);
}

static QList *meter_tenants(MeterState *s)
{
    g_autoptr(GArray) sums = g_array_new(false, true, sizeof(MeterRecord));
    QList *tenants = qlist_new();

    for (int i = 0; i < s->nr_records; i++) {
        meter_take_record(s->records[i], sums);
    }
    for (int tenant = 0; tenant < sums->len; tenant++) {
        MeterRecord *sum = &g_array_index(sums, MeterRecord, tenant);
        QList *figures = qlist_new();

        for (int i = 0; i < ARRAY_SIZE(sum->totals); i++) {
            qlist_append(figures, qnum_from_uint(sum->totals[i]));
        }
        qlist_append(figures, qnum_from_uint(sum->longest));
        qlist_append(tenants, figures);
    }
    return tenants;
}

static void meter_plan_series(MeterState *s)
{
    int64_t now = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL) - s->start;
    int64_t past = (now - s->phase) % s->interval;

    s->due = now < 0 ? 0 : now - past + (past < 0 ? 0 : s->interval);
    /* An idle guest could otherwise be led on until the clock overflows. */
    if (s->due < METER_MAX_NS) {
        timer_mod(&s->series, s->start + s->due);
    }
}

static void meter_sample_series(void *opaque)
{
    MeterState *s = opaque;
    QDict *values = meter_gauges();

    qdict_put_int(values, "ns", s->due);
    qdict_put(values, "tenants", meter_tenants(s));
    meter_report(s, values);
    meter_plan_series(s);
}

static void meter_end_series(MeterState *s)
{
    timer_del(&s->series);
    s->nr_records = 0;
}

static void meter_set_interval(MeterState *s, int64_t interval)
{
    if (!interval) {
        meter_end_series(s);
        return;
    }
    s->interval = MAX(interval, METER_MIN_INTERVAL_NS);
    if (!timer_pending(&s->series)) {
        meter_plan_series(s);
    }
}

static uint64_t meter_read(void *opaque, hwaddr addr, unsigned size)
{
    return 0;
}

static void meter_bark(void *opaque)
{
    nmi_monitor_handle(0, &error_warn);
}

static void meter_sample_at(MeterState *s, int64_t time)
{
    for (int i = 0; i < METER_MAX_PENDING; i++) {
        if (!timer_pending(&s->timers[i])) {
            timer_mod(&s->timers[i], time);
            return;
        }
    }
    qemu_log_mask(LOG_GUEST_ERROR, "isa-meter: too many samples pending\n");
}

static void meter_write(void *opaque, hwaddr addr, uint64_t val, unsigned size)
{
    MeterState *s = opaque;
    int64_t time = qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
    uint64_t wide = val << 32 | s->low;
    int64_t ns = MIN(wide, METER_MAX_NS);

    switch (addr) {
    case METER_LOW:
        s->low = val;
        break;
    case METER_COUNTERS:
        meter_sample_at(s, time + ns);
        break;
    case METER_START:
        s->start = time + val;
        notifier_list_notify(&workload_start, &s->start);
        break;
    case METER_GAUGES:
        meter_report(s, meter_gauges());
        break;
    case METER_WATCHDOG:
        timer_mod(&s->watchdog, time + val * SCALE_MS);
        break;
    case METER_RECORD:
        meter_add_record(s, wide);
        break;
    case METER_PHASE:
        s->phase = ns;
        break;
    case METER_INTERVAL:
        meter_set_interval(s, ns);
        break;
    case METER_ACCOUNT:
        if (current_cpu && val < METER_MAX_TENANTS) {
            vtime_open_account(current_cpu, val + 1);
        }
        break;
    }
}

static const MemoryRegionOps meter_ops = {
    .read = meter_read,
    .write = meter_write,
    .valid.min_access_size = 4,
    .valid.max_access_size = 4,
    .endianness = DEVICE_LITTLE_ENDIAN,
};

static void meter_realize(DeviceState *dev, Error **errp)
{
    MeterState *s = ISA_METER(dev);

    for (int i = 0; i < METER_MAX_PENDING; i++) {
        timer_init_ns(&s->timers[i], QEMU_CLOCK_VIRTUAL, meter_sample, s);
    }
    timer_init_ns(&s->watchdog, QEMU_CLOCK_VIRTUAL, meter_bark, s);
    timer_init_ns(&s->series, QEMU_CLOCK_VIRTUAL, meter_sample_series, s);
    memory_region_init_io(&s->io, OBJECT(s), &meter_ops, s, TYPE_ISA_METER,
                          METER_PORTS);
    isa_register_ioport(ISA_DEVICE(dev), &s->io, s->iobase);
}

/* The next kernel knows nothing of the records, and will reuse their pages. */
static void meter_reset(DeviceState *dev)
{
    MeterState *s = ISA_METER(dev);

    meter_end_series(s);
    timer_del(&s->watchdog);
}

static const Property meter_properties[] = {
    DEFINE_PROP_UINT32("iobase", MeterState, iobase, 0x520),
    DEFINE_PROP_CHR("chardev", MeterState, chr),
};

static void meter_class_init(ObjectClass *klass, void *data)
{
    DeviceClass *dc = DEVICE_CLASS(klass);

    dc->desc = "Samples counters at times that the guest chooses";
    dc->realize = meter_realize;
    device_class_set_legacy_reset(dc, meter_reset);
    device_class_set_props(dc, meter_properties);
    set_bit(DEVICE_CATEGORY_MISC, dc->categories);
}

static const TypeInfo meter_types[] = {
    {
        .name = TYPE_ISA_METER,
        .parent = TYPE_ISA_DEVICE,
        .instance_size = sizeof(MeterState),
        .class_init = meter_class_init,
    },
};

DEFINE_TYPES(meter_types)
