// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * One answer and one line of figures, from those of all the parts
 */
#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stddef.h>

#include "tool.h"

#define EQUALS	" = "

struct total {
	const char *name;
	size_t length;
	uint64_t sum;
	struct total *next;
};

/* A tree to look names up in, and a list in the order in which they first came */
struct totals {
	void *tree;
	struct total *first, **last;
};

static int compare_names(const void *a, const void *b)
{
	const struct total *x = a, *y = b;

	if (x->length != y->length)
		return x->length < y->length ? -1 : 1;
	return memcmp(x->name, y->name, x->length);
}

/* If the line is "NAME = NUMBER" and a newline, add it to @totals. */
static bool add_total(struct totals *totals, const char *line, size_t length)
{
	const char *equals = memrchr(line, '=', length);
	struct total *new, *known;
	int64_t number;
	char *end;

	if (!equals || equals == line || strncmp(equals - 1, EQUALS, strlen(EQUALS)) ||
	    !isdigit(equals[2 + (equals[2] == '-')]))
		return false;
	errno = 0;
	number = strtoll(equals + 2, &end, 10);
	if (errno || *end != '\n')
		return false;

	new = allocated(malloc(sizeof(*new)));
	*new = (struct total) { .name = line, .length = equals - 1 - line };
	known = *(struct total **)allocated(tsearch(new, &totals->tree, compare_names));
	known->sum += number;
	if (known == new) {
		*totals->last = new;
		totals->last = &new->next;
	} else {
		free(new);
	}
	return true;
}

/* The outputs follow each other, but for their totals, which are added up at the end. */
struct answer merge_outputs(const struct work *work)
{
	struct totals totals = { .last = &totals.first };
	struct answer answer;
	FILE *merged = allocated(open_memstream(&answer.text, &answer.size));

	for (const struct part *part = work->parts; part < work->parts + work->nr_parts; part++) {
		const char *line = part->output, *end = line + part->report.output_size;

		while (line < end) {
			const char *newline = memchr(line, '\n', end - line);
			size_t length = (newline ? newline + 1 : end) - line;

			if (work->nr_parts == 1 || !add_total(&totals, line, length))
				fwrite(line, 1, length, merged);
			line += length;
		}
	}
	for (const struct total *total = totals.first; total; total = total->next) {
		fwrite(total->name, 1, total->length, merged);
		fprintf(merged, EQUALS "%" PRId64 "\n", (int64_t)total->sum);
	}
	tdestroy(totals.tree, free);
	must(fclose(merged));
	return answer;
}

#define COUNT(name, host)	{ #name, offsetof(struct IceClaveReport, name), 1, host }
#define TIME(name, host)	{ #name "_us", offsetof(struct IceClaveReport, name##_ns), 1000, host }

static const struct field {
	const char *name;
	size_t offset;
	int divisor;
	bool on_host;
} fields[] = {
	COUNT(bytes_read, true),
	TIME(load, true),
	TIME(compute, true),
	TIME(lifecycle, false),
	TIME(queue, false),
	TIME(switch, false),
	TIME(cipher, false),
	TIME(memory, false),
	COUNT(instructions, false),
	COUNT(translations, false),
	COUNT(mapping_misses, false),
	COUNT(switches, false),
	COUNT(counter_misses, false),
	COUNT(encryptions, false),
	COUNT(verifications, false),
	{ }
};

static uint64_t *value_of(const struct IceClaveReport *report, const struct field *field)
{
	return (void *)report + field->offset;
}

void add_figures(struct figures *figures, const struct work *work)
{
	figures->runs++;
	figures->ns += work->ns;
	if (work->ns > figures->max_ns)
		figures->max_ns = work->ns;
	for (const struct field *field = fields; field->name; field++) {
		for (int i = 0; i < work->nr_parts; i++)
			*value_of(&figures->sums, field) += *value_of(&work->parts[i].report, field);
	}
}

/* FNV-1a */
static uint32_t hash_of(struct answer answer)
{
	uint32_t hash = 2166136261;

	for (size_t i = 0; i < answer.size; i++)
		hash = (hash ^ (unsigned char)answer.text[i]) * 16777619;
	return hash;
}

/* A tenant's metrics are its last line, so this one must not continue the answer's. */
void print_figures(const struct figures *figures, const struct work *work,
		   const struct place *place, struct answer answer)
{
	double runs = figures->runs;

	if (answer.size && answer.text[answer.size - 1] != '\n')
		fputc('\n', stderr);
	fprintf(stderr, "{\"runs\": %" PRIu64 ", \"tees\": %d", figures->runs, work->nr_parts);
	if (figures->runs) {
		fprintf(stderr, ", \"time_us\": %.3f, \"max_time_us\": %.3f, \"bytes_per_s\": %.0f",
			figures->ns / runs / 1000, figures->max_ns / 1000.0,
			figures->sums.bytes_read * 1e9 / figures->ns);
		for (const struct field *field = fields; field->name; field++) {
			if (place->is_drive || field->on_host)
				fprintf(stderr, ", \"%s\": %.*f", field->name,
					field->divisor > 1 ? 3 : 0,
					*value_of(&figures->sums, field) / runs / field->divisor);
		}
		fprintf(stderr, ", \"answer_hash\": %u", hash_of(answer));
	}
	fputs("}\n", stderr);
	fflush(stderr);
}
