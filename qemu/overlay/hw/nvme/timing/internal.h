/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the files that bind the SSD model to the NVMe controller share
 */

#ifndef HW_NVME_TIMING_INTERNAL_H
#define HW_NVME_TIMING_INTERNAL_H

#include "qemu/interval-tree.h"
#include "qemu/notify.h"
#include "qemu/timer.h"
#include "../ssd/ssd.h"
#include "../timing.h"

#define NR_QIDS (SSD_MAX_QUEUES + 1)

/* A status without its More and Do Not Retry bits, and its type alone. */
#define STATUS_CODE(status) ((status) & 0x7ff)
#define STATUS_TYPE(status) (STATUS_CODE(status) >> 8)
#define STATUS_TYPE_MEDIA 2

#define ALL_OF(nsid) (&(SsdExtent) { nsid, 0, INT64_MAX })
#define NO_LBA UINT64_MAX

#define NR_ERROR_ENTRIES 64

/* What is known of an I/O SQ.  It outlives the queue, as the counters do. */
typedef struct TimedSq {
    uint16_t cqid;
    uint64_t doorbells;
    uint64_t small;         /* reads and writes of up to SMALL_COMMAND bytes */
    uint32_t tail;          /* entries before this have been stamped */
    int64_t *submitted;     /* for each entry, when its doorbell rang */
    uint32_t waiting;       /* commands that have not been fetched */
    int64_t waiting_since;
    uint64_t waiting_ns;    /* their number's integral up to then */
} TimedSq;

/* The commands of one operation whose size rounds up to one power of two. */
typedef struct Shape {
    uint64_t commands;
    uint64_t stage_ns[SSD_STAGES];
} Shape;

#define NR_OPERATIONS (SSD_WRITE + 1)
#define NR_ORDERS 32

typedef struct TimedCq {
    uint32_t unsignalled;   /* entries posted since the last interrupt */
    int64_t due;            /* of the interrupt, if it is being put off */
} TimedCq;

/* The host's commands and data, as the SMART log counts them. */
typedef struct Traffic {
    uint64_t reads, writes;
    uint64_t bytes_read, bytes_written;
} Traffic;

/* What a drive counts over its whole life.  state.c stores it as it is. */
typedef struct Health {
    Traffic traffic;
    uint64_t unrecovered_reads, protection_errors, logged_errors;
    uint64_t power_cycles, unsafe_shutdowns;
    uint64_t power_on_ns, busy_ns;
} Health;

/* What is known of a namespace, until it is deleted. */
typedef struct TimedNamespace {
    Traffic traffic;
    IntervalTreeRoot uncorrectable;     /* ranges of bytes */
    bool remembered;                    /* it has a part in the state file */
    uint32_t first_format;              /* if so, as it was made */
} TimedNamespace;

/* What the handler of a vendor-specific command has done. */
typedef struct VendorCost {
    int64_t firmware_ns;
    uint64_t from_host, to_host;        /* bytes */
    bool asleep;
} VendorCost;

typedef struct IceClave IceClave;
typedef struct NvmeFault NvmeFault;
typedef struct NvmeUndo NvmeUndo;

/* What the controllers of one subsystem share. */
typedef struct TimedDrive {
    NvmeSubsystem *subsys;
    Ssd *ssd;                       /* once the namespaces are known */
    TimedNamespace namespaces[NVME_MAX_NAMESPACES + 1];

    /* drive.c */
    QTAILQ_HEAD(, NvmeTiming) controllers;  /* the owner first */
    NvmeTiming *places[NR_QIDS];    /* whose each of the model's queues is */
    Notifier machine_done, power_off;
    Health health;                  /* its times lack the present stretch */
    bool powered;
    bool halted;                    /* the whole machine is off */
    int64_t powered_since;

    /* queues.c */
    QEMUTimer timer;
    bool running;
    DeviceState *host_bridge;       /* maps configuration space, or is NULL */
    uint64_t interrupts;

    /* features.c */
    uint32_t arbitration;
    uint16_t arbitration_set_by;    /* that controller's id */

    /* observe.c */
    Shape shapes[NR_OPERATIONS][NR_ORDERS];
    uint64_t appends, resets, finishes;     /* commands to ZNS zones */
    uint64_t handle_bytes[SSD_MAX_HANDLES];

    /* iceclave.c */
    IceClave *iceclave;             /* NULL unless it runs programs */

    /* state.c */
    char *state_path, *state_id;

    /* undo.c */
    QTAILQ_HEAD(, NvmeUndo) undos;
    NvmeUndo *new_undo;
} TimedDrive;

/* What each controller has to itself. */
struct NvmeTiming {
    NvmeCtrl *ctrl;
    NvmeTiming *physical;           /* NULL unless it is a virtual function */

    /* object.c: its properties */
    bool on;
    SsdConfig config;               /* the owner's, once it has a drive */
    SsdNamespace *ftl_settings;     /* by namespace id, or NULL */
    char *state_path, *state_id;
    char *engine_path;

    /* drive.c */
    TimedDrive *drive;
    QTAILQ_ENTRY(NvmeTiming) next;
    uint16_t place_before, nr_sqs;
    bool started;

    /* queues.c */
    int64_t admin_due, interrupt_due;
    NvmeRequest *executing;
    NvmeRequest *slow_admin;        /* has run, and completes at admin_due */
    NvmeSQueue *draining;           /* Delete SQ waits for its commands */
    hwaddr ram_start, ram_size;     /* known to be memory, while it executes */
    uint64_t unmapped;              /* bytes, by the command that executes */
    GArray *copied;                 /* its sources, or NULL */
    DECLARE_BITMAP(cqs_to_post, NR_QIDS);
    TimedSq sqs[NR_QIDS];
    TimedCq cqs[NR_QIDS];

    /* features.c */
    uint32_t coalescing;
    bool cache_enabled;
    DECLARE_BITMAP(uncoalesced_vectors, PCI_MSIX_FLAGS_QSIZE + 1);

    /* namespaces.c */
    DECLARE_BITMAP(detached, NVME_MAX_NAMESPACES + 1);  /* by the host */

    /* metadata.c */
    GArray *deallocated;            /* by the command that executes, or NULL */

    /* faults.c */
    QTAILQ_HEAD(, NvmeFault) faults;
    QLIST_ENTRY(NvmeTiming) next_in_machine;
    Notifier workload_start;

    /* logs.c */
    NvmeErrorLog errors[NR_ERROR_ENTRIES];  /* the latest first */

    /* observe.c */
    Object *trace;
    uint64_t trace_limit, trace_after;
    int64_t trace_origin;
    Notifier trace_start;

    /* vendor.c */
    void **vendor_states;
    GQueue sleepers;
    int64_t sleepers_due;           /* none is to be woken before this */
    VendorCost vendor_cost;         /* of the command that was executed last */
};

static inline NvmeTiming *timing_owner(TimedDrive *d)
{
    return QTAILQ_FIRST(&d->controllers);
}

/* The model's number for an I/O SQ. */
static inline uint16_t timing_place(NvmeTiming *t, uint16_t sqid)
{
    return t->place_before + sqid;
}

static inline uint64_t timing_media_errors(const Health *health)
{
    return health->unrecovered_reads + health->protection_errors;
}

static inline int64_t timing_now(void)
{
    return qemu_clock_get_ns(QEMU_CLOCK_VIRTUAL);
}

/* The first block and the number of blocks of a command that is like Read. */
static inline uint64_t timing_slba(NvmeRequest *req)
{
    return le64_to_cpu(((NvmeRwCmd *)&req->cmd)->slba);
}

static inline uint32_t timing_nlb(NvmeRequest *req)
{
    return le16_to_cpu(((NvmeRwCmd *)&req->cmd)->nlb) + 1;
}

static inline SsdExtent timing_extent(NvmeNamespace *ns, uint64_t slba,
                                      uint32_t nlb)
{
    return (SsdExtent) { nvme_nsid(ns), nvme_l2b(ns, slba), nvme_l2b(ns, nlb) };
}

/* The status for an id that no namespace has: it is inactive, or invalid. */
static inline uint16_t timing_no_such_namespace(uint32_t nsid)
{
    return (nsid && nsid <= NVME_MAX_NAMESPACES ? NVME_INVALID_FIELD :
                                                  NVME_INVALID_NSID) | NVME_DNR;
}

/* drive.c */
bool timing_drive_join(NvmeTiming *t, Error **errp);
void timing_drive_leave(NvmeTiming *t);
void timing_drive_power_on(TimedDrive *d);
void timing_drive_power_off(TimedDrive *d);
void timing_drive_halt(TimedDrive *d);
Health timing_drive_health(TimedDrive *d);
SsdWear timing_drive_wear(TimedDrive *d);
uint16_t timing_virtualization_check(NvmeRequest *req);

/* queues.c */
extern const SsdOps timing_ssd_ops;
void timing_queues_init(TimedDrive *d);
void timing_queues_start(NvmeTiming *t);
void timing_arm_timer(TimedDrive *d);
void timing_unmap(TimedDrive *d, const SsdExtent *extent);

/* features.c */
void timing_features_advertise(NvmeTiming *t);
void timing_features_reset(NvmeTiming *t);
bool timing_feature_command(NvmeTiming *t, NvmeRequest *req, uint16_t *status);

/* namespaces.c */
void timing_namespaces_advertise(NvmeTiming *t);
bool timing_namespaces_start(TimedDrive *d, Error **errp);
void timing_report_capacity(TimedDrive *d);
bool timing_namespace_command(NvmeTiming *t, NvmeRequest *req,
                              uint16_t *status);
void timing_namespace_changed(NvmeCtrl *n, uint32_t nsid, bool notify);

/* format.c */
uint16_t timing_format_check(NvmeTiming *t, NvmeRequest *req);
bool timing_format_is_available(NvmeNamespace *ns, uint8_t index,
                                uint8_t protection);

/* zns.c */
bool timing_zns_describe(NvmeRequest *req, SsdCommand *cmd);
bool timing_zns_is_changing(NvmeSQueue *sq);
void timing_zns_reset_all(NvmeNamespace *ns);

/* fdp.c */
bool timing_fdp_configure(NvmeTiming *t, Error **errp);
void timing_fdp_start(TimedDrive *d);
uint16_t timing_fdp_handle(NvmeRequest *req);
void timing_fdp_refresh_status(TimedDrive *d, NvmeNamespace *ns);
void timing_fdp_refresh_statistics(TimedDrive *d);
void timing_fdp_set_format(NvmeNamespace *ns, uint8_t index);
void timing_fdp_refresh_handles(TimedDrive *d);
uint16_t timing_fdp_list_handles(TimedDrive *d, const NvmeIdNs *id,
                                 GString *ruhs);

/* metadata.c */
uint64_t timing_metadata_bytes(NvmeRequest *req);
void timing_metadata_deallocated(NvmeTiming *t, const SsdExtent *extent);
void timing_metadata_executed(NvmeTiming *t, NvmeRequest *req);

/* state.c */
bool timing_state_load(TimedDrive *d, Error **errp);
void timing_state_save(TimedDrive *d);

/* media.c */
void timing_media_advertise(NvmeTiming *t);
void timing_media_executed(NvmeTiming *t, NvmeRequest *req);
void timing_media_mark(TimedDrive *d, const SsdExtent *extent);
void timing_media_clear(TimedDrive *d, const SsdExtent *extent);
uint64_t timing_media_first_unreadable(TimedDrive *d, NvmeNamespace *ns,
                                       uint64_t slba, uint32_t nlb);
void timing_media_free(TimedDrive *d);

/* logs.c */
void timing_logs_advertise(NvmeTiming *t);
void timing_logs_reset(NvmeTiming *t);
void timing_logs_executed(NvmeTiming *t, NvmeRequest *req);
void timing_log_traffic(TimedDrive *d, NvmeNamespace *ns, Traffic traffic);

/* Add an entry to the error log.  Returns @status with the bit that says so. */
uint16_t timing_log_error(NvmeTiming *t, NvmeRequest *req, uint16_t status,
                          uint32_t nsid, uint64_t lba);

/* faults.c */
void timing_faults_add_property(NvmeTiming *t);
bool timing_faults_check(NvmeTiming *t, Error **errp);
void timing_faults_start(NvmeTiming *t);
void timing_faults_stop(NvmeTiming *t);
void timing_faults_free(NvmeTiming *t);
uint64_t timing_fault_first_lba(TimedDrive *d, uint32_t nsid, uint64_t slba,
                                uint32_t nlb);
int64_t timing_fault_delay(NvmeTiming *t);
bool timing_fault_loses(NvmeTiming *t, NvmeRequest *req);

/* observe.c */
void timing_observe_add_properties(NvmeTiming *t);
void timing_observe_start(NvmeTiming *t);
void timing_observe_stop(NvmeTiming *t);
void timing_observe_waiting(TimedSq *sq, uint32_t waiting);
void timing_observe_posted(NvmeTiming *t, NvmeRequest *req, SsdCommand *cmd);

/* slot.c */
bool timing_has_slot(NvmeTiming *t);
void timing_slot_set_present(NvmeTiming *t, bool present);

/* undo.c */
void timing_undo_save(NvmeTiming *t, NvmeRequest *req);
void timing_undo_attach(TimedDrive *d, SsdCommand *cmd);
void timing_undo_supersede(TimedDrive *d, const SsdExtent *extent);
void timing_undo_apply(TimedDrive *d);
void timing_undo_free(TimedDrive *d);

/* iceclave.c */
bool timing_iceclave_start(TimedDrive *d, Error **errp);
void timing_iceclave_namespace_erased(TimedDrive *d, uint32_t nsid);
void timing_iceclave_namespace_detached(NvmeCtrl *n, uint32_t nsid);
void timing_iceclave_free(TimedDrive *d);

/* vendor.c */
bool timing_vendor_check(NvmeCtrl *n, Error **errp);
void timing_vendor_run_sleepers(NvmeTiming *t, int64_t now);
void timing_vendor_drop_sleeper(NvmeTiming *t, NvmeRequest *req);
void timing_vendor_init(NvmeTiming *t);
void timing_vendor_reset(NvmeTiming *t);
void timing_vendor_free(NvmeTiming *t);
bool timing_vendor_log(const NvmeLogRequest *log, uint16_t *status);

#endif
