/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: from logical addresses to flash operations
 */

#ifndef HW_NVME_SSD_FTL_H
#define HW_NVME_SSD_FTL_H

#include "nand.h"

typedef struct SsdFtl SsdFtl;

typedef struct SsdExtent {
    uint32_t nsid;
    uint64_t offset;
    uint64_t bytes;
} SsdExtent;

/* @owner is whatever was given with the request. */
typedef struct SsdFtlOps {
    /* Part of a read has arrived in the buffer. */
    void (*read)(void *owner, uint32_t bytes);
    /* A flush is complete. */
    void (*flushed)(void *owner);
    /* Written data is on flash and has left the buffer. */
    void (*released)(void *opaque, uint32_t bytes);
} SsdFtlOps;

SsdFtl *ssd_ftl_new(const SsdConfig *config, SsdAgenda *agenda,
                    const SsdFtlOps *ops, void *opaque);

/* Nothing may be in progress. */
void ssd_ftl_free(SsdFtl *ftl);

void ssd_ftl_read(SsdFtl *ftl, const SsdExtent *extent, void *owner);

/* The data of @extent is in the buffer. */
void ssd_ftl_write(SsdFtl *ftl, const SsdExtent *extent);

/* Put everything written so far on flash. */
void ssd_ftl_flush(SsdFtl *ftl, void *owner);

#endif
