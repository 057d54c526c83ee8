/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: the events that are yet to happen
 */

#ifndef HW_NVME_SSD_AGENDA_H
#define HW_NVME_SSD_AGENDA_H

#define SSD_NEVER INT64_MAX

/* Embedded in whatever it is about.  On the agenda at most once. */
typedef struct SsdEvent SsdEvent;
typedef void SsdEventFn(SsdEvent *event);
struct SsdEvent {
    SsdEventFn *fn;
    int64_t time;
    uint64_t order;     /* events at one time happen in the order of adding */
    size_t index;       /* in the heap */
};

typedef struct SsdAgenda {
    int64_t now;
    uint64_t added;
    SsdEvent **heap;
    size_t len, capacity;
} SsdAgenda;

void ssd_agenda_add(SsdAgenda *a, SsdEvent *event, int64_t time,
                    SsdEventFn *fn);

/* @event must be on the agenda. */
void ssd_agenda_remove(SsdAgenda *a, SsdEvent *event);

/* Let everything up to and including @now happen. */
void ssd_agenda_run(SsdAgenda *a, int64_t now);

void ssd_agenda_destroy(SsdAgenda *a);

static inline int64_t ssd_agenda_next(const SsdAgenda *a)
{
    return a->len ? a->heap[0]->time : SSD_NEVER;
}

#endif
