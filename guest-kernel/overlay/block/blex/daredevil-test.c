// SPDX-License-Identifier: GPL-2.0-only
/*
 * The merits, the heaps and the routing table, on controllers that do not exist.
 * Each case runs in a thread of its own, which is the tenant.
 */
#include <kunit/test.h>
#include <linux/delay.h>

#include "troute.h"

#define DIRECT_WRITE	(REQ_OP_WRITE | REQ_SYNC | REQ_IDLE)
#define FSYNC_WRITE	(REQ_OP_WRITE | REQ_SYNC)

struct fake_queue {
	struct merit_queue queue;
	u64 load;
	unsigned int cpu;
};

struct fake_heap {
	struct merit_heap heap;
	struct fake_queue queues[7];
};

static u64 fake_measure(struct merit_queue *queue)
{
	return container_of(queue, struct fake_queue, queue)->load;
}

KUNIT_DEFINE_ACTION_WRAPPER(stop_heap, merit_heap_stop, struct merit_heap *);
KUNIT_DEFINE_ACTION_WRAPPER(free_controller, blex_free, struct blex *);

/* Seven queues with these loads, queue i being nearest to CPU i. */
static struct fake_heap *fake_heap(struct kunit *test, const u64 *loads)
{
	static const struct merit_rules rules = { 800, 4, fake_measure };
	struct fake_heap *fake = kunit_kzalloc(test, sizeof(*fake), GFP_KERNEL);
	unsigned int i;

	KUNIT_ASSERT_NOT_NULL(test, fake);
	merit_heap_init(&fake->heap, &rules);
	for (i = 0; i < ARRAY_SIZE(fake->queues); i++) {
		fake->queues[i].load = loads[i];
		fake->queues[i].cpu = i;
		fake->queues[i].queue.cpu = &fake->queues[i].cpu;
		merit_heap_add(&fake->heap, &fake->queues[i].queue);
	}
	merit_heap_start(&fake->heap);
	kunit_add_action(test, stop_heap, &fake->heap);
	return fake;
}

static int index_of(struct merit_queue *queue)
{
	return container_of(queue, struct fake_queue, queue)->cpu;
}

static void test_merits(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, nqreg_cq_merit(256, 1024, 100, 40), 110000);
	KUNIT_EXPECT_EQ(test, nqreg_cq_merit(0, 1024, 0, 0), 0);
	KUNIT_EXPECT_EQ(test, nqreg_cq_merit(512, 1024, 0, 0), 500);
	/* 30 us over 20 commands, with 3 CPUs: 4.5 */
	KUNIT_EXPECT_EQ(test, nqreg_sq_merit(30000, 20, 3), 4500);
	KUNIT_EXPECT_EQ(test, nqreg_sq_merit(0, 0, 3), 0);
}

static void test_mru_and_smoothing(struct kunit *test)
{
	struct fake_heap *fake = fake_heap(test, (u64[]){ 90, 80, 70, 60, 50, 10, 40 });
	int i;

	KUNIT_EXPECT_EQ(test, fake->queues[5].queue.merit, 8);
	fake->queues[5].load = 1000;
	for (i = 0; i < 3; i++)
		KUNIT_EXPECT_EQ(test, index_of(merit_heap_top(&fake->heap)), 5);
	KUNIT_EXPECT_EQ(test, index_of(merit_heap_top(&fake->heap)), 6);
	KUNIT_EXPECT_EQ(test, fake->queues[5].queue.merit, 800 + 8 / 5);
}

static void test_a_tenant_refreshes_the_heap(struct kunit *test)
{
	struct fake_heap *fake = fake_heap(test, (u64[]){ 0, 90, 90, 90, 50, 90, 90 });

	fake->queues[0].load = 1000;
	KUNIT_EXPECT_EQ(test, index_of(merit_heap_join(&fake->heap, 0)), 4);
}

static void test_newcomers_spread_in_order_of_merit(struct kunit *test)
{
	struct fake_heap *fake = fake_heap(test, (u64[]){ 70, 60, 50, 40, 30, 20, 10 });
	int i;

	for (i = 0; i < 10; i++)
		KUNIT_EXPECT_EQ(test, index_of(merit_heap_join(&fake->heap, 0)), 6 - i % 7);

	/* Once they have settled, merit alone decides. */
	msleep(100);
	KUNIT_EXPECT_EQ(test, index_of(merit_heap_join(&fake->heap, 0)), 6);
}

static void test_ties(struct kunit *test)
{
	struct fake_heap *fake = fake_heap(test, (u64[]){ 0, 0, 0, 0, 0, 0, 0 });

	KUNIT_EXPECT_EQ(test, index_of(merit_heap_join(&fake->heap, 5)), 5);
	msleep(100);
	KUNIT_EXPECT_NE(test, index_of(merit_heap_join(&fake->heap, 5)), 5);
	merit_queue_leave(&fake->queues[5].queue);
	KUNIT_EXPECT_EQ(test, index_of(merit_heap_join(&fake->heap, 5)), 5);
}

static void set_shape(struct blex *blex, unsigned int sqs, unsigned int cqs)
{
	struct blex_layout layout = { .nr_sqs = sqs, .depth = 1024 };
	unsigned int i;

	for (i = 0; i < sqs; i++)
		layout.cq_of[i] = i % cqs;
	blex_set_layout(blex, &layout);
}

static struct blex *controller(struct kunit *test, unsigned int sqs, unsigned int cqs)
{
	struct blex *blex = blex_alloc_for("test", &daredevil);

	KUNIT_ASSERT_NOT_NULL(test, blex);
	kunit_add_action(test, free_controller, blex);
	set_shape(blex, sqs, cqs);
	return blex;
}

static struct nqreg *nqreg_of(struct blex *blex)
{
	return &((struct troute *)blex->private)->reg;
}

static unsigned int claims(struct blex *blex)
{
	unsigned int i, sum = 0;

	for (i = 0; i < BLEX_MAX_QUEUES; i++)
		sum += cpumask_weight(&nqreg_of(blex)->sqs[i].claimed);
	return sum;
}

static void test_cq_first_then_sq(struct kunit *test)
{
	/* The high group is CQ 0 with SQs 0 and 4, and CQ 1 with SQs 1 and 5. */
	struct blex *blex = controller(test, 8, 4);
	struct nqreg *reg = nqreg_of(blex);
	struct nproxy *first, *other;

	blex->sqs[0].submitted = 512;
	first = nqreg_claim(reg, BLEX_HIGH, 0);
	KUNIT_ASSERT_EQ(test, first->cq->index, 1);

	/* CQ 0 stays the busier, and of CQ 1's SQs the other one is contended. */
	other = &blex->sqs[first->index ^ 4];
	msleep(100);
	KUNIT_ASSERT_PTR_EQ(test, nqreg_claim(reg, BLEX_HIGH, 0), other);
	msleep(100);
	other->submitted = 1;
	other->lock_wait_ns = 5000;
	KUNIT_EXPECT_PTR_EQ(test, nqreg_claim(reg, BLEX_HIGH, 0), first);
	KUNIT_EXPECT_EQ(test, reg->sqs[other->index].queue.merit, 4000);
}

static void test_groups(struct kunit *test)
{
	struct blex *blex = controller(test, 3, 3);

	KUNIT_EXPECT_EQ(test, blex->groups[BLEX_HIGH].nr_sqs, 1);
	KUNIT_EXPECT_EQ(test, blex->groups[BLEX_LOW].nr_sqs, 2);
	KUNIT_EXPECT_TRUE(test, blex->sqs[0].eager && !blex->sqs[1].eager);
	set_shape(blex, 8, 1);
	KUNIT_EXPECT_FALSE(test, blex->routing);
}

static void ionice(enum blex_prio prio)
{
	int class = prio == BLEX_HIGH ? IOPRIO_CLASS_RT : IOPRIO_CLASS_BE;

	set_task_ioprio(current, IOPRIO_PRIO_VALUE(class, 4));
}

static struct nproxy *route(struct blex *blex, blk_opf_t opf, enum blex_prio prio)
{
	return troute_route(blex, &(struct blex_io){ .opf = opf, .prio = prio });
}

static void test_routing_table(struct kunit *test)
{
	static const struct {
		enum blex_prio base, request;
		blk_opf_t opf;
		enum blex_prio group;
	} table[] = {
		{ BLEX_HIGH, BLEX_HIGH, REQ_OP_READ,			BLEX_HIGH },
		{ BLEX_HIGH, BLEX_HIGH, DIRECT_WRITE,			BLEX_HIGH },
		{ BLEX_HIGH, BLEX_HIGH, REQ_OP_READ | REQ_META,		BLEX_HIGH },
		{ BLEX_HIGH, BLEX_LOW,	REQ_OP_READ,			BLEX_LOW },
		{ BLEX_LOW,  BLEX_LOW,	REQ_OP_READ,			BLEX_LOW },
		{ BLEX_LOW,  BLEX_LOW,	REQ_OP_READ | REQ_SYNC,		BLEX_LOW },
		{ BLEX_LOW,  BLEX_LOW,	REQ_OP_WRITE,			BLEX_LOW },
		{ BLEX_LOW,  BLEX_LOW,	DIRECT_WRITE,			BLEX_LOW },
		{ BLEX_LOW,  BLEX_LOW,	DIRECT_WRITE | REQ_FUA,		BLEX_LOW },
		{ BLEX_LOW,  BLEX_LOW,	REQ_OP_DISCARD | REQ_SYNC,	BLEX_LOW },
		{ BLEX_LOW,  BLEX_LOW,	REQ_OP_DRV_IN,			BLEX_LOW },
		{ BLEX_LOW,  BLEX_LOW,	FSYNC_WRITE,			BLEX_HIGH },
		{ BLEX_LOW,  BLEX_LOW,	REQ_OP_WRITE | REQ_PREFLUSH,	BLEX_HIGH },
		{ BLEX_LOW,  BLEX_LOW,	REQ_OP_READ | REQ_META,		BLEX_HIGH },
		{ BLEX_LOW,  BLEX_LOW,	DIRECT_WRITE | REQ_META,	BLEX_HIGH },
		{ BLEX_LOW,  BLEX_HIGH, DIRECT_WRITE,			BLEX_HIGH },
	};
	struct blex *blex = controller(test, 16, 8);
	int i;

	for (i = 0; i < ARRAY_SIZE(table); i++) {
		struct nproxy *sq;

		ionice(table[i].base);
		route(blex, REQ_OP_READ, table[i].base);
		sq = route(blex, table[i].opf, table[i].request);
		KUNIT_EXPECT_EQ_MSG(test, sq->prio, table[i].group, "row %d", i);
		KUNIT_EXPECT_EQ_MSG(test, sq == current->troute_tenants->default_sq,
				    table[i].group == table[i].base, "row %d", i);
		KUNIT_EXPECT_EQ(test, claims(blex), 1);
	}
}

static void submit(struct blex *blex, int rounds, int normal_per_outlier)
{
	int i;

	while (rounds--) {
		for (i = 0; i < normal_per_outlier; i++)
			route(blex, DIRECT_WRITE, BLEX_LOW);
		route(blex, FSYNC_WRITE, BLEX_LOW);
	}
}

static void test_tagging(struct kunit *test)
{
	struct blex *blex = controller(test, 16, 8);
	struct troute_tenant *tenant;

	submit(blex, 20, 20);
	tenant = current->troute_tenants;
	KUNIT_EXPECT_FALSE(test, tenant->tagged);

	submit(blex, 40, 5);
	KUNIT_EXPECT_TRUE(test, tenant->tagged);
	KUNIT_EXPECT_PTR_EQ(test, route(blex, FSYNC_WRITE, BLEX_LOW), tenant->outlier_sq);
	KUNIT_EXPECT_EQ(test, claims(blex), 2);

	submit(blex, 1, 2 * TROUTE_PROFILE_REQUESTS);
	KUNIT_EXPECT_FALSE(test, tenant->tagged);
	KUNIT_EXPECT_EQ(test, claims(blex), 1);
}

static void test_claims_follow_the_cpu(struct kunit *test)
{
	struct blex *blex = controller(test, 4, 4);
	unsigned int cpu;

	for_each_online_cpu(cpu) {
		struct nproxy *sq;

		set_cpus_allowed_ptr(current, cpumask_of(cpu));
		sq = route(blex, REQ_OP_READ, BLEX_LOW);
		KUNIT_EXPECT_TRUE(test, cpumask_equal(&nqreg_of(blex)->sqs[sq->index].claimed,
						      cpumask_of(cpu)));
	}
}

static void test_lifetimes(struct kunit *test)
{
	struct blex *first = controller(test, 64, 64), *second = controller(test, 4, 2);

	route(first, REQ_OP_READ, BLEX_LOW);
	route(second, REQ_OP_READ, BLEX_LOW);
	KUNIT_EXPECT_EQ(test, claims(first) + claims(second), 2);

	/* A reset that leaves fewer queues; the old tenant is used again. */
	set_shape(first, 2, 2);
	KUNIT_EXPECT_EQ(test, route(first, REQ_OP_READ, BLEX_LOW)->index, 1);
	KUNIT_EXPECT_NULL(test, current->troute_tenants->next->next);

	kunit_release_action(test, free_controller, second);
	troute_exit_task();
	KUNIT_EXPECT_EQ(test, claims(first), 0);
}

static struct kunit_case daredevil_cases[] = {
	KUNIT_CASE(test_merits),
	KUNIT_CASE(test_mru_and_smoothing),
	KUNIT_CASE(test_a_tenant_refreshes_the_heap),
	KUNIT_CASE(test_newcomers_spread_in_order_of_merit),
	KUNIT_CASE(test_ties),
	KUNIT_CASE(test_cq_first_then_sq),
	KUNIT_CASE(test_groups),
	KUNIT_CASE(test_routing_table),
	KUNIT_CASE(test_tagging),
	KUNIT_CASE(test_claims_follow_the_cpu),
	KUNIT_CASE(test_lifetimes),
	{ }
};

static struct kunit_suite daredevil_suite = {
	.name		= "daredevil",
	.test_cases	= daredevil_cases,
};

kunit_test_suite(daredevil_suite);
