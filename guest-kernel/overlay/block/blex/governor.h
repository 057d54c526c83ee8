/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The governor: how much bulk I/O a drive needs to be busy
 */
#ifndef BLEX_GOVERNOR_H
#define BLEX_GOVERNOR_H

#include <linux/types.h>

/* A rate is steady if this many epochs in a row agree on it. */
#define GOVERNOR_STEADY_EPOCHS	3

enum governor_phase {
	GOVERNOR_CLIMB,
	GOVERNOR_MEASURE,
	GOVERNOR_PACE,
};

/**
 * struct governor - times are in ns, and rates in bytes per ms
 * @phase: see governor.c
 * @window: a request may be sent while fewer bytes than this are in flight
 * @pace: the rate at which requests may be sent, or 0 for any
 * @sqs: how many SQs to use
 * @in_flight: bytes
 * @due: when the pace allows the next request
 * @waiting: whether a request has been waiting since @now
 * @draining: whether what is in flight was sent under a larger window
 * @was_pressed: whether any time has counted in this cycle
 * @now: the time of the last call
 * @progressed: when a request was last sent or done, or the first began to wait
 * @cycle_ends: when to climb again
 * @epoch: the measurement in progress
 * @epoch.ns: its length, which counts only time in which the load pressed
 * @epoch.bytes: done in that time
 * @epoch.peak: the most that was in flight
 * @rates: of the phase's last epochs, the latest first; 0 if it has had fewer
 * @climb: the search for the window
 * @climb.from: the window before it
 * @climb.below: the window of the last epoch, whose rate is @rates[0]
 * @trial: the search for the number of SQs
 * @trial.most: as many as there are
 * @trial.from: the number that @sqs is being compared with, or 0 for none
 * @trial.capacity: the rate with that number
 * @trial.more: whether the next trial is of more SQs, or of fewer
 * @trial.rest: cycles until then
 *
 * The caller does the locking.
 */
struct governor {
	enum governor_phase phase;
	u64 window;
	u64 pace;
	unsigned int sqs;

	u64 in_flight;
	u64 due;
	bool waiting;
	bool draining;
	bool was_pressed;
	u64 now;
	u64 progressed;
	u64 cycle_ends;

	struct {
		u64 ns;
		u64 bytes;
		u64 peak;
	} epoch;
	u64 rates[GOVERNOR_STEADY_EPOCHS];
	struct {
		u64 from;
		u64 below;
	} climb;
	struct {
		unsigned int most;
		unsigned int from;
		u64 capacity;
		bool more;
		unsigned int rest;
	} trial;
};

void governor_start(struct governor *gov, u64 now, u64 in_flight, unsigned int sqs,
		    unsigned int most_sqs);
bool governor_advance(struct governor *gov, u64 now);
void governor_set_waiting(struct governor *gov, bool waiting);
bool governor_may_send(const struct governor *gov);
u64 governor_next_event(const struct governor *gov);
void governor_sent(struct governor *gov, unsigned int bytes);
bool governor_done(struct governor *gov, unsigned int bytes);

#endif /* BLEX_GOVERNOR_H */
