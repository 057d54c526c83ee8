/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: round-robin, and weighted round-robin with an urgent class
 *
 * Within a class, queues get turns in the order of their ids.  A turn ends
 * after Arbitration Burst commands, or sooner if the queue runs dry or reaches
 * its cap.  Size plays no part: a queue of 4 KiB commands beside 32 busy queues
 * of 128 KiB commands gets one command in for every 4 MiB of theirs.
 *
 * The urgent class goes before all others.  Those share what is left in rounds,
 * in which each may have as many commands as its weight.  With weights of 4, 2
 * and 1 and all classes busy, a round is H H H H M M L.
 */

#include "qemu/osdep.h"
#include "arbiter.h"

#define NR_BITS (SSD_MAX_QUEUES + 1)

static void update(SsdArbiter *a, uint16_t sq)
{
    SsdArbiterQueue *q = &a->queues[sq];
    SsdArbiterClass *class = &a->classes[q->class];

    if (q->ready && !q->held && (!a->cap || q->in_device < a->cap)) {
        class->nr_eligible += !test_and_set_bit(sq, class->eligible);
    } else {
        class->nr_eligible -= test_and_clear_bit(sq, class->eligible);
        if (sq == class->turn) {
            class->taken = 0;
        }
    }
}

void ssd_arbiter_set_class(SsdArbiter *a, uint16_t sq, SsdClass class)
{
    assert(!a->queues[sq].ready);
    a->queues[sq].class = class;
}

void ssd_arbiter_set_ready(SsdArbiter *a, uint16_t sq, bool ready)
{
    a->queues[sq].ready = ready;
    update(a, sq);
}

void ssd_arbiter_hold(SsdArbiter *a, uint16_t sq, bool held)
{
    a->queues[sq].held = held;
    update(a, sq);
}

static bool has_work(const SsdArbiterClass *class)
{
    return class->nr_eligible;
}

bool ssd_arbiter_has_work(const SsdArbiter *a)
{
    for (int i = 0; i < SSD_CLASSES; i++) {
        if (has_work(&a->classes[i])) {
            return true;
        }
    }
    return false;
}

static SsdArbiterClass *choose_class(SsdArbiter *a)
{
    if (has_work(&a->classes[SSD_URGENT])) {
        return &a->classes[SSD_URGENT];
    }
    for (;;) {
        for (int i = SSD_HIGH; i < SSD_CLASSES; i++) {
            if (a->classes[i].credit && has_work(&a->classes[i])) {
                a->classes[i].credit--;
                return &a->classes[i];
            }
        }
        for (int i = SSD_HIGH; i < SSD_CLASSES; i++) {
            a->classes[i].credit = a->classes[i].weight;
            a->classes[i].taken = 0;
        }
    }
}

uint16_t ssd_arbiter_take(SsdArbiter *a)
{
    SsdArbiterClass *class = choose_class(a);

    if (!class->taken || (a->burst && class->taken >= a->burst)) {
        class->turn = find_next_bit(class->eligible, NR_BITS, class->turn + 1);
        if (class->turn == NR_BITS) {
            class->turn = find_first_bit(class->eligible, NR_BITS);
        }
        class->taken = 0;
    }
    class->taken++;
    a->queues[class->turn].in_device++;
    update(a, class->turn);
    return class->turn;
}

void ssd_arbiter_give_back(SsdArbiter *a, uint16_t sq)
{
    a->queues[sq].in_device--;
    update(a, sq);
}
