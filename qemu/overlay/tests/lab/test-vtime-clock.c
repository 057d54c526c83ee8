/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The arithmetic of virtual time
 */

#include "qemu/osdep.h"
#include "accel/tcg/vtime-clock.h"

static void test_round_of_four(void)
{
    VtimeClock c = {};

    for (int turn = 0; turn < 4; turn++) {
        vtime_clock_set_pace(&c, turn * 8000, 4000, 4);
        g_assert_cmpint(vtime_clock_ns(&c, turn * 8000), ==, turn * 500);
    }
    g_assert_cmpint(vtime_clock_ns(&c, 32000), ==, 2000);
}

/* Each turn is a third of a nanosecond, which alone would round to nothing. */
static void test_fractions_are_carried(void)
{
    VtimeClock c = {};

    for (int insns = 0; insns < 3000; insns++) {
        vtime_clock_set_pace(&c, insns, 3000, 1);
    }
    g_assert_cmpint(vtime_clock_ns(&c, 3000), ==, 1000);
}

static void test_budget_is_the_least_that_suffices(void)
{
    static const uint32_t speeds[] = { VTIME_MIN_MIPS, 333, 4000,
                                       VTIME_MAX_MIPS };

    for (int i = 0; i < ARRAY_SIZE(speeds); i++) {
        for (int runnable = 1; runnable <= 64; runnable += 9) {
            VtimeClock c = {};
            int64_t due, budget;

            vtime_clock_set_pace(&c, 0, speeds[i], runnable);
            due = vtime_clock_ns(&c, 7) + 123;
            budget = vtime_clock_budget(&c, 7, 123, VTIME_MAX_QUANTUM);
            g_assert_cmpint(vtime_clock_ns(&c, 7 + budget), >=, due);
            g_assert_cmpint(vtime_clock_ns(&c, 7 + budget - 1), <, due);
        }
    }
}

static void test_distant_timer(void)
{
    VtimeClock c = {};

    vtime_clock_set_pace(&c, 0, VTIME_MIN_MIPS, 1);
    g_assert_cmpint(vtime_clock_budget(&c, 0, INT64_MAX, VTIME_MAX_QUANTUM),
                    ==, VTIME_MAX_QUANTUM);
    g_assert_cmpint(vtime_clock_ns(&c, VTIME_MAX_QUANTUM), ==, 100000000);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/vtime/round-of-four", test_round_of_four);
    g_test_add_func("/vtime/fractions", test_fractions_are_carried);
    g_test_add_func("/vtime/budget", test_budget_is_the_least_that_suffices);
    g_test_add_func("/vtime/distant-timer", test_distant_timer);
    return g_test_run();
}
