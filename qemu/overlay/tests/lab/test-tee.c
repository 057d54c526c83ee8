/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * TEEs in the SSD model, with scripts for programs and times worked out by hand
 */

#include "qemu/osdep.h"
#include "hw/nvme/ssd/owners.h"
#include "hw/nvme/ssd/tee.h"
#include "qemu/units.h"
#include "ssd-bench.h"

#define PAGE (4 * KiB)

#define COMPUTE(n) { .instructions = (n) }
#define READ(offset, bytes) { 0, SSD_TEE_READ, { 1, offset, bytes } }
#define WAIT(n) { .then = SSD_TEE_WAIT, .reads = (n) }
#define EXIT { .then = SSD_TEE_EXIT }

typedef struct Script {
    const SsdTeeStep *next;
    SsdTeeFigures figures;
    bool violated, deleted;
} Script;

static uint8_t ram[2 * MiB];

static void step(void *program, SsdTeeStep *s)
{
    *s = *((Script *)program)->next++;
}

static bool deliver(void *program, const SsdExtent *extent, uint64_t address)
{
    return true;
}

static uint8_t *memory(void *program, size_t *size)
{
    *size = sizeof(ram);
    return ram;
}

static void violated(void *program, const SsdExtent *extent)
{
    ((Script *)program)->violated = true;
}

static void deleted(void *program)
{
    ((Script *)program)->deleted = true;
}

static const SsdTeeOps ops = { step, deliver, memory, violated, deleted };

/* Script number i owns the i'th 16 MiB.  Returns when the last has ended. */
static int64_t run_on(Bench *b, Script *scripts, int count)
{
    SsdTees *tees = ssd_tees_new(ssd_zones(b->ssd), &ops);

    for (int i = 0; i < count; i++) {
        ssd_tee_create(tees, &(SsdExtent) { 1, i * 16 * MiB, 16 * MiB }, 1,
                       &scripts[i], &scripts[i].figures);
    }
    while (ssd_tees_count(tees)) {
        bench_run(b, ssd_next_event(b->ssd));
    }
    ssd_tees_free(tees);
    return b->now;
}

static SsdTeeFigures figures_of(const SsdConfig *c, const SsdTeeStep *steps)
{
    g_autoptr(Bench) b = bench_new(c);
    Script script = { steps };
    int64_t left = run_on(b, &script, 1);

    for (int i = 0; i < SSD_TEE_TIMES; i++) {
        left -= script.figures.ns[i];
    }
    g_assert_cmpint(left, ==, 0);
    return script.figures;
}

static void test_one_page(void)
{
    SsdTeeStep steps[] = { READ(0, PAGE), WAIT(1), COMPUTE(4800), EXIT };
    int64_t protected[SSD_TEE_TIMES] = {
        [SSD_TEE_LIFECYCLE] = 95000 + 58000,
        [SSD_TEE_LOAD] = 50000 + 5120,
        [SSD_TEE_COMPUTE] = 1000,
        [SSD_TEE_CIPHER] = 332,         /* 18 + 512 cycles */
        [SSD_TEE_MEMORY] = 103 + (6 + 6) * 151,
    };
    int64_t plain[SSD_TEE_TIMES] = {
        [SSD_TEE_LOAD] = 50000 + 5120, [SSD_TEE_COMPUTE] = 1000,
    };
    SsdConfig c = bench_config();
    SsdTeeFigures f = figures_of(&c, steps);

    g_assert_cmpmem(f.ns, sizeof(f.ns), protected, sizeof(protected));
    c.tee_mode = SSD_TEE_PLAIN;
    f = figures_of(&c, steps);
    g_assert_cmpmem(f.ns, sizeof(f.ns), plain, sizeof(plain));
}

/* A page of the table maps 4 MiB. */
static void test_switches(void)
{
    SsdTeeStep steps[] = {
        READ(0, 8 * PAGE), READ(MiB, PAGE), READ(4 * MiB, PAGE), WAIT(3), EXIT,
    };
    SsdConfig c = bench_config();

    c.page_size = PAGE;
    g_assert_cmpint(figures_of(&c, steps).switches, ==, 0);
    c.map_cache_size = MiB;
    g_assert_cmpint(figures_of(&c, steps).mapping_misses, ==, 2);
    g_assert_cmpint(figures_of(&c, steps).ns[SSD_TEE_SWITCH], ==, 2 * 3800);
    c.tee_mode = SSD_TEE_SECURE_MAPPING;
    g_assert_cmpint(figures_of(&c, steps).ns[SSD_TEE_SWITCH], ==, 10 * 3800);
}

static void test_competes_with_host(void)
{
    SsdTeeStep steps[] = { COMPUTE(4800 * 21), READ(0, PAGE), WAIT(1), EXIT };
    SsdConfig c = bench_one_die();
    g_autoptr(Bench) b = NULL;
    Script script = { steps };

    /* The host's read has the die from 20650 ns, and ours comes at 21000. */
    c.tee_mode = SSD_TEE_PLAIN;
    b = bench_new(&c);
    bench_submit(b, 1, SSD_READ, MiB, PAGE);
    g_assert_cmpint(run_on(b, &script, 1), ==, 20650 + 2 * 55120);
    g_assert_cmpint(bench_count(b, SSD_FLASH_BYTES_READ), ==, 2 * PAGE);
}

/* Two programs of 2 ms on one core change places three times. */
static void test_time_slices(void)
{
    SsdTeeStep steps[] = {
        COMPUTE(4800000), { 4800000, SSD_TEE_EXIT },
    };
    SsdConfig c = bench_config();

    for (c.tee_cores = 1; c.tee_cores <= 2; c.tee_cores++) {
        g_autoptr(Bench) b = bench_new(&c);
        Script scripts[] = { { steps }, { steps } };

        g_assert_cmpint(run_on(b, scripts, 2) - 95000 - 58000, ==,
                        c.tee_cores == 1 ? 4000000 + 3 * 3800 : 2000000);
    }
}

/* Its TEE outlasts the read that it has in flight. */
static void test_violation(void)
{
    SsdTeeStep steps[] = { READ(0, PAGE), READ(16 * MiB - 1, 2) };
    SsdConfig c = bench_config();
    g_autoptr(Bench) b = bench_new(&c);
    Script script = { steps };

    g_assert_cmpint(run_on(b, &script, 1), ==, 153000 + 55120 + 332);
    g_assert_true(script.violated && script.deleted);
    g_assert_cmpint(bench_count(b, SSD_FLASH_BYTES_READ), ==, PAGE);
}

#define AT(offset, bytes) (&(SsdExtent) { 1, offset, bytes })

static void test_owners(void)
{
    SsdExtent first[] = { { 1, 200, 100 }, { 1, 100, 100 }, { 1, 400, 1 },
                          { 1, 32 * TiB, 32 * TiB } };
    SsdOwners o = { .unit = PAGE };

    g_assert_true(ssd_owners_claim(&o, 1, first, ARRAY_SIZE(first)));
    g_assert_true(ssd_owners_permit(&o, 1, AT(100, 200)));
    g_assert_true(ssd_owners_permit(&o, 1, AT(64 * TiB - 1, 1)));
    g_assert_false(ssd_owners_permit(&o, 1, AT(100, 301)));
    g_assert_false(ssd_owners_permit(&o, 1, AT(99, 1)));
    g_assert_false(ssd_owners_permit(&o, 1, &(SsdExtent) { 2, 100, 1 }));

    g_assert_false(ssd_owners_claim(&o, 2, AT(PAGE - 1, 2), 1));
    g_assert_true(ssd_owners_claim(&o, 2, AT(PAGE, 1), 1));
    g_assert_false(ssd_owners_permit(&o, 2, AT(100, 1)));
    g_assert_true(ssd_owners_claim(&o, 3, &(SsdExtent) { 2, 0, PAGE }, 1));

    ssd_owners_release(&o, 1);
    g_assert_true(ssd_owners_permit(&o, 2, AT(PAGE, 1)));
    g_assert_true(ssd_owners_claim(&o, 1, AT(0, 1), 1));
    g_assert_false(ssd_owners_permit(&o, 1, AT(100, 1)));
}

#define assert_work(misses, encrypted, verified) do {   \
    g_assert_cmpint(work.counter_misses, ==, misses);   \
    g_assert_cmpint(work.encryptions, ==, encrypted);   \
    g_assert_cmpint(work.verifications, ==, verified);  \
    work = (SsdMeeWork) {};                             \
} while (0)

static void test_counters(void)
{
    static uint8_t data[2 * MiB];
    SsdConfig c = bench_config();
    SsdMee *mee = ssd_mee_new(&c);
    SsdMeeWork work = {};
    SsdMeeRegion *r = ssd_mee_region_new(mee, 0, &work);

    /* Eight read-only pages share a block, under 6 levels. */
    ssd_mee_input(r, data, sizeof(data), 0, 8 * PAGE);
    assert_work(6, 1, 12);
    ssd_mee_input(r, data, sizeof(data), 0, 8 * PAGE);
    assert_work(0, 1, 6);

    /* Two lines of one change, so it moves to the other tree. */
    data[0] = data[1] = data[64] = 1;
    ssd_mee_write_back(r, data, sizeof(data));
    assert_work(7, 2 + 64 + 1, 14);

    /* A minor counter overflows at the 64th write. */
    for (int i = 1; i <= 64; i++) {
        data[0]++;
        ssd_mee_write_back(r, data, sizeof(data));
        assert_work(0, i < 64 ? 2 : 66, 7);
    }

    /* Input evicts a changed line once it has filled the core's cache. */
    data[0]++;
    ssd_mee_input(r, data, sizeof(data), MiB, MiB - PAGE);
    g_assert_cmpint(work.encryptions, ==, 32);
    ssd_mee_input(r, data, sizeof(data), MiB, PAGE);
    g_assert_cmpint(work.encryptions, ==, 33 + 2);

    c.tee_mode = SSD_TEE_SPLIT_COUNTERS;
    work = (SsdMeeWork) {};
    ssd_mee_input(r, data, sizeof(data), 0, 8 * PAGE);
    assert_work(7, 8, 7 + 56);
    ssd_mee_region_free(r);
    ssd_mee_free(mee);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/tee/one-page", test_one_page);
    g_test_add_func("/tee/switches", test_switches);
    g_test_add_func("/tee/competes-with-host", test_competes_with_host);
    g_test_add_func("/tee/time-slices", test_time_slices);
    g_test_add_func("/tee/violation", test_violation);
    g_test_add_func("/tee/owners", test_owners);
    g_test_add_func("/tee/counters", test_counters);
    return g_test_run();
}
