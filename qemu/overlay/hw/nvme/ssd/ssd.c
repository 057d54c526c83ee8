/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: the life of a command
 *
 *     read:   SQ, fetch, buffer, firmware, flash, link, CQ
 *     write:  SQ, fetch, buffer, firmware, link, (flash, if FUA), CQ
 *     copy:   SQ, fetch, buffer, firmware, flash, CQ
 *     reset, finish:  SQ, fetch, firmware, flash, CQ
 *     other:  SQ, fetch, firmware, (link, if it has data), CQ
 *
 * One engine fetches and decomposes commands, one at a time, and needs a free
 * command slot to begin.  It then holds on to the command until the buffer has
 * room for its data.  That is the back-pressure which keeps the backlog in the
 * SQs, where the host's choice of queue matters.  A read gives up its room when
 * it has crossed the link; a write completes once it is in the buffer, and
 * gives up its room when it has been programmed.  If namespaces have zones of
 * their own, a command that lacks room holds up its SQ but not the engine.
 * With the backlog in the drive it holds up neither, only its command slot.
 *
 * With the default parameters, a 4 KiB read on an idle drive takes
 *
 *     fetch 500 + 150, firmware 20000, sense 50000,
 *     channel 4096 B / 800 MB/s = 5120, link 4096 B / 4000 MB/s = 1024
 *
 * or 76794 ns.
 */

#include "qemu/osdep.h"
#include "firmware.h"
#include "nand.h"
#include "pipe.h"
#include "ssd.h"

const char *const ssd_stage_names[SSD_STAGES] = {
    [SSD_STAGE_QUEUE] = "queue",
    [SSD_STAGE_FETCH] = "fetch",
    [SSD_STAGE_BUFFER] = "buffer",
    [SSD_STAGE_FIRMWARE] = "firmware",
    [SSD_STAGE_FLASH] = "flash",
    [SSD_STAGE_LINK] = "link",
    [SSD_STAGE_COMPLETION] = "completion",
};

const char *const ssd_counter_names[SSD_COUNTERS] = {
    [SSD_HOST_BYTES] = "host-bytes-written",
    [SSD_FLASH_BYTES] = "flash-bytes-written",
    [SSD_MOVED_BYTES] = "bytes-moved",
    [SSD_COLLECTIONS] = "collections",
    [SSD_WEAR_MOVES] = "wear-moves",
    [SSD_ERASES] = "erases",
    [SSD_CACHE_READ_HITS] = "cache-read-hits",
    [SSD_CACHE_READ_MISSES] = "cache-read-misses",
    [SSD_CACHE_WRITE_HITS] = "cache-write-hits",
    [SSD_READ_MODIFY_WRITES] = "read-modify-writes",
    [SSD_MAP_HITS] = "map-hits",
    [SSD_MAP_MISSES] = "map-misses",
    [SSD_SUSPENSIONS] = "suspensions",
    [SSD_FLASH_BYTES_READ] = "flash-bytes-read",
};

struct Ssd {
    SsdCommon common;
    SsdZones zones;
    const SsdOps *ops;
    void *opaque;

    SsdArbiter arbiter;
    SsdEvent arbitration;
    bool engine_busy;
    bool engine_stalled;    /* its last command waits for the buffer */

    SsdCommand *slots;
    QSLIST_HEAD(, SsdCommand) free_slots;
    uint32_t used_slots;
    int64_t busy_since, busy_ns;

    SsdFirmware firmware;
    SsdPipe to_host, from_host;
    SsdQueueCounters counters[SSD_MAX_QUEUES + 1];
};

static SsdCommand *command_of(SsdEvent *event)
{
    return container_of(event, SsdCommand, event);
}

static void end_stage_at(SsdCommand *cmd, SsdStage stage, int64_t now)
{
    cmd->stage_ns[stage] += now - cmd->stage_began;
    cmd->stage_began = now;
}

static void end_stage(SsdCommand *cmd, SsdStage stage)
{
    end_stage_at(cmd, stage, cmd->ssd->common.agenda.now);
}

static void continue_at(SsdCommand *cmd, int64_t time, SsdEventFn *fn)
{
    ssd_agenda_add(&cmd->ssd->common.agenda, &cmd->event, time, fn);
}

static void complete(SsdCommand *cmd)
{
    cmd->ssd->ops->complete(cmd->ssd->opaque, cmd);
}

static void release_buffer(SsdZone *zone, bool write, uint64_t bytes);

static void sent_to_host(SsdEvent *event)
{
    SsdCommand *cmd = command_of(event);

    end_stage(cmd, SSD_STAGE_LINK);
    release_buffer(cmd->zone, false, cmd->extent.bytes);
    complete(cmd);
}

static void part_read(void *owner, uint32_t bytes)
{
    SsdCommand *cmd = owner;
    Ssd *ssd = cmd->ssd;
    int64_t sent;

    /* The metadata goes with the last part. */
    cmd->awaited -= bytes;
    sent = ssd_pipe_send(&ssd->to_host, ssd->common.agenda.now,
                         bytes + (cmd->awaited ? 0 : cmd->metadata));
    if (!cmd->awaited) {
        end_stage(cmd, SSD_STAGE_FLASH);
        continue_at(cmd, sent, sent_to_host);
    }
}

static void flash_done(void *owner)
{
    end_stage(owner, SSD_STAGE_FLASH);
    complete(owner);
}

static void zone_flushed(void *owner)
{
    SsdCommand *cmd = owner;

    if (!--cmd->awaited) {
        flash_done(cmd);
    }
}

/* Of the open rows of ZNS zones, a write saves only its own. */
static void flush(SsdCommand *cmd)
{
    SsdZone *zone = cmd->zone ?: cmd->ssd->zones.zones;
    SsdZone *end = zone + (cmd->zone ? 1 : cmd->ssd->zones.count);

    for (cmd->awaited = end - zone; zone < end; zone++) {
        if (zone->zns) {
            ssd_zns_flush(zone->zns, cmd->extent.bytes ? &cmd->extent : NULL,
                          zone_flushed, cmd);
        } else {
            ssd_cache_flush(zone->cache);
            ssd_cache_wait(zone->cache, zone_flushed, cmd);
        }
    }
}

/* Whether data in the write cache would survive a power cut. */
static bool is_cache_safe(const SsdConfig *c)
{
    return c->write_cache && c->power_loss_protection;
}

static void write_accepted(void *owner)
{
    SsdCommand *cmd = owner;
    const SsdConfig *c = &cmd->ssd->common.config;
    bool safe = is_cache_safe(c);

    cmd->zone->figures[SSD_FIGURE_HOST_BYTES] += cmd->extent.bytes;

    /* A power cut takes nothing back in a ZNS namespace. */
    if (cmd->persisted && (safe || cmd->zone->zns)) {
        cmd->persisted(cmd->persisted_owner);
    } else if (cmd->persisted) {
        ssd_cache_wait(cmd->zone->cache, cmd->persisted, cmd->persisted_owner);
    }
    if (!safe && (cmd->fua || !c->write_cache)) {
        flush(cmd);
    } else {
        flash_done(cmd);
    }
}

static void write_data(SsdCommand *cmd)
{
    if (cmd->zns_request) {
        ssd_zns_start(g_steal_pointer(&cmd->zns_request), write_accepted, cmd);
    } else {
        ssd_cache_write(cmd->zone->cache, &cmd->extent, cmd->handle,
                        write_accepted, cmd);
    }
}

static void received_from_host(SsdEvent *event)
{
    SsdCommand *cmd = command_of(event);

    end_stage(cmd, SSD_STAGE_LINK);
    write_data(cmd);
}

static void source_read(void *owner, uint32_t bytes)
{
    SsdCommand *cmd = owner;

    cmd->awaited -= bytes;
    if (!cmd->awaited) {
        write_data(cmd);
    }
}

static void read_sources(SsdCommand *cmd)
{
    g_autoptr(GArray) sources = g_steal_pointer(&cmd->sources);

    /* One byte more than is being read, until all reads have been asked for. */
    cmd->awaited = 1;
    for (guint i = 0; sources && i < sources->len; i++) {
        const SsdExtent *source = &g_array_index(sources, SsdExtent, i);
        SsdZone *zone = cmd->ssd->zones.zone_of[source->nsid];

        if (zone) {
            cmd->awaited += source->bytes;
            ssd_zone_read(zone, source, source_read, cmd);
        }
    }
    source_read(cmd, 1);
}

/* The data of SSD_OTHER crosses the link: first the host's, then its own. */
static void exchange_data(SsdEvent *event)
{
    SsdCommand *cmd = command_of(event);
    Ssd *ssd = cmd->ssd;
    SsdPipe *pipe = cmd->from_host ? &ssd->from_host : &ssd->to_host;
    uint64_t *bytes = cmd->from_host ? &cmd->from_host : &cmd->to_host;

    end_stage(cmd, SSD_STAGE_LINK);
    if (!*bytes) {
        complete(cmd);
        return;
    }
    continue_at(cmd, ssd_pipe_send(pipe, ssd->common.agenda.now, *bytes),
                exchange_data);
    *bytes = 0;
}

static void firmware_done(SsdEvent *event)
{
    SsdCommand *cmd = command_of(event);
    Ssd *ssd = cmd->ssd;

    end_stage(cmd, SSD_STAGE_FIRMWARE);
    switch (cmd->opcode) {
    case SSD_READ:
        cmd->awaited = cmd->extent.bytes;
        ssd_zone_read(cmd->zone, &cmd->extent, part_read, cmd);
        break;
    case SSD_WRITE:
        continue_at(cmd, ssd_pipe_send(&ssd->from_host, ssd->common.agenda.now,
                                       cmd->extent.bytes + cmd->metadata),
                    received_from_host);
        break;
    case SSD_COPY:
        read_sources(cmd);
        break;
    case SSD_FLUSH:
        if (is_cache_safe(&ssd->common.config)) {
            complete(cmd);
        } else {
            flush(cmd);
        }
        break;
    case SSD_ZNS_RESET:
    case SSD_ZNS_FINISH:
        if (cmd->zns_request) {
            ssd_zns_start(g_steal_pointer(&cmd->zns_request), flash_done, cmd);
        } else {
            complete(cmd);
        }
        break;
    case SSD_OTHER:
        cmd->parked = cmd->asleep;
        if (!cmd->asleep) {
            exchange_data(event);
        }
        break;
    }
}

void ssd_wake(SsdCommand *cmd, int64_t now)
{
    if (cmd->parked) {
        continue_at(cmd, now, firmware_done);
    }
    cmd->asleep = cmd->parked = false;
}

static void wake_engine(Ssd *ssd, int64_t now);

static void admit(SsdCommand *cmd)
{
    Ssd *ssd = cmd->ssd;

    end_stage(cmd, SSD_STAGE_BUFFER);
    continue_at(cmd, ssd_firmware_run(&ssd->firmware, cmd,
                                      ssd->common.agenda.now), firmware_done);
}

/* Stop or resume the fetching that @cmd holds up while it lacks room. */
static void set_stalled(SsdCommand *cmd, bool stalled)
{
    Ssd *ssd = cmd->ssd;
    const SsdConfig *c = &ssd->common.config;

    if (c->backlog == SSD_BACKLOG_IN_DRIVE) {
        return;
    }
    if (c->isolation == SSD_SHARED) {
        ssd->engine_stalled = stalled;
    } else {
        ssd_arbiter_hold(&ssd->arbiter, cmd->sq, stalled);
    }
}

static void release_buffer(SsdZone *zone, bool write, uint64_t bytes)
{
    SsdBuffer *buffer = &zone->buffer_owner->buffer;
    SsdBufferClaim *claim;

    ssd_buffer_release(buffer, write, bytes);
    while ((claim = ssd_buffer_admit(buffer))) {
        SsdCommand *cmd = container_of(claim, SsdCommand, claim);

        admit(cmd);
        set_stalled(cmd, false);
        wake_engine(cmd->ssd, cmd->ssd->common.agenda.now);
    }
}

static void cache_released(void *zone, uint32_t bytes)
{
    release_buffer(zone, true, bytes);
}

/* Returns whether @cmd has got its room at once. */
static bool request_buffer(SsdCommand *cmd)
{
    const SsdConfig *c = &cmd->ssd->common.config;
    SsdZone *zone = cmd->zone;
    SsdBuffer *buffer = &zone->buffer_owner->buffer;

    ssd_zones_use(&cmd->ssd->zones, zone);
    cmd->claim.write = cmd->opcode != SSD_READ;
    cmd->claim.bytes = cmd->claim.write && !cmd->zns_request ?
                       ssd_cache_footprint(c, &cmd->extent) : cmd->extent.bytes;
    ssd_buffer_request(buffer, &cmd->claim);

    /* No room has become free, so no earlier claim can be the one admitted. */
    if (ssd_buffer_admit(buffer)) {
        return true;
    }
    zone->figures[SSD_FIGURE_BUFFER_WAITS] += cmd->claim.write ||
                                              !c->read_buffer_size;
    return false;
}

static void decomposed(SsdEvent *event)
{
    SsdCommand *cmd = command_of(event);
    Ssd *ssd = cmd->ssd;

    end_stage(cmd, SSD_STAGE_FETCH);
    if (!cmd->extent.bytes || request_buffer(cmd)) {
        admit(cmd);
    } else {
        set_stalled(cmd, true);
    }
    ssd->engine_busy = false;
    wake_engine(ssd, ssd->common.agenda.now);
}

/* Returns NULL for a command that changes no ZNS zone. */
static SsdZnsRequest *enqueue_at_zns(const SsdCommand *cmd)
{
    const SsdExtent *selected = cmd->select_all ? NULL : &cmd->extent;
    SsdZns *zns = cmd->zone->zns;

    switch (cmd->opcode) {
    case SSD_WRITE:
    case SSD_COPY:
        return ssd_zns_enqueue(zns, SSD_ZNS_DO_WRITE, &cmd->extent);
    case SSD_ZNS_RESET:
        return ssd_zns_enqueue(zns, SSD_ZNS_DO_RESET, selected);
    case SSD_ZNS_FINISH:
        return ssd_zns_enqueue(zns, SSD_ZNS_DO_FINISH, selected);
    default:
        return NULL;
    }
}

static void arbitrate(SsdEvent *event)
{
    Ssd *ssd = container_of(event, Ssd, arbitration);
    SsdCommand *cmd = QSLIST_FIRST(&ssd->free_slots);
    int64_t now = ssd->common.agenda.now;
    uint64_t units;

    /* The queue that woke the engine may have been deleted since. */
    if (!ssd_arbiter_has_work(&ssd->arbiter)) {
        ssd->engine_busy = false;
        return;
    }

    QSLIST_REMOVE_HEAD(&ssd->free_slots, next_free);
    if (!ssd->used_slots++) {
        ssd->busy_since = now;
    }
    *cmd = (SsdCommand) {
        .ssd = ssd,
        .sq = ssd_arbiter_take(&ssd->arbiter),
        .submitted = now,
    };
    ssd_arbiter_set_ready(&ssd->arbiter, cmd->sq,
                          ssd->ops->fetch(ssd->opaque, cmd));
    cmd->zone = ssd->zones.zone_of[cmd->extent.nsid];
    assert(cmd->zone || !cmd->extent.bytes);
    if (cmd->zone && cmd->zone->zns) {
        cmd->zns_request = enqueue_at_zns(cmd);
    }

    /* On a wall clock the model can run late, and see the future. */
    cmd->stage_began = MIN(cmd->submitted, now);
    end_stage(cmd, SSD_STAGE_QUEUE);

    units = DIV_ROUND_UP(cmd->extent.bytes, SSD_UNIT);
    continue_at(cmd, now + ssd->common.config.fetch_ns +
                units * ssd->common.config.fetch_per_4k_ns, decomposed);
}

static void wake_engine(Ssd *ssd, int64_t now)
{
    if (!ssd->engine_busy && !ssd->engine_stalled &&
        !QSLIST_EMPTY(&ssd->free_slots) &&
        ssd_arbiter_has_work(&ssd->arbiter)) {
        ssd->engine_busy = true;
        ssd_agenda_add(&ssd->common.agenda, &ssd->arbitration, now, arbitrate);
    }
}

void ssd_retire(SsdCommand *cmd, bool posted, int64_t now)
{
    Ssd *ssd = cmd->ssd;
    SsdQueueCounters *counters = &ssd->counters[cmd->sq];

    end_stage_at(cmd, SSD_STAGE_COMPLETION, now);
    if (posted) {
        counters->reads += cmd->opcode == SSD_READ;
        counters->writes += cmd->opcode == SSD_WRITE;
        counters->others += cmd->opcode != SSD_READ && cmd->opcode != SSD_WRITE;
        counters->bytes += cmd->opcode == SSD_COPY ? 0 : cmd->extent.bytes;
        for (int stage = 0; stage < SSD_STAGES; stage++) {
            counters->stage_ns[stage] += cmd->stage_ns[stage];
        }
    }
    ssd_arbiter_give_back(&ssd->arbiter, cmd->sq);
    QSLIST_INSERT_HEAD(&ssd->free_slots, cmd, next_free);
    if (!--ssd->used_slots) {
        ssd->busy_ns += now - ssd->busy_since;
    }
    wake_engine(ssd, now);
}

void ssd_set_ready(Ssd *ssd, uint16_t sq, bool ready, int64_t now)
{
    ssd_arbiter_set_ready(&ssd->arbiter, sq, ready);
    wake_engine(ssd, now);
}

SsdArbiter *ssd_arbiter(Ssd *ssd)
{
    return &ssd->arbiter;
}

SsdZones *ssd_zones(Ssd *ssd)
{
    return &ssd->zones;
}

int64_t ssd_next_event(const Ssd *ssd)
{
    return ssd_agenda_next(&ssd->common.agenda);
}

void ssd_advance(Ssd *ssd, int64_t now)
{
    ssd_agenda_run(&ssd->common.agenda, now);
}

const SsdQueueCounters *ssd_queue_counters(const Ssd *ssd, uint16_t sq)
{
    return &ssd->counters[sq];
}

const SsdCommon *ssd_common(const Ssd *ssd)
{
    return &ssd->common;
}

int64_t ssd_busy_ns(const Ssd *ssd, int64_t now)
{
    return ssd->busy_ns + (ssd->used_slots ? now - ssd->busy_since : 0);
}

Ssd *ssd_new(const SsdConfig *config, const SsdNamespace *namespaces,
             const SsdOps *ops, void *opaque, Error **errp)
{
    Ssd *ssd = g_new0(Ssd, 1);

    ssd->common.config = *config;
    ssd->common.nand = ssd_nand_new(&ssd->common);
    if (!ssd_zones_init(&ssd->zones, &ssd->common, namespaces, cache_released,
                        errp)) {
        ssd_free(ssd);
        return NULL;
    }
    /* Preconditioning does not count. */
    memset(ssd->common.counters, 0, sizeof(ssd->common.counters));

    ssd->ops = ops;
    ssd->opaque = opaque;
    ssd->firmware.config = &ssd->common.config;
    ssd->arbiter.burst = config->arbitration_burst;
    ssd->arbiter.cap = config->commands_per_queue;
    ssd->arbiter.classes[SSD_HIGH].weight = config->high_weight;
    ssd->arbiter.classes[SSD_MEDIUM].weight = config->medium_weight;
    ssd->arbiter.classes[SSD_LOW].weight = config->low_weight;
    ssd->to_host.mb_per_s = ssd->from_host.mb_per_s = config->link_mb_per_s;

    ssd->slots = g_new0(SsdCommand, config->command_slots);
    for (uint32_t i = 0; i < config->command_slots; i++) {
        QSLIST_INSERT_HEAD(&ssd->free_slots, &ssd->slots[i], next_free);
    }
    return ssd;
}

/* No queue may be ready.  What is in progress runs to its end first. */
void ssd_free(Ssd *ssd)
{
    ssd_advance(ssd, SSD_NEVER);
    ssd_zones_destroy(&ssd->zones);
    ssd_nand_free(ssd->common.nand);
    ssd_agenda_destroy(&ssd->common.agenda);
    g_free(ssd->slots);
    g_free(ssd);
}
