/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: how namespaces share the flash and the buffer
 */

#ifndef HW_NVME_SSD_ZONES_H
#define HW_NVME_SSD_ZONES_H

#include "buffer.h"
#include "cache.h"
#include "zns.h"

typedef struct SsdManager SsdManager;

/* What a drive can say of each of its FTLs.  The first five do not count up. */
typedef enum SsdFigure {
    SSD_FIGURE_NSID,            /* 0 unless it is for one namespace alone */
    SSD_FIGURE_CHIPS,
    SSD_FIGURE_CAPACITY,
    SSD_FIGURE_BUFFER_SIZE,     /* 0 if it uses the first FTL's */
    SSD_FIGURE_MAP_CACHE_SIZE,
    SSD_FIGURE_HOST_BYTES,
    SSD_FIGURE_FLASH_BYTES,
    SSD_FIGURE_COMMANDS,        /* that had data */
    SSD_FIGURE_BUFFER_WAITS,    /* those that waited for buffer-size */
    SSD_FIGURE_MAP_HITS,
    SSD_FIGURE_MAP_MISSES,
    SSD_FIGURE_RESIZES,         /* by the cache manager */
    SSD_FIGURES,
} SsdFigure;

extern const char *const ssd_figure_names[SSD_FIGURES];

/*
 * An FTL, with its chips and its part of the buffer.  This is a zone in the
 * sense of Zoned FTL.  The zones of ZNS are in zns.c.
 */
typedef struct SsdZone {
    SsdFtl *ftl;
    SsdCache *cache;
    uint64_t capacity, allocated;   /* in mapping units */
    SsdBuffer buffer;
    struct SsdZone *buffer_owner;   /* itself, or the one that it shares with */
    SsdZns *zns;                    /* while set, the FTL is not used */
    SsdZns *deleted_zns;            /* which may have work in progress */
    uint64_t figures[SSD_FIGURES];  /* those that nothing else keeps */
} SsdZone;

typedef struct SsdZones {
    SsdCommon *common;
    SsdBytesFn *released;
    SsdZone *zones;
    uint32_t count;
    SsdManager *manager;    /* NULL unless the cache is managed */
    SsdZone *zone_of[SSD_MAX_NAMESPACES + 1];
    uint64_t units[SSD_MAX_NAMESPACES + 1];
} SsdZones;

/*
 * @namespaces are by id.  @released is called with a zone when written data has
 * left its buffer.
 */
bool ssd_zones_init(SsdZones *z, SsdCommon *common,
                    const SsdNamespace *namespaces, SsdBytesFn *released,
                    Error **errp);
void ssd_zones_destroy(SsdZones *z);

/* Returns false if there is no room for it. */
bool ssd_zones_add_namespace(SsdZones *z, uint32_t nsid, uint64_t bytes);
void ssd_zones_remove_namespace(SsdZones *z, uint32_t nsid);

/*
 * Its namespace need not be known, and it may reach past the end.  A ZNS
 * namespace has no map, and ignores this.  But an extent that is longer than
 * the whole namespace stands for Format, and resets all of its zones.
 */
void ssd_zones_unmap(SsdZones *z, const SsdExtent *extent);

/* A command or a program is about to use @zone. */
void ssd_zones_use(SsdZones *z, SsdZone *zone);

/* From the write cache or the flash. */
static inline void ssd_zone_read(SsdZone *zone, const SsdExtent *extent,
                                 SsdBytesFn *arrived, void *owner)
{
    if (zone->zns) {
        ssd_zns_read(zone->zns, extent, arrived, owner);
    } else {
        ssd_cache_read(zone->cache, extent, arrived, owner);
    }
}

/* In bytes. */
uint64_t ssd_zones_capacity(const SsdZones *z);
uint64_t ssd_zones_unallocated(const SsdZones *z);
uint64_t ssd_zones_flash_size(const SsdZones *z);

uint64_t ssd_zones_blocks(const SsdZones *z);

/* Fill in SSD_FIGURES @figures for FTL @index, which is below z->count. */
void ssd_zones_figures(const SsdZones *z, uint32_t index, uint64_t *figures);

#endif
