// SPDX-License-Identifier: GPL-2.0-only
/*
 * blk-switch: a queue for each CPU and class, with load moved between CPUs
 *
 * Queues that are bound to CPUs keep L apart from T, but leave one CPU swamped
 * while another idles. blk-switch treats the CPUs as the ports of a switch, and
 * moves load between them on two time scales:
 *
 * Request steering sends a T-request to another CPU's T-queue while its own is
 * congested, and with it the work of completing it.
 *
 * Application steering moves threads. On L's turn they gather on the least
 * loaded CPU that has any, and on T's turn T-threads leave the CPU where they
 * have gathered. A CPU's load is the average of the bytes outstanding on its
 * queue. With these loads in KiB, an L-thread of CPU 0 moves to CPU 1, and then
 * a T-thread of CPU 1 moves to CPU 2:
 *
 *	CPU	0	1	2
 *	L	4	4	0
 *	T	2048	512	1024
 *
 * After Hwang et al., "Rearchitecting Linux Storage Stack for µs Latency and
 * High Throughput", OSDI 2021, which steers NVMe over TCP and RDMA only.
 */
#include <linux/cpuset.h>
#include <linux/random.h>
#include <linux/sched/isolation.h>
#include <linux/seq_file.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/task_work.h>
#include <trace/events/blex.h>

#include "../blk.h"
#include "policy.h"

/* These are all the authors'. A T-queue is congested beyond two batches of 8. */
#define CONGESTED_REQUESTS	16
/* A load is 7/8 old and 1/8 new, so that one burst does not move a thread. */
#define LOAD_WEIGHT		8
/* A load is only updated by a request, so that of an idle queue must expire. */
#define LOAD_LIFETIME		HZ
/* A turn is long enough for the loads to show the last turn's moves. */
#define TURN_NS			(10 * NSEC_PER_MSEC)
/* No thread moves to a CPU where L-threads would start to delay each other, */
#define MAX_L_LOAD		(96 * SZ_1K)
/* and no T-thread to one that has no more throughput to give. */
#define MAX_T_LOAD		SZ_8M

/**
 * struct switch_queue - an SQ's load
 * @outstanding: bytes that have been issued and not completed
 * @load: their average. Updates race, and one that is lost does no harm.
 * @updated: when, in jiffies
 */
struct switch_queue {
	atomic_long_t outstanding;
	unsigned long load;
	unsigned long updated;
} ____cacheline_aligned_in_smp;

/**
 * struct blk_switch - of one controller
 * @sqs: each CPU's queues
 * @queues: by the index of the SQ
 * @lock: for the rest
 * @turn: whose threads may move
 * @turn_ends: in ns
 * @loads: each CPU's, when the turn began
 * @may_send: CPUs that have sent no thread away in this turn. All the threads of
 *	a CPU see the same loads, and would otherwise leave as a herd.
 */
struct blk_switch {
	struct nproxy *sqs[BLEX_NR_PRIOS][NR_CPUS];
	struct switch_queue queues[BLEX_MAX_QUEUES];
	spinlock_t lock;
	enum blex_prio turn;
	u64 turn_ends;
	unsigned long loads[BLEX_NR_PRIOS][NR_CPUS];
	cpumask_t may_send;
};

struct switch_move {
	struct callback_head work;
	unsigned int cpu;
};

static unsigned long load_of(struct blk_switch *sw, struct nproxy *sq)
{
	struct switch_queue *queue = &sw->queues[sq->index];

	return jiffies - READ_ONCE(queue->updated) > LOAD_LIFETIME ? 0 : READ_ONCE(queue->load);
}

static bool blk_switch_issue(struct blex *blex, struct request *rq)
{
	struct blk_switch *sw = blex->private;
	struct blex_rq *brq = blex_rq(rq);
	struct switch_queue *queue = &sw->queues[brq->sq->index];
	unsigned long bytes = atomic_long_add_return(brq->bytes, &queue->outstanding);

	WRITE_ONCE(queue->load, (load_of(sw, brq->sq) * (LOAD_WEIGHT - 1) + bytes) / LOAD_WEIGHT);
	WRITE_ONCE(queue->updated, jiffies);
	return true;
}

static void blk_switch_done(struct blex *blex, struct request *rq)
{
	struct blk_switch *sw = blex->private;
	struct blex_rq *brq = blex_rq(rq);

	atomic_long_sub(brq->bytes, &sw->queues[brq->sq->index].outstanding);
}

static u64 t_requests(struct blk_switch *sw, unsigned int cpu)
{
	return blex_in_flight(sw->sqs[BLEX_LOW][cpu]);
}

static unsigned int random_cpu(unsigned int otherwise)
{
	unsigned int cpu = cpumask_nth(get_random_u32_below(num_online_cpus()), cpu_online_mask);

	return cpu < nr_cpu_ids ? cpu : otherwise;
}

/* Returns the CPU whose T-queue takes a request from @here. */
static unsigned int steer_request(struct blex *blex, unsigned int here)
{
	struct blk_switch *sw = blex->private;
	unsigned int cpu, best = here;
	u64 fewest = CONGESTED_REQUESTS;

	if (t_requests(sw, here) <= CONGESTED_REQUESTS)
		return here;

	for_each_online_cpu(cpu) {
		u64 requests = t_requests(sw, cpu);

		if (requests < fewest && !load_of(sw, sw->sqs[BLEX_HIGH][cpu])) {
			fewest = requests;
			best = cpu;
		}
	}
	if (fewest < CONGESTED_REQUESTS) {
		trace_blk_switch_request(blex->name, here, best, "uncongested");
		return best;
	}

	best = random_cpu(here);
	cpu = random_cpu(here);
	if (t_requests(sw, cpu) < t_requests(sw, best))
		best = cpu;
	trace_blk_switch_request(blex->name, here, best, "drawn");
	return best;
}

static unsigned int l_destination(struct blk_switch *sw, unsigned int here,
				  const struct cpumask *candidates)
{
	const unsigned long *l = sw->loads[BLEX_HIGH], *t = sw->loads[BLEX_LOW];
	unsigned int cpu, best = here;

	if (!t[here])
		return here;
	for_each_cpu(cpu, candidates) {
		if (l[cpu] && l[cpu] + t[cpu] < l[best] + t[best])
			best = cpu;
	}
	return best;
}

static unsigned int t_destination(struct blk_switch *sw, unsigned int here,
				  const struct cpumask *candidates)
{
	const unsigned long *l = sw->loads[BLEX_HIGH], *t = sw->loads[BLEX_LOW];
	unsigned long least = MAX_T_LOAD;
	unsigned int cpu, best = here;

	for_each_cpu(cpu, candidates) {
		/* L is gathering over there, and will leave this CPU to T. */
		if (l[cpu] > l[here])
			return here;
		if (l[cpu] < l[here] && t[cpu] < least) {
			least = t[cpu];
			best = cpu;
		}
	}
	return best;
}

/*
 * The CPUs that the user and the cpuset let the current thread have. Its
 * cpus_mask does not tell, as an earlier move has narrowed that.
 */
static void permitted_cpus(struct cpumask *mask)
{
	unsigned long flags;

	cpuset_cpus_allowed(current, mask);
	cpumask_and(mask, mask, cpu_active_mask);

	raw_spin_lock_irqsave(&current->pi_lock, flags);
	if (current->user_cpus_ptr)
		cpumask_and(mask, mask, current->user_cpus_ptr);
	else
		cpumask_and(mask, mask, housekeeping_cpumask(HK_TYPE_DOMAIN));
	raw_spin_unlock_irqrestore(&current->pi_lock, flags);
}

/*
 * On the way back to user space, where the thread holds nothing. It is bound to
 * its new CPU, or the next wake-up would put it on whichever one is idle.
 */
static void move_thread(struct callback_head *work)
{
	struct switch_move *move = container_of(work, struct switch_move, work);
	cpumask_t permitted;

	permitted_cpus(&permitted);
	if (!(current->flags & PF_EXITING) && cpumask_test_cpu(move->cpu, &permitted))
		set_cpus_allowed_ptr(current, cpumask_of(move->cpu));
	kfree(move);
}

static void start_turn(struct blk_switch *sw, u64 now)
{
	unsigned int prio, cpu;

	lockdep_assert_held(&sw->lock);

	WRITE_ONCE(sw->turn_ends, now + TURN_NS);
	WRITE_ONCE(sw->turn, sw->turn == BLEX_HIGH ? BLEX_LOW : BLEX_HIGH);
	for_each_possible_cpu(cpu) {
		for (prio = 0; prio < BLEX_NR_PRIOS; prio++)
			sw->loads[prio][cpu] = load_of(sw, sw->sqs[prio][cpu]);
	}
	cpumask_copy(&sw->may_send, cpu_possible_mask);
}

/* Returns where the current thread should go, which may be @here. */
static unsigned int take_turn(struct blk_switch *sw, enum blex_prio prio, unsigned int here)
{
	cpumask_t candidates;
	unsigned int cpu;

	permitted_cpus(&candidates);
	cpumask_clear_cpu(here, &candidates);
	/* A thread that cannot move leaves the turn to one that can. */
	if (cpumask_empty(&candidates))
		return here;

	spin_lock(&sw->lock);
	for_each_cpu(cpu, &candidates) {
		if (sw->loads[BLEX_HIGH][cpu] > MAX_L_LOAD)
			cpumask_clear_cpu(cpu, &candidates);
	}
	if (prio != sw->turn || !cpumask_test_and_clear_cpu(here, &sw->may_send))
		cpu = here;
	else if (prio == BLEX_HIGH)
		cpu = l_destination(sw, here, &candidates);
	else
		cpu = t_destination(sw, here, &candidates);
	spin_unlock(&sw->lock);
	return cpu;
}

static void steer_application(struct blex *blex, enum blex_prio prio, unsigned int here)
{
	struct blk_switch *sw = blex->private;
	u64 now = blk_time_get_ns();
	struct switch_move *move;
	unsigned int cpu;

	if (now >= READ_ONCE(sw->turn_ends)) {
		spin_lock(&sw->lock);
		if (now >= sw->turn_ends)
			start_turn(sw, now);
		spin_unlock(&sw->lock);
	}
	if (prio != READ_ONCE(sw->turn) || !cpumask_test_cpu(here, &sw->may_send) ||
	    (current->flags & (PF_KTHREAD | PF_USER_WORKER | PF_NO_SETAFFINITY)))
		return;

	cpu = take_turn(sw, prio, here);
	if (cpu == here)
		return;
	move = kmalloc(sizeof(*move), GFP_NOWAIT);
	if (!move)
		return;
	move->cpu = cpu;
	init_task_work(&move->work, move_thread);
	if (task_work_add(current, &move->work, TWA_RESUME))
		kfree(move);
	else
		trace_blk_switch_application(blex->name, prio, here, cpu);
}

static struct nproxy *blk_switch_route(struct blex *blex, const struct blex_io *io)
{
	struct blk_switch *sw = blex->private;
	unsigned int cpu = raw_smp_processor_id();

	steer_application(blex, io->prio, cpu);
	return sw->sqs[io->prio][io->prio == BLEX_LOW ? steer_request(blex, cpu) : cpu];
}

static void blk_switch_start(struct blex *blex)
{
	struct blk_switch *sw = blex->private;
	unsigned int prio;

	spin_lock_init(&sw->lock);
	for (prio = 0; prio < BLEX_NR_PRIOS; prio++)
		blex_deal(&blex->groups[prio], sw->sqs[prio]);
}

static void blk_switch_show_sq(struct blex *blex, struct nproxy *sq, struct seq_file *m)
{
	struct blk_switch *sw = blex->private;

	seq_printf(m, " outstanding=%ld load=%lu",
		   atomic_long_read(&sw->queues[sq->index].outstanding), load_of(sw, sq));
}

static const struct blex_policy blk_switch = {
	.name		= "blk-switch",
	.private_size	= sizeof(struct blk_switch),
	.route		= blk_switch_route,
	.issue		= blk_switch_issue,
	.done		= blk_switch_done,
	.eager_high	= true,
	.start		= blk_switch_start,
	.show_sq	= blk_switch_show_sq,
};

BLEX_POLICY(blk_switch);
