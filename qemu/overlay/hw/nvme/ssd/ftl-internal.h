/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: what ftl.c, gc.c and slc.c share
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

    uint32_t unfolded;  /* rows in the SLC cache */
    bool folding;
} SsdLane;

typedef struct SsdSlc {
    uint32_t rows_in_lane;  /* 0 if there is no cache */
    bool host_active;
    int64_t idle_at;        /* unless the host writes again */
    SsdEvent event;
} SsdSlc;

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
    bool in_burst;      /* of collection, for which the host waits */
    SsdSlc slc;
    SsdDoneFn *room;
    void *room_owner;
};

/* Where @lpn is, or SSD_NO_PPN. */
SsdPpn ssd_ftl_locate(const SsdFtl *ftl, SsdLpn lpn);

/* What lives at @ppn, or SSD_NO_LPN.  Its block must not be free. */
SsdLpn ssd_ftl_resident(const SsdFtl *ftl, SsdPpn ppn);

/* Write @lpn at a frontier of @lane, and make its old copy stale. */
void ssd_ftl_place(SsdLane *lane, SsdFrontier *frontier, SsdLpn lpn);

/* Read @units of a row, to move them.  @done is called with the lane. */
void ssd_lane_read(SsdLane *lane, uint32_t units, SsdDoneFn *done);

/* Program a row of moved units.  @done is called with the lane. */
void ssd_lane_program(SsdLane *lane, SsdDoneFn *done);

static inline bool ssd_lane_has_room(const SsdLane *lane)
{
    const SsdGeometry *g = &lane->ftl->geometry;

    return lane->available >= g->low + g->row_units;
}

/* Have @lane collect garbage if it is short of room and not doing so. */
void ssd_gc_wake(SsdLane *lane);

/* Whether the host must wait for a burst of collection, which may begin now. */
bool ssd_gc_holds_host(SsdFtl *ftl);

/* Before time begins: be @rows into a collection. */
void ssd_gc_start_midway(SsdLane *lane, uint32_t rows);

/* The FTL has @chips of the drive's, and that share of the SLC cache. */
void ssd_slc_init(SsdFtl *ftl, uint32_t chips);

/* The host writes a row to @lane.  Returns whether it goes to the SLC cache. */
bool ssd_slc_take_row(SsdLane *lane);

#endif
