/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: the memory encryption engine
 *
 * Nothing is encrypted here.  This counts the work that a core would wait for
 * under counter-mode encryption with two Bonsai Merkle trees (Kang, 2022,
 * section 3.4.4).
 *
 * A counter block is one cache line.  It has the split counters of one writable
 * page, or the major counters of eight read-only pages.  Each kind has a tree
 * of arity 8 over all of DRAM, whose root is on the chip.  While a line's
 * counter is cached its pad and its MAC overlap with the access, so loads are
 * free.  These are not:
 *
 *     a counter block changes    an encryption, and each node up to the root
 *     it was not cached          a verification of each node up to a cached one
 *     a line is written back     an encryption
 *     a page gets a new major    an encryption of each of its lines
 *
 * With 4 GiB the trees have 7 and 6 levels below the root.  So 32 KiB of input
 * costs 1 encryption and 6 verifications, or with split counters 8 and 56.
 *
 * The engine that runs programs does not show their stores.  They are found by
 * comparing the memory with a copy, whenever enough input has streamed through
 * the core's cache to have evicted them.
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "mee.h"

#define LINE 64
#define PAGE 4096
#define ARITY 8
#define MAJORS_PER_BLOCK 8
#define MINOR_VALUES 64     /* of 6 bits */
#define WAYS 8
#define CORE_CACHE MiB

/* Comparing takes the host's time: at most this many bytes for one of input. */
#define COMPARED_PER_BYTE 16

typedef enum Tree { SPLIT, MAJOR, TREES } Tree;

typedef struct Page {
    bool read_only;
    uint8_t minor;      /* the greatest of its lines' */
} Page;

struct SsdMee {
    const SsdConfig *config;
    unsigned levels[TREES];
    uint64_t sets;
    uint64_t (*cache)[WAYS];    /* the latest first; 0 is empty */
};

struct SsdMeeRegion {
    SsdMee *mee;
    SsdMeeWork *work;
    uint64_t first_page;
    Page *pages;
    uint8_t *copy;      /* what DRAM holds */
    uint64_t streamed;  /* bytes of input since the last write-back */
};

/* Bring a node into the cache.  Returns whether it was there. */
static bool touch(SsdMee *mee, Tree tree, unsigned level, uint64_t index)
{
    uint64_t *set = mee->cache[(index + level) % mee->sets];
    uint64_t tag = (index + 1) << 8 | level << 1 | tree;
    unsigned way = 0;
    bool hit;

    while (way < WAYS - 1 && set[way] != tag) {
        way++;
    }
    hit = set[way] == tag;
    memmove(set + 1, set, way * sizeof(*set));
    set[0] = tag;
    return hit;
}

static uint64_t block_of(SsdMeeRegion *r, Tree tree, uint64_t page)
{
    return (r->first_page + page) / (tree == MAJOR ? MAJORS_PER_BLOCK : 1);
}

static void change_block(SsdMeeRegion *r, Tree tree, uint64_t block)
{
    unsigned levels = r->mee->levels[tree], level = 0;

    for (; level < levels && !touch(r->mee, tree, level, block); level++) {
        block /= ARITY;
    }
    r->work->counter_misses += level;
    r->work->verifications += level + levels;
    r->work->encryptions++;
}

static void write_back_page(SsdMeeRegion *r, const uint8_t *memory,
                            uint64_t number)
{
    Page *page = &r->pages[number];

    for (size_t at = number * PAGE; at < (number + 1) * PAGE; at += LINE) {
        r->work->encryptions += !!memcmp(r->copy + at, memory + at, LINE);
    }
    if (page->read_only || ++page->minor == MINOR_VALUES) {
        r->work->encryptions += PAGE / LINE;
        *page = (Page) {};
    }
    change_block(r, SPLIT, block_of(r, SPLIT, number));
    memcpy(r->copy + number * PAGE, memory + number * PAGE, PAGE);
}

void ssd_mee_write_back(SsdMeeRegion *r, const uint8_t *memory, size_t size)
{
    for (size_t at = 0; at < size; at += PAGE) {
        if (memcmp(r->copy + at, memory + at, PAGE)) {
            write_back_page(r, memory, at / PAGE);
        }
    }
    r->streamed = 0;
}

void ssd_mee_input(SsdMeeRegion *r, const uint8_t *memory, size_t size,
                   uint64_t address, uint64_t bytes)
{
    Tree tree = r->mee->config->tee_mode == SSD_TEE_SPLIT_COUNTERS ? SPLIT :
                                                                     MAJOR;
    uint64_t first = address / PAGE, last = (address + bytes - 1) / PAGE;

    memcpy(r->copy + address, memory + address, bytes);
    for (uint64_t page = first; page <= last; page++) {
        uint64_t block = block_of(r, tree, page);

        r->pages[page] = (Page) { .read_only = tree == MAJOR };
        if (page == first || block != block_of(r, tree, page - 1)) {
            change_block(r, tree, block);
        }
    }
    r->streamed += bytes;
    if (r->streamed >= MAX(CORE_CACHE, size / COMPARED_PER_BYTE)) {
        ssd_mee_write_back(r, memory, size);
    }
}

void ssd_mee_loaded(SsdMeeRegion *r, const uint8_t *memory, size_t size)
{
    memcpy(r->copy, memory, size);
}

SsdMeeRegion *ssd_mee_region_new(SsdMee *mee, unsigned number, SsdMeeWork *work)
{
    uint64_t pages = mee->config->tee_memory / PAGE;
    SsdMeeRegion *r = g_new(SsdMeeRegion, 1);

    *r = (SsdMeeRegion) {
        .mee = mee,
        .work = work,
        .first_page = number * pages,
        .pages = g_new0(Page, pages),
        .copy = g_malloc0(pages * PAGE),
    };
    return r;
}

void ssd_mee_region_free(SsdMeeRegion *r)
{
    g_free(r->pages);
    g_free(r->copy);
    g_free(r);
}

static unsigned levels_over(uint64_t blocks)
{
    unsigned levels = 0;

    for (; blocks > 1; blocks = DIV_ROUND_UP(blocks, ARITY)) {
        levels++;
    }
    return levels;
}

SsdMee *ssd_mee_new(const SsdConfig *c)
{
    uint64_t pages = c->tee_dram_size / PAGE;
    SsdMee *mee = g_new(SsdMee, 1);

    mee->config = c;
    mee->levels[SPLIT] = levels_over(pages);
    mee->levels[MAJOR] = levels_over(pages / MAJORS_PER_BLOCK);
    mee->sets = c->tee_counter_cache_size / LINE / WAYS;
    mee->cache = g_malloc0_n(mee->sets, sizeof(*mee->cache));
    return mee;
}

void ssd_mee_free(SsdMee *mee)
{
    g_free(mee->cache);
    g_free(mee);
}
