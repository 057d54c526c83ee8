/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: trusted execution environments on the drive's cores
 */

#ifndef HW_NVME_SSD_TEE_H
#define HW_NVME_SSD_TEE_H

#include "mee.h"
#include "zones.h"

typedef struct SsdTees SsdTees;
typedef struct SsdTee SsdTee;

/* What a program did until it was pre-empted or needed the drive. */
typedef struct SsdTeeStep {
    uint64_t instructions;
    enum {
        SSD_TEE_GO_ON,
        SSD_TEE_READ,       /* start to read @extent to @address */
        SSD_TEE_WAIT,       /* for its oldest @reads, and have them delivered */
        SSD_TEE_EXIT,
    } then;
    SsdExtent extent;       /* not empty */
    uint64_t address;
    uint32_t reads;
} SsdTeeStep;

/* These add up to a TEE's life. */
typedef enum SsdTeeTime {
    SSD_TEE_LIFECYCLE,
    SSD_TEE_QUEUE,
    SSD_TEE_LOAD,
    SSD_TEE_COMPUTE,
    SSD_TEE_SWITCH,
    SSD_TEE_CIPHER,
    SSD_TEE_MEMORY,
    SSD_TEE_TIMES,
} SsdTeeTime;

typedef struct SsdTeeFigures {
    uint64_t instructions, bytes_read;
    uint64_t translations, mapping_misses, switches;
    SsdMeeWork mee;
    int64_t ns[SSD_TEE_TIMES];
} SsdTeeFigures;

typedef struct SsdTeeOps {
    /* Run the program for a short while, and fill in @step. */
    void (*step)(void *program, SsdTeeStep *step);
    /* Put the data of a read in its memory.  False ends the program. */
    bool (*deliver)(void *program, const SsdExtent *extent, uint64_t address);
    /* Its memory as it is now, of at most tee_memory bytes. */
    uint8_t *(*memory)(void *program, size_t *size);
    /* It may not read @extent, and is being ended. */
    void (*violated)(void *program, const SsdExtent *extent);
    /* The TEE is gone.  This is the last call. */
    void (*deleted)(void *program);
} SsdTeeOps;

SsdTees *ssd_tees_new(SsdZones *zones, const SsdTeeOps *ops);

/* Every TEE must have been deleted. */
void ssd_tees_free(SsdTees *all);

/* How many TEEs can exist at once, and how many do. */
unsigned ssd_tees_limit(const SsdTees *all);
unsigned ssd_tees_count(const SsdTees *all);

/*
 * Start @program, which may read @extents of one namespace.  There must be room
 * for a TEE.  Returns NULL if another owns any of those mapping entries.  The
 * TEE adds to @figures, which start as zeroes.  Call it from a callback or just
 * after ssd_advance().
 */
SsdTee *ssd_tee_create(SsdTees *all, const SsdExtent *extents, size_t count,
                       void *program, SsdTeeFigures *figures);

/*
 * Run the program no further.  Its TEE is deleted once the present step and the
 * reads in flight have ended.  Makes no callback.
 */
void ssd_tee_stop(SsdTee *tee);

#endif
