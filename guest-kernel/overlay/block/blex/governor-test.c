// SPDX-License-Identifier: GPL-2.0-only
/*
 * The governor, on a drive that completes a request of 128 KiB at the intervals
 * that each case gives it. Time is made up, so nothing sleeps.
 */
#include <kunit/test.h>
#include <linux/sizes.h>
#include <linux/time64.h>

#include "governor.h"

/* Intervals in ns, named after the throughput in MB/s. */
#define AT_8192		16000
#define AT_8066		16250
#define AT_8000		16384
#define AT_6400		20480
#define AT_4000		32768

static void pass(struct governor *gov, u64 ns)
{
	governor_advance(gov, gov->now + ns);
}

/* Keep the window full, with more waiting, until the governor decides. */
static void epoch_of(struct governor *gov, unsigned int bytes, u64 interval)
{
	governor_set_waiting(gov, true);
	do {
		while (gov->in_flight < gov->window)
			governor_sent(gov, bytes);
		pass(gov, interval);
	} while (!governor_done(gov, bytes));
}

static void epoch(struct governor *gov, u64 interval)
{
	epoch_of(gov, SZ_128K, interval);
}

static void drain(struct governor *gov)
{
	governor_set_waiting(gov, false);
	governor_done(gov, gov->in_flight);
}

static void start(struct governor *gov)
{
	governor_start(gov, NSEC_PER_SEC, 0, 4, 32);
}

/* From a window of 1 MiB, which is too small, to one of 1.5 MiB. */
static void climb(struct governor *gov, u64 interval)
{
	epoch(gov, interval * 5 / 4);
	epoch(gov, interval);
	epoch(gov, interval);
}

static void settle(struct governor *gov, u64 interval)
{
	unsigned int i;

	climb(gov, interval);
	for (i = 0; i < GOVERNOR_STEADY_EPOCHS; i++)
		epoch(gov, interval);
}

static unsigned int sqs_after_cycle(struct governor *gov, u64 interval)
{
	drain(gov);
	pass(gov, 400 * NSEC_PER_MSEC);
	settle(gov, interval);
	return gov->sqs;
}

static void test_climb(struct kunit *test)
{
	struct governor gov;

	start(&gov);
	KUNIT_EXPECT_EQ(test, gov.window, SZ_1M);
	epoch(&gov, AT_6400);
	KUNIT_EXPECT_EQ(test, gov.rates[0], 6400000);
	KUNIT_EXPECT_EQ(test, gov.window, 1536 * SZ_1K);
	epoch(&gov, AT_8000);
	KUNIT_EXPECT_EQ(test, gov.window, 2304 * SZ_1K);
	/* A gain of 2.4% counts, */
	epoch(&gov, AT_8192);
	KUNIT_EXPECT_EQ(test, gov.window, 3456 * SZ_1K);
	KUNIT_EXPECT_EQ(test, gov.phase, GOVERNOR_CLIMB);

	/* and one of 0.8% does not. */
	start(&gov);
	epoch(&gov, AT_6400);
	epoch(&gov, AT_8000);
	epoch(&gov, AT_8066);
	KUNIT_EXPECT_EQ(test, gov.window, 1536 * SZ_1K);
	KUNIT_EXPECT_EQ(test, gov.phase, GOVERNOR_MEASURE);
}

static void test_a_window_that_was_enough_is_cut_again(struct kunit *test)
{
	struct governor gov;

	start(&gov);
	epoch(&gov, AT_4000);
	epoch(&gov, AT_4000);
	KUNIT_EXPECT_EQ(test, gov.window, 699050);
	/* That holds six requests, and the next step is half as many again. */
	epoch(&gov, AT_4000);
	KUNIT_EXPECT_EQ(test, gov.window, 9 * SZ_128K);

	/* 6, 4, 3 and 2 requests; two thirds of 2 is 2 again. */
	while (gov.phase == GOVERNOR_CLIMB)
		epoch(&gov, AT_4000);
	KUNIT_EXPECT_EQ(test, gov.window, SZ_256K);
}

static void test_requests_larger_than_the_window(struct kunit *test)
{
	struct governor gov;

	start(&gov);
	epoch_of(&gov, SZ_2M, NSEC_PER_MSEC);
	KUNIT_EXPECT_EQ(test, gov.window, 3 * SZ_1M);
}

static void test_only_a_steady_drive_is_paced(struct kunit *test)
{
	struct governor gov;

	start(&gov);
	climb(&gov, AT_8000);
	epoch(&gov, AT_8000);
	epoch(&gov, AT_6400);
	epoch(&gov, AT_8192);
	epoch(&gov, AT_8000);
	KUNIT_EXPECT_EQ(test, gov.pace, 0);
	/* (8,192 + 8,000 + 8,000) / 3 = 8,064, less 2.5% */
	epoch(&gov, AT_8000);
	KUNIT_EXPECT_EQ(test, gov.pace, 7862400);
}

static void test_pace(struct kunit *test)
{
	struct governor gov;
	unsigned int sent;

	start(&gov);
	settle(&gov, AT_8000);
	drain(&gov);

	/* 131,072 bytes at 7,800 MB/s take 16,804 ns. */
	governor_sent(&gov, SZ_128K);
	KUNIT_EXPECT_EQ(test, governor_next_event(&gov) - gov.now, 16804);
	pass(&gov, 16803);
	KUNIT_EXPECT_FALSE(test, governor_may_send(&gov));
	pass(&gov, 1);
	KUNIT_EXPECT_TRUE(test, governor_may_send(&gov));

	/* Of a pause, 200 us are made up for: 11 intervals, and so 12 requests. */
	pass(&gov, 10 * NSEC_PER_MSEC);
	for (sent = 0; sent < 100 && governor_may_send(&gov); sent++) {
		governor_sent(&gov, SZ_128K);
		drain(&gov);
	}
	KUNIT_EXPECT_EQ(test, sent, 12);
}

static void test_falling_behind_starts_a_climb(struct kunit *test)
{
	struct governor gov;

	start(&gov);
	settle(&gov, AT_8000);
	epoch(&gov, AT_8000);
	KUNIT_EXPECT_EQ(test, gov.phase, GOVERNOR_PACE);
	epoch(&gov, AT_6400);
	KUNIT_EXPECT_EQ(test, gov.phase, GOVERNOR_CLIMB);
	KUNIT_EXPECT_EQ(test, gov.window, SZ_1M);
	KUNIT_EXPECT_EQ(test, gov.pace, 0);
}

static void test_a_backlog_from_before_does_not_count(struct kunit *test)
{
	struct governor gov;
	unsigned int i;

	governor_start(&gov, NSEC_PER_SEC, 1008 * SZ_128K, 4, 32);
	governor_set_waiting(&gov, true);
	for (i = 0; i < 1001; i++) {
		KUNIT_ASSERT_FALSE(test, governor_may_send(&gov));
		pass(&gov, AT_8000);
		KUNIT_ASSERT_FALSE(test, governor_done(&gov, SZ_128K));
	}
	epoch(&gov, AT_4000);
	KUNIT_EXPECT_EQ(test, gov.rates[0], 4000000);
}

/* Keep @depth requests in flight for @ns, with none waiting. */
static void light_load(struct governor *gov, unsigned int depth, u64 ns)
{
	u64 end = gov->now + ns;

	while (gov->now < end) {
		while (gov->in_flight < depth * SZ_128K)
			governor_sent(gov, SZ_128K);
		pass(gov, 10 * AT_4000);
		governor_done(gov, SZ_128K);
	}
}

static void test_a_light_load(struct kunit *test)
{
	struct governor gov;

	/* It says nothing about the drive, */
	start(&gov);
	light_load(&gov, 6, 399 * NSEC_PER_MSEC);
	KUNIT_EXPECT_EQ(test, gov.rates[0], 0);
	KUNIT_EXPECT_EQ(test, gov.window, SZ_1M);

	/* but may yet be more than the drive needs, so the window comes down to it. */
	pass(&gov, NSEC_PER_MSEC);
	KUNIT_EXPECT_EQ(test, gov.window, SZ_512K);

	/* Six requests fit in the next step, and still show that four were enough. */
	epoch(&gov, 10 * AT_4000);
	KUNIT_EXPECT_EQ(test, gov.window, 6 * SZ_128K);
	governor_set_waiting(&gov, false);
	light_load(&gov, 6, 48 * 10 * AT_4000);
	KUNIT_EXPECT_EQ(test, gov.window, 349525);
}

static void test_a_stall_opens_the_window(struct kunit *test)
{
	struct governor gov;

	start(&gov);
	governor_sent(&gov, SZ_1M);
	pass(&gov, 100 * NSEC_PER_MSEC);
	governor_set_waiting(&gov, true);
	KUNIT_EXPECT_EQ(test, governor_next_event(&gov) - gov.now, 50 * NSEC_PER_MSEC);
	pass(&gov, 50 * NSEC_PER_MSEC - 1);
	KUNIT_EXPECT_FALSE(test, governor_may_send(&gov));
	pass(&gov, 1);
	KUNIT_EXPECT_TRUE(test, governor_may_send(&gov));
	KUNIT_EXPECT_EQ(test, gov.window, SZ_2M);
}

static void test_sqs(struct kunit *test)
{
	struct governor gov;
	unsigned int i;

	/* Two do as well as four, but one does not. */
	start(&gov);
	settle(&gov, AT_8000);
	KUNIT_EXPECT_EQ(test, gov.sqs, 2);
	KUNIT_EXPECT_EQ(test, sqs_after_cycle(&gov, AT_8000), 1);
	KUNIT_EXPECT_EQ(test, sqs_after_cycle(&gov, AT_4000), 2);

	/* After a rest, more are tried for as long as they help. */
	for (i = 0; i < 16; i++)
		KUNIT_EXPECT_EQ(test, sqs_after_cycle(&gov, AT_6400), 2);
	KUNIT_EXPECT_EQ(test, sqs_after_cycle(&gov, AT_6400), 4);
	KUNIT_EXPECT_EQ(test, sqs_after_cycle(&gov, AT_8000), 8);
	KUNIT_EXPECT_EQ(test, sqs_after_cycle(&gov, AT_8000), 4);

	governor_start(&gov, 0, 0, 4, 3);
	KUNIT_EXPECT_EQ(test, gov.sqs, 3);
}

static struct kunit_case governor_cases[] = {
	KUNIT_CASE(test_climb),
	KUNIT_CASE(test_a_window_that_was_enough_is_cut_again),
	KUNIT_CASE(test_requests_larger_than_the_window),
	KUNIT_CASE(test_only_a_steady_drive_is_paced),
	KUNIT_CASE(test_pace),
	KUNIT_CASE(test_falling_behind_starts_a_climb),
	KUNIT_CASE(test_a_backlog_from_before_does_not_count),
	KUNIT_CASE(test_a_light_load),
	KUNIT_CASE(test_a_stall_opens_the_window),
	KUNIT_CASE(test_sqs),
	{ }
};

static struct kunit_suite governor_suite = {
	.name		= "governor",
	.test_cases	= governor_cases,
};

kunit_test_suite(governor_suite);
