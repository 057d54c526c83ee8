// SPDX-License-Identifier: GPL-2.0-only
/*
 * dare-pack: Daredevil, with the bulk backlog kept in the host
 *
 * An SQ of its own spares an L-request the wait behind T-requests in an SQ. But
 * a real drive fetches them all, and L then waits behind them inside it: 95 ms
 * for 128 MiB of writes. Little of that backlog adds to T's throughput.
 *
 * troute still routes all that is urgent. The rest is bulk, and while a real-time
 * tenant is using the controller:
 *
 *  - a request that the governor does not yet allow is held, see track.c;
 *  - held requests leave by deficit round-robin, so each thread has an equal
 *    share of the bytes, however large or many its requests.
 *
 * Otherwise bulk goes straight to the drive. It is still counted, without
 * the lock, so that the governor starts out knowing what is in the drive.
 *
 * Progress. Nothing here allocates or sleeps. While a request is held, either
 * the work is queued or the timer is set. The work runs on kblockd, which has a
 * rescuer, and waits for nothing. The governor counts a request until it is
 * freed, whatever becomes of it, and opens a window that has stalled.
 *
 * This is not from the Daredevil paper, and has been measured on a model only.
 */
#include <linux/moduleparam.h>
#include <linux/seq_file.h>
#include <linux/sizes.h>
#include <linux/timer.h>
#include <trace/events/blex.h>

#include "governor.h"
#include "troute.h"

/*
 * Packing outlasts the last real-time request by this much. The first one after
 * that meets a full drive, so it should span the pauses of a tenant in use.
 */
#define LINGER		HZ
/* A flow's turn: one bulk request of the usual size. */
#define QUANTUM		SZ_128K

/* In the count of bytes: it may change only under the lock, as the governor follows it. */
#define GOVERNED	BIT_ULL(62)

static struct governor_goal goal = { .loss_permille = 50 };
module_param_named(pack_loss_permille, goal.loss_permille, uint, 0444);
module_param_named(pack_latency_ns, goal.latency_ns, uint, 0444);
module_param_named(pack_window, goal.window, uint, 0444);

/**
 * struct pack_flow - a thread's held requests
 * @requests: oldest first
 * @link: in the round, while there are any
 * @deficit: bytes that it may still send in its turn
 * @directions: a bit for reads and one for writes, if it has issued any while packing
 */
struct pack_flow {
	struct list_head requests;
	struct list_head link;
	int deficit;
	u8 directions;
};

/**
 * struct dare_pack - of one controller
 * @troute: first, where troute expects it
 * @sq_of_cpu: for bulk
 * @pack_until: in jiffies
 * @spare: the SQ of the low group that was last found to have a tag
 * @outstanding: bytes of bulk that have been sent and not freed, and %GOVERNED
 *	while packing or while any request is held
 * @work: releases what the governor allows
 * @timer: queues @work if nothing is done for too long
 * @lock: for the rest; taken in interrupts
 * @packing: whether the governor decides
 * @gov: valid while packing
 * @held: requests
 * @round: the flows that have held requests, the one whose turn it is first
 * @flows: see %BLEX_NR_FLOWS
 */
struct dare_pack {
	struct troute troute;
	struct nproxy *sq_of_cpu[NR_CPUS];
	unsigned long pack_until;
	unsigned int spare;
	atomic64_t outstanding;
	struct work_struct work;
	struct timer_list timer;

	spinlock_t lock;
	bool packing;
	struct governor gov;
	unsigned int held;
	struct list_head round;
	struct pack_flow flows[BLEX_NR_FLOWS];
};

static_assert(offsetof(struct dare_pack, troute) == 0);

static struct blex *blex_of(struct dare_pack *pack)
{
	return pack->troute.reg.blex;
}

static const char *phase_name(struct dare_pack *pack)
{
	static const char * const names[] = {
		[GOVERNOR_FILL]		= "fill",
		[GOVERNOR_PROBE]	= "probe",
		[GOVERNOR_STEER]	= "steer",
		[GOVERNOR_FIXED]	= "fixed",
	};

	return pack->packing ? names[pack->gov.phase] : "off";
}

static void trace_governor(struct dare_pack *pack)
{
	const struct governor *gov = &pack->gov;

	trace_dare_pack_govern(blex_of(pack)->name, phase_name(pack), gov->window, gov->gauge.rate,
			       gov->probe.capacity, gov->latency);
}

static u64 outstanding(struct dare_pack *pack)
{
	return atomic64_read(&pack->outstanding) & ~GOVERNED;
}

static bool should_pack(struct dare_pack *pack)
{
	return time_before(jiffies, READ_ONCE(pack->pack_until));
}

/* Returns false, having counted nothing, if the caller needs the lock. */
static __always_inline bool count_ungoverned(struct dare_pack *pack, s64 bytes)
{
	s64 old = atomic64_read(&pack->outstanding);

	if (should_pack(pack))
		return false;
	do {
		if (old & GOVERNED)
			return false;
	} while (!atomic64_try_cmpxchg(&pack->outstanding, &old, old + bytes));
	return true;
}

static void start_packing(struct dare_pack *pack)
{
	unsigned int i;

	atomic64_or(GOVERNED, &pack->outstanding);
	governor_start(&pack->gov, &goal, ktime_get_ns(), outstanding(pack));
	for (i = 0; i < BLEX_NR_FLOWS; i++)
		pack->flows[i].directions = 0;
}

/* Start or stop packing, and tell the governor the time. */
static void advance(struct dare_pack *pack)
{
	if (pack->packing != should_pack(pack)) {
		pack->packing = !pack->packing;
		if (pack->packing)
			start_packing(pack);
		trace_governor(pack);
	} else if (pack->packing && governor_advance(&pack->gov, ktime_get_ns())) {
		trace_governor(pack);
	}
}

static bool may_send(struct dare_pack *pack)
{
	return !pack->packing || governor_may_send(&pack->gov);
}

static void count_sent(struct dare_pack *pack, struct request *rq)
{
	atomic64_add(blex_rq(rq)->bytes, &pack->outstanding);
	if (pack->packing)
		governor_sent(&pack->gov, blex_rq(rq)->bytes);
}

/* See that held requests will be looked at again. The last step under the lock. */
static void plan_release(struct dare_pack *pack)
{
	struct governor *gov = &pack->gov;

	if (pack->packing)
		governor_set_waiting(gov, pack->held);
	else if (!pack->held)
		atomic64_andnot(GOVERNED, &pack->outstanding);
	if (!pack->held)
		return;

	/* A timer that is set for sooner will do: the work plans again. */
	if (may_send(pack))
		kblockd_schedule_work(&pack->work);
	else if (!timer_pending(&pack->timer))
		mod_timer(&pack->timer, jiffies + 1 +
			  min_t(u64, nsecs_to_jiffies(gov->stall_time - gov->now), LINGER));
}

static void hold(struct dare_pack *pack, struct request *rq)
{
	struct pack_flow *flow = &pack->flows[blex_rq(rq)->flow];

	/* A flow that waits for each request resumes its turn, or it would lose most of it. */
	if (list_empty(&flow->requests)) {
		if (flow->deficit > 0) {
			list_add(&flow->link, &pack->round);
		} else {
			flow->deficit += QUANTUM;
			list_add_tail(&flow->link, &pack->round);
		}
	}
	list_add_tail(&rq->queuelist, &flow->requests);
	pack->held++;
}

static struct request *next_held(struct dare_pack *pack)
{
	struct pack_flow *flow;
	struct request *rq;

	for (;;) {
		flow = list_first_entry(&pack->round, struct pack_flow, link);
		if (flow->deficit > 0)
			break;
		flow->deficit += QUANTUM;
		list_move_tail(&flow->link, &pack->round);
	}

	rq = list_first_entry(&flow->requests, struct request, queuelist);
	list_del(&rq->queuelist);
	if (list_empty(&flow->requests))
		list_del(&flow->link);
	flow->deficit -= blex_rq(rq)->bytes;
	pack->held--;
	return rq;
}

static void release_work(struct work_struct *work)
{
	struct dare_pack *pack = container_of(work, struct dare_pack, work);
	LIST_HEAD(released);

	spin_lock_irq(&pack->lock);
	advance(pack);
	while (pack->held && may_send(pack)) {
		struct request *rq = next_held(pack);

		count_sent(pack, rq);
		list_add_tail(&rq->queuelist, &released);
		trace_dare_pack_release(blex_of(pack)->name, blex_rq(rq)->flow, blex_rq(rq)->bytes,
					outstanding(pack), pack->held);
	}
	plan_release(pack);
	spin_unlock_irq(&pack->lock);

	blex_release(&released);
}

/* The driver's lock of an SQ must not be taken in an interrupt. */
static void release_timer(struct timer_list *timer)
{
	kblockd_schedule_work(&container_of(timer, struct dare_pack, timer)->work);
}

static bool dare_pack_issue(struct blex *blex, struct request *rq)
{
	struct dare_pack *pack = blex->private;
	struct blex_rq *brq = blex_rq(rq);
	unsigned long flags;
	bool send;

	if (!brq->bytes)
		return true;
	if (brq->sq->prio == BLEX_HIGH) {
		/* With no bulk about, its latency is nothing to the governor. */
		brq->stamp = should_pack(pack) && outstanding(pack) ? ktime_get_ns() : 0;
		return true;
	}
	if (count_ungoverned(pack, brq->bytes))
		return true;

	spin_lock_irqsave(&pack->lock, flags);
	advance(pack);
	pack->flows[brq->flow].directions |= BIT(rq_data_dir(rq));
	send = !pack->held && may_send(pack);
	if (send)
		count_sent(pack, rq);
	else
		hold(pack, rq);
	plan_release(pack);
	spin_unlock_irqrestore(&pack->lock, flags);
	return send;
}

static void count_done(struct dare_pack *pack, struct request *rq)
{
	struct blex_rq *brq = blex_rq(rq);
	struct pack_flow *flow = &pack->flows[brq->flow];

	atomic64_sub(brq->bytes, &pack->outstanding);
	if (pack->packing)
		governor_done(&pack->gov, brq->bytes, rq_data_dir(rq) == WRITE,
			      flow->directions == (BIT(READ) | BIT(WRITE)));
}

static void dare_pack_done(struct blex *blex, struct request *rq)
{
	struct dare_pack *pack = blex->private;
	struct blex_rq *brq = blex_rq(rq);
	bool urgent = brq->sq->prio == BLEX_HIGH;
	unsigned long flags;

	if (!brq->bytes || (urgent ? !brq->stamp : count_ungoverned(pack, -(s64)brq->bytes)))
		return;

	spin_lock_irqsave(&pack->lock, flags);
	advance(pack);
	if (!urgent)
		count_done(pack, rq);
	else if (pack->packing)
		governor_urgent_done(&pack->gov, brq->stamp);
	plan_release(pack);
	spin_unlock_irqrestore(&pack->lock, flags);
}

/*
 * Held requests keep their tags. When @own has none left, another SQ takes the
 * request: a thread that slept for a tag would be missing from the round.
 */
static struct nproxy *sq_with_tag(struct blex *blex, const struct blex_io *io, struct nproxy *own)
{
	struct blex_group *low = &blex->groups[BLEX_LOW];
	struct dare_pack *pack = blex->private;
	unsigned int first = READ_ONCE(pack->spare), i;

	if (blex_has_tag(io, own))
		return own;
	for (i = 0; i < low->nr_sqs; i++) {
		unsigned int spare = (first + i) % low->nr_sqs;

		if (blex_has_tag(io, low->sqs[spare])) {
			WRITE_ONCE(pack->spare, spare);
			return low->sqs[spare];
		}
	}
	return own;
}

static struct nproxy *dare_pack_route(struct blex *blex, const struct blex_io *io)
{
	struct dare_pack *pack = blex->private;
	struct nproxy *own;

	/* Written once a tick at most, as every CPU reads it. */
	if (io->prio == BLEX_HIGH && time_before(READ_ONCE(pack->pack_until), jiffies + LINGER))
		WRITE_ONCE(pack->pack_until, jiffies + LINGER);
	if (troute_prio_of(io) == BLEX_HIGH)
		return troute_route(blex, io);

	own = pack->sq_of_cpu[raw_smp_processor_id()];
	return should_pack(pack) ? sq_with_tag(blex, io, own) : own;
}

static void dare_pack_start(struct blex *blex)
{
	struct dare_pack *pack = blex->private;
	unsigned int i;

	memset(pack, 0, sizeof(*pack));
	troute_start(blex);
	blex_deal(&blex->groups[BLEX_LOW], pack->sq_of_cpu);
	pack->pack_until = jiffies;
	INIT_WORK(&pack->work, release_work);
	timer_setup(&pack->timer, release_timer, 0);
	spin_lock_init(&pack->lock);
	INIT_LIST_HEAD(&pack->round);
	for (i = 0; i < BLEX_NR_FLOWS; i++)
		INIT_LIST_HEAD(&pack->flows[i].requests);
}

/* No request is alive, so neither the timer nor the work will be set again. */
static void dare_pack_stop(struct blex *blex)
{
	struct dare_pack *pack = blex->private;

	timer_delete_sync(&pack->timer);
	cancel_work_sync(&pack->work);
	WARN_ON_ONCE(pack->held || outstanding(pack));
	troute_stop(blex);
}

static void dare_pack_show_state(struct blex *blex, struct seq_file *m)
{
	struct dare_pack *pack = blex->private;

	spin_lock_irq(&pack->lock);
	advance(pack);
	plan_release(pack);
	seq_printf(m, "phase=%s window=%lld bytes_per_ms=%lld capacity=%lld latency_ns=%lld",
		   phase_name(pack), pack->gov.window, pack->gov.gauge.rate,
		   pack->gov.probe.capacity, pack->gov.latency);
	seq_printf(m, " outstanding=%llu held=%u\n", outstanding(pack), pack->held);
	spin_unlock_irq(&pack->lock);
}

static const struct blex_policy dare_pack = {
	.name		= "dare-pack",
	.private_size	= sizeof(struct dare_pack),
	.route		= dare_pack_route,
	.issue		= dare_pack_issue,
	.done		= dare_pack_done,
	.eager_high	= true,
	.start		= dare_pack_start,
	.stop		= dare_pack_stop,
	.show_sq	= troute_show_sq,
	.show_tenants	= troute_show_tenants,
	.show_state	= dare_pack_show_state,
};

BLEX_POLICY(dare_pack);
