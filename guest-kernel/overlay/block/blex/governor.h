/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * The governor: how many bytes of bulk I/O to let into a drive
 */
#ifndef BLEX_GOVERNOR_H
#define BLEX_GOVERNOR_H

#include "gauge.h"

/**
 * struct governor_goal - the last member that is not 0 counts
 * @loss_permille: the share of its throughput that bulk may lose
 * @latency_ns: the mean latency that urgent requests should have
 * @window: a fixed window, to compare the governor with
 */
struct governor_goal {
	unsigned int loss_permille;
	unsigned int latency_ns;
	unsigned int window;
};

enum governor_phase {
	GOVERNOR_FILL,
	GOVERNOR_PROBE,
	GOVERNOR_STEER,
	GOVERNOR_FIXED,
};

/**
 * struct governor - sizes are in bytes, times in ns, and rates in bytes per ms
 * @goal: what the user wants
 * @phase: see governor.c
 * @window: a request may be sent while less than this is in flight
 * @in_flight: what has been sent, and is not done
 * @gauge: the throughput of bulk
 * @noise: the mean difference between one epoch's throughput and the next's
 * @latency: the mean of urgent requests, when any were last timed
 * @waiting: whether a request has been waiting since @now
 * @now: the time of the last call
 * @progressed: when a request was last done, or the first began to wait
 * @stall_time: when to give up waiting for one to be done
 * @trial: what has been seen with this window
 * @trial.draining: whether much of what is in flight was sent under a wider one
 * @trial.began: when that ended
 * @trial.epochs: that have ended since the window was set
 * @trial.peak: the most that was in flight
 * @trial.pressed: whether a request had to wait
 * @trial.urgent: the urgent requests that were issued and done
 * @trial.urgent_ns: the sum of their latencies
 * @probe: what the last probe found
 * @probe.capacity: the throughput that bulk has with no window
 * @probe.averaged: the epochs that @probe.capacity is the mean of
 * @probe.write_permille: the share of writes in it
 * @probe.knee: urgent requests did not wait behind this much of the window
 * @probe.from: the window before it
 * @probe.sum: of its epochs' throughputs
 * @probe.ended: when it did
 * @probe.urgent_ns: the sum of all urgent requests' latencies since then
 * @steer: the search for the window
 * @steer.stale: whether the next throughput is partly that of a far wider one
 * @steer.widening: its last direction
 * @steer.damping: grows when it turns round, and makes its steps shorter
 * @steer.surprises: epochs in a row that did not fit the last probe
 *
 * The caller does the locking.
 */
struct governor {
	struct governor_goal goal;
	enum governor_phase phase;
	s64 window;
	s64 in_flight;
	struct gauge gauge;
	s64 noise;
	s64 latency;

	bool waiting;
	u64 now;
	u64 progressed;
	u64 stall_time;

	struct {
		bool draining;
		u64 began;
		unsigned int epochs;
		s64 peak;
		bool pressed;
		unsigned int urgent;
		u64 urgent_ns;
	} trial;
	struct {
		s64 capacity;
		unsigned int averaged;
		int write_permille;
		s64 knee;
		s64 from;
		s64 sum;
		u64 ended;
		u64 urgent_ns;
	} probe;
	struct {
		bool stale;
		bool widening;
		unsigned int damping;
		unsigned int surprises;
	} steer;
};

void governor_start(struct governor *gov, const struct governor_goal *goal, u64 now, u64 in_flight);
bool governor_advance(struct governor *gov, u64 now);
void governor_set_waiting(struct governor *gov, bool waiting);
void governor_sent(struct governor *gov, unsigned int bytes);
void governor_done(struct governor *gov, unsigned int bytes, bool write, bool mixed);
void governor_urgent_done(struct governor *gov, u64 issued);

static inline bool governor_may_send(const struct governor *gov)
{
	return gov->in_flight < gov->window;
}

#endif /* BLEX_GOVERNOR_H */
