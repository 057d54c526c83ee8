// SPDX-License-Identifier: GPL-2.0-only
/*
 * The governor: how much bulk I/O a drive needs to be busy
 *
 * Beyond some amount, more bytes in a drive add no throughput, only delay for
 * whoever comes next. That amount depends on the drive and on the load, so it
 * is found by trial, much as TCP BBR finds a path's, in cycles of three phases:
 *
 * CLIMB cuts the window of bytes in flight by a third, and then widens it by half
 * for as long as that gains throughput. If windows of 1, 1.5 and 2.25 MiB give
 * 7.0, 7.9 and 8.0 GB/s, it settles on 1.5 MiB. If the first was enough, it cuts
 * again.
 *
 * MEASURE keeps that window until the throughput is steady. That is the drive's
 * capacity. One that is collecting garbage may have none to speak of, and then
 * has only the window to limit it.
 *
 * PACE sends just below the capacity. A window cannot see into a write cache,
 * and fills it: writes complete early until there is no room, and from then on
 * every command waits for room. At a pace the cache stays short of full.
 *
 * Only time in which the load presses on the limits counts towards a rate. One
 * that asks for less than it may have says nothing about the drive.
 *
 * From one cycle to the next the governor also tries half or twice as many SQs,
 * since a drive may take only so many commands from each.
 *
 * This file has no clock, timer or lock. Call governor_advance() with the time
 * before anything else.
 */
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/sizes.h>
#include <linux/string.h>
#include <linux/time64.h>

#include "governor.h"

/* Where to start: a dozen bulk requests. A wrong guess costs a few epochs. */
#define FIRST_WINDOW	(12 * SZ_128K)
#define MIN_WINDOW	SZ_16K
/* What a drive of 16 GB/s holds if it takes 4 ms to answer. */
#define MAX_WINDOW	SZ_64M

/* Several programs of a flash page, which end in waves, */
#define EPOCH_NS	(4 * NSEC_PER_MSEC)
/* and several round trips, so that a slow drive's first and last matter little. */
#define EPOCH_WINDOWS	8
/*
 * A change of load that only the climb would notice costs throughput for this
 * long. Climbing more often would show in the 99th percentile of latency.
 */
#define CYCLE_NS	(400 * NSEC_PER_MSEC)

/* Less than this is noise, or not worth half as much delay again. */
#define GAIN_PERCENT	2
/* Epochs that differ by more than this would give a pace that is as wrong. */
#define STEADY_PERCENT	5
/* The throughput that is given up to keep the drive's queues from standing. */
#define SLACK_PERMILLE	25
/* To fall this far behind the pace, the drive or the load must have changed. */
#define BEHIND_PERCENT	10
/* A late timer or a full window may be made up for, but an idle spell may not. */
#define CATCH_UP_NS	(200 * NSEC_PER_USEC)
/*
 * Longer than any erase. With nothing done for this long, the window is taken
 * to be full of commands that will only end by timing out, and is doubled.
 */
#define STALL_NS	(50 * NSEC_PER_MSEC)
/* A trial of SQs that fails may cost a cycle's throughput, so the next one waits. */
#define REST_CYCLES	16
/* Held requests have their SQs already. This long sends 200 MB of them at 4 GB/s. */
#define TURNOVER_NS	(50 * NSEC_PER_MSEC)

static bool exceeds(u64 rate, u64 other, unsigned int percent)
{
	return rate * 100 > other * (100 + percent);
}

static void start_epoch(struct governor *gov)
{
	memset(&gov->epoch, 0, sizeof(gov->epoch));
}

static void set_window(struct governor *gov, u64 window)
{
	gov->window = clamp_t(u64, window, MIN_WINDOW, MAX_WINDOW);
	gov->draining = gov->in_flight > gov->window;
}

static void start_phase(struct governor *gov, enum governor_phase phase, u64 window)
{
	gov->phase = phase;
	gov->pace = 0;
	gov->cycle_ends = gov->now + CYCLE_NS;
	memset(gov->rates, 0, sizeof(gov->rates));
	set_window(gov, window);
	start_epoch(gov);
}

static void start_climb(struct governor *gov, u64 from)
{
	gov->climb.from = from;
	start_phase(gov, GOVERNOR_CLIMB, div_u64(from * 2, 3));
}

/* Takes effect on requests that are allocated from now on, so in time for the next cycle. */
static void try_sqs(struct governor *gov, u64 capacity)
{
	unsigned int from = gov->trial.from, next;

	gov->trial.from = 0;
	if (from && (gov->sqs > from ? !exceeds(capacity, gov->trial.capacity, GAIN_PERCENT) :
				       exceeds(gov->trial.capacity, capacity, GAIN_PERCENT))) {
		gov->sqs = from;
		/* The pace is that of the wrong number. */
		if (exceeds(gov->trial.capacity, capacity, GAIN_PERCENT))
			gov->cycle_ends = gov->now + TURNOVER_NS;
		gov->trial.more = !gov->trial.more;
		gov->trial.rest = REST_CYCLES;
		return;
	}
	if (gov->trial.rest) {
		gov->trial.rest--;
		return;
	}

	next = clamp(gov->trial.more ? gov->sqs * 2 : gov->sqs / 2, 1U, gov->trial.most);
	if (next == gov->sqs) {
		gov->trial.more = !gov->trial.more;
		gov->trial.rest = REST_CYCLES;
		return;
	}
	gov->trial.from = gov->sqs;
	gov->trial.capacity = capacity;
	gov->sqs = next;
}

static void climb(struct governor *gov, u64 rate)
{
	if (!gov->rates[0] || exceeds(rate, gov->rates[0], GAIN_PERCENT)) {
		/* A request may overfill the window, and the next step must still add one. */
		gov->climb.below = max(gov->window, gov->epoch.peak);
		gov->rates[0] = rate;
		set_window(gov, gov->climb.below + gov->climb.below / 2);
	} else if (gov->climb.below < gov->climb.from) {
		start_climb(gov, gov->climb.below);
	} else {
		start_phase(gov, GOVERNOR_MEASURE, gov->climb.below);
	}
}

static void measure(struct governor *gov, u64 rate)
{
	u64 least = rate, most = rate, sum = rate;
	unsigned int i;

	for (i = GOVERNOR_STEADY_EPOCHS - 1; i; i--) {
		gov->rates[i] = gov->rates[i - 1];
		least = min(least, gov->rates[i]);
		most = max(most, gov->rates[i]);
		sum += gov->rates[i];
	}
	gov->rates[0] = rate;
	if (exceeds(most, least, STEADY_PERCENT))
		return;

	sum = div_u64(sum, GOVERNOR_STEADY_EPOCHS);
	start_phase(gov, GOVERNOR_PACE, gov->window);
	gov->pace = sum - div_u64(sum * SLACK_PERMILLE, 1000);
	gov->due = gov->now;
	try_sqs(gov, sum);
}

static void end_epoch(struct governor *gov)
{
	u64 rate = max(div64_u64(gov->epoch.bytes * NSEC_PER_MSEC, gov->epoch.ns), 1ULL);

	if (gov->phase == GOVERNOR_CLIMB)
		climb(gov, rate);
	else if (gov->phase == GOVERNOR_MEASURE)
		measure(gov, rate);
	else if (exceeds(gov->pace, rate, BEHIND_PERCENT))
		start_climb(gov, gov->window);
	start_epoch(gov);
}

/**
 * governor_start - forget all that is known of the drive
 * @gov: need not be initialised
 * @now: the time
 * @in_flight: bytes that were sent before, and that governor_done() will hear of
 * @sqs: the number to start with
 * @most_sqs: the number that there are
 */
void governor_start(struct governor *gov, u64 now, u64 in_flight, unsigned int sqs,
		    unsigned int most_sqs)
{
	*gov = (struct governor) {
		.sqs		= min(sqs, most_sqs),
		.in_flight	= in_flight,
		.now		= now,
		.trial.most	= most_sqs,
	};
	start_climb(gov, FIRST_WINDOW);
}

/* A step of the climb is put to the test by any load that the last would have held back. */
static bool is_pressed(const struct governor *gov)
{
	if (gov->draining)
		return false;
	return gov->waiting || (gov->phase == GOVERNOR_CLIMB && gov->rates[0] &&
				gov->in_flight > gov->climb.below);
}

/*
 * A climb waits for a load that presses. One that never does may still be more
 * than the drive needs, so try less than that.
 */
static void end_cycle(struct governor *gov)
{
	if (gov->phase != GOVERNOR_CLIMB)
		start_climb(gov, gov->window);
	else if (!gov->was_pressed && gov->epoch.peak)
		start_climb(gov, gov->epoch.peak);
	else
		gov->epoch.peak = gov->in_flight;
	gov->cycle_ends = gov->now + CYCLE_NS;
	gov->was_pressed = false;
}

/* Returns whether the governor has made a decision, if only to carry on. */
bool governor_advance(struct governor *gov, u64 now)
{
	if (is_pressed(gov)) {
		gov->epoch.ns += now - gov->now;
		gov->was_pressed = true;
	}
	gov->now = now;

	if (gov->waiting && now - gov->progressed >= STALL_NS) {
		gov->progressed = now;
		start_climb(gov, 3 * max(gov->window, gov->in_flight));
		return true;
	}
	if (now >= gov->cycle_ends) {
		end_cycle(gov);
		return true;
	}
	return false;
}

/* Say whether any request is being kept back. */
void governor_set_waiting(struct governor *gov, bool waiting)
{
	if (!gov->waiting)
		gov->progressed = gov->now;
	gov->waiting = waiting;
}

bool governor_may_send(const struct governor *gov)
{
	return gov->in_flight < gov->window && (!gov->pace || gov->now >= gov->due);
}

/* When to ask again if no request is done first. */
u64 governor_next_event(const struct governor *gov)
{
	u64 stalled = gov->progressed + STALL_NS;

	return gov->in_flight < gov->window ? min(gov->due, stalled) : stalled;
}

void governor_sent(struct governor *gov, unsigned int bytes)
{
	gov->in_flight += bytes;
	gov->epoch.peak = max(gov->epoch.peak, gov->in_flight);
	gov->draining = false;
	gov->progressed = gov->now;
	if (gov->pace) {
		gov->due = max(gov->due + CATCH_UP_NS, gov->now) - CATCH_UP_NS;
		gov->due += div64_u64((u64)bytes * NSEC_PER_MSEC, gov->pace);
	}
}

/* Returns what governor_advance() does. */
bool governor_done(struct governor *gov, unsigned int bytes)
{
	bool pressed = is_pressed(gov);

	gov->in_flight -= bytes;
	gov->progressed = gov->now;
	if (!pressed)
		return false;

	gov->epoch.bytes += bytes;
	if (gov->epoch.ns < EPOCH_NS || gov->epoch.bytes < EPOCH_WINDOWS * gov->window)
		return false;
	end_epoch(gov);
	return true;
}
