// SPDX-License-Identifier: GPL-2.0-only
/*
 * The governor: how many bytes of bulk I/O to let into a drive
 *
 * The narrower that window, the less an urgent request finds ahead of it. Bulk
 * pays in two ways: dies fall idle, and urgent requests that have become fast
 * take more of the drive. The governor looks for the narrowest window that costs
 * bulk no more than the user allows, in three phases:
 *
 * FILL widens the window until the drive has 30 ms of work, or all that there is.
 *
 * PROBE measures the throughput then. That is the capacity: what bulk would get
 * if nobody held it back.
 *
 * STEER moves the window after each epoch, by how far the throughput is from its
 * share of the capacity. It goes on until the load changes, or a probe is due.
 *
 * With a target for latency there is nothing to probe, and it only steers.
 *
 * Only time with bulk in flight or waiting counts, so a pause is no loss.
 * This file has no clock, timer or lock. Call governor_advance() with the time
 * before anything else.
 */
#include <linux/math.h>
#include <linux/minmax.h>
#include <linux/sizes.h>
#include <linux/string.h>

#include "governor.h"

/* Where a search starts: eight bulk requests. A wrong guess costs a few epochs. */
#define FIRST_WINDOW	SZ_1M
#define MIN_WINDOW	SZ_4K
#define MAX_WINDOW	SZ_1G
/* Until an urgent request has been timed: a read from flash. */
#define FIRST_LATENCY_NS	(100 * NSEC_PER_USEC)

/* For one epoch, each byte that is done widens the window by this many. */
#define FILL_FACTOR	4
#define FULL_LATENCY_NS	(FILL_FACTOR * GAUGE_EPOCH_NS)

/* A probe ends once the noise, divided by its epochs, is this share of the capacity. */
#define PROBE_PERMILLE	2
#define MIN_PROBE_EPOCHS	3
#define MAX_PROBE_EPOCHS	16
/* Probes that agree within this, and the noise, are averaged over so many epochs. */
#define AGREE_PERMILLE	20
#define MAX_AVERAGED	64U
/*
 * A probe keeps each urgent thread waiting for 70 ms or more, which should be
 * little beside its other waits. So the next is due when urgent requests have
 * taken this long in all,
 */
#define PROBE_AFTER_NS	(5 * NSEC_PER_SEC)
/* but no sooner, however many they are, and no later, in case the load has changed unseen. */
#define MIN_PROBE_GAP_NS	(1500 * NSEC_PER_MSEC)
#define MAX_PROBE_GAP_NS	(10 * NSEC_PER_SEC)

/* Of the loss that is allowed. The rest is for the error of the probe. */
#define AIM_PERMILLE	800
/* To miss the aim by this share of the capacity is worth a full step, at the least. */
#define STEP_PERMILLE	40
/* A full step is 0.4 strides at first, and 0.03 at the greatest damping. */
#define FIRST_DAMPING	10U
#define TURN_DAMPING	6U
#define SETTLED_DAMPING	(FIRST_DAMPING + 3 * TURN_DAMPING)
#define MAX_DAMPING	130U

/* The load has changed if so many epochs in a row are off by this much. */
#define SURPRISES	3
#define CHANGE_PERMILLE	100
#define MIX_CHANGE_PERMILLE	250

/* Longer than any erase. */
#define STALL_NS	(50 * NSEC_PER_MSEC)

static s64 permille(s64 value, s64 share)
{
	return div_s64(value * share, 1000);
}

/* What the drive does in that time. */
static s64 bytes_in(const struct governor *gov, s64 ns)
{
	return div_s64(ns * gov->gauge.rate, NSEC_PER_MSEC);
}

static void begin_trial(struct governor *gov)
{
	gov->trial.draining = false;
	gov->trial.began = gov->now;
	gov->trial.peak = gov->in_flight;
}

static void try_window(struct governor *gov, s64 window)
{
	gov->window = clamp_t(s64, window, MIN_WINDOW, MAX_WINDOW);
	memset(&gov->trial, 0, sizeof(gov->trial));
	begin_trial(gov);
	gov->trial.draining = gov->in_flight > gov->window + bytes_in(gov, NSEC_PER_MSEC);
}

static s64 window_in_use(const struct governor *gov)
{
	return gov->trial.pressed ? gov->window : min(gov->window, gov->trial.peak);
}

static void move_window(struct governor *gov, s64 by)
{
	s64 from = window_in_use(gov);

	try_window(gov, from + clamp(by, -from / 2, from));
}

static void start_probe(struct governor *gov)
{
	gov->phase = GOVERNOR_FILL;
	gov->probe.from = gov->window;
	gov->probe.sum = 0;
}

static void end_probe(struct governor *gov, s64 capacity, unsigned int epochs)
{
	s64 change = capacity - gov->probe.capacity;

	if (abs(change) > permille(gov->probe.capacity, AGREE_PERMILLE) + gov->noise) {
		gov->probe.averaged = 0;
		gov->probe.from = FIRST_WINDOW;
		gov->steer.damping = FIRST_DAMPING;
		gov->steer.widening = true;
	}
	epochs = min(epochs, MAX_AVERAGED);
	gov->probe.averaged = min(gov->probe.averaged + epochs, MAX_AVERAGED);
	gov->probe.capacity += div_s64(change * epochs, gov->probe.averaged);
	gov->probe.write_permille = gov->gauge.write_permille;
	gov->probe.knee = window_in_use(gov) - bytes_in(gov, gov->latency);
	gov->probe.ended = gov->now;
	gov->probe.urgent_ns = 0;

	gov->phase = GOVERNOR_STEER;
	gov->steer.surprises = 0;
	gov->steer.stale = true;
	try_window(gov, gov->probe.from);
}

/* The first epoch is left out: part of it is the fill's, which a write cache speeds up. */
static void probe(struct governor *gov, s64 rate_change)
{
	unsigned int epochs = gov->trial.epochs - 1;
	s64 mean;

	if (!epochs)
		return;
	gov->probe.sum += gov->gauge.rate;
	mean = div_s64(gov->probe.sum, epochs);
	if (epochs > 1)
		gov->noise += div_s64(rate_change - gov->noise, epochs - 1);

	if (epochs < MIN_PROBE_EPOCHS || !gov->trial.urgent)
		return;
	if (epochs >= MAX_PROBE_EPOCHS || gov->noise <= permille(mean, PROBE_PERMILLE) * (epochs - 1))
		end_probe(gov, mean, epochs);
}

static bool is_probe_due(const struct governor *gov)
{
	return gov->now - gov->probe.ended >
	       (gov->probe.urgent_ns > PROBE_AFTER_NS ? MIN_PROBE_GAP_NS : MAX_PROBE_GAP_NS);
}

static bool is_surprise(const struct governor *gov, s64 aim)
{
	s64 margin = permille(gov->probe.capacity, CHANGE_PERMILLE) + 3 * gov->noise;
	s64 rate = gov->gauge.rate;

	if (abs(gov->gauge.write_permille - gov->probe.write_permille) > MIX_CHANGE_PERMILLE)
		return true;
	if (rate >= aim)
		return rate > gov->probe.capacity + margin;
	/* A wider window would be no help. */
	if (!gov->trial.pressed || gov->latency > FULL_LATENCY_NS)
		return true;
	return gov->steer.damping >= SETTLED_DAMPING && rate < aim - margin;
}

/*
 * The change of the window that about doubles the urgent latency. By Little's
 * law, that is what the drive does in that latency. But a drive may let urgent
 * requests overtake many megabytes, and below that knee the window can double.
 */
static s64 stride(const struct governor *gov)
{
	s64 window = window_in_use(gov);

	return min(max(bytes_in(gov, gov->latency), gov->probe.knee - window), window);
}

/* Kesten's rule: a search that keeps turning round is there, and hears only noise. */
static void damp(struct governor *gov, bool widen)
{
	if (widen != gov->steer.widening)
		gov->steer.damping = min(gov->steer.damping + TURN_DAMPING, MAX_DAMPING);
	else if (gov->steer.damping > SETTLED_DAMPING)
		gov->steer.damping -= TURN_DAMPING / 3;
	gov->steer.widening = widen;
}

static void steer_by_throughput(struct governor *gov, s64 rate_change)
{
	s64 capacity = gov->probe.capacity;
	s64 loss = permille(permille(capacity, gov->goal.loss_permille), AIM_PERMILLE);
	s64 shortfall = capacity - loss - gov->gauge.rate;
	s64 step;

	gov->steer.surprises = is_surprise(gov, capacity - loss) ? gov->steer.surprises + 1 : 0;
	if (gov->steer.surprises == SURPRISES || is_probe_due(gov)) {
		start_probe(gov);
		return;
	}
	if (gov->steer.damping >= SETTLED_DAMPING && !gov->steer.surprises)
		gov->noise += (rate_change - gov->noise) / 8;

	/* Narrowing is for urgent requests, and its stride needs their latency. */
	if (shortfall <= 0 && !gov->trial.urgent)
		return;
	damp(gov, shortfall > 0);
	step = div64_s64(shortfall * 1000,
			 max3(loss / 2, gov->noise, permille(capacity, STEP_PERMILLE) + 1));
	step = clamp_t(s64, div_s64(4 * step, gov->steer.damping), -500, 1000);
	move_window(gov, permille(stride(gov), step));
}

/* Half of what Little's law asks for, since the latency of one epoch is rough. */
static void steer_by_latency(struct governor *gov)
{
	if (gov->trial.urgent)
		move_window(gov, bytes_in(gov, gov->goal.latency_ns - gov->latency) / 2);
}

static void end_epoch(struct governor *gov, s64 rate_change)
{
	gov->trial.epochs++;
	if (gov->trial.urgent)
		gov->latency = div_u64(gov->trial.urgent_ns, gov->trial.urgent);

	switch (gov->phase) {
	case GOVERNOR_FILL:
		gov->phase = GOVERNOR_PROBE;
		try_window(gov, gov->window);
		break;
	case GOVERNOR_PROBE:
		probe(gov, rate_change);
		break;
	case GOVERNOR_STEER:
		if (gov->trial.draining || gov->steer.stale)
			gov->steer.stale = gov->trial.draining;
		else if (gov->goal.latency_ns)
			steer_by_latency(gov);
		else
			steer_by_throughput(gov, rate_change);
		break;
	case GOVERNOR_FIXED:
		break;
	}
}

/**
 * governor_start - forget all that is known of the drive
 * @gov: need not be initialised
 * @goal: is copied
 * @now: the time
 * @in_flight: bytes that were sent before, and that governor_done() will hear of
 */
void governor_start(struct governor *gov, const struct governor_goal *goal, u64 now, u64 in_flight)
{
	*gov = (struct governor) {
		.goal		= *goal,
		.phase		= goal->window ? GOVERNOR_FIXED : GOVERNOR_STEER,
		.in_flight	= in_flight,
		.latency	= FIRST_LATENCY_NS,
		.now		= now,
		.steer.damping	= FIRST_DAMPING,
	};
	try_window(gov, goal->window ?: FIRST_WINDOW);
	if (!goal->window && !goal->latency_ns)
		start_probe(gov);
}

/*
 * The window may be full of commands that will only end by timing out, so let
 * one more in. Or the drive may be collecting garbage, so wait twice as long
 * before the next.
 */
static void stalled(struct governor *gov)
{
	gov->window = max(gov->window, gov->in_flight + 1);
	gov->stall_time = gov->now + (gov->now - gov->progressed);
}

static void progress(struct governor *gov)
{
	gov->progressed = gov->now;
	gov->stall_time = gov->now + STALL_NS;
}

/* Returns whether an epoch has ended. */
bool governor_advance(struct governor *gov, u64 now)
{
	s64 last_rate = gov->gauge.rate;
	bool busy = gov->in_flight || gov->waiting;
	bool ended = busy && gauge_advance(&gov->gauge, now - gov->now);

	gov->now = now;
	gov->trial.pressed |= gov->waiting;
	if (ended)
		end_epoch(gov, abs(gov->gauge.rate - last_rate));
	if (gov->waiting && now >= gov->stall_time)
		stalled(gov);
	return ended;
}

/* Say whether any request is being kept back. If so, call again by @stall_time. */
void governor_set_waiting(struct governor *gov, bool waiting)
{
	if (!gov->waiting)
		progress(gov);
	gov->waiting = waiting;
}

void governor_sent(struct governor *gov, unsigned int bytes)
{
	gov->in_flight += bytes;
	gov->trial.peak = max(gov->trial.peak, gov->in_flight);
}

/* @mixed says that the request's thread has both read and written. */
void governor_done(struct governor *gov, unsigned int bytes, bool write, bool mixed)
{
	gov->in_flight -= bytes;
	gauge_count(&gov->gauge, bytes, write, mixed);
	progress(gov);
	if (gov->phase == GOVERNOR_FILL && gov->waiting)
		gov->window = min_t(s64, gov->window + (s64)bytes * FILL_FACTOR, MAX_WINDOW);
	if (gov->trial.draining && governor_may_send(gov))
		begin_trial(gov);
}

void governor_urgent_done(struct governor *gov, u64 issued)
{
	u64 latency = gov->now - issued;

	gov->probe.urgent_ns += latency;
	if (!gov->trial.draining && issued >= gov->trial.began) {
		gov->trial.urgent++;
		gov->trial.urgent_ns += latency;
	}
}
