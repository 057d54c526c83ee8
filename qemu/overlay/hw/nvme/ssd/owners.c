/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: the owner bits of the mapping table
 *
 * The table of a preconditioned drive is a formula, with no entries to put bits
 * in.  So the bits are kept as runs of entries, and take memory only for what
 * programs have claimed.  They belong to the logical unit, and stay when its
 * data is written, moved or discarded.
 */

#include "qemu/osdep.h"
#include "ftl.h"
#include "owners.h"

typedef struct Run {
    IntervalTreeNode node;
    unsigned owner;
} Run;

static uint64_t end_of(const SsdExtent *extent)
{
    return extent->offset + extent->bytes;
}

static SsdLpn first_entry(const SsdOwners *o, const SsdExtent *extent)
{
    return ssd_lpn(extent->nsid, extent->offset / o->unit);
}

static SsdLpn last_entry(const SsdOwners *o, const SsdExtent *extent)
{
    return ssd_lpn(extent->nsid, (end_of(extent) - 1) / o->unit);
}

static Run *first_run(SsdOwners *o, const SsdExtent *extent)
{
    IntervalTreeNode *node = interval_tree_iter_first(
        &o->runs, first_entry(o, extent), last_entry(o, extent));

    return node ? container_of(node, Run, node) : NULL;
}

static int by_offset(const void *x, const void *y)
{
    const SsdExtent *a = x, *b = y;

    return (a->offset > b->offset) - (a->offset < b->offset);
}

static GArray *merged(const SsdExtent *extents, size_t count)
{
    GArray *all = g_array_new(false, false, sizeof(SsdExtent));
    SsdExtent *each;
    size_t kept = 0;

    g_array_append_vals(all, extents, count);
    g_array_sort(all, by_offset);
    each = (SsdExtent *)all->data;
    for (size_t i = 0; i < count; i++) {
        if (kept && each[i].offset <= end_of(&each[kept - 1])) {
            SsdExtent *last = &each[kept - 1];

            last->bytes = MAX(end_of(last), end_of(&each[i])) - last->offset;
        } else {
            each[kept++] = each[i];
        }
    }
    return g_array_set_size(all, kept);
}

bool ssd_owners_claim(SsdOwners *o, unsigned id, const SsdExtent *extents,
                      size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (first_run(o, &extents[i])) {
            return false;
        }
    }
    o->grants[id] = merged(extents, count);
    for (guint i = 0; i < o->grants[id]->len; i++) {
        SsdExtent *grant = &g_array_index(o->grants[id], SsdExtent, i);
        Run *run = g_new0(Run, 1);

        run->node.start = first_entry(o, grant);
        run->node.last = last_entry(o, grant);
        run->owner = id;
        interval_tree_insert(&run->node, &o->runs);
    }
    return true;
}

void ssd_owners_release(SsdOwners *o, unsigned id)
{
    g_autoptr(GArray) grants = g_steal_pointer(&o->grants[id]);

    for (guint i = 0; i < grants->len; i++) {
        Run *run;

        while ((run = first_run(o, &g_array_index(grants, SsdExtent, i)))) {
            interval_tree_remove(&run->node, &o->runs);
            g_free(run);
        }
    }
}

static int by_start_within(const void *key, const void *member)
{
    const SsdExtent *wanted = key, *grant = member;

    return (wanted->offset >= end_of(grant)) - (wanted->offset < grant->offset);
}

bool ssd_owners_permit(SsdOwners *o, unsigned id, const SsdExtent *extent)
{
    GArray *grants = o->grants[id];
    const SsdExtent *grant;
    Run *run;

    /* A file's last unit may hold bytes of another.  Those are not granted. */
    grant = grants->len ? bsearch(extent, grants->data, grants->len,
                                  sizeof(*grant), by_start_within) : NULL;
    if (!grant || extent->bytes > end_of(grant) - extent->offset) {
        return false;
    }
    run = first_run(o, extent);
    return run && run->owner == id;
}
