/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The SSD model's firmware and backlog, against times worked out by hand
 *
 * The parameters are those at the top of test-ssd.c.
 */

#include "qemu/osdep.h"
#include "qemu/units.h"
#include "ssd-bench.h"

#define PAGE (16 * KiB)

/* Of 4 KiB, on an idle drive. */
#define READ_NS 76794
#define WRITE_NS (650 + 10000 + 1024)

static int64_t firmware_ns(Bench *b, SsdOpcode opcode, uint64_t offset,
                           uint64_t bytes)
{
    Io *io = bench_submit(b, 1, opcode, offset, bytes);

    bench_wait(b, 0);
    return io->stage_ns[SSD_STAGE_FIRMWARE];
}

/* Written in order, 8 KiB are on one page.  After random writes, on two. */
static void test_split_read(void)
{
    SsdConfig config = bench_config();
    g_autoptr(Bench) full = NULL, steady = NULL;

    config.split_read_ns = 30000;
    full = bench_new(&config);
    g_assert_cmpint(firmware_ns(full, SSD_READ, 0, 8 * KiB), ==, 20000);
    g_assert_cmpint(firmware_ns(full, SSD_READ, 12 * KiB, 8 * KiB), ==, 50000);

    config.precondition = SSD_STEADY;
    steady = bench_new(&config);
    g_assert_cmpint(firmware_ns(steady, SSD_READ, 0, 4 * KiB), ==, 20000);
    g_assert_cmpint(firmware_ns(steady, SSD_READ, 0, 8 * KiB), ==, 50000);
}

/* A read of one page needs nothing of the core, but waits for it. */
static void test_core_is_in_order(void)
{
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = NULL;
    Io *first, *second, *small;

    config.fetch_ns = config.fetch_per_4k_ns = 0;
    config.split_read_per_page_ns = 10000;
    b = bench_new(&config);
    first = bench_submit(b, 1, SSD_READ, 0, 4 * PAGE);
    second = bench_submit(b, 1, SSD_READ, 4 * PAGE, 3 * PAGE);
    small = bench_submit(b, 1, SSD_READ, 7 * PAGE, 4 * KiB);
    bench_wait(b, 0);
    g_assert_cmpint(first->stage_ns[SSD_STAGE_FIRMWARE], ==, 40000);
    g_assert_cmpint(second->stage_ns[SSD_STAGE_FIRMWARE], ==, 70000);
    g_assert_cmpint(small->stage_ns[SSD_STAGE_FIRMWARE], ==, 70000);
}

static void test_partial_write(void)
{
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = NULL;

    config.partial_write_ns = 12000;
    config.merge_ns = 5000;
    b = bench_new(&config);
    g_assert_cmpint(firmware_ns(b, SSD_WRITE, 0, 4 * KiB), ==, 10000);
    g_assert_cmpint(firmware_ns(b, SSD_WRITE, 0, 512), ==, 12000);
    g_assert_cmpint(firmware_ns(b, SSD_WRITE, 512, 512), ==, 17000);
}

static void test_unmap(void)
{
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = NULL;
    Io *discard, *read;

    config.unmap_ns = 30000;
    config.unmap_mb_per_s = 100000;
    b = bench_new(&config);
    g_assert_cmpint(bench_time(b, SSD_OTHER, 0, 0), ==, 500 + 10000);

    discard = bench_submit(b, 1, SSD_OTHER, 0, 0);
    discard->unmapped = 100 * 1000 * 1000;
    read = bench_submit(b, 1, SSD_READ, 0, 4 * KiB);
    bench_wait(b, 0);
    g_assert_cmpint(discard->completed - discard->submitted, ==,
                    500 + 30000 + 1000000);
    g_assert_cmpint(read->completed - discard->completed, ==,
                    READ_NS - 650 - 20000);
}

/* Every slot has a Discard of 256 ranges of 2 GiB, at the least bandwidth. */
static void test_longest_unmap(void)
{
    const int64_t hour = 3600 * 1000000000LL;
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = NULL;

    config.command_slots = 65536;
    config.unmap_mb_per_s = 1;
    b = bench_new(&config);
    for (int i = 0; i < 65536; i++) {
        bench_submit(b, 1, SSD_OTHER, 0, 0)->unmapped = 256 * 2 * GiB;
    }
    bench_wait(b, 0);
    g_assert_cmpint(b->now, ==, 500 + 65536 * hour);
}

/* The data is read and programmed, and never crosses the link. */
static void test_copy(void)
{
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = bench_new(&config);
    Io *copy = bench_submit(b, 1, SSD_COPY, 1 * MiB, PAGE);

    copy->source = (SsdExtent) { 1, 0, PAGE };
    bench_run(b, SSD_NEVER);
    g_assert_cmpint(copy->completed, ==, 1100 + 10000 + 50000 + 20480);
    g_assert_cmpint(bench_count(b, SSD_FLASH_BYTES), ==, PAGE);
    g_assert_cmpint(ssd_queue_counters(b->ssd, 1)->bytes, ==, 0);
}

static void test_power_loss_protection(void)
{
    for (int protected = 0; protected <= 1; protected++) {
        const int64_t program = protected ? 0 : 20480 + 500000;
        SsdConfig config = bench_config();
        g_autoptr(Bench) b = NULL;
        Io *fua;

        config.power_loss_protection = protected;
        b = bench_new(&config);
        fua = bench_submit(b, 1, SSD_WRITE, 0, 4 * KiB);
        fua->fua = true;
        bench_wait(b, 0);
        g_assert_cmpint(fua->completed, ==, WRITE_NS + program);

        bench_time(b, SSD_WRITE, 4 * KiB, 4 * KiB);
        g_assert_cmpint(bench_time(b, SSD_FLUSH, 0, 0), ==,
                        protected ? 500 : 500 + 10000 + program);
        g_assert_cmpint(bench_count(b, SSD_FLASH_BYTES), ==,
                        protected ? 0 : 2 * PAGE);
    }
}

/*
 * One die programs a page each millisecond, and nothing else takes time.  Two
 * pages fit in the buffer and 18 wait.  Returns how long a read on another SQ
 * waits for the buffer, or in its SQ.
 */
static int64_t read_behind_writes(SsdConfig *config)
{
    g_autoptr(Bench) b = NULL;
    Io *read;

    config->fetch_ns = config->fetch_per_4k_ns = config->write_firmware_ns = 0;
    config->link_mb_per_s = config->channel_mb_per_s = 0;
    config->page_program_ns = 1000000;
    config->buffer_size = 2 * PAGE;
    b = bench_new(config);
    for (int i = 0; i < 20; i++) {
        bench_submit(b, 1, SSD_WRITE, i * PAGE, PAGE);
    }
    bench_run(b, 0);
    read = bench_submit(b, 2, SSD_READ, 1 * MiB, 4 * KiB);
    bench_wait(b, 0);
    return read->stage_ns[SSD_STAGE_QUEUE] + read->stage_ns[SSD_STAGE_BUFFER];
}

static void test_backlog(void)
{
    SsdConfig config = bench_one_die();

    /* The write that the engine holds gets room, and then the read does. */
    g_assert_cmpint(read_behind_writes(&config), ==, 2000000);

    config.backlog = SSD_BACKLOG_IN_DRIVE;
    g_assert_cmpint(read_behind_writes(&config), ==, 19000000);

    config.read_overtaking = 18 * PAGE;
    g_assert_cmpint(read_behind_writes(&config), ==, 19000000);

    config.read_overtaking = 0;
    config.read_buffer_size = PAGE;
    g_assert_cmpint(read_behind_writes(&config), ==, 18000000);

    config.read_overtaking = 5 * PAGE;
    g_assert_cmpint(read_behind_writes(&config), ==, 13000000);

    config.read_overtaking = 18 * PAGE;
    g_assert_cmpint(read_behind_writes(&config), ==, 0);
}

/* A write does not overtake a read that waits for the read buffer. */
static void test_read_buffer(void)
{
    SsdConfig config = bench_config();
    g_autoptr(Bench) b = NULL;
    Io *second, *write;

    config.backlog = SSD_BACKLOG_IN_DRIVE;
    config.read_buffer_size = 4 * KiB;
    b = bench_new(&config);
    bench_submit(b, 1, SSD_READ, 0, 4 * KiB);
    second = bench_submit(b, 1, SSD_READ, PAGE, 4 * KiB);
    write = bench_submit(b, 1, SSD_WRITE, 2 * PAGE, 4 * KiB);
    bench_wait(b, 0);
    g_assert_cmpint(second->completed, ==, 2 * READ_NS - 650);
    g_assert_cmpint(write->completed, ==, READ_NS + WRITE_NS - 650);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/firmware/split-read", test_split_read);
    g_test_add_func("/firmware/core-is-in-order", test_core_is_in_order);
    g_test_add_func("/firmware/partial-write", test_partial_write);
    g_test_add_func("/firmware/unmap", test_unmap);
    g_test_add_func("/firmware/longest-unmap", test_longest_unmap);
    g_test_add_func("/firmware/copy", test_copy);
    g_test_add_func("/buffer/power-loss-protection",
                    test_power_loss_protection);
    g_test_add_func("/buffer/backlog", test_backlog);
    g_test_add_func("/buffer/read-buffer", test_read_buffer);
    return g_test_run();
}
