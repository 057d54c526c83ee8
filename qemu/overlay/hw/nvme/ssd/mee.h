/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: the memory encryption engine
 */

#ifndef HW_NVME_SSD_MEE_H
#define HW_NVME_SSD_MEE_H

#include "config.h"

typedef struct SsdMee SsdMee;
typedef struct SsdMeeRegion SsdMeeRegion;

/* What a core has had to wait for. */
typedef struct SsdMeeWork {
    uint64_t counter_misses, encryptions, verifications;
} SsdMeeWork;

SsdMee *ssd_mee_new(const SsdConfig *c);
void ssd_mee_free(SsdMee *mee);

/* The @number'th TEE's memory, which starts as zeroes.  It adds to @work. */
SsdMeeRegion *ssd_mee_region_new(SsdMee *mee, unsigned number,
                                 SsdMeeWork *work);
void ssd_mee_region_free(SsdMeeRegion *r);

/* In these, @memory is the region's first @size bytes, a multiple of 4096. */

/* The program was loaded so. */
void ssd_mee_loaded(SsdMeeRegion *r, const uint8_t *memory, size_t size);

/* The flash has filled @bytes at @address. */
void ssd_mee_input(SsdMeeRegion *r, const uint8_t *memory, size_t size,
                   uint64_t address, uint64_t bytes);

/* Write back whatever the program has changed. */
void ssd_mee_write_back(SsdMeeRegion *r, const uint8_t *memory, size_t size);

#endif
