/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: garbage collection and wear levelling
 *
 * Each lane collects on its own, whenever its free space is below the high
 * watermark.  It takes the block with the fewest live units, reads it row by
 * row, programs what is live into another block of the lane, and erases it.
 *
 * The host may use free space down to the low watermark.  Each stale unit that
 * collection passes counts as free at once, though its block is erased only
 * later.  Under pressure the host so gets a row for each row's worth of garbage
 * found, and does not stop for a whole block.  A low watermark of two blocks
 * covers the difference: at most one block is promised but not yet erased, and
 * at most one more is tied up in the other frontier.
 *
 * A drive that collects in bursts does stop the host.  Once no lane has room,
 * it takes no row until a whole burst is free.  Its writers so alternate
 * between full speed and long stalls.
 *
 * A block of data that never changes would never be collected, and never wear.
 * When it lags the most worn block by more than the gap, it is the next victim.
 */

#include "qemu/osdep.h"
#include "ftl-internal.h"
#include "nand.h"

static void next_row(void *owner);

static void submit(SsdLane *lane, SsdNandKind kind, uint32_t units,
                   SsdDoneFn *done)
{
    SsdCommon *common = lane->ftl->common;

    /* Copy-back leaves the data in the die. */
    ssd_nand_submit(common->nand, lane->die, kind, common->config.copy_back ?
                    0 : units * common->config.mapping_size, done, lane);
}

void ssd_lane_read(SsdLane *lane, uint32_t units, SsdDoneFn *done)
{
    submit(lane, SSD_NAND_BACKGROUND_ROW_READ, units, done);
}

void ssd_lane_program(SsdLane *lane, SsdDoneFn *done)
{
    SsdCommon *common = lane->ftl->common;
    uint32_t units = lane->ftl->geometry.row_units;

    common->counters[SSD_FLASH_BYTES] += units * common->config.mapping_size;
    submit(lane, SSD_NAND_PROGRAM, units, done);
}

static bool choose_victim(SsdLane *lane)
{
    SsdFtl *ftl = lane->ftl;
    SsdCommon *common = ftl->common;
    const SsdGeometry *g = &ftl->geometry;
    uint32_t least_live = g->block_units, victim = 0;
    uint32_t least_worn = UINT32_MAX, coldest = 0, most_worn = 0;

    for (uint32_t i = lane->first_block; i < lane->first_block + g->blocks;
         i++) {
        most_worn = MAX(most_worn, ftl->blocks[i].erases);
        if (ftl->blocks[i].state != SSD_BLOCK_CLOSED) {
            continue;
        }
        if (ftl->live[i] < least_live) {
            least_live = ftl->live[i];
            victim = i;
        }
        if (ftl->blocks[i].erases < least_worn) {
            least_worn = ftl->blocks[i].erases;
            coldest = i;
        }
    }
    if (least_live == g->block_units) {
        return false;
    }

    /* Levelling may free nothing, so it takes at most every other turn. */
    lane->levelled_last = !lane->levelled_last && common->config.wear_gap &&
                          most_worn - least_worn > common->config.wear_gap;
    common->counters[lane->levelled_last ? SSD_WEAR_MOVES : SSD_COLLECTIONS]++;
    lane->scan = (lane->levelled_last ? coldest : victim) * g->block_units;
    lane->unscanned = g->block_units;
    return true;
}

static uint32_t live_in_row(const SsdLane *lane)
{
    const SsdFtl *ftl = lane->ftl;
    uint32_t live = 0;

    if (ftl->live[lane->scan / ftl->geometry.block_units]) {
        for (uint32_t i = 0; i < ftl->geometry.row_units; i++) {
            live += ssd_ftl_resident(ftl, lane->scan + i) != SSD_NO_LPN;
        }
    }
    return live;
}

static void pass_row(SsdLane *lane)
{
    uint32_t row_units = lane->ftl->geometry.row_units;

    lane->scan += row_units;
    lane->unscanned -= row_units;
    lane->available += row_units;
}

/* Move what is still live.  Returns whether that has filled a row. */
static bool move_row(SsdLane *lane)
{
    SsdFtl *ftl = lane->ftl;
    bool filled = false;

    for (uint32_t i = 0; i < ftl->geometry.row_units; i++) {
        SsdLpn lpn = ssd_ftl_resident(ftl, lane->scan + i);

        if (lpn != SSD_NO_LPN) {
            ssd_ftl_place(lane, &lane->moved, lpn);
            ftl->common->counters[SSD_MOVED_BYTES] +=
                ftl->common->config.mapping_size;
            filled |= lane->moved.room % ftl->geometry.row_units == 0;
        }
    }
    pass_row(lane);
    return filled;
}

/* A burst also ends when the last lane has nothing left to collect. */
static void stopped(SsdLane *lane)
{
    if (lane->ftl->in_burst) {
        lane->ftl->room(lane->ftl->room_owner);
    }
}

static void erased(void *owner)
{
    SsdLane *lane = owner;
    SsdFtl *ftl = lane->ftl;
    SsdBlock *block = &ftl->blocks[lane->scan / ftl->geometry.block_units - 1];

    g_clear_pointer(&block->written, g_free);
    block->state = SSD_BLOCK_FREE;
    block->erases++;
    ftl->common->counters[SSD_ERASES]++;
    lane->collecting = false;
    ssd_gc_wake(lane);
    stopped(lane);
}

static void row_read(void *owner)
{
    SsdLane *lane = owner;
    SsdFtl *ftl = lane->ftl;

    if (!move_row(lane)) {
        next_row(lane);
        return;
    }
    ssd_lane_program(lane, next_row);
    ftl->room(ftl->room_owner);
}

static void next_row(void *owner)
{
    SsdLane *lane = owner;
    uint32_t live = 0;

    while (lane->unscanned && !live) {
        live = live_in_row(lane);
        if (!live) {
            pass_row(lane);
        }
    }
    if (live) {
        ssd_lane_read(lane, live, row_read);
    } else {
        submit(lane, SSD_NAND_ERASE, 0, erased);
    }
    lane->ftl->room(lane->ftl->room_owner);
}

static void collect(SsdEvent *event)
{
    SsdLane *lane = container_of(event, SsdLane, event);

    if (lane->unscanned || choose_victim(lane)) {
        next_row(lane);
    } else {
        lane->collecting = false;
        stopped(lane);
    }
}

/* Through the agenda, because the caller may be in the middle of a row. */
void ssd_gc_wake(SsdLane *lane)
{
    SsdFtl *ftl = lane->ftl;
    SsdAgenda *agenda = &ftl->common->agenda;

    if (ftl->written && !lane->collecting &&
        lane->available < ftl->geometry.high) {
        lane->collecting = true;
        ssd_agenda_add(agenda, &lane->event, agenda->now, collect);
    }
}

bool ssd_gc_holds_host(SsdFtl *ftl)
{
    const SsdGeometry *g = &ftl->geometry;
    bool collecting = false;
    uint64_t room = 0;

    if (!g->burst) {
        return false;
    }
    for (SsdLane *lane = ftl->lanes; lane < ftl->lanes + g->lanes; lane++) {
        if (ssd_lane_has_room(lane)) {
            if (!ftl->in_burst) {
                return false;
            }
            room += lane->available - g->low;
        }
        collecting |= lane->collecting;
    }
    ftl->in_burst = collecting && room < g->burst;
    return ftl->in_burst;
}

void ssd_gc_start_midway(SsdLane *lane, uint32_t rows)
{
    if (choose_victim(lane)) {
        while (rows--) {
            move_row(lane);
        }
    }
}
