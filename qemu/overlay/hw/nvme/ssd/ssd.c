/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: the life of a command
 *
 *     read:   SQ, fetch, buffer, firmware, flash, link, CQ
 *     write:  SQ, fetch, buffer, firmware, link, (flash, if FUA), CQ
 *
 * One engine fetches and decomposes commands, one at a time, and needs a free
 * command slot to begin.  It then holds on to the command until the buffer has
 * room for its data.  That is the back-pressure which keeps the backlog in the
 * SQs, where the host's choice of queue matters.  A read gives up its room when
 * it has crossed the link; a write completes once it is in the buffer, and
 * gives up its room when it has been programmed.
 *
 * With the default parameters, a 4 KiB read on an idle drive takes
 *
 *     fetch 500 + 150, firmware 20000, sense 50000,
 *     channel 4096 B / 800 MB/s = 5120, link 4096 B / 4000 MB/s = 1024
 *
 * or 76794 ns.
 */

#include "qemu/osdep.h"
#include "arbiter.h"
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

struct Ssd {
    SsdConfig config;
    const SsdOps *ops;
    void *opaque;
    SsdAgenda agenda;

    SsdArbiter arbiter;
    SsdEvent arbitration;
    bool engine_busy;
    SsdCommand *stalled;    /* holds the engine, waiting for the buffer */

    SsdCommand *slots;
    QSLIST_HEAD(, SsdCommand) free_slots;
    uint64_t buffer_free;

    SsdPipe to_host, from_host;
    SsdFtl *ftl;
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
    end_stage_at(cmd, stage, cmd->ssd->agenda.now);
}

static void continue_at(SsdCommand *cmd, int64_t time, SsdEventFn *fn)
{
    ssd_agenda_add(&cmd->ssd->agenda, &cmd->event, time, fn);
}

static void complete(SsdCommand *cmd)
{
    cmd->ssd->ops->complete(cmd->ssd->opaque, cmd);
}

static void try_admit(Ssd *ssd);

static void release_buffer(void *opaque, uint32_t bytes)
{
    Ssd *ssd = opaque;

    ssd->buffer_free += bytes;
    try_admit(ssd);
}

static void sent_to_host(SsdEvent *event)
{
    SsdCommand *cmd = command_of(event);

    end_stage(cmd, SSD_STAGE_LINK);
    release_buffer(cmd->ssd, cmd->extent.bytes);
    complete(cmd);
}

static void part_read(void *owner, uint32_t bytes)
{
    SsdCommand *cmd = owner;
    Ssd *ssd = cmd->ssd;
    int64_t sent = ssd_pipe_send(&ssd->to_host, ssd->agenda.now, bytes);

    cmd->unread -= bytes;
    if (!cmd->unread) {
        end_stage(cmd, SSD_STAGE_FLASH);
        continue_at(cmd, sent, sent_to_host);
    }
}

static void flushed(void *owner)
{
    end_stage(owner, SSD_STAGE_FLASH);
    complete(owner);
}

static void received_from_host(SsdEvent *event)
{
    SsdCommand *cmd = command_of(event);

    end_stage(cmd, SSD_STAGE_LINK);
    ssd_ftl_write(cmd->ssd->ftl, &cmd->extent);
    if (cmd->fua) {
        ssd_ftl_flush(cmd->ssd->ftl, cmd);
    } else {
        complete(cmd);
    }
}

static void firmware_done(SsdEvent *event)
{
    SsdCommand *cmd = command_of(event);
    Ssd *ssd = cmd->ssd;

    end_stage(cmd, SSD_STAGE_FIRMWARE);
    switch (cmd->opcode) {
    case SSD_READ:
        cmd->unread = cmd->extent.bytes;
        ssd_ftl_read(ssd->ftl, &cmd->extent, cmd);
        break;
    case SSD_WRITE:
        continue_at(cmd, ssd_pipe_send(&ssd->from_host, ssd->agenda.now,
                                       cmd->extent.bytes), received_from_host);
        break;
    case SSD_FLUSH:
        ssd_ftl_flush(ssd->ftl, cmd);
        break;
    case SSD_OTHER:
        complete(cmd);
        break;
    }
}

static void decomposed(SsdEvent *event)
{
    SsdCommand *cmd = command_of(event);

    end_stage(cmd, SSD_STAGE_FETCH);
    cmd->ssd->stalled = cmd;
    try_admit(cmd->ssd);
}

static void arbitrate(SsdEvent *event)
{
    Ssd *ssd = container_of(event, Ssd, arbitration);
    SsdCommand *cmd = QSLIST_FIRST(&ssd->free_slots);
    int64_t now = ssd->agenda.now;
    uint64_t units;

    /* The queue that woke the engine may have been deleted since. */
    if (!ssd_arbiter_has_work(&ssd->arbiter)) {
        ssd->engine_busy = false;
        return;
    }

    QSLIST_REMOVE_HEAD(&ssd->free_slots, next_free);
    *cmd = (SsdCommand) {
        .ssd = ssd,
        .sq = ssd_arbiter_take(&ssd->arbiter),
        .submitted = now,
    };
    ssd_arbiter_set_ready(&ssd->arbiter, cmd->sq,
                          ssd->ops->fetch(ssd->opaque, cmd));

    /* On a wall clock the model can run late, and see the future. */
    cmd->stage_began = MIN(cmd->submitted, now);
    end_stage(cmd, SSD_STAGE_QUEUE);

    units = DIV_ROUND_UP(cmd->extent.bytes, SSD_UNIT);
    continue_at(cmd, now + ssd->config.fetch_ns +
                units * ssd->config.fetch_per_4k_ns, decomposed);
}

static void wake_engine(Ssd *ssd, int64_t now)
{
    if (!ssd->engine_busy && !QSLIST_EMPTY(&ssd->free_slots) &&
        ssd_arbiter_has_work(&ssd->arbiter)) {
        ssd->engine_busy = true;
        ssd_agenda_add(&ssd->agenda, &ssd->arbitration, now, arbitrate);
    }
}

static void try_admit(Ssd *ssd)
{
    SsdCommand *cmd = ssd->stalled;
    int64_t now = ssd->agenda.now;

    if (!cmd || cmd->extent.bytes > ssd->buffer_free) {
        return;
    }
    ssd->buffer_free -= cmd->extent.bytes;
    end_stage(cmd, SSD_STAGE_BUFFER);
    continue_at(cmd, now + (cmd->opcode == SSD_READ ?
                            ssd->config.read_firmware_ns :
                            ssd->config.write_firmware_ns), firmware_done);

    ssd->stalled = NULL;
    ssd->engine_busy = false;
    wake_engine(ssd, now);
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
        counters->bytes += cmd->extent.bytes;
        for (int stage = 0; stage < SSD_STAGES; stage++) {
            counters->stage_ns[stage] += cmd->stage_ns[stage];
        }
    }
    ssd_arbiter_give_back(&ssd->arbiter, cmd->sq);
    QSLIST_INSERT_HEAD(&ssd->free_slots, cmd, next_free);
    wake_engine(ssd, now);
}

void ssd_set_ready(Ssd *ssd, uint16_t sq, bool ready, int64_t now)
{
    ssd_arbiter_set_ready(&ssd->arbiter, sq, ready);
    wake_engine(ssd, now);
}

void ssd_set_burst(Ssd *ssd, uint32_t burst)
{
    ssd->arbiter.burst = burst;
}

int64_t ssd_next_event(const Ssd *ssd)
{
    return ssd_agenda_next(&ssd->agenda);
}

void ssd_advance(Ssd *ssd, int64_t now)
{
    ssd_agenda_run(&ssd->agenda, now);
}

const SsdQueueCounters *ssd_queue_counters(const Ssd *ssd, uint16_t sq)
{
    return &ssd->counters[sq];
}

Ssd *ssd_new(const SsdConfig *config, const SsdOps *ops, void *opaque)
{
    static const SsdFtlOps ftl_ops = {
        .read = part_read,
        .flushed = flushed,
        .released = release_buffer,
    };
    Ssd *ssd = g_new0(Ssd, 1);

    ssd->config = *config;
    ssd->ops = ops;
    ssd->opaque = opaque;
    ssd->arbiter.burst = config->arbitration_burst;
    ssd->arbiter.cap = config->commands_per_queue;
    ssd->buffer_free = config->buffer_size;
    ssd->to_host.mb_per_s = ssd->from_host.mb_per_s = config->link_mb_per_s;
    ssd->ftl = ssd_ftl_new(&ssd->config, &ssd->agenda, &ftl_ops, ssd);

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
    ssd_ftl_free(ssd->ftl);
    ssd_agenda_destroy(&ssd->agenda);
    g_free(ssd->slots);
    g_free(ssd);
}
