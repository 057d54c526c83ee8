/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: channels and dies
 *
 * A die does one thing at a time, and needs its channel only to move data:
 *
 *     read:     sense the page | wait for the channel | transfer
 *     program:  wait for the channel | transfer | program the page
 *     erase:    erase the block
 *
 * A free die takes the oldest read that somebody is waiting for, and otherwise
 * the oldest of everything else.  So a read waits for at most one program or
 * erase.  With suspension it need not wait for that either: the die pauses,
 * which takes a while, serves all the reads there are, and goes on where it
 * was.  Each operation is suspended only so many times, or it would never end.
 */

#include "qemu/osdep.h"
#include "qemu/queue.h"
#include "nand.h"
#include "pipe.h"

typedef struct Op {
    SsdNandKind kind;
    uint32_t bytes;
    SsdDoneFn *done;
    void *owner;
    uint32_t suspensions_left;
    int64_t ns_left;            /* of a program or erase */
    QSIMPLEQ_ENTRY(Op) next;
} Op;

typedef struct Die {
    SsdCommon *common;
    SsdPipe *channel;
    QSIMPLEQ_HEAD(, Op) reads, others;
    Op *op;                     /* in progress */
    Op *suspended;
    SsdEvent event;
    bool busy;
    int64_t busy_since, busy_ns;
} Die;

struct SsdNand {
    SsdPipe *channels;
    Die *dies;
    uint32_t nr_dies;
};

static void start_next(SsdEvent *event);

static int64_t now(const Die *die)
{
    return die->common->agenda.now;
}

static void continue_at(Die *die, int64_t time, SsdEventFn *fn)
{
    ssd_agenda_add(&die->common->agenda, &die->event, time, fn);
}

static int64_t transfer(Die *die)
{
    uint32_t bytes = die->op->bytes;

    return bytes ? ssd_pipe_send(die->channel, now(die), bytes) : now(die);
}

static void finished(SsdEvent *event)
{
    g_autofree Op *op = container_of(event, Die, event)->op;

    start_next(event);
    if (op->done) {
        op->done(op->owner);
    }
}

static void sensed(SsdEvent *event)
{
    Die *die = container_of(event, Die, event);

    continue_at(die, transfer(die), finished);
}

static void start_next(SsdEvent *event)
{
    Die *die = container_of(event, Die, event);

    if (!QSIMPLEQ_EMPTY(&die->reads)) {
        die->op = QSIMPLEQ_FIRST(&die->reads);
        QSIMPLEQ_REMOVE_HEAD(&die->reads, next);
    } else if (die->suspended) {
        die->op = g_steal_pointer(&die->suspended);
    } else if (!QSIMPLEQ_EMPTY(&die->others)) {
        die->op = QSIMPLEQ_FIRST(&die->others);
        QSIMPLEQ_REMOVE_HEAD(&die->others, next);
    } else {
        die->op = NULL;
        die->busy = false;
        die->busy_ns += now(die) - die->busy_since;
        return;
    }

    if (die->op->kind < SSD_NAND_PROGRAM) {
        continue_at(die, now(die) + die->common->config.page_read_ns, sensed);
    } else {
        continue_at(die, transfer(die) + die->op->ns_left, finished);
        die->op->bytes = 0;
    }
}

static void try_suspend(Die *die)
{
    int64_t end = die->event.time, takes = die->common->config.suspend_ns;
    int64_t stop;

    if (!die->op || !die->op->suspensions_left) {
        return;
    }
    /* A transfer is not interrupted. */
    stop = MAX(now(die), end - die->op->ns_left);
    if (stop + takes >= end) {
        return;
    }

    die->common->counters[SSD_SUSPENSIONS]++;
    die->op->suspensions_left--;
    die->op->ns_left = end - stop;
    die->suspended = g_steal_pointer(&die->op);
    ssd_agenda_remove(&die->common->agenda, &die->event);
    continue_at(die, stop + takes, start_next);
}

void ssd_nand_submit(SsdNand *nand, uint32_t index, SsdNandKind kind,
                     uint32_t bytes, SsdDoneFn *done, void *owner)
{
    Die *die = &nand->dies[index];
    const SsdConfig *c = &die->common->config;
    Op *op = g_new(Op, 1);

    *op = (Op) { .kind = kind, .bytes = bytes, .done = done, .owner = owner };
    if (kind == SSD_NAND_PROGRAM) {
        op->ns_left = c->page_program_ns;
        op->suspensions_left = c->program_suspensions;
    } else if (kind == SSD_NAND_ERASE) {
        op->ns_left = c->block_erase_ns;
        op->suspensions_left = c->erase_suspensions;
    }

    if (kind == SSD_NAND_READ) {
        QSIMPLEQ_INSERT_TAIL(&die->reads, op, next);
        try_suspend(die);
    } else {
        QSIMPLEQ_INSERT_TAIL(&die->others, op, next);
    }
    if (!die->busy) {
        die->busy = true;
        die->busy_since = now(die);
        start_next(&die->event);
    }
}

uint32_t ssd_nand_dies(const SsdNand *nand)
{
    return nand->nr_dies;
}

int64_t ssd_nand_busy_ns(const SsdNand *nand, uint32_t index, int64_t time)
{
    const Die *die = &nand->dies[index];

    return die->busy_ns + (die->busy ? time - die->busy_since : 0);
}

SsdNand *ssd_nand_new(SsdCommon *common)
{
    const SsdConfig *c = &common->config;
    SsdNand *nand = g_new0(SsdNand, 1);

    nand->nr_dies = c->channels * c->chips_per_channel * c->dies_per_chip;
    nand->channels = g_new0(SsdPipe, c->channels);
    nand->dies = g_new0(Die, nand->nr_dies);

    for (uint32_t i = 0; i < nand->nr_dies; i++) {
        Die *die = &nand->dies[i];

        die->common = common;
        die->channel = &nand->channels[i % c->channels];
        die->channel->mb_per_s = c->channel_mb_per_s;
        QSIMPLEQ_INIT(&die->reads);
        QSIMPLEQ_INIT(&die->others);
    }
    return nand;
}

void ssd_nand_free(SsdNand *nand)
{
    g_free(nand->dies);
    g_free(nand->channels);
    g_free(nand);
}
