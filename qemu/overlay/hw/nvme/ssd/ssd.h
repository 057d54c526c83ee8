/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: when does a command complete?
 *
 * The model sees commands in queues, and knows nothing of who sent them.  It
 * holds no data, reads no clock and sets no timer.  Its user says when queues
 * have commands, calls ssd_advance() at ssd_next_event(), and is called back.
 * Times are in nanoseconds.
 */

#ifndef HW_NVME_SSD_SSD_H
#define HW_NVME_SSD_SSD_H

#include "arbiter.h"
#include "zones.h"

typedef struct Ssd Ssd;

typedef enum SsdOpcode {
    SSD_OTHER,      /* needs neither the buffer nor the flash */
    SSD_READ,
    SSD_WRITE,
    SSD_FLUSH,
    SSD_COPY,       /* reads its sources, if any, and writes its extent */

    /* Of the ZNS zone at extent.offset, or of all.  extent.bytes is 0. */
    SSD_ZNS_RESET,
    SSD_ZNS_FINISH,
} SsdOpcode;

/* The stages of a command add up to the time from doorbell to CQ entry. */
typedef enum SsdStage {
    SSD_STAGE_QUEUE,        /* in the SQ */
    SSD_STAGE_FETCH,        /* being fetched and decomposed */
    SSD_STAGE_BUFFER,       /* waiting for room in the buffer */
    SSD_STAGE_FIRMWARE,
    SSD_STAGE_FLASH,
    SSD_STAGE_LINK,
    SSD_STAGE_COMPLETION,   /* waiting for room in the CQ */
    SSD_STAGES,
} SsdStage;

extern const char *const ssd_stage_names[SSD_STAGES];
extern const char *const ssd_counter_names[SSD_COUNTERS];

/*
 * In a ZNS namespace, Zone Append is a write at the offset that it was given.
 * Write Zeroes is a copy without sources, because there is no map to clear.
 * Open, Close, Report Zones and Discard are SSD_OTHER.
 */
typedef struct SsdCommand {
    uint16_t sq;
    int64_t stage_ns[SSD_STAGES];

    /* Filled in by SsdOps.fetch */
    SsdOpcode opcode;
    SsdExtent extent;   /* for a flush, the nsid alone, or 0 for all */
    bool fua;
    bool append;        /* the write is a Zone Append */
    bool select_all;    /* of SSD_ZNS_RESET and SSD_ZNS_FINISH */
    uint16_t handle;    /* of a write: below config.placement_handles */
    uint64_t metadata;  /* bytes on the link beside a read's or write's data */
    uint64_t unmapped;  /* bytes, by SSD_OTHER */
    uint64_t from_host, to_host;    /* bytes on the link, for SSD_OTHER */
    bool asleep;        /* SSD_OTHER stays in the firmware until ssd_wake() */
    GArray *sources;    /* of SsdExtent, for SSD_COPY; the model frees it */
    int64_t submitted;
    int64_t extra_ns;   /* added to the firmware's time */
    void *opaque;
    SsdDoneFn *persisted;   /* optional: a write has reached the flash */
    void *persisted_owner;

    /* The model's own */
    Ssd *ssd;
    SsdZone *zone;
    SsdZnsRequest *zns_request;     /* if it changes a ZNS zone */
    SsdEvent event;
    bool parked;        /* it is asleep, and has no event */
    int64_t stage_began;
    uint64_t awaited;   /* bytes to be read, or zones to be flushed */
    QSLIST_ENTRY(SsdCommand) next_free;
    SsdBufferClaim claim;
} SsdCommand;

typedef struct SsdOps {
    /* Describe the next command of cmd->sq.  Return whether there are more. */
    bool (*fetch)(void *opaque, SsdCommand *cmd);
    /* @cmd is done.  It keeps its slot until ssd_retire(). */
    void (*complete)(void *opaque, SsdCommand *cmd);
} SsdOps;

typedef struct SsdQueueCounters {
    uint64_t reads, writes, others, bytes;
    uint64_t stage_ns[SSD_STAGES];
} SsdQueueCounters;

/* @config must have passed ssd_config_check().  @namespaces are by id. */
Ssd *ssd_new(const SsdConfig *config, const SsdNamespace *namespaces,
             const SsdOps *ops, void *opaque, Error **errp);
void ssd_free(Ssd *ssd);

/* Queue @sq has, or no longer has, a command to fetch.  Makes no callback. */
void ssd_set_ready(Ssd *ssd, uint16_t sq, bool ready, int64_t now);

/* For its burst, weights and classes. */
SsdArbiter *ssd_arbiter(Ssd *ssd);

/* For namespaces and unmapping, from a callback or just after ssd_advance(). */
SsdZones *ssd_zones(Ssd *ssd);

int64_t ssd_next_event(const Ssd *ssd);
void ssd_advance(Ssd *ssd, int64_t now);

/* Let a command that is asleep go on.  Makes no callback. */
void ssd_wake(SsdCommand *cmd, int64_t now);

/* Free a completed command's slot.  It is counted if its CQE was @posted. */
void ssd_retire(SsdCommand *cmd, bool posted, int64_t now);

const SsdQueueCounters *ssd_queue_counters(const Ssd *ssd, uint16_t sq);
const SsdCommon *ssd_common(const Ssd *ssd);

/* For how long any command has been in the drive, up to @now. */
int64_t ssd_busy_ns(const Ssd *ssd, int64_t now);

#endif
