/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: channels and dies
 */

#ifndef HW_NVME_SSD_NAND_H
#define HW_NVME_SSD_NAND_H

#include "common.h"

typedef struct SsdNand SsdNand;

typedef enum SsdNandKind {
    SSD_NAND_READ,              /* somebody is waiting for it */
    SSD_NAND_SLOW_READ,         /* the same, of a slow page */
    SSD_NAND_BACKGROUND_READ,
    SSD_NAND_BACKGROUND_ROW_READ,
    SSD_NAND_PROGRAM,
    SSD_NAND_SLC_PROGRAM,
    SSD_NAND_ERASE,
    SSD_NAND_KINDS,
} SsdNandKind;

/* The kind of read that somebody waits for, for this @page of a row. */
SsdNandKind ssd_nand_read_kind(const SsdConfig *c, uint32_t page);

SsdNand *ssd_nand_new(SsdCommon *common);

/* Nothing may be in progress. */
void ssd_nand_free(SsdNand *nand);

/*
 * Dies are numbered across the channels first.  @bytes cross the channel, for
 * one plane or for all at once.  @done may be NULL.
 */
void ssd_nand_submit(SsdNand *nand, uint32_t die, SsdNandKind kind,
                     uint32_t bytes, SsdDoneFn *done, void *owner);

uint32_t ssd_nand_dies(const SsdNand *nand);

/* For how long @die has had something to do, up to @now. */
int64_t ssd_nand_busy_ns(const SsdNand *nand, uint32_t die, int64_t now);

#endif
