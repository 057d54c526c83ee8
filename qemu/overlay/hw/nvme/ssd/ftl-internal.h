/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: what ftl.c and gc.c share
 */

#ifndef HW_NVME_SSD_FTL_INTERNAL_H
#define HW_NVME_SSD_FTL_INTERNAL_H

#include "ftl.h"
#include "layout.h"
#include "map-cache.h"
#include "map.h"

typedef struct SsdBlock {
    enum { SSD_BLOCK_FREE, SSD_BLOCK_OPEN, SSD_BLOCK_CLOSED } state;
    uint32_t erases;
    SsdLpn *written;    /* to each unit; NULL if the layout still says */
} SsdBlock;

/* Where a lane's next unit goes. */
typedef struct SsdFrontier {
    SsdPpn next;
    uint32_t room;      /* 0 if no block is open */
} SsdFrontier;

typedef struct SsdLane {
    SsdFtl *ftl;
    uint32_t die;
    uint32_t first_block;
    SsdFrontier host, moved;
    uint32_t programs;  /* of the host's, at the die */

    /* Units that are free, or will be when the victim has been erased. */
    uint32_t available;

    bool collecting;
    bool levelled_last;
    SsdEvent event;
    SsdPpn scan;        /* the victim's next row */
    uint32_t unscanned; /* its units from there on */
} SsdLane;

typedef struct SsdSpace {
    SsdMap map;             /* from unit to SsdPpn + SSD_MAP_FIRST_VALUE */
    uint32_t first_rank;    /* SSD_NO_RANK unless it is in the layout */
} SsdSpace;

struct SsdFtl {
    SsdCommon *common;
    SsdGeometry geometry;
    SsdLayout layout;
    SsdMapCache *map_cache;

    SsdSpace spaces[SSD_MAX_NAMESPACES + 1];
    uint32_t ranks_before[SSD_MAX_NAMESPACES + 1];  /* never changes */

    SsdLane *lanes;
    uint32_t next_lane;
    SsdBlock *blocks;
    uint32_t *live;     /* units in each block */

    bool written;       /* by the host; nothing is collected before that */
    SsdDoneFn *room;
    void *room_owner;
};

/* Where @lpn is, or SSD_NO_PPN. */
SsdPpn ssd_ftl_locate(const SsdFtl *ftl, SsdLpn lpn);

/* What lives at @ppn, or SSD_NO_LPN.  Its block must not be free. */
SsdLpn ssd_ftl_resident(const SsdFtl *ftl, SsdPpn ppn);

/* Write @lpn at a frontier of @lane, and make its old copy stale. */
void ssd_ftl_place(SsdLane *lane, SsdFrontier *frontier, SsdLpn lpn);

/* Have @lane collect garbage if it is short of room and not doing so. */
void ssd_gc_wake(SsdLane *lane);

/* Before time begins: be @rows into a collection. */
void ssd_gc_start_midway(SsdLane *lane, uint32_t rows);

#endif
