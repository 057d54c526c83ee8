// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the conductor tells the host, as lines of JSON
 */
#include <string.h>

#include "conduct.h"

/* For each tenant: requests, bytes and latency so far, and the longest since the last. */
void report_sample(FILE *out, uint64_t time, uint64_t epoch)
{
	static struct board_progress sums[BOARD_MAX_TENANTS];

	memset(sums, 0, plan.nr_tenants * sizeof(*sums));
	for_each_job(job) {
		struct board_progress *from = &job->progress, *to = &sums[from->tenant];
		uint64_t longest = __atomic_exchange_n(from->max_latency, 0, __ATOMIC_RELAXED);

		add_totals(&to->totals, &from->totals);
		to->max_latency[0] = larger(to->max_latency[0], longest);
	}

	fprintf(out, "{\"ns\":%lu,\"tenants\":[", time - earlier(time, epoch));
	for_each_tenant(t) {
		struct board_progress *sum = &sums[t - plan.tenants];

		if (t->nr_scripts)
			count_sample(t, time, sum);
		fprintf(out, "%s[%lu,%lu,%lu,%lu]", t == plan.tenants ? "" : ",",
			sum->totals.ios, sum->totals.bytes, sum->totals.latency,
			sum->max_latency[0]);
	}
	fputs("]}\n", out);
}

static void add_job(struct board_job *sum, const struct board_job *job)
{
	const struct board_counts *from = &job->counts;
	struct board_counts *to = &sum->counts;

	sum->depth += job->depth;
	sum->direct &= job->direct;
	sum->largest = larger(sum->largest, job->largest);
	sum->lead = earlier(sum->lead, job->lead);
	for (int i = 0; i < BOARD_DIRECTIONS; i++) {
		add_totals(&to->completed[i], &from->completed[i]);
		add_totals(&to->early[i], &from->early[i]);
		add_totals(&sum->unsettled[i], &job->unsettled[i]);
		for (int order = 0; order < BOARD_ORDERS; order++)
			add_totals(&sum->shapes[i][order], &job->shapes[i][order]);
	}
	for (int i = 0; i <= BOARD_SYNC; i++)
		to->longest_wait[i] = larger(to->longest_wait[i], from->longest_wait[i]);
	to->in_flight += from->in_flight;
	to->failed_outside += from->failed_outside;
	to->abandoned += from->abandoned;
}

/* Print the requests of each of the tenant's jobs, and return the jobs' sum. */
static struct board_job report_jobs(FILE *out, const struct tenant *t)
{
	struct board_job sum = { .direct = true, .lead = NEVER };
	const char *comma = "";

	fputs("\"jobs\":[", out);
	for_each_job(job) {
		const struct board_totals *done = job->counts.completed;

		if (plan.tenants + job->progress.tenant != t)
			continue;
		fprintf(out, "%s%lu", comma, done[0].ios + done[1].ios + done[2].ios);
		comma = ",";
		add_job(&sum, job);
	}
	fputs("],", out);
	return sum;
}

static void report_shapes(FILE *out, const struct board_job *sum)
{
	const char *comma = "";

	for (int direction = 0; direction < BOARD_DIRECTIONS; direction++) {
		for (int order = 0; order < BOARD_ORDERS; order++) {
			const struct board_totals *shape = &sum->shapes[direction][order];

			if (!shape->ios)
				continue;
			fprintf(out, "%s[%d,%lu,%lu,%lu]", comma, direction, 1UL << order,
				shape->ios, shape->latency);
			comma = ",";
		}
	}
}

static void report_totals(FILE *out, const char *name, const struct board_totals *totals)
{
	fprintf(out, "\"%s\":[", name);
	for (int i = 0; i < BOARD_DIRECTIONS; i++)
		fprintf(out, "%s[%lu,%lu,%lu]", i ? "," : "", totals[i].ios, totals[i].bytes,
			totals[i].latency);
	fputs("],", out);
}

/* The host's class Ledger describes the fields. */
static void report_ledger(FILE *out, const struct board_job *sum)
{
	const struct board_counts *counts = &sum->counts;
	const uint64_t *wait = counts->longest_wait;
	struct board_totals sent[BOARD_DIRECTIONS];

	for (int i = 0; i < BOARD_DIRECTIONS; i++) {
		sent[i] = sum->unsettled[i];
		for (int order = 0; order < BOARD_ORDERS; order++)
			add_totals(&sent[i], &sum->shapes[i][order]);
	}
	report_totals(out, "completed", counts->completed);
	report_totals(out, "early", counts->early);
	report_totals(out, "sent", sent);
	fprintf(out, "\"in_flight\":%lu,\"waits_ns\":[%lu,%lu,%lu,%lu],", counts->in_flight,
		wait[0], wait[1], wait[2], wait[BOARD_SYNC]);
	fprintf(out, "\"failed_outside\":%lu,\"abandoned\":%lu,", counts->failed_outside,
		counts->abandoned);
	fprintf(out, "\"depth\":%u,\"largest\":%lu,\"direct\":%s", sum->depth, sum->largest,
		sum->direct ? "true" : "false");
}

void report_end(FILE *out, uint64_t epoch)
{
	uint64_t end = board->end;

	fprintf(out, "{\"end\":%lu,", end - epoch);
	memory_report(out);
	fputs("\"tenants\":[", out);
	for_each_tenant(t) {
		uint64_t released = t->shared->released, ended = earlier(t->shared->end, end);
		struct board_job sum;

		fputs(t == plan.tenants ? "{" : ",{", out);
		sum = report_jobs(out, t);
		if (t->nr_scripts)
			count_report(out, t, &sum);
		fprintf(out, "\"began\":%lu,\"ended\":%lu,\"shapes\":[",
			(released ? released + sum.lead : end) - epoch,
			ended - earlier(ended, epoch));
		report_shapes(out, &sum);
		fputs("],\"ledger\":{", out);
		report_ledger(out, &sum);
		fputs("}}", out);
	}
	fputs("]}\n", out);
}
