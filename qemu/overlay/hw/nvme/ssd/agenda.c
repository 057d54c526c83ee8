/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: the events that are yet to happen, in a binary heap
 */

#include "qemu/osdep.h"
#include "agenda.h"

static bool earlier(const SsdEvent *x, const SsdEvent *y)
{
    return x->time != y->time ? x->time < y->time : x->order < y->order;
}

static void put(SsdAgenda *a, size_t i, SsdEvent *event)
{
    a->heap[i] = event;
    event->index = i;
}

/* Fill the hole at @i with @event, moving it up or down as it needs. */
static void settle(SsdAgenda *a, size_t i, SsdEvent *event)
{
    for (; i && earlier(event, a->heap[(i - 1) / 2]); i = (i - 1) / 2) {
        put(a, i, a->heap[(i - 1) / 2]);
    }
    for (size_t child = 2 * i + 1; child < a->len; child = 2 * i + 1) {
        if (child + 1 < a->len && earlier(a->heap[child + 1], a->heap[child])) {
            child++;
        }
        if (!earlier(a->heap[child], event)) {
            break;
        }
        put(a, i, a->heap[child]);
        i = child;
    }
    put(a, i, event);
}

void ssd_agenda_add(SsdAgenda *a, SsdEvent *event, int64_t time, SsdEventFn *fn)
{
    assert(time >= a->now);
    *event = (SsdEvent) { .fn = fn, .time = time, .order = a->added++ };

    if (++a->len > a->capacity) {
        a->capacity = 2 * a->len;
        a->heap = g_renew(SsdEvent *, a->heap, a->capacity);
    }
    settle(a, a->len - 1, event);
}

void ssd_agenda_remove(SsdAgenda *a, SsdEvent *event)
{
    SsdEvent *last = a->heap[--a->len];

    if (last != event) {
        settle(a, event->index, last);
    }
}

void ssd_agenda_run(SsdAgenda *a, int64_t now)
{
    while (a->len && a->heap[0]->time <= now) {
        SsdEvent *event = a->heap[0];

        ssd_agenda_remove(a, event);
        a->now = event->time;
        event->fn(event);
    }
    a->now = now;
}

void ssd_agenda_destroy(SsdAgenda *a)
{
    g_free(a->heap);
}
