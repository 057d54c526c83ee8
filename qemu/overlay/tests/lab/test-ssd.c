/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The SSD model, against times worked out by hand
 *
 * With the default parameters a page is 16 KiB, and page n is on die n % 32 and
 * channel n % 8.  In nanoseconds:
 *
 *                 fetch   channel   link        firmware: read 20000,
 *      4 KiB        650      5120   1024                  others 10000
 *     16 KiB       1100     20480   4096        sense:    50000
 *    128 KiB       5300            32768        program:  500000
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/units.h"
#include "ssd-bench.h"

#define PAGE (16 * KiB)

static Bench *default_bench(void)
{
    SsdConfig config = bench_config();

    return bench_new(&config);
}

static void test_read(void)
{
    g_autoptr(Bench) b = default_bench();
    Io *io = bench_submit(b, 1, SSD_READ, 0, 4 * KiB);
    const SsdQueueCounters *counters = ssd_queue_counters(b->ssd, 1);

    bench_run(b, SSD_NEVER);
    g_assert_cmpint(io->completed, ==, 76794);
    g_assert_cmpint(counters->reads, ==, 1);
    g_assert_cmpint(counters->bytes, ==, 4096);
    g_assert_cmpint(counters->stage_ns[SSD_STAGE_FETCH], ==, 650);
    g_assert_cmpint(counters->stage_ns[SSD_STAGE_FIRMWARE], ==, 20000);
    g_assert_cmpint(counters->stage_ns[SSD_STAGE_FLASH], ==, 55120);
    g_assert_cmpint(counters->stage_ns[SSD_STAGE_LINK], ==, 1024);
}

/* Eight pages come off eight channels at once, and share the link. */
static void test_striped_read(void)
{
    g_autoptr(Bench) b = default_bench();
    Io *io = bench_submit(b, 1, SSD_READ, 0, 128 * KiB);

    bench_run(b, SSD_NEVER);
    g_assert_cmpint(io->completed, ==, 5300 + 20000 + 50000 + 20480 + 32768);
}

static void test_read_across_pages(void)
{
    g_autoptr(Bench) b = default_bench();
    Io *io = bench_submit(b, 1, SSD_READ, PAGE - 2 * KiB, 4 * KiB);

    bench_run(b, SSD_NEVER);
    g_assert_cmpint(io->completed, ==, 650 + 20000 + 50000 + 2560 + 1024);
}

static void test_conflicts(void)
{
    static const struct { int page; int64_t later; } cases[] = {
        { 1, 1024 },    /* only the link is shared */
        { 8, 5120 },    /* the channel too */
        { 32, 55120 },  /* the die too */
    };

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        g_autoptr(Bench) b = default_bench();
        Io *first = bench_submit(b, 1, SSD_READ, 0, 4 * KiB);
        Io *second = bench_submit(b, 1, SSD_READ, cases[i].page * PAGE, 4096);

        bench_run(b, SSD_NEVER);
        g_assert_cmpint(second->completed - first->completed, ==,
                        cases[i].later);
    }
}

static void test_write_is_buffered(void)
{
    g_autoptr(Bench) b = default_bench();
    Io *io = bench_submit(b, 1, SSD_WRITE, 0, 128 * KiB);

    bench_run(b, SSD_NEVER);
    g_assert_cmpint(io->completed, ==, 5300 + 10000 + 32768);
    g_assert_cmpint(b->now, ==, io->completed + 20480 + 500000);
}

static void test_fua(void)
{
    g_autoptr(Bench) b = default_bench();
    Io *io = bench_submit(b, 1, SSD_WRITE, 0, 4 * KiB);

    io->fua = true;
    bench_run(b, SSD_NEVER);
    g_assert_cmpint(io->completed, ==, 650 + 10000 + 1024 + 20480 + 500000);
}

static void test_flush(void)
{
    g_autoptr(Bench) b = default_bench();
    Io *dirty, *clean;

    bench_submit(b, 1, SSD_WRITE, 0, 4 * KiB);
    bench_run(b, 1000000);
    dirty = bench_submit(b, 2, SSD_FLUSH, 0, 0);
    bench_run(b, 2000000);
    clean = bench_submit(b, 2, SSD_FLUSH, 0, 0);
    bench_run(b, SSD_NEVER);
    g_assert_cmpint(dirty->completed, ==, 1000000 + 10500 + 520480);
    g_assert_cmpint(clean->completed, ==, 2000000 + 10500);
}

static void test_read_passes_queued_programs(void)
{
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = NULL;
    Io *write, *read;

    config.channels = config.chips_per_channel = 1;
    b = bench_new(&config);
    write = bench_submit(b, 1, SSD_WRITE, 0, 8 * PAGE);
    bench_run(b, 100000);
    read = bench_submit(b, 1, SSD_READ, 1 * MiB, 4 * KiB);
    bench_run(b, SSD_NEVER);
    g_assert_cmpint(read->completed, ==,
                    write->completed + 520480 + 55120 + 1024);
}

static void check_order(uint32_t burst, const char *expected)
{
    static const uint16_t sqs[] = { 1, 1, 1, 5, 128, 128, 128 };
    g_autoptr(Bench) b = default_bench();

    ssd_arbiter(b->ssd)->burst = burst;
    for (int i = 0; i < ARRAY_SIZE(sqs); i++) {
        bench_submit(b, sqs[i], SSD_OTHER, 0, 0);
    }
    bench_run(b, SSD_NEVER);
    g_assert_cmpstr(b->fetch_order->str, ==, expected);
}

static void test_arbitration(void)
{
    check_order(1, "1 5 128 1 128 1 128 ");
    check_order(2, "1 1 5 128 128 1 128 ");
    check_order(0, "1 1 1 5 128 128 128 ");
}

/* SQs 1 and 2 are high, 3 medium and 4 low; 9 is urgent, and comes late. */
static void test_weighted_round_robin(void)
{
    static const SsdClass classes[] = { 0, SSD_HIGH, SSD_HIGH, SSD_MEDIUM,
                                        SSD_LOW };
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = NULL;

    config.high_weight = 3;
    config.medium_weight = 2;
    b = bench_new(&config);
    for (int sq = 1; sq <= 4; sq++) {
        ssd_arbiter_set_class(ssd_arbiter(b->ssd), sq, classes[sq]);
        for (int i = 0; i < 3; i++) {
            bench_submit(b, sq, SSD_OTHER, 0, 0);
        }
    }
    bench_run(b, 600);
    bench_submit(b, 9, SSD_OTHER, 0, 0);
    bench_submit(b, 9, SSD_OTHER, 0, 0);
    bench_run(b, SSD_NEVER);
    g_assert_cmpstr(b->fetch_order->str, ==, "1 2 9 9 1 3 3 4 2 1 2 3 4 4 ");
}

/* The same small read, behind ten large ones or beside them. */
static void test_head_of_line(void)
{
    for (int sq = 1; sq <= 2; sq++) {
        g_autoptr(Bench) b = default_bench();
        Io *small;

        for (int i = 0; i < 10; i++) {
            bench_submit(b, 1, SSD_READ, i * 128 * KiB, 128 * KiB);
        }
        small = bench_submit(b, sq, SSD_READ, 0, 4 * KiB);
        bench_run(b, SSD_NEVER);
        g_assert_cmpint(small->stage_ns[SSD_STAGE_QUEUE], ==,
                        sq == 1 ? 10 * 5300 : 5300);
    }
}

static void test_slots(void)
{
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = NULL;
    Io *third;

    config.command_slots = 2;
    b = bench_new(&config);
    bench_submit(b, 1, SSD_OTHER, 0, 0);
    bench_submit(b, 2, SSD_OTHER, 0, 0);
    third = bench_submit(b, 3, SSD_OTHER, 0, 0);
    bench_run(b, SSD_NEVER);
    g_assert_cmpint(third->fetched, ==, 10500);
}

static void test_cap_holds_back_one_queue(void)
{
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = NULL;
    Io *capped, *other;

    config.commands_per_queue = 1;
    config.arbitration_burst = 0;
    b = bench_new(&config);
    bench_submit(b, 1, SSD_OTHER, 0, 0);
    capped = bench_submit(b, 1, SSD_OTHER, 0, 0);
    other = bench_submit(b, 2, SSD_OTHER, 0, 0);
    bench_run(b, SSD_NEVER);
    g_assert_cmpint(other->fetched, ==, 500);
    g_assert_cmpint(capped->fetched, ==, 10500);
}

/* The second write holds the engine until the first has been programmed. */
static void test_full_buffer_stops_fetching(void)
{
    const int64_t programmed = 5300 + 10000 + 32768 + 520480;
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = NULL;
    Io *second, *third;

    config.buffer_size = 128 * KiB + PAGE;
    b = bench_new(&config);
    bench_submit(b, 1, SSD_WRITE, 0, 128 * KiB);
    second = bench_submit(b, 2, SSD_WRITE, 1 * MiB, 128 * KiB);
    third = bench_submit(b, 3, SSD_READ, 2 * MiB, 4 * KiB);
    bench_run(b, SSD_NEVER);
    g_assert_cmpint(second->stage_ns[SSD_STAGE_BUFFER], ==, programmed - 10600);
    g_assert_cmpint(third->fetched, ==, programmed);
}

/* Whatever the mix, each command completes and its stages add up. */
static void test_random_mix(void)
{
    for (int seed = 0; seed < 50; seed++) {
        g_autoptr(GRand) rand = g_rand_new_with_seed(seed);
        SsdConfig config = bench_config();
        g_autoptr(Bench) b = NULL;

        config.buffer_size = 64 * KiB;
        config.command_slots = g_rand_int_range(rand, 1, 40);
        config.commands_per_queue = g_rand_int_range(rand, 0, 4);
        config.channels = g_rand_int_range(rand, 1, 9);
        b = bench_new(&config);

        for (int i = 0; i < 500; i++) {
            SsdOpcode opcode = g_rand_int_range(rand, SSD_OTHER, SSD_FLUSH + 1);
            uint16_t sq = g_rand_int_range(rand, 1, 6);
            uint64_t offset = 512 * g_rand_int_range(rand, 0, 100000);
            uint64_t bytes = 512 * g_rand_int_range(rand, 1, 257);
            bool data = opcode == SSD_READ || opcode == SSD_WRITE;

            bench_submit(b, sq, opcode, offset, data ? bytes : 0)->fua = i % 7;
            bench_run(b, b->now + g_rand_int_range(rand, 0, 50000));
        }
        bench_run(b, SSD_NEVER);

        for (int i = 0; i < b->ios->len; i++) {
            Io *io = b->ios->pdata[i];
            int64_t time = io->submitted;

            for (int stage = 0; stage < SSD_STAGES; stage++) {
                g_assert_cmpint(io->stage_ns[stage], >=, 0);
                time += io->stage_ns[stage];
            }
            g_assert_cmpint(time, ==, io->completed);
        }
    }
}

#define assert_refused(field, value, words) do {                    \
    SsdConfig config = bench_config();                              \
    Error *err = NULL;                                              \
                                                                    \
    config.field = value;                                           \
    g_assert_false(ssd_config_check(&config, &err));                \
    g_assert_nonnull(strstr(error_get_pretty(err), words));         \
    error_free(err);                                                \
} while (0)

static void test_config(void)
{
    assert_refused(channels, 0, "timing.channels must be between 1 and 64");
    assert_refused(arbitration_burst, 3, "power of two");
    assert_refused(page_size, 5000, "divides page-size");
    assert_refused(gc_low_blocks, 3, "above gc-low-blocks");
    assert_refused(copy_back, true, "whole pages");
    assert_refused(in_place, true, "in-place needs");
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/ssd/read/small", test_read);
    g_test_add_func("/ssd/read/striped", test_striped_read);
    g_test_add_func("/ssd/read/across-pages", test_read_across_pages);
    g_test_add_func("/ssd/read/conflicts", test_conflicts);
    g_test_add_func("/ssd/read/passes-programs",
                    test_read_passes_queued_programs);
    g_test_add_func("/ssd/write/buffered", test_write_is_buffered);
    g_test_add_func("/ssd/write/fua", test_fua);
    g_test_add_func("/ssd/write/flush", test_flush);
    g_test_add_func("/ssd/queues/arbitration", test_arbitration);
    g_test_add_func("/ssd/queues/weighted", test_weighted_round_robin);
    g_test_add_func("/ssd/queues/head-of-line", test_head_of_line);
    g_test_add_func("/ssd/queues/slots", test_slots);
    g_test_add_func("/ssd/queues/cap", test_cap_holds_back_one_queue);
    g_test_add_func("/ssd/queues/buffer", test_full_buffer_stops_fetching);
    g_test_add_func("/ssd/random-mix", test_random_mix);
    g_test_add_func("/ssd/config", test_config);
    return g_test_run();
}
