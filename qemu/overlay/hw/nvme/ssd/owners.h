/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: the owner bits of the mapping table
 */

#ifndef HW_NVME_SSD_OWNERS_H
#define HW_NVME_SSD_OWNERS_H

#include "qemu/interval-tree.h"
#include "common.h"

/* An entry has four bits for its owner, and 0 is nobody. */
#define SSD_OWNER_IDS 16

typedef struct SsdOwners {
    uint64_t unit;                  /* the bytes that an entry maps */
    IntervalTreeRoot runs;          /* of entries that have one owner */
    GArray *grants[SSD_OWNER_IDS];  /* the extents of each, sorted and merged */
} SsdOwners;

/*
 * Make @id, which has nothing, the owner of every entry that @extents touch.
 * None of them is empty.  If any entry has an owner, change nothing and fail.
 */
bool ssd_owners_claim(SsdOwners *o, unsigned id, const SsdExtent *extents,
                      size_t count);
void ssd_owners_release(SsdOwners *o, unsigned id);

/* Whether @id owns the entries of @extent, and has claimed all its bytes. */
bool ssd_owners_permit(SsdOwners *o, unsigned id, const SsdExtent *extent);

#endif
