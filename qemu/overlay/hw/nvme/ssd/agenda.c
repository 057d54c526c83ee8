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

void ssd_agenda_add(SsdAgenda *a, SsdEvent *event, int64_t time, SsdEventFn *fn)
{
    size_t i = a->len++;

    assert(time >= a->now);
    *event = (SsdEvent) { .fn = fn, .time = time, .order = a->added++ };

    if (a->len > a->capacity) {
        a->capacity = 2 * a->len;
        a->heap = g_renew(SsdEvent *, a->heap, a->capacity);
    }
    for (; i && earlier(event, a->heap[(i - 1) / 2]); i = (i - 1) / 2) {
        a->heap[i] = a->heap[(i - 1) / 2];
    }
    a->heap[i] = event;
}

static SsdEvent *take_first(SsdAgenda *a)
{
    SsdEvent *first = a->heap[0], *last = a->heap[--a->len];
    size_t i = 0;

    for (size_t child = 1; child < a->len; i = child, child = 2 * i + 1) {
        if (child + 1 < a->len && earlier(a->heap[child + 1], a->heap[child])) {
            child++;
        }
        if (!earlier(a->heap[child], last)) {
            break;
        }
        a->heap[i] = a->heap[child];
    }
    a->heap[i] = last;
    return first;
}

void ssd_agenda_run(SsdAgenda *a, int64_t now)
{
    while (a->len && a->heap[0]->time <= now) {
        SsdEvent *event = take_first(a);

        a->now = event->time;
        event->fn(event);
    }
}

void ssd_agenda_destroy(SsdAgenda *a)
{
    g_free(a->heap);
}
