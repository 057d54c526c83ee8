/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: where preconditioning has left the data
 *
 * Writing terabytes to get there would take hours and gigabytes.  Instead the
 * layout is a formula, and the FTL records only what has changed since.
 *
 * A full drive was written once, in order: a row to each lane in turn.
 *
 * A drive in the steady state has had uniform random writes for ever.  Each of
 * them is as likely to kill any live unit as any other, so a block's live share
 * falls exponentially with its age: the youngest block is all live, the next
 * has q of that, the next q^2.  q is what makes those add up to the capacity.
 * With 28% spare the oldest block, collection's next victim, is 60% live.
 * Which unit is where follows from a pseudo-random permutation.
 */

#include "qemu/osdep.h"
#include "qemu/host-utils.h"
#include "qemu/xxhash.h"
#include "layout.h"

#define ONE (1ULL << 31)
#define FEISTEL_ROUNDS 4

/* A Feistel network on a power of two, repeated until it lands in range. */
static uint32_t shuffle(const SsdLayout *l, uint32_t x, bool inverse)
{
    uint32_t mask = (1U << l->half_bits) - 1;

    do {
        uint32_t half[2] = { x & mask, x >> l->half_bits };

        for (int i = 0; i < FEISTEL_ROUNDS; i++) {
            int round = inverse ? FEISTEL_ROUNDS - 1 - i : i;

            half[round % 2] ^= qemu_xxhash2((uint64_t)round << 32 |
                                            half[1 - round % 2]) & mask;
        }
        x = half[1] << l->half_bits | half[0];
    } while (x >= l->shuffled);
    return x;
}

static uint32_t live_in(const SsdLayout *l, uint32_t block)
{
    return l->live_before[block + 1] - l->live_before[block];
}

SsdPpn ssd_layout_ppn(const SsdLayout *l, uint32_t rank)
{
    const SsdGeometry *g = l->geometry;
    uint32_t x, nth, block = 0;

    if (!l->live_before) {
        uint32_t row = rank / g->row_units;

        return ssd_ppn(g, row % g->lanes, 0,
                       row / g->lanes * g->row_units + rank % g->row_units);
    }

    x = shuffle(l, rank, false);
    nth = x / g->lanes;
    for (uint32_t step = pow2floor(l->blocks); step; step /= 2) {
        if (block + step < l->blocks && l->live_before[block + step] <= nth) {
            block += step;
        }
    }
    /* The live units of a block are spread evenly over it. */
    return ssd_ppn(g, x % g->lanes, block,
                   (uint64_t)(nth - l->live_before[block]) * g->block_units /
                   live_in(l, block));
}

uint32_t ssd_layout_rank(const SsdLayout *l, SsdPpn ppn)
{
    const SsdGeometry *g = l->geometry;
    uint32_t lane = ppn / g->block_units / g->blocks;
    uint32_t in_lane = ppn - ssd_ppn(g, lane, 0, 0);
    uint64_t rank;

    if (!l->live_before) {
        rank = ((uint64_t)in_lane / g->row_units * g->lanes + lane) *
               g->row_units + in_lane % g->row_units;
    } else {
        uint32_t block = in_lane / g->block_units;
        uint64_t slot = in_lane % g->block_units, live = live_in(l, block);
        uint64_t nth = DIV_ROUND_UP(slot * live, g->block_units);

        if (nth == live || nth * g->block_units / live != slot) {
            return SSD_NO_RANK;
        }
        rank = shuffle(l, (l->live_before[block] + nth) * g->lanes + lane,
                       true);
    }
    return rank < l->units ? rank : SSD_NO_RANK;
}

void ssd_layout_count(const SsdLayout *l, uint32_t *live)
{
    const SsdGeometry *g = l->geometry;
    uint32_t stripe = g->lanes * (l->live_before ? 1 : g->row_units);
    uint32_t per_lane = DIV_ROUND_UP(l->units, stripe) * (stripe / g->lanes);

    for (uint32_t lane = 0; lane < g->lanes; lane++) {
        for (uint32_t block = 0; block < l->blocks; block++) {
            live[lane * g->blocks + block] = l->live_before ?
                live_in(l, block) :
                MIN(g->block_units, per_lane - block * g->block_units);
        }
    }
    /* The last stripe is not all there. */
    for (uint32_t rank = l->units; rank < per_lane * g->lanes; rank++) {
        live[ssd_layout_ppn(l, rank) / g->block_units]--;
    }
}

/* The sum of the shares 1, q, q^2 ... of @blocks blocks. */
static uint64_t sum_of_shares(uint64_t q, uint32_t blocks)
{
    uint64_t sum = 0;

    for (uint64_t share = ONE; blocks--; share = share * q / ONE) {
        sum += share;
    }
    return sum;
}

static void age_blocks(SsdLayout *l, uint32_t live)
{
    uint64_t wanted = DIV_ROUND_UP(live * ONE, l->geometry->block_units);
    uint64_t q = ONE, share = ONE, sum = 0, total;

    for (uint64_t step = ONE / 2; step; step /= 2) {
        if (sum_of_shares(q - step, l->blocks) >= wanted) {
            q -= step;
        }
    }
    total = sum_of_shares(q, l->blocks);

    l->live_before = g_new0(uint32_t, l->blocks + 1);
    for (uint32_t block = 1; block <= l->blocks; block++) {
        uint64_t low, high;

        sum += share;
        share = share * q / ONE;
        mulu64(&low, &high, sum, live);
        divu128(&low, &high, total);
        l->live_before[block] = low;
    }
}

void ssd_layout_init(SsdLayout *l, const SsdGeometry *g, uint32_t units,
                     bool steady)
{
    *l = (SsdLayout) { .geometry = g, .units = units };

    if (!steady || !units) {
        l->blocks = DIV_ROUND_UP((uint64_t)units,
                                 (uint64_t)g->lanes * g->block_units);
        return;
    }
    l->blocks = g->limit / g->block_units;
    l->shuffled = QEMU_ALIGN_UP(units, g->lanes);
    l->half_bits = DIV_ROUND_UP(32 - clz32(l->shuffled), 2);
    age_blocks(l, l->shuffled / g->lanes);
}

void ssd_layout_destroy(SsdLayout *l)
{
    g_free(l->live_before);
}
