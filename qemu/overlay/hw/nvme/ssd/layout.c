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
 *
 * Collection asks for each unit of a row twice, and each time asks where that
 * unit is.  The permutation is slow, so the latest answers are remembered.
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
    uint32_t bits = l->half_bits;
    uint32_t low = x & ((1U << bits) - 1), high = x >> bits;

    do {
        for (uint32_t i = 0; i < FEISTEL_ROUNDS; i += 2) {
            if (inverse) {
                high ^= l->hashes[(FEISTEL_ROUNDS - 1 - i) << bits | low];
                low ^= l->hashes[(FEISTEL_ROUNDS - 2 - i) << bits | high];
            } else {
                low ^= l->hashes[i << bits | high];
                high ^= l->hashes[(i + 1) << bits | low];
            }
        }
        x = high << bits | low;
    } while (x >= l->shuffled);
    return x;
}

static void init_shuffle(SsdLayout *l)
{
    uint32_t mask = (1U << l->half_bits) - 1;

    l->hashes = g_new(uint16_t, FEISTEL_ROUNDS << l->half_bits);
    for (uint32_t i = 0; i < FEISTEL_ROUNDS << l->half_bits; i++) {
        uint64_t round = i >> l->half_bits;

        l->hashes[i] = qemu_xxhash2(round << 32 | (i & mask)) & mask;
    }
}

static SsdPlace *last_place(const SsdLayout *l)
{
    return &l->recent[l->geometry->lanes * l->geometry->row_units];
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
    if (rank == last_place(l)->rank) {
        return last_place(l)->ppn;
    }

    x = shuffle(l, rank, false);
    nth = x / g->lanes;
    for (uint32_t step = pow2floor(l->blocks); step; step /= 2) {
        /* The entry after the last block is above every @nth. */
        block += step * (l->live_before[MIN(block + step, l->blocks)] <= nth);
    }
    /* The live units of a block are spread evenly over it. */
    return ssd_ppn(g, x % g->lanes, block,
                   (uint64_t)(nth - l->live_before[block]) * g->block_units /
                   live_in(l, block));
}

static uint32_t steady_rank(const SsdLayout *l, uint32_t lane, uint32_t in_lane)
{
    const SsdGeometry *g = l->geometry;
    uint32_t block = in_lane / g->block_units;
    uint64_t slot = in_lane % g->block_units, live = live_in(l, block);
    uint64_t nth = DIV_ROUND_UP(slot * live, g->block_units);

    if (nth == live || nth * g->block_units / live != slot) {
        return SSD_NO_RANK;
    }
    return shuffle(l, (l->live_before[block] + nth) * g->lanes + lane, true);
}

uint32_t ssd_layout_rank(const SsdLayout *l, SsdPpn ppn)
{
    const SsdGeometry *g = l->geometry;
    uint32_t lane = ppn / (g->block_units * g->blocks);
    uint32_t in_lane = ppn - ssd_ppn(g, lane, 0, 0);
    uint64_t rank;

    if (!l->live_before) {
        rank = ((uint64_t)in_lane / g->row_units * g->lanes + lane) *
               g->row_units + in_lane % g->row_units;
    } else {
        SsdPlace *place = &l->recent[lane * g->row_units +
                                     in_lane % g->row_units];

        if (place->ppn != ppn) {
            *place = (SsdPlace) { ppn, steady_rank(l, lane, in_lane) };
        }
        *last_place(l) = *place;
        rank = place->rank;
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
    init_shuffle(l);
    age_blocks(l, l->shuffled / g->lanes);

    l->recent = g_new(SsdPlace, g->lanes * g->row_units + 1);
    for (SsdPlace *place = l->recent; place <= last_place(l); place++) {
        *place = (SsdPlace) { SSD_NO_PPN, SSD_NO_RANK };
    }
}

void ssd_layout_destroy(SsdLayout *l)
{
    g_free(l->live_before);
    g_free(l->hashes);
    g_free(l->recent);
}
