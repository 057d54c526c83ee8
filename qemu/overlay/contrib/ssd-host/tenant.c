/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * ssd-host: when each tenant runs, as the conductor decides it in a guest
 */

#include "qemu/osdep.h"
#include "host.h"

static bool may_run(const Tenant *tenant)
{
    for (guint i = 0; i < tenant->after->len; i++) {
        if (((Tenant *)g_ptr_array_index(tenant->after, i))->jobs_left) {
            return false;
        }
    }
    return tenant->started && !tenant->resting && !tenant->stopped;
}

static void update(Tenant *tenant)
{
    tenant->running = may_run(tenant);
    if (tenant->running && tenant->began == SSD_NEVER) {
        tenant->began = now() + tenant->delay + tenant->ramp;
    }
    if (tenant->running || tenant->stopped) {
        for (guint i = 0; i < tenant->jobs->len; i++) {
            job_obey(job_at(tenant, i));
        }
    }
}

static void stop(SsdEvent *event)
{
    Tenant *tenant = container_of(event, Tenant, stopping);

    tenant->stopped = true;
    update(tenant);
}

/* The tenant's start, and then each beginning and end of a burst. */
static void follow_timetable(SsdEvent *event)
{
    Tenant *tenant = container_of(event, Tenant, timetable);

    tenant->resting = tenant->started && !tenant->resting;
    tenant->started = true;
    update(tenant);
    if (tenant->on && tenant->jobs_left) {
        ssd_agenda_add(&host.agenda, event,
                       now() + (tenant->resting ? tenant->off : tenant->on),
                       follow_timetable);
    }
}

void tenant_job_ended(Tenant *tenant)
{
    bool still_awaits = false;

    if (--tenant->jobs_left) {
        return;
    }
    /* A request that is reaped at this very time is in the active time. */
    tenant->end = MIN(tenant->end, now() + 1);
    for (guint i = 0; i < host.tenants->len; i++) {
        update(tenant_at(i));
        still_awaits |= tenant_at(i)->awaited && tenant_at(i)->jobs_left;
    }
    if (tenant->awaited && !still_awaits) {
        host.end = MIN(host.end, now() + 1);
    }
}

void tenant_init(Tenant *tenant)
{
    tenant->began = SSD_NEVER;
    tenant->end = tenant->stop;
    tenant->jobs_left = tenant->jobs->len;
    for (guint i = 0; i < tenant->jobs->len; i++) {
        job_init(job_at(tenant, i));
    }
    ssd_agenda_add(&host.agenda, &tenant->timetable, tenant->start,
                   follow_timetable);
    if (tenant->stop != SSD_NEVER) {
        ssd_agenda_add(&host.agenda, &tenant->stopping, tenant->stop, stop);
    }
}
