/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * How the SSD model's dies share their time, against times worked out by hand
 *
 * A read takes 50 us and a program 500 us.  Nothing else takes any time.
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "ssd-bench.h"

#define PAGE (16 * KiB)
#define US 1000

static SsdConfig dies_alone(uint32_t dies)
{
    SsdConfig config = bench_one_die();

    config.channels = dies;
    config.fetch_ns = config.fetch_per_4k_ns = 0;
    config.read_firmware_ns = config.write_firmware_ns = 0;
    config.link_mb_per_s = config.channel_mb_per_s = 0;
    config.write_cache = false;
    return config;
}

static void test_page_types(void)
{
    SsdConfig config = dies_alone(1);
    g_autoptr(Bench) b = NULL;

    config.bits_per_cell = 3;
    config.slow_page_ns = 12 * US;
    b = bench_new(&config);
    g_assert_cmpint(bench_time(b, SSD_READ, 0, PAGE), ==, 50 * US);
    g_assert_cmpint(bench_time(b, SSD_READ, PAGE, PAGE), ==, 62 * US);
    g_assert_cmpint(bench_time(b, SSD_READ, 2 * PAGE, PAGE), ==, 50 * US);
    g_assert_cmpint(bench_time(b, SSD_READ, 0, 3 * PAGE), ==, 162 * US);

    g_assert_cmpint(bench_time(b, SSD_WRITE, 0, 3 * PAGE), ==, 500 * US);
    g_assert_cmpint(bench_time(b, SSD_WRITE, 0, 4 * PAGE), ==, 1000 * US);
}

static void test_suspend_interval(void)
{
    SsdConfig config = dies_alone(1);
    g_autoptr(Bench) b = NULL;
    Io *write, *read;

    config.program_suspensions = 10;
    config.suspend_interval_ns = 200 * US;
    config.resume_ns = 30 * US;
    b = bench_new(&config);
    write = bench_submit(b, 1, SSD_WRITE, 0, PAGE);
    bench_run(b, 10 * US);
    read = bench_submit(b, 2, SSD_READ, 1 * MiB, PAGE);
    bench_wait(b, 0);
    g_assert_cmpint(read->completed, ==, (200 + 20 + 50) * US);
    g_assert_cmpint(write->completed, ==, (500 + 20 + 50 + 30) * US);
}

/* After two reads the program gets another pulse. */
static void test_read_burst(void)
{
    SsdConfig config = dies_alone(1);
    g_autoptr(Bench) b = NULL;
    Io *reads[3];

    config.program_suspensions = 10;
    config.suspend_interval_ns = 200 * US;
    config.read_burst = 2;
    b = bench_new(&config);
    bench_submit(b, 1, SSD_WRITE, 0, PAGE);
    bench_run(b, 10 * US);
    for (int i = 0; i < ARRAY_SIZE(reads); i++) {
        reads[i] = bench_submit(b, 2, SSD_READ, 1 * MiB, PAGE);
    }
    bench_wait(b, 0);
    g_assert_cmpint(reads[1]->completed, ==, (220 + 2 * 50) * US);
    g_assert_cmpint(reads[2]->completed, ==, (2 * 220 + 3 * 50) * US);
}

/* A die that waits for power serves reads. */
static void test_concurrent_programs(void)
{
    SsdConfig config = dies_alone(4);
    g_autoptr(Bench) b = NULL;
    Io *write, *read;

    config.concurrent_programs = 2;
    b = bench_new(&config);
    write = bench_submit(b, 1, SSD_WRITE, 0, 4 * PAGE);
    bench_run(b, 10 * US);
    read = bench_submit(b, 2, SSD_READ, 1 * MiB + 3 * PAGE, PAGE);
    bench_wait(b, 0);
    g_assert_cmpint(read->completed, ==, (10 + 50) * US);
    g_assert_cmpint(write->completed, ==, 1000 * US);
}

static void test_slc_cache(void)
{
    SsdConfig config = dies_alone(1);
    g_autoptr(Bench) b = NULL, steady = NULL;

    config.slc_cache_size = 2 * PAGE;
    config.slc_idle_ns = 10000 * US;
    b = bench_new(&config);
    g_assert_cmpint(bench_time(b, SSD_WRITE, 0, PAGE), ==, 100 * US);
    g_assert_cmpint(bench_time(b, SSD_WRITE, 0, PAGE), ==, 100 * US);
    g_assert_cmpint(bench_time(b, SSD_WRITE, 0, PAGE), ==, 500 * US);

    /* Folding begins 10 ms after the last write did, and takes 550 us a row. */
    bench_run(b, (200 + 10000) * US - 1);
    g_assert_cmpint(bench_count(b, SSD_FLASH_BYTES), ==, 3 * PAGE);
    bench_run(b, SSD_NEVER);
    g_assert_cmpint(b->now, ==, (200 + 10000 + 2 * 550) * US);
    g_assert_cmpint(bench_count(b, SSD_FLASH_BYTES), ==, 5 * PAGE);
    g_assert_cmpint(bench_time(b, SSD_WRITE, 0, PAGE), ==, 100 * US);

    config.precondition = SSD_STEADY;
    steady = bench_new(&config);
    g_assert_cmpint(bench_time(steady, SSD_WRITE, 0, PAGE), >=, 500 * US);
}

/* Returns how many of 8192 random writes of a page took over 20 ms. */
static int long_stalls(uint64_t burst, int64_t *elapsed)
{
    g_autoptr(GRand) rand = g_rand_new_with_seed(1);
    SsdConfig config = dies_alone(4);
    g_autoptr(Bench) b = NULL;
    int stalls = 0;

    config.write_cache = true;
    config.buffer_size = 8 * PAGE;
    config.precondition = SSD_STEADY;
    config.spare_permille = 280;
    config.gc_burst_size = burst;
    b = bench_new(&config);
    for (int i = 0; i < 8192; i++) {
        uint64_t offset = g_rand_int_range(rand, 0, GiB / PAGE) * PAGE;

        stalls += bench_time(b, SSD_WRITE, offset, PAGE) > 20000 * US;
    }
    *elapsed = b->now;
    return stalls;
}

/*
 * 128 MiB in bursts of 8 MiB make at most 16 stalls, and fewer since collection
 * goes on between them.  The work, and so the throughput, is the same.
 */
static void test_collection_in_bursts(void)
{
    int64_t smooth, bursty;
    int stalls = long_stalls(8 * MiB, &bursty);

    g_assert_cmpint(long_stalls(0, &smooth), ==, 0);
    g_assert_cmpint(stalls, >=, 8);
    g_assert_cmpint(stalls, <=, 16);
    g_assert_cmpfloat_with_epsilon(1.0 * bursty / smooth, 1, 0.1);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/dies/page-types", test_page_types);
    g_test_add_func("/dies/suspend-interval", test_suspend_interval);
    g_test_add_func("/dies/read-burst", test_read_burst);
    g_test_add_func("/dies/concurrent-programs", test_concurrent_programs);
    g_test_add_func("/dies/slc-cache", test_slc_cache);
    g_test_add_func("/dies/collection-in-bursts", test_collection_in_bursts);
    return g_test_run();
}
