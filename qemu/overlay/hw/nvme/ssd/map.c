/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: an array that takes memory only where it has been changed
 *
 * Each chunk is a tree of three levels of 16.  In place of a pointer, a node
 * may hold the small value that everything below it has.  A lone random write
 * costs at most 320 bytes, and a map that is all written 4.5 bytes an entry.
 */

#include "qemu/osdep.h"
#include "map.h"

#define FAN 16

static bool is_node(uintptr_t link)
{
    return link >= SSD_MAP_FIRST_VALUE;
}

uint32_t ssd_map_get(const SsdMap *map, uint32_t index)
{
    uintptr_t link = map->chunks[index / SSD_MAP_CHUNK];

    for (uint32_t span = FAN * FAN; span > 1 && is_node(link); span /= FAN) {
        link = ((uintptr_t *)link)[index / span % FAN];
    }
    return is_node(link) ? ((uint32_t *)link)[index % FAN] : link;
}

void ssd_map_set(SsdMap *map, uint32_t index, uint32_t value)
{
    uintptr_t *link = &map->chunks[index / SSD_MAP_CHUNK];

    for (uint32_t span = FAN * FAN; span > 1; span /= FAN) {
        if (!is_node(*link)) {
            uintptr_t *node = g_new(uintptr_t, FAN);

            for (int i = 0; i < FAN; i++) {
                node[i] = *link;
            }
            *link = (uintptr_t)node;
        }
        link = (uintptr_t *)*link + index / span % FAN;
    }
    if (!is_node(*link)) {
        uint32_t *leaf = g_new(uint32_t, FAN);

        for (int i = 0; i < FAN; i++) {
            leaf[i] = *link;
        }
        *link = (uintptr_t)leaf;
    }
    ((uint32_t *)*link)[index % FAN] = value;
}

static void free_tree(uintptr_t link, uint32_t span)
{
    if (is_node(link)) {
        for (int i = 0; span > FAN && i < FAN; i++) {
            free_tree(((uintptr_t *)link)[i], span / FAN);
        }
        g_free((void *)link);
    }
}

void ssd_map_clear_chunk(SsdMap *map, uint32_t index)
{
    free_tree(map->chunks[index / SSD_MAP_CHUNK], SSD_MAP_CHUNK);
    map->chunks[index / SSD_MAP_CHUNK] = SSD_MAP_CLEARED;
}

bool ssd_map_chunk_is(const SsdMap *map, uint32_t index, uint32_t value)
{
    return map->chunks[index / SSD_MAP_CHUNK] == value;
}

void ssd_map_init(SsdMap *map, uint32_t size)
{
    map->size = size;
    map->chunks = g_new0(uintptr_t, DIV_ROUND_UP(size, SSD_MAP_CHUNK));
}

void ssd_map_destroy(SsdMap *map)
{
    for (uint32_t i = 0; i < DIV_ROUND_UP(map->size, SSD_MAP_CHUNK); i++) {
        free_tree(map->chunks[i], SSD_MAP_CHUNK);
    }
    g_free(map->chunks);
    *map = (SsdMap) {};
}
