/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: round-robin arbitration
 *
 * Queues get turns in the order of their ids.  A turn ends after Arbitration
 * Burst commands, or sooner if the queue runs dry or reaches its cap.  Size
 * plays no part: a queue of 4 KiB commands beside 32 busy queues of 128 KiB
 * commands gets one command in for every 4 MiB of theirs.
 */

#include "qemu/osdep.h"
#include "arbiter.h"

#define NR_BITS (SSD_MAX_QUEUES + 1)

static void update(SsdArbiter *a, uint16_t sq)
{
    if (test_bit(sq, a->ready) && (!a->cap || a->in_device[sq] < a->cap)) {
        set_bit(sq, a->eligible);
    } else {
        clear_bit(sq, a->eligible);
        if (sq == a->turn) {
            a->taken = 0;
        }
    }
}

void ssd_arbiter_set_ready(SsdArbiter *a, uint16_t sq, bool ready)
{
    if (ready) {
        set_bit(sq, a->ready);
    } else {
        clear_bit(sq, a->ready);
    }
    update(a, sq);
}

bool ssd_arbiter_has_work(const SsdArbiter *a)
{
    return !bitmap_empty(a->eligible, NR_BITS);
}

uint16_t ssd_arbiter_take(SsdArbiter *a)
{
    if (!a->taken || (a->burst && a->taken >= a->burst)) {
        a->turn = find_next_bit(a->eligible, NR_BITS, a->turn + 1);
        if (a->turn == NR_BITS) {
            a->turn = find_first_bit(a->eligible, NR_BITS);
        }
        a->taken = 0;
    }
    a->taken++;
    a->in_device[a->turn]++;
    update(a, a->turn);
    return a->turn;
}

void ssd_arbiter_give_back(SsdArbiter *a, uint16_t sq)
{
    a->in_device[sq]--;
    update(a, sq);
}
