// SPDX-License-Identifier: GPL-2.0-only
/*
 * The token buckets of three siblings. Time is made up, so nothing sleeps.
 */
#include <kunit/test.h>

#include "bucket.h"

#define MS	NSEC_PER_MSEC

struct siblings {
	struct list_head list;
	struct bucket each[3];
	u64 now;
};

static struct siblings *siblings(struct kunit *test, unsigned int a, unsigned int b,
				 unsigned int c)
{
	struct siblings *s = kunit_kzalloc(test, sizeof(*s), GFP_KERNEL);
	unsigned int weights[] = { a, b, c };

	KUNIT_ASSERT_NOT_NULL(test, s);
	INIT_LIST_HEAD(&s->list);
	for (int i = 0; i < 3; i++) {
		s->each[i].weight = weights[i];
		list_add_tail(&s->each[i].node, &s->list);
	}
	return s;
}

/* Write for @inside ns, spending nothing, and then do something else for @outside. */
static void work(struct siblings *s, int who, u64 inside, u64 outside)
{
	bucket_enter(&s->each[who], s->now);
	bucket_spend(&s->each[who], s->now, 0);
	bucket_leave(&s->each[who], s->now + inside);
	s->now += inside + outside;
}

/* Returns the first sibling's tokens after it has spent @bytes and asked for a deal. */
static s64 ask(struct siblings *s, s64 bytes)
{
	bucket_spend(&s->each[0], s->now, bytes);
	s->each[0].waiters = 1;
	bucket_deal(&s->list, s->now);
	s->each[0].waiters = 0;
	return s->each[0].tokens;
}

static void a_lone_debt_is_paid_at_once(struct kunit *test)
{
	struct siblings *s = siblings(test, 1, 10000, 10000);

	KUNIT_EXPECT_EQ(test, ask(s, SZ_1G + SZ_4K), SZ_1M - SZ_4K);
}

static void nothing_is_dealt_unasked(struct kunit *test)
{
	struct siblings *s = siblings(test, 100, 100, 100);

	work(s, 1, 10 * MS, 0);
	bucket_spend(&s->each[0], s->now, SZ_4K);
	bucket_deal(&s->list, s->now);
	KUNIT_EXPECT_EQ(test, s->each[0].tokens, -SZ_4K);
}

static void a_contender_sets_the_pace(struct kunit *test)
{
	struct siblings *s = siblings(test, 100, 300, 100);

	work(s, 1, 10 * MS, 0);
	/* Four rounds fill the contender's bucket. */
	KUNIT_EXPECT_EQ(test, ask(s, SZ_2M), -SZ_1M);
	KUNIT_EXPECT_EQ(test, s->each[1].tokens, 3 * SZ_1M);
	bucket_spend(&s->each[1], s->now, 3 * SZ_256K - 1);
	KUNIT_EXPECT_EQ(test, ask(s, 0), -SZ_1M);
	bucket_spend(&s->each[1], s->now, 1);
	KUNIT_EXPECT_EQ(test, ask(s, 0), -3 * SZ_256K);
}

static void an_idle_sibling_saves_up_little(struct kunit *test)
{
	struct siblings *s = siblings(test, 100, 10000, 50);

	ask(s, SZ_1G);
	KUNIT_EXPECT_EQ(test, s->each[1].tokens, SZ_4M);
	KUNIT_EXPECT_EQ(test, s->each[2].tokens, SZ_2M);
}

static void a_fifth_of_the_time_makes_a_contender(struct kunit *test)
{
	struct siblings *s = siblings(test, 100, 100, 100);

	for (int i = 0; i < 100; i++)
		work(s, 1, MS, 4 * MS);
	KUNIT_EXPECT_EQ(test, ask(s, SZ_1G), 0);
	for (int i = 0; i < 8; i++)
		work(s, 1, MS, 3 * MS);
	KUNIT_EXPECT_LT(test, ask(s, SZ_1G), 0);
}

static void a_sleeper_holds_nobody_back(struct kunit *test)
{
	struct siblings *s = siblings(test, 100, 100, 100);

	work(s, 1, 10 * MS, 0);
	s->each[1].asleep = true;
	KUNIT_EXPECT_EQ(test, ask(s, SZ_1G), 0);
	KUNIT_EXPECT_EQ(test, s->each[1].patience, 20 * MS);
}

static void patience_runs_out(struct kunit *test)
{
	struct siblings *s = siblings(test, 100, 100, 100);

	work(s, 1, 100 * MS, 242 * MS);
	KUNIT_EXPECT_LT(test, ask(s, SZ_1G), 0);
	s->now++;
	KUNIT_EXPECT_EQ(test, ask(s, 0), 0);
}

static void a_stuck_write_is_passed_over(struct kunit *test)
{
	struct siblings *s = siblings(test, 100, 100, 100);

	bucket_enter(&s->each[1], 0);
	s->now = 500 * MS - 1;
	KUNIT_EXPECT_LT(test, ask(s, SZ_1G), 0);
	s->now++;
	KUNIT_EXPECT_EQ(test, ask(s, 0), 0);
}

/* For 200 ms, each sibling that is not in debt writes its @bytes every 100 us. */
static void race(struct siblings *s, const s64 *bytes, s64 *written)
{
	for (int i = 0; i < 3; i++)
		bucket_enter(&s->each[i], 0);
	for (s->now = 10 * MS; s->now < 210 * MS; s->now += MS / 10) {
		for (int i = 0; i < 3; i++) {
			if (s->each[i].tokens >= 0) {
				bucket_spend(&s->each[i], s->now, bytes[i]);
				written[i] += bytes[i];
			}
			s->each[i].waiters = s->each[i].tokens < 0;
		}
		bucket_deal(&s->list, s->now);
	}
}

static void shares_follow_weights(struct kunit *test)
{
	static const s64 bytes[] = { SZ_2M, SZ_512K, SZ_128K };
	struct siblings *s = siblings(test, 100, 150, 250);
	s64 written[3] = {};

	race(s, bytes, written);
	/* The slowest never waits. The others are ahead by a bucket and a write at most. */
	KUNIT_EXPECT_EQ(test, written[2], 250 * SZ_1M);
	KUNIT_EXPECT_LE(test, abs(written[1] - 150 * SZ_1M), SZ_2M);
	KUNIT_EXPECT_LE(test, abs(written[0] - 100 * SZ_1M), 3 * SZ_1M);
}

static void the_least_weight_still_gets_tokens(struct kunit *test)
{
	struct siblings *s = siblings(test, 1, 10000, 10000);

	work(s, 1, 10 * MS, 0);
	work(s, 2, 2 * MS, 0);
	/* A round has 1 MiB / 20001 for it. */
	KUNIT_EXPECT_EQ(test, ask(s, SZ_4K), 4 * 52 - SZ_4K);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_lone_debt_is_paid_at_once),
	KUNIT_CASE(nothing_is_dealt_unasked),
	KUNIT_CASE(a_contender_sets_the_pace),
	KUNIT_CASE(an_idle_sibling_saves_up_little),
	KUNIT_CASE(a_fifth_of_the_time_makes_a_contender),
	KUNIT_CASE(a_sleeper_holds_nobody_back),
	KUNIT_CASE(patience_runs_out),
	KUNIT_CASE(a_stuck_write_is_passed_over),
	KUNIT_CASE(shares_follow_weights),
	KUNIT_CASE(the_least_weight_still_gets_tokens),
	{}
};

static struct kunit_suite suite = {
	.name = "pagecache-bucket",
	.test_cases = cases,
};

kunit_test_suite(suite);
