// SPDX-License-Identifier: GPL-2.0-only
/*
 * The token buckets of sibling cgroups
 *
 * A token is a byte. A cgroup spends first, and waits afterwards if that has
 * put it in debt. Tokens are dealt in rounds, which are split by weight.
 *
 * No fixed rate would suit every drive and CPU, so there is none. Rounds are
 * dealt when somebody waits for them, and for as long as they overflow no
 * contender's bucket. The contender that is furthest behind its share thus
 * never waits, and sets the pace for the others. With no other contender, a
 * debt is paid at once.
 *
 * For example, A has the weight 100 and B 300, so a round is 256 KiB for A and
 * 768 KiB for B. Both could write 1 GB/s. B's bucket stays nearly full, a round
 * fits whenever B has written 768 KiB, and A gets 333 MB/s.
 *
 * A contender is a cgroup that would write more if writes took less time.
 * Others must not be held to the pace of a log, of a writer with a set rate, or
 * of a database that syncs each page. So a cgroup earns patience while it has a
 * task in a write, and loses it while it has none: it keeps some if it spends
 * over a fifth of its time writing. And it does not contend while its writer
 * sleeps by choice, which also halves its patience.
 */
#include <linux/math64.h>
#include <linux/minmax.h>

#include "bucket.h"

static void advance(struct bucket *bucket, u64 now)
{
	u64 passed = now - bucket->now;

	if (bucket->writers)
		bucket->patience = min_t(u64, bucket->patience + passed * BUCKET_PATIENCE_RATE,
					 BUCKET_MAX_PATIENCE);
	else
		bucket->patience -= min(bucket->patience, passed);
	bucket->now = now;
}

/* A task begins to write, or to wait for tokens. */
void bucket_enter(struct bucket *bucket, u64 now)
{
	advance(bucket, now);
	bucket->writers++;
}

void bucket_leave(struct bucket *bucket, u64 now)
{
	advance(bucket, now);
	bucket->writers--;
}

/* @bytes is negative for a refund. */
void bucket_spend(struct bucket *bucket, u64 now, s64 bytes)
{
	bucket->tokens -= bytes;
	bucket->spent_at = now;
}

static bool is_due(const struct bucket *bucket)
{
	return bucket->waiters && bucket->tokens < 0;
}

static bool contends(struct bucket *bucket, u64 now)
{
	advance(bucket, now);
	if (bucket->asleep && !bucket->writers) {
		bucket->patience /= 2;
		return false;
	}
	return bucket->patience >= BUCKET_MIN_PATIENCE && now - bucket->spent_at < BUCKET_STUCK;
}

/* A bucket's part of a round. @weights is the sum over those that contend or are due. */
static u64 part(const struct bucket *bucket, u64 weights)
{
	return max_t(u64, div64_u64((u64)BUCKET_ROUND * bucket->weight, weights), 1);
}

static u64 room(const struct bucket *bucket, u64 weights)
{
	s64 depth = BUCKET_DEPTH * min_t(u64, part(bucket, weights), BUCKET_ROUND);

	return max_t(s64, depth - bucket->tokens, 0);
}

/* Deal the rounds that would pay the waiters' debts, or as many of them as fit. */
void bucket_deal(struct list_head *buckets, u64 now)
{
	u64 weights = 0, wanted = 0, fitting = U64_MAX, rounds;
	struct bucket *bucket;

	list_for_each_entry(bucket, buckets, node) {
		bucket->contends = contends(bucket, now);
		if (bucket->contends || is_due(bucket))
			weights += bucket->weight;
	}
	if (!weights)
		return;

	list_for_each_entry(bucket, buckets, node) {
		u64 each = part(bucket, weights);

		if (is_due(bucket))
			wanted = max(wanted, DIV64_U64_ROUND_UP(-bucket->tokens, each));
		if (bucket->contends)
			fitting = min(fitting, div64_u64(room(bucket, weights), each));
	}

	rounds = min(wanted, fitting);
	list_for_each_entry(bucket, buckets, node)
		bucket->tokens += min(rounds * part(bucket, weights), room(bucket, weights));
}
