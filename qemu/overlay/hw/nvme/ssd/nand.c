/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: channels and dies
 *
 * A die does one thing at a time, and needs its channel only to move data:
 *
 *     read:     sense the page  | wait for the channel | transfer
 *     program:  wait for the channel | transfer | program the page
 *
 * A free die takes the oldest waiting read, and a program only if there is no
 * read.  So a read waits for at most one program.
 */

#include "qemu/osdep.h"
#include "nand.h"

struct SsdDie {
    SsdNand *nand;
    SsdPipe *channel;
    SsdNandOp *op;      /* in progress */
    SsdEvent event;
    QSIMPLEQ_HEAD(, SsdNandOp) waiting[SSD_NAND_KINDS];
};

static void start_next(SsdDie *die);

static int64_t transfer(SsdDie *die)
{
    return ssd_pipe_send(die->channel, die->nand->agenda->now, die->op->bytes);
}

static void finished(SsdEvent *event)
{
    SsdDie *die = container_of(event, SsdDie, event);
    SsdNandOp *op = die->op;

    start_next(die);
    op->done(op);
}

static void sensed(SsdEvent *event)
{
    SsdDie *die = container_of(event, SsdDie, event);

    ssd_agenda_add(die->nand->agenda, event, transfer(die), finished);
}

static void start_next(SsdDie *die)
{
    const SsdConfig *c = die->nand->config;
    SsdAgenda *agenda = die->nand->agenda;

    die->op = NULL;
    for (int kind = 0; kind < SSD_NAND_KINDS && !die->op; kind++) {
        die->op = QSIMPLEQ_FIRST(&die->waiting[kind]);
    }
    if (!die->op) {
        return;
    }
    QSIMPLEQ_REMOVE_HEAD(&die->waiting[die->op->kind], next);

    if (die->op->kind == SSD_NAND_READ) {
        ssd_agenda_add(agenda, &die->event, agenda->now + c->page_read_ns,
                       sensed);
    } else {
        ssd_agenda_add(agenda, &die->event, transfer(die) + c->page_program_ns,
                       finished);
    }
}

void ssd_nand_submit(SsdNand *nand, uint32_t index, SsdNandOp *op)
{
    SsdDie *die = &nand->dies[index];

    QSIMPLEQ_INSERT_TAIL(&die->waiting[op->kind], op, next);
    if (!die->op) {
        start_next(die);
    }
}

void ssd_nand_init(SsdNand *nand, const SsdConfig *config, SsdAgenda *agenda)
{
    nand->config = config;
    nand->agenda = agenda;
    nand->nr_dies = config->channels * config->dies_per_channel;
    nand->channels = g_new0(SsdPipe, config->channels);
    nand->dies = g_new0(SsdDie, nand->nr_dies);

    for (uint32_t i = 0; i < nand->nr_dies; i++) {
        SsdDie *die = &nand->dies[i];

        die->nand = nand;
        die->channel = &nand->channels[i % config->channels];
        die->channel->mb_per_s = config->channel_mb_per_s;
        for (int kind = 0; kind < SSD_NAND_KINDS; kind++) {
            QSIMPLEQ_INIT(&die->waiting[kind]);
        }
    }
}

void ssd_nand_destroy(SsdNand *nand)
{
    g_free(nand->dies);
    g_free(nand->channels);
}
