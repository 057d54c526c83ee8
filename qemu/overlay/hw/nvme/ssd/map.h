/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: an array that takes memory only where it has been changed
 */

#ifndef HW_NVME_SSD_MAP_H
#define HW_NVME_SSD_MAP_H

/* A whole chunk that has one of these values costs one pointer. */
enum { SSD_MAP_UNTOUCHED, SSD_MAP_CLEARED, SSD_MAP_FIRST_VALUE };

#define SSD_MAP_CHUNK 4096

typedef struct SsdMap {
    uintptr_t *chunks;
    uint32_t size;
} SsdMap;

void ssd_map_init(SsdMap *map, uint32_t size);
void ssd_map_destroy(SsdMap *map);

uint32_t ssd_map_get(const SsdMap *map, uint32_t index);
void ssd_map_set(SsdMap *map, uint32_t index, uint32_t value);

/* These take any index within the chunk. */
void ssd_map_clear_chunk(SsdMap *map, uint32_t index);
bool ssd_map_chunk_is(const SsdMap *map, uint32_t index, uint32_t value);

#endif
