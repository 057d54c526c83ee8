/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: where preconditioning has left the data
 */

#ifndef HW_NVME_SSD_LAYOUT_H
#define HW_NVME_SSD_LAYOUT_H

#include "geometry.h"

/* A unit's rank is its place in all the namespaces, laid end to end. */
#define SSD_NO_RANK UINT32_MAX

typedef struct SsdPlace {
    SsdPpn ppn;
    uint32_t rank;
} SsdPlace;

typedef struct SsdLayout {
    const SsdGeometry *geometry;
    uint32_t units;
    uint32_t blocks;        /* in use, in each lane */

    /* For the steady state only */
    uint32_t *live_before;  /* for each block, the units in those before it */
    uint32_t shuffled;      /* @units, rounded up to a multiple of the lanes */
    uint32_t half_bits;
    uint16_t *hashes;       /* of each half, for each round of the shuffle */
    SsdPlace *recent;       /* a row for each lane, and then the very last */
} SsdLayout;

void ssd_layout_init(SsdLayout *l, const SsdGeometry *g, uint32_t units,
                     bool steady);
void ssd_layout_destroy(SsdLayout *l);

SsdPpn ssd_layout_ppn(const SsdLayout *l, uint32_t rank);
uint32_t ssd_layout_rank(const SsdLayout *l, SsdPpn ppn);

/* Set @live, which has an entry for each block of each lane. */
void ssd_layout_count(const SsdLayout *l, uint32_t *live);

#endif
