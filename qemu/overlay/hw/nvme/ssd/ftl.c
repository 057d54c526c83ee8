/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: from logical addresses to flash operations
 *
 * This translation keeps no map.  Reads find their data where a sequential
 * fill would have put it, a page on each die in turn.  Writes are packed into
 * pages as they come and go to each die in turn, and there is always room, so
 * nothing is ever collected.
 */

#include "qemu/osdep.h"
#include "ftl.h"

typedef struct Read {
    SsdNandOp op;
    SsdFtl *ftl;
    void *owner;
} Read;

/* An entry of the write log: a page being programmed, or a flush behind it. */
typedef struct Logged {
    SsdNandOp op;
    SsdFtl *ftl;
    uint32_t payload;
    void *flush_owner;
    QTAILQ_ENTRY(Logged) next;
} Logged;

struct SsdFtl {
    const SsdConfig *config;
    const SsdFtlOps *ops;
    void *opaque;
    SsdNand nand;

    uint32_t open_bytes;    /* in the page that is being filled */
    uint32_t next_die;
    QTAILQ_HEAD(, Logged) log;
};

static void read_done(SsdNandOp *op)
{
    g_autofree Read *read = container_of(op, Read, op);

    read->ftl->ops->read(read->owner, op->bytes);
}

void ssd_ftl_read(SsdFtl *ftl, const SsdExtent *extent, void *owner)
{
    uint32_t page_size = ftl->config->page_size;
    uint64_t end = extent->offset + extent->bytes;

    for (uint64_t at = extent->offset; at < end;) {
        uint64_t page = at / page_size;
        uint32_t bytes = MIN((page + 1) * page_size, end) - at;
        Read *read = g_new(Read, 1);

        *read = (Read) {
            .op = { .kind = SSD_NAND_READ, .bytes = bytes, .done = read_done },
            .ftl = ftl,
            .owner = owner,
        };
        ssd_nand_submit(&ftl->nand,
                        (page + extent->nsid - 1) % ftl->nand.nr_dies,
                        &read->op);
        at += bytes;
    }
}

static void finish_flushes(SsdFtl *ftl)
{
    while (!QTAILQ_EMPTY(&ftl->log) && QTAILQ_FIRST(&ftl->log)->flush_owner) {
        g_autofree Logged *flush = QTAILQ_FIRST(&ftl->log);

        QTAILQ_REMOVE(&ftl->log, flush, next);
        ftl->ops->flushed(flush->flush_owner);
    }
}

static void program_done(SsdNandOp *op)
{
    g_autofree Logged *page = container_of(op, Logged, op);
    SsdFtl *ftl = page->ftl;

    QTAILQ_REMOVE(&ftl->log, page, next);
    ftl->ops->released(ftl->opaque, page->payload);
    finish_flushes(ftl);
}

static void program(SsdFtl *ftl, uint32_t payload)
{
    Logged *page = g_new(Logged, 1);

    *page = (Logged) {
        .op.kind = SSD_NAND_PROGRAM,
        .op.bytes = ftl->config->page_size,
        .op.done = program_done,
        .ftl = ftl,
        .payload = payload,
    };
    ftl->open_bytes -= payload;
    QTAILQ_INSERT_TAIL(&ftl->log, page, next);
    ssd_nand_submit(&ftl->nand, ftl->next_die, &page->op);
    ftl->next_die = (ftl->next_die + 1) % ftl->nand.nr_dies;
}

void ssd_ftl_write(SsdFtl *ftl, const SsdExtent *extent)
{
    ftl->open_bytes += extent->bytes;
    while (ftl->open_bytes >= ftl->config->page_size) {
        program(ftl, ftl->config->page_size);
    }
}

void ssd_ftl_flush(SsdFtl *ftl, void *owner)
{
    Logged *flush = g_new0(Logged, 1);

    if (ftl->open_bytes) {
        program(ftl, ftl->open_bytes);
    }
    flush->flush_owner = owner;
    QTAILQ_INSERT_TAIL(&ftl->log, flush, next);
    finish_flushes(ftl);
}

SsdFtl *ssd_ftl_new(const SsdConfig *config, SsdAgenda *agenda,
                    const SsdFtlOps *ops, void *opaque)
{
    SsdFtl *ftl = g_new0(SsdFtl, 1);

    ftl->config = config;
    ftl->ops = ops;
    ftl->opaque = opaque;
    ssd_nand_init(&ftl->nand, config, agenda);
    QTAILQ_INIT(&ftl->log);
    return ftl;
}

void ssd_ftl_free(SsdFtl *ftl)
{
    ssd_nand_destroy(&ftl->nand);
    g_free(ftl);
}
