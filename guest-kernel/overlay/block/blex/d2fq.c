// SPDX-License-Identifier: GPL-2.0-only
/*
 * d2fq: fair queueing by the controller's weighted round-robin
 *
 * A fair I/O scheduler keeps requests in the host until it is their turn, which
 * costs CPU time. D2FQ dispatches each at once, and lets the controller do the
 * delaying: each CPU has a fast, a medium and a slow SQ, and a flow that has had
 * more than its share gets a slower one.
 *
 * A flow is a thread. Its virtual time grows by bytes / weight, and its weight is
 * 8 less its ionice level. Its lead over the slowest flow decides the class:
 *
 *	up to 30% of the threshold	high
 *	up to the threshold		medium; so is a flow that is alone
 *	beyond				low
 *
 * With a threshold of 1 MiB, a flow of weight 4 goes low once it has had 4 MiB
 * more than its share. A tenant that asks for little is always the slowest, and
 * so goes high without any notion of urgency.
 *
 * The ratio of the high class's weight to the low one's limits how unequal the
 * flows can be made, and a large one lengthens the slow queues' tails. It is
 * raised while the fastest flow is getting away, and else lowered to what the
 * most delayed flow needs.
 *
 * After Woo et al., "D2FQ: Device-Direct Fair Queueing for NVMe SSDs", FAST 2021.
 */
#include <linux/math64.h>
#include <linux/moduleparam.h>
#include <linux/seq_file.h>
#include <linux/sizes.h>
#include <trace/events/blex.h>

#include "policy.h"

/* These are the authors'. Below 3 the classes cannot differ; NVMe ends at 256. */
#define FIRST_RATIO	6
#define MIN_RATIO	3
#define MAX_RATIO	256
#define MEDIUM_PERCENT	30
/* Between changes of the ratio: long enough to show what the last one did. */
#define PERIOD		(HZ / 5)
/* A flow that is idle for this long stops holding the others back. */
#define IDLE		(HZ / 5)

/*
 * A flow is charged when it submits. The default is the lead that a whole queue
 * of bulk requests gives it at the default weight: 32 x 128 KiB / 4.
 */
static unsigned int d2fq_threshold_kb = 1024;
module_param(d2fq_threshold_kb, uint, 0444);
MODULE_PARM_DESC(d2fq_threshold_kb, "lead in virtual time beyond which a flow goes low");

/**
 * struct d2fq_flow - a thread
 * @link: in the active flows, or empty
 * @pid: the thread that last used it
 * @last_used: in jiffies
 * @vtime: its virtual time
 * @period_vtime: that, when the period began or the flow joined
 * @bytes: sent to each class in this period
 */
struct d2fq_flow {
	struct list_head link;
	pid_t pid;
	unsigned long last_used;
	u64 vtime;
	u64 period_vtime;
	u64 bytes[BLEX_NR_CLASSES];
};

/**
 * struct d2fq - of one controller
 * @sqs: each CPU's queues
 * @lock: for the rest
 * @active: the flows, the one that has been idle longest first
 * @nr_active: their number
 * @slowest: the active flow of least virtual time, or NULL if there is none. It
 *	keeps that place until a slower one submits, so nothing has to be sorted.
 * @ratio: of the high class's weight to the low one's
 * @ratio_sent: whether the controller has been told
 * @period_ends: in jiffies
 * @flows: see %BLEX_NR_FLOWS
 */
struct d2fq {
	struct nproxy *sqs[BLEX_NR_CLASSES][NR_CPUS];
	spinlock_t lock;
	struct list_head active;
	unsigned int nr_active;
	struct d2fq_flow *slowest;
	unsigned int ratio;
	bool ratio_sent;
	unsigned long period_ends;
	struct d2fq_flow flows[BLEX_NR_FLOWS];
};

static u64 threshold(void)
{
	return (u64)d2fq_threshold_kb * SZ_1K;
}

/* Each class is faster than the next by about the same factor. */
static unsigned int medium_weight(unsigned int ratio)
{
	return (int_sqrt(4 * ratio) + 1) / 2;
}

static unsigned int weight_of(int ioprio)
{
	switch (IOPRIO_PRIO_CLASS(ioprio)) {
	case IOPRIO_CLASS_NONE:
		return IOPRIO_NR_LEVELS - IOPRIO_NORM;
	case IOPRIO_CLASS_IDLE:
		return 1;
	default:
		return IOPRIO_NR_LEVELS - IOPRIO_PRIO_LEVEL(ioprio);
	}
}

static void find_slowest(struct d2fq *fq)
{
	struct d2fq_flow *flow;

	fq->slowest = NULL;
	list_for_each_entry(flow, &fq->active, link) {
		if (!fq->slowest || flow->vtime < fq->slowest->vtime)
			fq->slowest = flow;
	}
}

static void retire_idle_flows(struct d2fq *fq)
{
	struct d2fq_flow *flow, *next;

	list_for_each_entry_safe(flow, next, &fq->active, link) {
		if (jiffies - flow->last_used < IDLE)
			break;
		list_del_init(&flow->link);
		fq->nr_active--;
	}
	if (fq->slowest && list_empty(&fq->slowest->link))
		find_slowest(fq);
}

static void use_flow(struct d2fq *fq, struct d2fq_flow *flow)
{
	if (list_empty(&flow->link)) {
		flow->vtime = fq->slowest ? fq->slowest->vtime : 0;
		flow->period_vtime = flow->vtime;
		memset(flow->bytes, 0, sizeof(flow->bytes));
		fq->nr_active++;
	}
	flow->last_used = jiffies;
	list_move_tail(&flow->link, &fq->active);
	if (!fq->slowest || flow->vtime < fq->slowest->vtime)
		fq->slowest = flow;
}

/* How many times slower than the high class the flow's queues were, on average. */
static u64 slowdown(const struct d2fq_flow *flow, unsigned int ratio)
{
	u64 high = flow->bytes[BLEX_CLASS_HIGH], low = flow->bytes[BLEX_CLASS_LOW];
	u64 medium = flow->bytes[BLEX_CLASS_MEDIUM];

	return DIV64_U64_ROUND_UP(high + div_u64(medium * ratio, medium_weight(ratio)) + low * ratio,
				  max(high + medium + low, 1ULL));
}

static void end_period(struct blex *blex, struct d2fq *fq)
{
	struct d2fq_flow *flow, *fastest = fq->slowest;
	u64 ratio = 0, spread, gained, needed;

	find_slowest(fq);
	list_for_each_entry(flow, &fq->active, link) {
		if (flow->vtime > fastest->vtime)
			fastest = flow;
		ratio = max(ratio, slowdown(flow, fq->ratio));
	}

	/* Leads hover about the threshold when all is well, so allow twice that. */
	spread = fastest->vtime - fq->slowest->vtime;
	gained = fastest->vtime - fastest->period_vtime;
	needed = fq->slowest->vtime - fq->slowest->period_vtime;
	if (spread > 2 * threshold() && gained > needed)
		ratio = div64_u64(fq->ratio * gained, max(needed, 1ULL)) + 1;

	ratio = clamp_t(u64, ratio, MIN_RATIO, MAX_RATIO);
	trace_d2fq_ratio(blex->name, spread, ratio);
	fq->ratio_sent &= ratio == fq->ratio;
	fq->ratio = ratio;
	fq->period_ends = jiffies + PERIOD;
	list_for_each_entry(flow, &fq->active, link) {
		flow->period_vtime = flow->vtime;
		memset(flow->bytes, 0, sizeof(flow->bytes));
	}
}

/* If the driver cannot do it now, the next request tries again. */
static void send_ratio(struct blex *blex, struct d2fq *fq, unsigned int ratio)
{
	const unsigned int weights[] = { ratio, medium_weight(ratio), 1 };

	if (!blex->arbiter.set_weights(blex->arbiter.ctrl, weights)) {
		spin_lock(&fq->lock);
		fq->ratio_sent = false;
		spin_unlock(&fq->lock);
	}
}

static enum blex_class classify(u64 lead, unsigned int nr_flows)
{
	if (lead > threshold())
		return BLEX_CLASS_LOW;
	if (nr_flows == 1 || lead * 100 > threshold() * MEDIUM_PERCENT)
		return BLEX_CLASS_MEDIUM;
	return BLEX_CLASS_HIGH;
}

static struct nproxy *d2fq_route(struct blex *blex, const struct blex_io *io)
{
	struct d2fq *fq = blex->private;
	struct d2fq_flow *flow = &fq->flows[blex_current_flow()];
	unsigned int unsent_ratio;
	enum blex_class class;
	u64 lead;

	spin_lock(&fq->lock);
	retire_idle_flows(fq);
	if (!fq->nr_active)
		fq->period_ends = jiffies + PERIOD;
	use_flow(fq, flow);
	flow->pid = current->pid;
	if (time_after_eq(jiffies, fq->period_ends))
		end_period(blex, fq);

	lead = flow->vtime - fq->slowest->vtime;
	class = classify(lead, fq->nr_active);
	trace_d2fq_classify(blex->name, lead, fq->nr_active, class);
	unsent_ratio = fq->ratio_sent ? 0 : fq->ratio;
	fq->ratio_sent = true;
	spin_unlock(&fq->lock);

	if (unsent_ratio)
		send_ratio(blex, fq, unsent_ratio);
	return fq->sqs[class][raw_smp_processor_id()];
}

/* The charge is made here, where a request has its final size. */
static bool d2fq_issue(struct blex *blex, struct request *rq)
{
	struct d2fq *fq = blex->private;
	struct blex_rq *brq = blex_rq(rq);
	struct d2fq_flow *flow = &fq->flows[brq->flow];

	spin_lock(&fq->lock);
	use_flow(fq, flow);
	flow->vtime += brq->bytes / weight_of(req_get_ioprio(rq));
	flow->bytes[blex_class_by_turns(brq->sq->index)] += brq->bytes;
	spin_unlock(&fq->lock);
	return true;
}

static void d2fq_start(struct blex *blex)
{
	struct d2fq *fq = blex->private;
	unsigned int class, i;

	memset(fq, 0, sizeof(*fq));
	spin_lock_init(&fq->lock);
	INIT_LIST_HEAD(&fq->active);
	for (i = 0; i < BLEX_NR_FLOWS; i++)
		INIT_LIST_HEAD(&fq->flows[i].link);
	fq->ratio = FIRST_RATIO;
	fq->period_ends = jiffies + PERIOD;

	for (class = 0; class < BLEX_NR_CLASSES; class++) {
		struct blex_group group = { };

		for (i = 0; i < BLEX_MAX_QUEUES; i++) {
			if (blex_nproxy(blex, i) && blex_class_by_turns(i) == class)
				group.sqs[group.nr_sqs++] = blex_nproxy(blex, i);
		}
		blex_deal(&group, fq->sqs[class]);
	}
}

static void d2fq_show_sq(struct blex *blex, struct nproxy *sq, struct seq_file *m)
{
	static const char * const names[] = { "high", "medium", "low" };

	seq_printf(m, " class=%s", names[blex_class_by_turns(sq->index)]);
}

static void d2fq_show_state(struct blex *blex, struct seq_file *m)
{
	struct d2fq *fq = blex->private;
	struct d2fq_flow *flow;

	spin_lock(&fq->lock);
	retire_idle_flows(fq);
	seq_printf(m, "ratio=%u flows=%u\n", fq->ratio, fq->nr_active);
	list_for_each_entry(flow, &fq->active, link)
		seq_printf(m, "pid=%d vtime=%llu\n", flow->pid, flow->vtime);
	spin_unlock(&fq->lock);
}

static const struct blex_policy d2fq = {
	.name		= "d2fq",
	.private_size	= sizeof(struct d2fq),
	.route		= d2fq_route,
	.issue		= d2fq_issue,
	.sets_weights	= true,
	.start		= d2fq_start,
	.show_sq	= d2fq_show_sq,
	.show_state	= d2fq_show_state,
};

BLEX_POLICY(d2fq);
