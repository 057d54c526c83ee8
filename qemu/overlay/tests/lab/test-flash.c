/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Flash, caches and zones of the SSD model, against times worked out by hand
 *
 * The parameters are those at the top of test-ssd.c.
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/units.h"
#include "hw/nvme/ssd/nand.h"
#include "ssd-bench.h"

#define PAGE (16 * KiB)

/* Of 4 KiB, on an idle drive. */
#define READ_NS 76794
#define READ_WITHOUT_FLASH_NS (650 + 20000 + 1024)
#define WRITE_NS (650 + 10000 + 1024)

static void unmap(Bench *b, uint64_t offset, uint64_t bytes)
{
    ssd_zones_unmap(ssd_zones(b->ssd), &(SsdExtent) { 1, offset, bytes });
}

static void test_allocation_order(void)
{
    /* Two of each.  Die 1 is on channel 1, die 2 on way 1, die 4 is second. */
    static const struct { int order; const char *dies; } cases[] = {
        { 0, "0123456701234567" },  /* CWDP */
        { 6, "0213465702134657" },  /* WCDP */
        { 23, "0044226611553377" }, /* PDWC */
    };
    SsdConfig c = bench_config();

    c.channels = c.chips_per_channel = c.dies_per_chip = c.planes_per_die = 2;
    c.multi_plane = false;
    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        SsdGeometry g;

        c.allocation_order = cases[i].order;
        ssd_geometry_init(&g, &c, 0, 4, 1000, &error_abort);
        g_assert_cmpint(g.lanes, ==, 16);
        for (int lane = 0; lane < 16; lane++) {
            g_assert_cmpint(g.die_of_lane[lane], ==, cases[i].dies[lane] - '0');
        }
        ssd_geometry_destroy(&g);
    }
}

/* Two pages of one die are sensed and programmed together, or in turn. */
static void test_multi_plane(void)
{
    for (int together = 0; together <= 1; together++) {
        SsdConfig config = bench_one_die();
        g_autoptr(Bench) b = NULL;

        config.planes_per_die = 2;
        config.multi_plane = together;
        config.link_mb_per_s = config.channel_mb_per_s = 0;
        config.write_cache = false;
        b = bench_new(&config);
        g_assert_cmpint(bench_time(b, SSD_READ, 0, 2 * PAGE), ==,
                        1700 + 20000 + (together ? 1 : 2) * 50000);
        g_assert_cmpint(bench_time(b, SSD_WRITE, 0, 2 * PAGE), ==,
                        1700 + 10000 + (together ? 1 : 2) * 500000);
    }
}

/* Only the first read may interrupt the program. */
static void test_program_suspension(void)
{
    const int64_t start = 1100 + 10000 + 4096, paused = 20000 + 55120;
    SsdConfig config = bench_one_die();
    g_autoptr(Bench) b = NULL;
    Io *write, *first, *second;

    config.program_suspensions = 1;
    b = bench_new(&config);
    write = bench_submit(b, 1, SSD_WRITE, 0, PAGE);
    write->fua = true;
    bench_run(b, 100000);
    first = bench_submit(b, 2, SSD_READ, 1 * MiB, 4 * KiB);
    bench_run(b, 300000);
    second = bench_submit(b, 2, SSD_READ, 1 * MiB, 4 * KiB);
    bench_run(b, SSD_NEVER);
    g_assert_cmpint(first->completed, ==, 100000 + READ_NS + 20000);
    g_assert_cmpint(write->completed, ==, start + 520480 + paused);
    g_assert_cmpint(second->completed, ==, write->completed + 55120 + 1024);
    g_assert_cmpint(bench_count(b, SSD_SUSPENSIONS), ==, 1);
}

static void test_erase_suspension(void)
{
    for (int allowed = 0; allowed <= 1; allowed++) {
        SsdConfig config = bench_one_die();
        g_autoptr(Bench) b = NULL;
        SsdNand *nand;

        config.erase_suspensions = allowed;
        b = bench_new(&config);
        nand = ssd_common(b->ssd)->nand;
        ssd_nand_submit(nand, 0, SSD_NAND_ERASE, 0, NULL, NULL);
        g_assert_cmpint(bench_time(b, SSD_READ, 0, 4 * KiB), ==,
                        allowed ? READ_NS + 20000 : 3000000 + 55120 + 1024);
        bench_run(b, SSD_NEVER);
        g_assert_cmpint(ssd_nand_busy_ns(nand, 0, b->now), ==,
                        3000000 + 55120 + allowed * 20000);
    }
}

/* The same collections, less a transfer out and one in for each page moved. */
static void test_copy_back(void)
{
    int64_t busy[2], moved = 0;

    for (int copy_back = 0; copy_back <= 1; copy_back++) {
        SsdConfig config = bench_one_die();
        g_autoptr(Bench) b = NULL;

        config.mapping_size = PAGE;
        config.copy_back = copy_back;
        config.precondition = SSD_STEADY;
        b = bench_new(&config);
        bench_time(b, SSD_WRITE, 0, PAGE);
        bench_run(b, SSD_NEVER);
        busy[copy_back] = ssd_nand_busy_ns(ssd_common(b->ssd)->nand, 0, b->now);
        moved = bench_count(b, SSD_MOVED_BYTES) / PAGE;
    }
    g_assert_cmpint(moved, >, 100);
    g_assert_cmpint(busy[0] - busy[1], ==, moved * 2 * 20480);
}

static void test_read_modify_write(void)
{
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = bench_new(&config);
    const int64_t sector_ns = 650 + 10000 + 128;

    g_assert_cmpint(bench_time(b, SSD_WRITE, 512, 512), ==, sector_ns + 55120);
    /* The rest is in the cache now, or there is none. */
    g_assert_cmpint(bench_time(b, SSD_WRITE, 1024, 512), ==, sector_ns);
    unmap(b, 1 * MiB, 4 * KiB);
    g_assert_cmpint(bench_time(b, SSD_WRITE, 1 * MiB, 512), ==, sector_ns);
    /* Both ends, which are on one die. */
    g_assert_cmpint(bench_time(b, SSD_WRITE, 2 * MiB + 512, 4 * KiB), ==,
                    WRITE_NS + 2 * 55120);
    g_assert_cmpint(bench_count(b, SSD_READ_MODIFY_WRITES), ==, 3);
}

static void test_cache_hits(void)
{
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = bench_new(&config);

    for (int i = 0; i < 10; i++) {
        bench_time(b, SSD_WRITE, 0, 4 * KiB);
    }
    g_assert_cmpint(bench_time(b, SSD_READ, 0, 4 * KiB), ==,
                    READ_WITHOUT_FLASH_NS);
    bench_time(b, SSD_FLUSH, 0, 0);
    g_assert_cmpint(bench_time(b, SSD_READ, 0, 4 * KiB), ==, READ_NS);
    g_assert_cmpint(bench_count(b, SSD_CACHE_WRITE_HITS), ==, 9);
    g_assert_cmpint(bench_count(b, SSD_CACHE_READ_HITS), ==, 1);
    g_assert_cmpint(bench_count(b, SSD_FLASH_BYTES), ==, PAGE);

    /* A block that is rewritten without end does reach the flash. */
    for (int i = 0; i < 1500; i++) {
        bench_time(b, SSD_WRITE, 0, 4 * KiB);
    }
    g_assert_cmpint(bench_count(b, SSD_FLASH_BYTES), ==, 2 * PAGE);
}

static void test_unmapped_reads_skip_the_flash(void)
{
    SsdConfig config = bench_config();
    g_autoptr(Bench) full = bench_new(&config);
    g_autoptr(Bench) empty = NULL;

    /* Only whole units go. */
    unmap(full, 512, 8 * KiB);
    g_assert_cmpint(bench_time(full, SSD_READ, 0, 4096), ==, READ_NS);
    g_assert_cmpint(bench_time(full, SSD_READ, 4096, 4096), ==,
                    READ_WITHOUT_FLASH_NS);
    g_assert_cmpint(bench_time(full, SSD_READ, 8192, 4096), ==, READ_NS);

    config.precondition = SSD_EMPTY;
    empty = bench_new(&config);
    g_assert_cmpint(bench_time(empty, SSD_READ, 0, 4096), ==,
                    READ_WITHOUT_FLASH_NS);
}

/* A page of the table maps 16 MiB, and two pages fit. */
static void test_map_cache(void)
{
    static const struct { int mib; bool hit; } reads[] = {
        { 0, false }, { 15, true }, { 16, false }, { 0, true },
        { 32, false }, { 0, true }, { 16, false },
    };
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = NULL;

    config.map_cache_size = 2 * PAGE;
    b = bench_new(&config);
    for (int i = 0; i < ARRAY_SIZE(reads); i++) {
        g_assert_cmpint(bench_time(b, SSD_READ, reads[i].mib * MiB, 4096), ==,
                        READ_NS + (reads[i].hit ? 0 : 50000 + 20480));
    }

    /* A page that has changed is programmed when it is evicted. */
    bench_time(b, SSD_WRITE, 0, PAGE);
    bench_time(b, SSD_READ, 64 * MiB, 4096);
    bench_time(b, SSD_READ, 128 * MiB, 4096);
    g_assert_cmpint(bench_count(b, SSD_FLASH_BYTES), ==, 2 * PAGE);
}

/* Behind a flood of writes to another namespace. */
static int64_t read_beside_writes(int isolation)
{
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = NULL;
    Io *read;

    config.isolation = isolation;
    b = bench_new_with(&config, (uint64_t[]) { GiB, GiB, 0 }, &error_abort);
    for (int i = 0; i < 100; i++) {
        bench_submit(b, 1, SSD_WRITE, i * 128 * KiB, 128 * KiB);
    }
    bench_run(b, 300000);
    b->nsid = 2;
    read = bench_submit(b, 2, SSD_READ, 0, 4 * KiB);
    bench_wait(b, 0);
    return read->completed - read->submitted;
}

static void test_zones_isolate(void)
{
    g_assert_cmpint(read_beside_writes(SSD_ZONED_FTL), ==, READ_NS);
    g_assert_cmpint(read_beside_writes(SSD_SHARED), >, 4 * READ_NS);
}

static void test_capacity(void)
{
    const uint64_t sizes[] = { 3 * GiB, GiB, 0 };
    SsdConfig config = bench_config();
    g_autoptr(Bench) shared = NULL;
    g_autoptr(Bench) zoned = NULL;
    SsdZones *z;

    config.capacity = 3 * GiB;
    g_assert_null(bench_new_with(&config, sizes, NULL));

    config.capacity = 8 * GiB;
    shared = bench_new_with(&config, sizes, &error_abort);
    z = ssd_zones(shared->ssd);
    g_assert_false(ssd_zones_add_namespace(z, 3, 4 * GiB + 1));
    g_assert_true(ssd_zones_add_namespace(z, 3, 4 * GiB));

    config.isolation = SSD_ZONED_FTL;
    zoned = bench_new_with(&config, sizes, &error_abort);
    z = ssd_zones(zoned->ssd);
    g_assert_cmpint(ssd_ftl_geometry(z->zone_of[1]->ftl)->lanes, ==, 24);
    g_assert_cmpint(z->zone_of[2]->buffer.main.size, ==, 512 * KiB);
    g_assert_false(ssd_zones_add_namespace(z, 3, 4 * KiB));
    ssd_zones_remove_namespace(z, 2);
    g_assert_cmpint(ssd_zones_unallocated(z), ==, 2 * GiB);
    g_assert_true(ssd_zones_add_namespace(z, 3, 2 * GiB));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/flash/allocation-order", test_allocation_order);
    g_test_add_func("/flash/multi-plane", test_multi_plane);
    g_test_add_func("/flash/program-suspension", test_program_suspension);
    g_test_add_func("/flash/erase-suspension", test_erase_suspension);
    g_test_add_func("/flash/copy-back", test_copy_back);
    g_test_add_func("/cache/read-modify-write", test_read_modify_write);
    g_test_add_func("/cache/hits", test_cache_hits);
    g_test_add_func("/cache/unmapped", test_unmapped_reads_skip_the_flash);
    g_test_add_func("/cache/map", test_map_cache);
    g_test_add_func("/zones/isolate", test_zones_isolate);
    g_test_add_func("/zones/capacity", test_capacity);
    return g_test_run();
}
