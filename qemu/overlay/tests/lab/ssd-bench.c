/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A host for the SSD model in unit tests: queues of commands, and a clock
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "ssd-bench.h"

SsdConfig bench_config(void)
{
    SsdConfig config = { .queues = SSD_MAX_QUEUES, .max_transfer = 128 * 1024 };

    ssd_config_init(&config);
    return config;
}

static bool fetch(void *opaque, SsdCommand *cmd)
{
    Bench *b = opaque;
    Io *io = g_queue_pop_head(&b->sqs[cmd->sq]);

    io->fetched = b->now;
    g_string_append_printf(b->fetch_order, "%d ", cmd->sq);
    cmd->opcode = io->opcode;
    cmd->extent = io->extent;
    cmd->fua = io->fua;
    cmd->submitted = io->submitted;
    cmd->opaque = io;
    return !g_queue_is_empty(&b->sqs[cmd->sq]);
}

static void complete(void *opaque, SsdCommand *cmd)
{
    Bench *b = opaque;
    Io *io = cmd->opaque;

    g_assert_cmpint(io->completed, ==, -1);
    io->completed = b->now;
    memcpy(io->stage_ns, cmd->stage_ns, sizeof(io->stage_ns));
    ssd_retire(cmd, true, b->now);
}

Bench *bench_new(const SsdConfig *config)
{
    static const SsdOps ops = { .fetch = fetch, .complete = complete };
    Bench *b = g_new0(Bench, 1);

    ssd_config_check(config, &error_abort);
    b->ssd = ssd_new(config, &ops, b);
    b->ios = g_ptr_array_new_with_free_func(g_free);
    b->fetch_order = g_string_new("");
    return b;
}

void bench_free(Bench *b)
{
    bench_run(b, SSD_NEVER);
    ssd_free(b->ssd);
    g_ptr_array_unref(b->ios);
    g_string_free(b->fetch_order, true);
    g_free(b);
}

Io *bench_submit(Bench *b, uint16_t sq, SsdOpcode opcode, uint64_t offset,
                 uint64_t bytes)
{
    Io *io = g_new(Io, 1);

    *io = (Io) {
        .sq = sq,
        .opcode = opcode,
        .extent = { .nsid = 1, .offset = offset, .bytes = bytes },
        .submitted = b->now,
        .fetched = -1,
        .completed = -1,
    };
    g_ptr_array_add(b->ios, io);
    g_queue_push_tail(&b->sqs[sq], io);
    ssd_set_ready(b->ssd, sq, true, b->now);
    return io;
}

void bench_run(Bench *b, int64_t until)
{
    int64_t next;

    while ((next = ssd_next_event(b->ssd)) != SSD_NEVER && next <= until) {
        b->now = next;
        ssd_advance(b->ssd, next);
    }
    if (until != SSD_NEVER) {
        b->now = until;
    }
}
