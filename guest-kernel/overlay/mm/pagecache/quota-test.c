// SPDX-License-Identifier: GPL-2.0-only
/*
 * The arithmetic of limits and of weighted reclaim. Sizes are in pages.
 */
#include <kunit/test.h>

#include "quota.h"

static void credit_is_a_batch_or_the_room_left(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, quota_credit(4096, 0), 128);
	KUNIT_EXPECT_EQ(test, quota_credit(1 << 20, 0), 256);
	KUNIT_EXPECT_EQ(test, quota_credit(4096, 4090), 6);
	KUNIT_EXPECT_EQ(test, quota_credit(4096, 4096), 0);
	KUNIT_EXPECT_EQ(test, quota_credit(4096, 4100), -4);
}

static void a_tiny_limit_acts_as_the_least(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, quota_credit(0, 0), 8);
	KUNIT_EXPECT_EQ(test, quota_credit(0, 65), -1);
	KUNIT_EXPECT_EQ(test, quota_largest_folio(0), 8);
	KUNIT_EXPECT_EQ(test, quota_dirty(0, QUOTA_WHOLE), 32);
}

static void half_of_a_part_may_be_dirty(struct kunit *test)
{
	u32 quarter = quota_part(QUOTA_WHOLE, 100, 400);

	KUNIT_EXPECT_EQ(test, quota_dirty(4096, QUOTA_WHOLE), 2048);
	KUNIT_EXPECT_EQ(test, quota_dirty(4096, quarter), 512);
	KUNIT_EXPECT_EQ(test, quota_dirty(4096, quota_part(quarter, 300, 400)), 384);
	KUNIT_EXPECT_EQ(test, quota_dirty(4096, quota_part(quarter, 1, 10001)), 32);
	KUNIT_EXPECT_EQ(test, quota_dirty(LONG_MAX / 4096, QUOTA_WHOLE), LONG_MAX / 8192);
}

static void the_victim_has_most_for_its_weight(struct kunit *test)
{
	struct quota_victim victim = {};
	char owners[4];

	quota_consider(&victim, &owners[0], 0, 1);
	KUNIT_EXPECT_NULL(test, victim.owner);
	quota_consider(&victim, &owners[1], 2900, 300);
	quota_consider(&victim, &owners[2], 1000, 100);
	quota_consider(&victim, &owners[3], 50000, 10000);
	KUNIT_EXPECT_PTR_EQ(test, victim.owner, (void *)&owners[2]);
}

/* Under a limit of 400, each of two cgroups adds a page in turn until it has what it wants. */
static void compete(const unsigned long *wants, unsigned long *has)
{
	static const unsigned int weights[] = { 100, 300 };

	for (int turn = 0; turn < 2000; turn++) {
		struct quota_victim victim = {};
		int who = turn % 2;

		has[who] += has[who] < wants[who];
		if (has[0] + has[1] <= 400)
			continue;
		for (int i = 0; i < 2; i++)
			quota_consider(&victim, &has[i], has[i], weights[i]);
		--*(unsigned long *)victim.owner;
	}
}

static void usage_settles_at_the_weights(struct kunit *test)
{
	unsigned long has[] = { 400, 0 };

	compete((unsigned long[]) { 1000, 1000 }, has);
	KUNIT_EXPECT_EQ(test, has[0], 100);
	KUNIT_EXPECT_EQ(test, has[1], 300);
}

static void what_one_leaves_the_other_has(struct kunit *test)
{
	unsigned long has[] = { 400, 0 };

	compete((unsigned long[]) { 1000, 50 }, has);
	KUNIT_EXPECT_EQ(test, has[0], 350);
	KUNIT_EXPECT_EQ(test, has[1], 50);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(credit_is_a_batch_or_the_room_left),
	KUNIT_CASE(a_tiny_limit_acts_as_the_least),
	KUNIT_CASE(half_of_a_part_may_be_dirty),
	KUNIT_CASE(the_victim_has_most_for_its_weight),
	KUNIT_CASE(usage_settles_at_the_weights),
	KUNIT_CASE(what_one_leaves_the_other_has),
	{}
};

static struct kunit_suite suite = {
	.name = "pagecache-quota",
	.test_cases = cases,
};

kunit_test_suite(suite);
