// SPDX-License-Identifier: GPL-2.0-only
/*
 * The governor and its gauge, on made-up drives. Time is made up too, so nothing
 * sleeps.
 */
#include <kunit/test.h>
#include <linux/minmax.h>
#include <linux/sizes.h>

#include "governor.h"

#define REQUEST		SZ_128K
/* A request every 100 us, in bytes per ms. */
#define CAPACITY	(10 * REQUEST)
#define IDLE_LATENCY_NS	(200 * NSEC_PER_USEC)

/**
 * struct drive - what it gives with some bytes of bulk in flight
 * @capacity: bytes per ms
 * @enough: with fewer bytes than this, the throughput is less in proportion
 * @overtaken: an urgent request waits for what is in flight beyond this
 * @toll_ns: bulk loses the share that this is of the urgent latency
 * @write: whether bulk is writes
 */
struct drive {
	s64 capacity;
	s64 enough;
	s64 overtaken;
	s64 toll_ns;
	bool write;
};

/* Its dies fall idle below 20 requests. */
static const struct drive reader = { CAPACITY, 20 * REQUEST, 16 * REQUEST };
/* Urgent requests overtake 16 MiB, and then cost bulk 15%. */
static const struct drive writer = { CAPACITY, REQUEST, SZ_16M, 30 * NSEC_PER_USEC, true };

static const struct governor_goal five_percent = { .loss_permille = 50 };

/**
 * struct outcome - of a run
 * @permille: the throughput, as a share of the drive's capacity
 * @latency: the mean over time, in ns
 * @probes: that began
 */
struct outcome {
	s64 permille;
	s64 latency;
	unsigned int probes;
};

/* Bulk always has more waiting, and an urgent request ends with each of its own. */
static struct outcome run(struct governor *gov, const struct drive *drive, s64 ms)
{
	u64 start = gov->now, latencies = 0, done = 0;
	struct outcome outcome = {};

	governor_set_waiting(gov, true);
	for (; gov->now < start + ms * NSEC_PER_MSEC; done++) {
		bool filling = gov->phase == GOVERNOR_FILL;
		s64 latency, rate;

		while (governor_may_send(gov))
			governor_sent(gov, REQUEST);
		latency = max(gov->in_flight - drive->overtaken, 0) * NSEC_PER_MSEC;
		latency = IDLE_LATENCY_NS + latency / drive->capacity;
		rate = drive->capacity * min(gov->in_flight, drive->enough) / drive->enough;
		rate -= rate * drive->toll_ns / latency;

		governor_advance(gov, gov->now + REQUEST * NSEC_PER_MSEC / rate);
		governor_done(gov, REQUEST, drive->write, false);
		governor_urgent_done(gov, gov->now - latency);
		latencies += latency;
		outcome.probes += !filling && gov->phase == GOVERNOR_FILL;
	}
	outcome.permille = done * REQUEST * 1000 / (drive->capacity * ms);
	outcome.latency = latencies / done;
	return outcome;
}

static struct outcome settle(struct governor *gov, const struct drive *drive)
{
	run(gov, drive, 400);
	return run(gov, drive, 200);
}

#define EXPECT_BETWEEN(test, value, least, most)	\
	do {						\
		s64 found = (value);			\
							\
		KUNIT_EXPECT_GE(test, found, least);	\
		KUNIT_EXPECT_LE(test, found, most);	\
	} while (0)

static void test_waves_cancel(struct kunit *test)
{
	struct gauge gauge = {};
	unsigned int wave, epochs = 0;

	/* An epoch has three waves or four, which is 6% too few or 25% too many. */
	for (wave = 0; wave < 100; wave++) {
		if (gauge_advance(&gauge, 2500 * NSEC_PER_USEC) && epochs++)
			EXPECT_BETWEEN(test, gauge.rate, 975000, 1025000);
		gauge_count(&gauge, 2500000, true, false);
	}
	KUNIT_EXPECT_EQ(test, epochs, 31);
}

static void test_only_mixed_threads_are_weighed(struct kunit *test)
{
	struct gauge gauge = {};

	gauge_count(&gauge, 2400, false, false);
	gauge_count(&gauge, 2400, false, true);
	gauge_count(&gauge, 4800, true, true);
	KUNIT_ASSERT_TRUE(test, gauge_advance(&gauge, GAUGE_EPOCH_NS));
	KUNIT_EXPECT_EQ(test, gauge.rate, (2400 + 800 + 8000) / 8);
	KUNIT_EXPECT_EQ(test, gauge.write_permille, 500);
}

static void test_idle_dies_set_the_window(struct kunit *test)
{
	struct governor_goal goal = five_percent;
	struct governor gov;

	governor_start(&gov, &goal, NSEC_PER_SEC, 0);
	EXPECT_BETWEEN(test, settle(&gov, &reader).permille, 955, 965);
	EXPECT_BETWEEN(test, gov.window, 18 * REQUEST, 20 * REQUEST);

	goal.loss_permille = 250;
	governor_start(&gov, &goal, NSEC_PER_SEC, 0);
	EXPECT_BETWEEN(test, settle(&gov, &reader).permille, 790, 810);
}

/* The toll is 4% at a latency of 750 us, which is 5.5 requests beyond the knee. */
static void test_the_window_crosses_the_knee(struct kunit *test)
{
	struct outcome outcome;
	struct governor gov;

	governor_start(&gov, &five_percent, NSEC_PER_SEC, 0);
	outcome = settle(&gov, &writer);
	EXPECT_BETWEEN(test, outcome.permille, 955, 965);
	EXPECT_BETWEEN(test, outcome.latency, 650 * NSEC_PER_USEC, 800 * NSEC_PER_USEC);
	KUNIT_EXPECT_EQ(test, outcome.probes, 0);
}

static void test_a_backlog_from_before(struct kunit *test)
{
	struct governor gov;

	governor_start(&gov, &five_percent, NSEC_PER_SEC, SZ_128M);
	run(&gov, &reader, 100);
	EXPECT_BETWEEN(test, settle(&gov, &reader).permille, 955, 965);
}

static void expect_to_follow(struct kunit *test, const struct drive *before,
			     const struct drive *after)
{
	struct governor gov;

	governor_start(&gov, &five_percent, NSEC_PER_SEC, 0);
	settle(&gov, before);
	KUNIT_EXPECT_EQ(test, run(&gov, after, 40).probes, 1);
	EXPECT_BETWEEN(test, settle(&gov, after).permille, 955, 965);
}

static void test_a_change_of_load_is_followed(struct kunit *test)
{
	/* With the reader's window, this one gives just the reader's throughput. */
	struct drive deeper = { 2 * CAPACITY, 40 * REQUEST, 32 * REQUEST, 0, true };
	struct drive faster = reader, slower = reader;

	faster.capacity *= 2;
	slower.capacity /= 2;
	expect_to_follow(test, &reader, &faster);
	expect_to_follow(test, &reader, &slower);
	expect_to_follow(test, &reader, &deeper);
}

static void test_probes_are_rationed(struct kunit *test)
{
	struct governor gov;

	governor_start(&gov, &five_percent, NSEC_PER_SEC, 0);
	KUNIT_EXPECT_EQ(test, run(&gov, &reader, 1500).probes, 0);
	KUNIT_EXPECT_EQ(test, run(&gov, &reader, 100).probes, 1);
}

static void test_a_latency_target(struct kunit *test)
{
	struct governor_goal goal = { .loss_permille = 50, .latency_ns = 2 * NSEC_PER_MSEC };
	struct outcome outcome;
	struct governor gov;

	governor_start(&gov, &goal, NSEC_PER_SEC, 0);
	KUNIT_EXPECT_EQ(test, gov.phase, GOVERNOR_STEER);
	outcome = settle(&gov, &writer);
	EXPECT_BETWEEN(test, outcome.latency, 1950 * NSEC_PER_USEC, 2050 * NSEC_PER_USEC);

	/* One that cannot be met leaves bulk one request at a time. */
	goal.latency_ns = IDLE_LATENCY_NS / 2;
	governor_start(&gov, &goal, NSEC_PER_SEC, 0);
	run(&gov, &reader, 3000);
	EXPECT_BETWEEN(test, run(&gov, &reader, 200).permille, 49, 51);
}

static void test_a_fixed_window(struct kunit *test)
{
	struct governor_goal goal = { .loss_permille = 50, .window = 10 * REQUEST };
	struct governor gov;

	governor_start(&gov, &goal, NSEC_PER_SEC, 0);
	KUNIT_EXPECT_EQ(test, run(&gov, &reader, 200).permille, 500);
}

/* With one request at a time, the drive is empty while the next is being released. */
static void test_time_counts_while_bulk_waits(struct kunit *test)
{
	struct governor gov;

	governor_start(&gov, &five_percent, 0, 0);
	KUNIT_EXPECT_FALSE(test, governor_advance(&gov, NSEC_PER_MSEC));
	governor_set_waiting(&gov, true);
	governor_advance(&gov, 3 * NSEC_PER_MSEC);
	KUNIT_EXPECT_EQ(test, gov.gauge.ns, 2 * NSEC_PER_MSEC);
}

static void test_a_stall_lets_one_more_in(struct kunit *test)
{
	struct governor gov;
	unsigned int ms;

	governor_start(&gov, &five_percent, 0, 0);
	governor_sent(&gov, SZ_1M);
	governor_set_waiting(&gov, true);
	for (ms = 50; ms <= 400; ms *= 2) {
		governor_advance(&gov, ms * NSEC_PER_MSEC - 1);
		KUNIT_EXPECT_FALSE(test, governor_may_send(&gov));
		governor_advance(&gov, ms * NSEC_PER_MSEC);
		KUNIT_EXPECT_TRUE(test, governor_may_send(&gov));
		governor_sent(&gov, REQUEST);
	}
}

static struct kunit_case governor_cases[] = {
	KUNIT_CASE(test_waves_cancel),
	KUNIT_CASE(test_only_mixed_threads_are_weighed),
	KUNIT_CASE(test_idle_dies_set_the_window),
	KUNIT_CASE(test_the_window_crosses_the_knee),
	KUNIT_CASE(test_a_backlog_from_before),
	KUNIT_CASE(test_a_change_of_load_is_followed),
	KUNIT_CASE(test_probes_are_rationed),
	KUNIT_CASE(test_a_latency_target),
	KUNIT_CASE(test_a_fixed_window),
	KUNIT_CASE(test_time_counts_while_bulk_waits),
	KUNIT_CASE(test_a_stall_lets_one_more_in),
	{ }
};

static struct kunit_suite governor_suite = {
	.name		= "governor",
	.test_cases	= governor_cases,
};

kunit_test_suite(governor_suite);
