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

#include "agenda.h"
#include "config.h"
#include "ftl.h"

typedef struct Ssd Ssd;

typedef enum SsdOpcode {
    SSD_OTHER,      /* moves no data and touches no flash */
    SSD_READ,
    SSD_WRITE,
    SSD_FLUSH,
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

typedef struct SsdCommand {
    uint16_t sq;
    int64_t stage_ns[SSD_STAGES];

    /* Filled in by SsdOps.fetch */
    SsdOpcode opcode;
    SsdExtent extent;
    bool fua;
    int64_t submitted;
    void *opaque;

    /* The model's own */
    Ssd *ssd;
    SsdEvent event;
    int64_t stage_began;
    uint64_t unread;
    QSLIST_ENTRY(SsdCommand) next_free;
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

/* @config must have passed ssd_config_check(). */
Ssd *ssd_new(const SsdConfig *config, const SsdOps *ops, void *opaque);
void ssd_free(Ssd *ssd);

/* Queue @sq has, or no longer has, a command to fetch.  Makes no callback. */
void ssd_set_ready(Ssd *ssd, uint16_t sq, bool ready, int64_t now);

/* Set the Arbitration Burst: commands in a turn, or 0 for no limit. */
void ssd_set_burst(Ssd *ssd, uint32_t burst);

int64_t ssd_next_event(const Ssd *ssd);
void ssd_advance(Ssd *ssd, int64_t now);

/* Free a completed command's slot.  It is counted if its CQE was @posted. */
void ssd_retire(SsdCommand *cmd, bool posted, int64_t now);

const SsdQueueCounters *ssd_queue_counters(const Ssd *ssd, uint16_t sq);

#endif
