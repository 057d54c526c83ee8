/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: how namespaces share the flash and the buffer
 *
 * Usually the whole drive is one zone.  With the Zoned FTL of Kang's
 * dissertation, each namespace has a zone to itself: whole chips in proportion
 * to its size, an FTL on those, and the same share of the buffer and of the
 * cached mapping table.  One namespace's collections then never occupy a die
 * that another is reading, and neither has all the drive's parallelism.
 *
 * A ZNS namespace always has such a zone to itself, whose blocks hold its ZNS
 * zones.  Without Zoned FTL those blocks are on all the chips, and the buffer
 * is shared.  The zone's FTL stays empty until the namespace has been deleted
 * and an ordinary one takes its place.
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/units.h"
#include "manager.h"
#include "zones.h"

/* A zone that is yet to be made. */
typedef struct Plan {
    SsdFtlSetup ftl;
    uint64_t buffer_size;
    const SsdNamespace *zns;
} Plan;

/* The buffer or the map cache, as the namespaces divide it. */
typedef struct Memory {
    uint64_t size;
    uint64_t claimed;   /* by namespaces that say how much they want */
    uint32_t chips;     /* of the others, which share the rest */
} Memory;

const char *const ssd_figure_names[SSD_FIGURES] = {
    [SSD_FIGURE_NSID] = "nsid",
    [SSD_FIGURE_CHIPS] = "chips",
    [SSD_FIGURE_CAPACITY] = "capacity",
    [SSD_FIGURE_BUFFER_SIZE] = "buffer-size",
    [SSD_FIGURE_MAP_CACHE_SIZE] = "map-cache-size",
    [SSD_FIGURE_HOST_BYTES] = "host-bytes-written",
    [SSD_FIGURE_FLASH_BYTES] = "flash-bytes-written",
    [SSD_FIGURE_COMMANDS] = "commands",
    [SSD_FIGURE_BUFFER_WAITS] = "buffer-waits",
    [SSD_FIGURE_MAP_HITS] = "map-hits",
    [SSD_FIGURE_MAP_MISSES] = "map-misses",
    [SSD_FIGURE_RESIZES] = "cache-resizes",
};

static uint64_t units_of(const SsdZones *z, uint64_t bytes)
{
    return DIV_ROUND_UP(bytes, z->common->config.mapping_size);
}

static uint32_t all_chips(const SsdConfig *c)
{
    return c->channels * c->chips_per_channel;
}

static bool is_private(const SsdConfig *c)
{
    return c->isolation == SSD_ZONED_FTL;
}

static void add_buffer(SsdZones *z, SsdZone *zone, const Plan *plan)
{
    const SsdConfig *c = &z->common->config;
    bool shared = !is_private(c) || c->ftl_cache == SSD_CACHE_UNIFIED;
    uint32_t chips = shared ? all_chips(c) : plan->ftl.nr_chips;

    zone->buffer_owner = shared ? z->zones : zone;
    if (zone->buffer_owner == zone) {
        ssd_buffer_init(&zone->buffer,
                        shared ? c->buffer_size : plan->buffer_size,
                        DIV_ROUND_UP(c->read_buffer_size * chips, all_chips(c)),
                        c->read_overtaking);
    }
    zone->buffer_owner->buffer.idle_limit += ssd_cache_idle_limit(zone->cache);
}

static void add_zns(SsdZones *z, SsdZone *zone, const SsdNamespace *ns)
{
    zone->zns = ssd_zns_new(z->common, &(SsdZnsSetup) {
        .zone_size = ns->zone_size,
        .zone_capacity = ns->zone_capacity ?: ns->zone_size,
        .geometry = ssd_ftl_geometry(zone->ftl),
        .buffer = &zone->buffer_owner->buffer,
        .flash_bytes = &zone->figures[SSD_FIGURE_FLASH_BYTES],
        .released = z->released,
        .owner = zone,
    });
}

static bool add_zone(SsdZones *z, Plan *plan, Error **errp)
{
    SsdFtlSetup *setup = &plan->ftl;
    SsdZone *zone = &z->zones[z->count];

    for (uint32_t nsid = 1; nsid <= SSD_MAX_NAMESPACES; nsid++) {
        zone->allocated += setup->units[nsid];
        if (setup->units[nsid]) {
            z->zone_of[nsid] = zone;
        }
    }
    /*
     * Space that no namespace uses would be spare area, and a steady state
     * would mean nothing.  So that drive is only as large as its namespaces.
     */
    if (z->common->config.precondition == SSD_STEADY) {
        setup->capacity = 1;
    }
    zone->capacity = setup->capacity = MAX(setup->capacity, zone->allocated);
    if (plan->zns) {
        memset(setup->units, 0, sizeof(setup->units));
    }

    zone->ftl = ssd_ftl_new(z->common, setup, errp);
    if (!zone->ftl) {
        return false;
    }
    zone->cache = ssd_cache_new(z->common, zone->ftl, z->released, zone);
    zone->figures[SSD_FIGURE_CHIPS] = setup->nr_chips;
    add_buffer(z, zone, plan);
    if (plan->zns) {
        add_zns(z, zone, plan->zns);
    }
    z->count++;
    return true;
}

/* One chip each, then each further chip to whoever has most data on a chip. */
static void share_chips(const SsdZones *z, uint32_t *chips)
{
    uint32_t left = all_chips(&z->common->config);

    for (uint32_t nsid = 1; nsid <= SSD_MAX_NAMESPACES; nsid++) {
        chips[nsid] = z->units[nsid] > 0;
        left -= chips[nsid];
    }
    while (left--) {
        uint32_t best = 0;

        for (uint32_t nsid = 1; nsid <= SSD_MAX_NAMESPACES; nsid++) {
            if (chips[nsid] &&
                (!best || z->units[nsid] * chips[best] >
                          z->units[best] * chips[nsid])) {
                best = nsid;
            }
        }
        chips[best]++;
    }
}

/* Set aside what a namespace has asked for, or else count its @chips in. */
static void claim(Memory *memory, uint64_t own_size, uint32_t chips)
{
    memory->claimed += own_size;
    memory->chips += own_size ? 0 : chips;
}

static bool check_claims(const Memory *memory, const char *name, Error **errp)
{
    if (memory->claimed + (memory->chips > 0) > memory->size) {
        error_setg(errp, "timing.%s is too small for the namespaces: those "
                   "that have their own %s take %" PRIu64 " bytes of it",
                   name, name, memory->claimed);
        return false;
    }
    return true;
}

static bool add_private_zones(SsdZones *z, const SsdNamespace *namespaces,
                              uint64_t capacity, Error **errp)
{
    const SsdConfig *c = &z->common->config;
    uint32_t chips[SSD_MAX_NAMESPACES + 1] = {}, first_chip = 0;
    Memory buffer = { c->buffer_size }, map = { c->map_cache_size };

    share_chips(z, chips);
    for (uint32_t nsid = 1; nsid <= SSD_MAX_NAMESPACES; nsid++) {
        if (chips[nsid]) {
            claim(&buffer, namespaces[nsid].buffer_size, chips[nsid]);
            claim(&map, namespaces[nsid].map_cache_size, chips[nsid]);
        }
    }
    if (!check_claims(&buffer, "buffer-size", errp) ||
        (map.size && !check_claims(&map, "map-cache-size", errp))) {
        return false;
    }

    for (uint32_t nsid = 1; nsid <= SSD_MAX_NAMESPACES; nsid++) {
        const SsdNamespace *ns = &namespaces[nsid];
        Plan plan;

        if (!chips[nsid]) {
            continue;
        }
        plan = (Plan) {
            .ftl.first_chip = first_chip,
            .ftl.nr_chips = chips[nsid],
            .ftl.capacity = capacity * chips[nsid] / all_chips(c),
            .ftl.spare_permille = ns->spare_permille,
            .ftl.map_cache_size = ns->map_cache_size,
            .buffer_size = ns->buffer_size ?:
                (buffer.size - buffer.claimed) * chips[nsid] / buffer.chips,
            .zns = ns->zone_size ? ns : NULL,
        };
        if (map.size && !ns->map_cache_size) {
            plan.ftl.map_cache_size =
                DIV_ROUND_UP((map.size - map.claimed) * chips[nsid], map.chips);
        }
        plan.ftl.units[nsid] = z->units[nsid];
        if (!add_zone(z, &plan, errp)) {
            return false;
        }
        first_chip += chips[nsid];
    }
    return true;
}

/* One zone for the ordinary namespaces, and one for each ZNS namespace. */
static bool add_shared_zones(SsdZones *z, const SsdNamespace *namespaces,
                             uint64_t capacity, Error **errp)
{
    const SsdConfig *c = &z->common->config;
    const Plan on_all_chips = {
        .ftl.nr_chips = all_chips(c),
        .ftl.map_cache_size = c->map_cache_size,
        .buffer_size = c->buffer_size,
    };
    Plan plan = on_all_chips;
    uint64_t zns_units = 0, other_units = 0;

    for (uint32_t nsid = 1; nsid <= SSD_MAX_NAMESPACES; nsid++) {
        if (namespaces[nsid].zone_size) {
            zns_units += z->units[nsid];
        } else {
            other_units += plan.ftl.units[nsid] = z->units[nsid];
        }
    }
    plan.ftl.capacity = zns_units && c->precondition == SSD_STEADY ?
                        other_units : capacity - zns_units;
    if (plan.ftl.capacity && !add_zone(z, &plan, errp)) {
        return false;
    }

    for (uint32_t nsid = 1; nsid <= SSD_MAX_NAMESPACES; nsid++) {
        if (z->units[nsid] && namespaces[nsid].zone_size) {
            plan = on_all_chips;
            plan.ftl.units[nsid] = z->units[nsid];
            plan.zns = &namespaces[nsid];
            if (!add_zone(z, &plan, errp)) {
                return false;
            }
        }
    }
    return true;
}

static const char *namespace_conflict(const SsdConfig *c,
                                      const SsdNamespace *ns)
{
    if (ns->zone_size && c->in_place) {
        return "ZNS needs erase blocks, and timing.in-place has none";
    }
    if (ns->zone_capacity > ns->zone_size) {
        return "the zone capacity is above the zone size";
    }
    if ((ns->spare_permille || ns->map_cache_size || ns->buffer_size) &&
        !is_private(c)) {
        return "its own spare-permille, map-cache-size or buffer-size needs "
               "timing.isolation=zoned-ftl";
    }
    if (ns->buffer_size && c->ftl_cache == SSD_CACHE_UNIFIED) {
        return "it cannot have its own buffer-size with "
               "timing.ftl-cache=unified";
    }
    if (ns->spare_permille &&
        (ns->spare_permille < 10 || ns->spare_permille > 1000)) {
        return "spare-permille must be between 10 and 1000";
    }
    if (MAX(ns->map_cache_size, ns->buffer_size) > 16 * GiB) {
        return "map-cache-size and buffer-size must be at most 16 GiB";
    }
    return NULL;
}

bool ssd_zones_init(SsdZones *z, SsdCommon *common,
                    const SsdNamespace *namespaces, SsdBytesFn *released,
                    Error **errp)
{
    const SsdConfig *c = &common->config;
    uint64_t capacity, total = 0;
    uint32_t count = 0;

    *z = (SsdZones) { .common = common, .released = released };
    for (uint32_t nsid = 1; nsid <= SSD_MAX_NAMESPACES; nsid++) {
        const char *conflict = namespace_conflict(c, &namespaces[nsid]);

        if (conflict) {
            error_setg(errp, "namespace %u: %s", nsid, conflict);
            return false;
        }
        z->units[nsid] = units_of(z, namespaces[nsid].bytes);
        total += z->units[nsid];
        count += z->units[nsid] > 0;
    }
    capacity = c->capacity ? units_of(z, c->capacity) : MAX(total, 1);
    if (total > capacity) {
        error_setg(errp, "the namespaces (%" PRIu64 " bytes) do not fit in "
                   "timing.capacity", total * c->mapping_size);
        return false;
    }
    if (is_private(c) && count > all_chips(c)) {
        error_setg(errp, "zoned-ftl needs a chip for each namespace, and the "
                   "drive has %u", all_chips(c));
        return false;
    }

    z->zones = g_new0(SsdZone, count + 1);
    if (!is_private(c) || !count) {
        return add_shared_zones(z, namespaces, capacity, errp);
    }
    if (!add_private_zones(z, namespaces, capacity, errp)) {
        return false;
    }
    if (c->ftl_cache == SSD_CACHE_MANAGED) {
        z->manager = ssd_manager_new(z, released);
    }
    return true;
}

void ssd_zones_destroy(SsdZones *z)
{
    for (uint32_t i = 0; i < z->count; i++) {
        g_clear_pointer(&z->zones[i].zns, ssd_zns_free);
        g_clear_pointer(&z->zones[i].deleted_zns, ssd_zns_free);
        ssd_cache_free(z->zones[i].cache);
        ssd_ftl_free(z->zones[i].ftl);
    }
    g_clear_pointer(&z->manager, ssd_manager_free);
    g_free(z->zones);
}

/* A private zone takes a new namespace only when its own has been deleted. */
static uint64_t room_in(const SsdZones *z, const SsdZone *zone)
{
    if (is_private(&z->common->config) && zone->allocated) {
        return 0;
    }
    return zone->capacity - zone->allocated;
}

bool ssd_zones_add_namespace(SsdZones *z, uint32_t nsid, uint64_t bytes)
{
    uint64_t units = units_of(z, bytes);

    for (SsdZone *zone = z->zones; zone < z->zones + z->count; zone++) {
        if (units <= room_in(z, zone)) {
            zone->allocated += units;
            z->units[nsid] = units;
            z->zone_of[nsid] = zone;
            ssd_ftl_set_namespace(zone->ftl, nsid, units);
            return true;
        }
    }
    return false;
}

void ssd_zones_unmap(SsdZones *z, const SsdExtent *extent)
{
    uint64_t size = z->units[extent->nsid] * z->common->config.mapping_size;
    SsdZone *zone = z->zone_of[extent->nsid];
    SsdExtent within = *extent;

    if (zone && zone->zns) {
        if (extent->bytes > size) {
            ssd_zns_start(ssd_zns_enqueue(zone->zns, SSD_ZNS_DO_RESET, NULL),
                          NULL, NULL);
        }
    } else if (extent->offset < size) {
        within.bytes = MIN(extent->bytes, size - extent->offset);
        ssd_cache_unmap(zone->cache, &within);
    }
}

void ssd_zones_remove_namespace(SsdZones *z, uint32_t nsid)
{
    SsdZone *zone = z->zone_of[nsid];

    if (zone) {
        ssd_zones_unmap(z, &(SsdExtent) { nsid, 0, UINT64_MAX });
        if (zone->zns) {
            zone->deleted_zns = g_steal_pointer(&zone->zns);
        } else {
            ssd_ftl_set_namespace(zone->ftl, nsid, 0);
        }
        zone->allocated -= z->units[nsid];
        z->units[nsid] = 0;
        z->zone_of[nsid] = NULL;
    }
}

void ssd_zones_use(SsdZones *z, SsdZone *zone)
{
    if (z->manager) {
        ssd_manager_wake(z->manager, zone);
    }
    zone->figures[SSD_FIGURE_COMMANDS]++;
}

uint64_t ssd_zones_capacity(const SsdZones *z)
{
    uint64_t units = 0;

    for (uint32_t i = 0; i < z->count; i++) {
        units += z->zones[i].capacity;
    }
    return units * z->common->config.mapping_size;
}

uint64_t ssd_zones_unallocated(const SsdZones *z)
{
    uint64_t units = 0;

    for (uint32_t i = 0; i < z->count; i++) {
        units += room_in(z, &z->zones[i]);
    }
    return units * z->common->config.mapping_size;
}

uint64_t ssd_zones_flash_size(const SsdZones *z)
{
    uint64_t units = 0;

    for (uint32_t i = 0; i < z->count; i++) {
        const SsdGeometry *g = ssd_ftl_geometry(z->zones[i].ftl);

        units += (uint64_t)g->lanes * g->blocks * g->block_units;
    }
    return units ? units * z->common->config.mapping_size :
                   ssd_zones_capacity(z);
}

uint64_t ssd_zones_blocks(const SsdZones *z)
{
    uint64_t blocks = 0;

    for (uint32_t i = 0; i < z->count; i++) {
        const SsdGeometry *g = ssd_ftl_geometry(z->zones[i].ftl);

        blocks += g->lanes * g->blocks;
    }
    return blocks;
}

void ssd_zones_figures(const SsdZones *z, uint32_t index, uint64_t *figures)
{
    const SsdConfig *c = &z->common->config;
    const SsdZone *zone = &z->zones[index];
    SsdMapCacheStats map = ssd_ftl_map_cache_stats(zone->ftl);

    memcpy(figures, zone->figures, sizeof(zone->figures));
    for (uint32_t nsid = 1; nsid <= SSD_MAX_NAMESPACES; nsid++) {
        if (z->zone_of[nsid] == zone && (zone->zns || is_private(c))) {
            figures[SSD_FIGURE_NSID] = nsid;
        }
    }
    figures[SSD_FIGURE_CAPACITY] = zone->capacity * c->mapping_size;
    figures[SSD_FIGURE_MAP_CACHE_SIZE] = zone->zns ? 0 : map.size;
    figures[SSD_FIGURE_FLASH_BYTES] += ssd_ftl_flash_bytes(zone->ftl);
    figures[SSD_FIGURE_MAP_HITS] = map.hits;
    figures[SSD_FIGURE_MAP_MISSES] = map.misses;
    figures[SSD_FIGURE_BUFFER_SIZE] = zone->buffer.main.size;
}
