// SPDX-License-Identifier: GPL-2.0-only
/*
 * nqreg: which SQ of a group should serve next
 *
 * Algorithm 2 of the Daredevil paper. First take the CQ of least merit in the
 * group, to balance interrupts, then the SQ of least merit on that CQ, to avoid
 * contention for its lock. Over the period since a heap was last refreshed:
 *
 *	CQ merit = (in flight / depth + completed / interrupts) * interrupts
 *	SQ merit = microseconds waited for the lock / submitted * claiming CPUs
 *
 * A CQ of depth 1024 that has 256 commands in flight, and has completed 100 in
 * 40 interrupts, has (0.25 + 2.5) * 40 = 110. heap.c smooths these and says
 * when a period ends.
 */
#include <linux/math64.h>
#include <linux/moduleparam.h>
#include <linux/seq_file.h>
#include <trace/events/blex.h>

#include "nqreg.h"

static int set_alpha(const char *value, const struct kernel_param *kp)
{
	return param_set_uint_minmax(value, kp, 1, MERIT_ONE);
}

static const struct kernel_param_ops alpha_ops = {
	.set	= set_alpha,
	.get	= param_get_uint,
};

/* Both defaults are the paper's. */
static unsigned int alpha_permille = 800;
module_param_cb(alpha_permille, &alpha_ops, &alpha_permille, 0444);
MODULE_PARM_DESC(alpha_permille, "weight of the latest period in a merit");

static unsigned int mru;
module_param(mru, uint, 0444);
MODULE_PARM_DESC(mru, "single requests between refreshes of a heap; 0 for the queue depth");

/* A CQ with a backlog and no interrupt yet is not idle, so count at least one. */
u64 nqreg_cq_merit(u64 in_flight, unsigned int depth, u64 completed, u64 irqs)
{
	return DIV_ROUND_UP_ULL(MERIT_ONE * in_flight * max(irqs, 1ULL), depth) +
	       MERIT_ONE * completed;
}

/* A nanosecond is a thousandth of the paper's unit, as a merit is. */
u64 nqreg_sq_merit(u64 lock_wait_ns, u64 submitted, unsigned int claimed_cpus)
{
	return submitted ? div64_u64(lock_wait_ns * claimed_cpus, submitted) : 0;
}

static u64 since_last(u64 *last, u64 now)
{
	u64 delta = now - *last;

	*last = now;
	return delta;
}

static u64 measure_cq(struct merit_queue *queue)
{
	struct nqreg_cq *cq = container_of(queue, struct nqreg_cq, queue);
	u64 in_flight = 0, completed = 0;
	struct nqreg_sq *sq;

	list_for_each_entry(sq, &cq->sqs.members, queue.link) {
		in_flight += blex_in_flight(sq->nproxy);
		completed += READ_ONCE(sq->nproxy->completed);
	}
	return nqreg_cq_merit(in_flight, cq->depth, since_last(&cq->completed, completed),
			      since_last(&cq->irqs, READ_ONCE(cq->cq->irqs)));
}

static u64 measure_sq(struct merit_queue *queue)
{
	struct nqreg_sq *sq = container_of(queue, struct nqreg_sq, queue);

	return nqreg_sq_merit(since_last(&sq->lock_wait_ns, READ_ONCE(sq->nproxy->lock_wait_ns)),
			      since_last(&sq->submitted, READ_ONCE(sq->nproxy->submitted)),
			      cpumask_weight(&sq->claimed));
}

static struct merit_heap *sqs_of(struct merit_queue *cq)
{
	return &container_of(cq, struct nqreg_cq, queue)->sqs;
}

static struct nproxy *selected(struct nqreg *reg, struct merit_queue *cq, struct merit_queue *sq)
{
	struct nproxy *nproxy = container_of(sq, struct nqreg_sq, queue)->nproxy;

	trace_nqreg_select(reg->blex->name, nproxy, READ_ONCE(cq->merit), READ_ONCE(sq->merit));
	return nproxy;
}

struct nproxy *nqreg_borrow(struct nqreg *reg, enum blex_prio prio)
{
	struct merit_queue *cq = merit_heap_top(&reg->groups[prio]);

	return selected(reg, cq, merit_heap_top(sqs_of(cq)));
}

static void count_claim(struct nqreg *reg, struct nproxy *nproxy, unsigned int cpu, int change)
{
	struct nqreg_sq *sq = &reg->sqs[nproxy->index];

	guard(spinlock)(&sq->claims_lock);
	sq->claims[cpu] += change;
	cpumask_assign_cpu(cpu, &sq->claimed, sq->claims[cpu]);
}

struct nproxy *nqreg_claim(struct nqreg *reg, enum blex_prio prio, unsigned int cpu)
{
	struct merit_queue *cq = merit_heap_join(&reg->groups[prio], cpu);
	struct nproxy *sq = selected(reg, cq, merit_heap_join(sqs_of(cq), cpu));

	count_claim(reg, sq, cpu, 1);
	return sq;
}

void nqreg_move_claim(struct nqreg *reg, struct nproxy *sq, unsigned int from, unsigned int to)
{
	count_claim(reg, sq, to, 1);
	count_claim(reg, sq, from, -1);
}

void nqreg_release(struct nqreg *reg, struct nproxy *sq, unsigned int cpu)
{
	count_claim(reg, sq, cpu, -1);
	merit_queue_leave(&reg->sqs[sq->index].queue);
	merit_queue_leave(&reg->cqs[sq->cq->index].queue);
}

static void add_sq(struct nqreg *reg, struct nproxy *nproxy)
{
	struct nqreg_cq *cq = &reg->cqs[nproxy->cq->index];
	struct nqreg_sq *sq = &reg->sqs[nproxy->index];

	if (!cq->cq) {
		cq->cq = nproxy->cq;
		cq->depth = reg->blex->depth;
		cq->irqs = READ_ONCE(cq->cq->irqs);
		cq->queue.cpu = &cq->cq->cpu;
		merit_heap_init(&cq->sqs, &reg->sq_rules);
		merit_heap_add(&reg->groups[nproxy->prio], &cq->queue);
	}
	cq->completed += nproxy->completed;

	sq->nproxy = nproxy;
	sq->submitted = nproxy->submitted;
	sq->lock_wait_ns = nproxy->lock_wait_ns;
	spin_lock_init(&sq->claims_lock);
	merit_heap_add(&cq->sqs, &sq->queue);
}

static void on_all_heaps(struct nqreg *reg, void (*fn)(struct merit_heap *heap))
{
	struct merit_queue *cq;
	unsigned int prio;

	for (prio = 0; prio < BLEX_NR_PRIOS; prio++) {
		list_for_each_entry(cq, &reg->groups[prio].members, link)
			fn(sqs_of(cq));
		fn(&reg->groups[prio]);
	}
}

void nqreg_start(struct nqreg *reg, struct blex *blex)
{
	unsigned int budget = min_t(unsigned int, mru ?: blex->depth, INT_MAX);
	unsigned int prio, i;

	memset(reg, 0, sizeof(*reg));
	reg->blex = blex;
	reg->cq_rules = (struct merit_rules){ alpha_permille, budget, measure_cq };
	reg->sq_rules = (struct merit_rules){ alpha_permille, budget, measure_sq };

	for (prio = 0; prio < BLEX_NR_PRIOS; prio++) {
		merit_heap_init(&reg->groups[prio], &reg->cq_rules);
		for (i = 0; i < blex->groups[prio].nr_sqs; i++)
			add_sq(reg, blex->groups[prio].sqs[i]);
	}
	on_all_heaps(reg, merit_heap_start);
}

void nqreg_stop(struct nqreg *reg)
{
	on_all_heaps(reg, merit_heap_stop);
}

void nqreg_show_sq(struct nqreg *reg, struct nproxy *nproxy, struct seq_file *m)
{
	struct nqreg_sq *sq = &reg->sqs[nproxy->index];

	seq_printf(m, " cq_merit=%llu merit=%llu tenants=%d claimed=%*pbl",
		   READ_ONCE(reg->cqs[nproxy->cq->index].queue.merit), READ_ONCE(sq->queue.merit),
		   atomic_read(&sq->queue.tenants), cpumask_pr_args(&sq->claimed));
}
