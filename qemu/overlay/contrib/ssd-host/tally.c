/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * ssd-host: which requests count, and their latencies
 *
 * The rules are those of images/fio/overlay/count.c, and the histogram has
 * fio's bins, so that a figure means the same with a guest and without.
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "host.h"

static uint32_t bin_of(uint64_t ns)
{
    int shift = MAX(63 - clz64(ns | 1) - BIN_BITS, 0);

    return MIN((shift << BIN_BITS) + (ns >> shift), BINS - 1);
}

uint64_t tally_bin_middle(uint32_t bin)
{
    int shift = MAX((int)(bin >> BIN_BITS) - 1, 0);

    return ((uint64_t)(bin - (shift << BIN_BITS)) << shift) +
           (1ULL << shift) / 2;
}

uint64_t tally_percentile(const Latencies *latencies, uint32_t permille)
{
    uint64_t wanted = DIV_ROUND_UP(latencies->totals.ios * permille, 1000);
    uint32_t bin = bin_of(latencies->least);

    for (uint64_t sum = latencies->bins[bin]; sum < wanted;) {
        sum += latencies->bins[++bin];
    }
    return tally_bin_middle(bin);
}

static void add(Totals *to, uint64_t ios, uint64_t bytes, uint64_t ns)
{
    to->ios += ios;
    to->bytes += bytes;
    to->ns += ns;
}

static void widen(Latencies *latencies, uint64_t least, uint64_t most)
{
    latencies->least = latencies->totals.ios ? MIN(latencies->least, least) :
                                               least;
    latencies->most = MAX(latencies->most, most);
}

void tally_add(Latencies *sum, const Latencies *part)
{
    if (!part->totals.ios) {
        return;
    }
    widen(sum, part->least, part->most);
    add(&sum->totals, part->totals.ios, part->totals.bytes, part->totals.ns);
    for (uint32_t bin = bin_of(part->least); bin <= bin_of(part->most); bin++) {
        sum->bins[bin] += part->bins[bin];
    }
}

static void count_in_flight(const Request *req, int64_t completed)
{
    Tally *tally = &req->job->tenant->tally;
    int64_t wait = MIN(completed, host.end) - req->started;

    tally->in_flight++;
    /* No latency figure covers syncs, so one matters only if it seems stuck. */
    if (req->op != OP_SYNC || wait > req->job->longest_sync) {
        tally->longest_wait[req->op] = MAX(tally->longest_wait[req->op], wait);
    }
}

static void count_completed(const Request *req, int64_t from, uint64_t ns)
{
    Tally *tally = &req->job->tenant->tally;
    Latencies *latencies = &tally->completed[req->op];

    req->job->counted++;
    widen(latencies, ns, ns);
    add(&latencies->totals, 1, req->bytes, ns);
    latencies->bins[bin_of(ns)]++;
    if (req->started < from) {
        add(&tally->early[req->op], 1, req->bytes, from - req->started);
    }
}

void tally_request(const Request *req, int64_t completed)
{
    Tenant *tenant = req->job->tenant;
    Tally *tally = &tenant->tally;
    int64_t from = MAX(tenant->began, host.begin);
    int64_t until = MIN(tenant->end, host.end);
    uint64_t ns = MAX(completed - req->started, 0);

    if (completed >= until && req->started < until) {
        count_in_flight(req, completed);
    }
    if (req->op == OP_SYNC) {
        req->job->longest_sync = MAX(req->job->longest_sync, ns);
        return;
    }
    tally->largest = MAX(tally->largest, req->bytes);
    if (completed >= host.begin) {
        add(&tally->sent[req->op], 1, req->bytes, ns);
    }
    if (completed >= host.end) {
        return;
    }

    add(&tally->run, 1, req->op == OP_TRIM ? 0 : req->bytes, ns);
    tally->longest = MAX(tally->longest, ns);
    if (completed >= host.begin) {
        int order = MIN(ctz64(pow2ceil(req->bytes)), ORDERS - 1);

        add(&tally->shapes[req->op][order], 1, req->bytes, ns);
    }
    if (completed >= from && completed < until) {
        count_completed(req, from, ns);
    }
}

/* Count the requests that are in flight when the run ends. */
void tally_unreaped(const Tenant *tenant)
{
    for (guint i = 0; i < tenant->jobs->len; i++) {
        const Job *job = job_at(tenant, i);

        for (int n = 0; n < job->depth; n++) {
            if (job->requests[n].started >= 0) {
                tally_request(&job->requests[n], host.end);
            }
        }
    }
}
