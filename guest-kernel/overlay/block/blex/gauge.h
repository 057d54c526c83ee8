/* SPDX-License-Identifier: GPL-2.0-only */
/*
 * A gauge of throughput that is good to about 1% within a few epochs
 *
 * Flash completes writes in waves, as its programs end. Counting the bytes in
 * an epoch would be off by up to a whole wave, which is 30% on a drive that
 * programs for 2.5 ms. So a request counts partly in its own epoch and partly in
 * the next: the later it ends, the more in the next. Nothing is lost that way,
 * and the waves all but cancel.
 */
#ifndef BLEX_GAUGE_H
#define BLEX_GAUGE_H

#include <linux/math64.h>
#include <linux/time64.h>
#include <linux/types.h>

#define GAUGE_EPOCH_NS	(8 * NSEC_PER_MSEC)

/*
 * A thread that mixes reads and writes at random has more reads in some epochs,
 * and is then faster by chance. That mostly cancels if its bytes are weighed by
 * what they cost the flash. The weights add up to 2, and matter little otherwise.
 */
#define GAUGE_MIXED_READ_THIRDS		1
#define GAUGE_MIXED_WRITE_THIRDS	5

/**
 * struct gauge - starts zeroed
 * @rate: bytes per ms, in the last epoch in which anything was done
 * @write_permille: the share of writes in that epoch
 * @ns: how much of this epoch has passed
 * @bytes: done in it, by whether they were written
 * @sum: bytes, each times its share of this epoch in ns
 * @next_sum: likewise for the next
 */
struct gauge {
	s64 rate;
	int write_permille;
	u64 ns;
	u64 bytes[2];
	u64 sum;
	u64 next_sum;
};

static inline void gauge_count(struct gauge *gauge, u64 bytes, bool write, bool mixed)
{
	unsigned int thirds = write ? GAUGE_MIXED_WRITE_THIRDS : GAUGE_MIXED_READ_THIRDS;

	gauge->bytes[write] += bytes;
	if (mixed)
		bytes = div_u64(bytes * thirds, 3);
	gauge->sum += bytes * (GAUGE_EPOCH_NS - gauge->ns);
	gauge->next_sum += bytes * gauge->ns;
}

/* Returns whether there is a new rate. */
static inline bool gauge_advance(struct gauge *gauge, u64 ns)
{
	u64 bytes = gauge->bytes[0] + gauge->bytes[1];

	gauge->ns += ns;
	if (gauge->ns < GAUGE_EPOCH_NS)
		return false;
	gauge->ns %= GAUGE_EPOCH_NS;
	if (bytes) {
		gauge->rate = div64_u64(gauge->sum, GAUGE_EPOCH_NS / NSEC_PER_MSEC * GAUGE_EPOCH_NS);
		gauge->write_permille = div64_u64(gauge->bytes[1] * 1000, bytes);
	}
	gauge->sum = gauge->next_sum;
	gauge->next_sum = 0;
	gauge->bytes[0] = 0;
	gauge->bytes[1] = 0;
	return bytes;
}

#endif /* BLEX_GAUGE_H */
