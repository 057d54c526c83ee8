// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * iceclave: run a program in the drive, or on the guest's CPU for comparison
 */
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <glob.h>
#include <inttypes.h>
#include <unistd.h>

#include "tool.h"

/* A scenario's own programs come first. */
#define FOLDERS		"{/usr/local/lib,/usr/lib}/iceclave/"
#define WHOLE		UINT64_MAX

static const char usage[] =
"usage: iceclave run|host|check [OPTION]... PROGRAM INPUT [ARG]...\n"
"       iceclave generate [--offset SIZE] [--seed N] tables|text OUTPUT SIZE\n"
"       iceclave info [DEVICE]\n"
"\n"
"  run       run PROGRAM in the drive\n"
"  host      run it on the guest's CPU, with direct reads\n"
"  check     do both, and fail unless the answers are the same\n"
"  generate  write a data set to a file, a device, or - for standard output\n"
"  info      print the drive's cores and limits\n"
"\n"
"PROGRAM is a name or a .wasm file. The shipped ones are filter, aggregate, q1 and\n"
"q12 for tables, and wordcount for text. INPUT is a namespace, a partition or a\n"
"file. The answer goes to standard output, and figures to standard error.\n"
"\n"
"  --offset SIZE  start there in INPUT\n"
"  --size SIZE    take that much of it\n"
"  --tees N       split it among N TEEs, or processes, and add up their totals\n"
"  --budget N     abort a TEE after N instructions and bytes read\n"
"  --chunk SIZE   read that much at a time: a multiple of 4K, by default 128K\n"
"  --depth N      keep N chunks in flight; by default and at most, 2M in all\n"
"  --repeat N     run N times, or \"forever\", which is until SIGTERM\n"
"  --quiet        print no figures\n"
"  --             take what follows as ARGs, even if it starts with -\n"
"\n"
"A number may end in K, M, G or T, which are powers of 1024.\n";

static const char *const reasons[] = {
	[ICECLAVE_ABORT_MALFORMED] = "is malformed",
	[ICECLAVE_ABORT_VIOLATION] = "read outside its blocks",
	[ICECLAVE_ABORT_TRAP] = "trapped",
	[ICECLAVE_ABORT_BUDGET] = "used up its --budget",
	[ICECLAVE_ABORT_FAILED] = "gave up",
	[ICECLAVE_ABORT_MEDIA] = "met an unreadable block",
	[ICECLAVE_ABORT_TERMINATED] = "was terminated",
};

static uint64_t offset, size = WHOLE, tees = 1, budget, chunk, depth, repeat = 1, seed = 1;
static bool quiet;

sig_atomic_t stop_signal;

static uint64_t amount(const char *name, const char *text, uint64_t least, uint64_t most)
{
	static const char units[] = "KMGT";
	const char *unit;
	uint64_t value;
	int shift = 0;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 10);
	unit = *end ? strchr(units, toupper(*end)) : NULL;
	if (unit) {
		shift = 10 * (unit - units + 1);
		end += strcmp(end + 1, "iB") ? 1 : 3;
	}
	if (!isdigit(*text) || *end)
		errx(EXIT_USAGE, "%s: expected a whole number, as in 4096, 4K or 4KiB; got %s",
		     name, text);
	if (errno || value > most >> shift || value << shift < least)
		errx(EXIT_USAGE, "%s: must be from %" PRIu64 " to %" PRIu64 "; got %s",
		     name, least, most, text);
	return value << shift;
}

/* @allowed has the letters of the options that @command takes. */
static void parse_options(int argc, char **argv, const char *command, const char *allowed)
{
	static const struct option options[] = {
		{ "offset", required_argument, NULL, 'o' },
		{ "size", required_argument, NULL, 's' },
		{ "tees", required_argument, NULL, 't' },
		{ "budget", required_argument, NULL, 'b' },
		{ "chunk", required_argument, NULL, 'c' },
		{ "depth", required_argument, NULL, 'd' },
		{ "repeat", required_argument, NULL, 'r' },
		{ "seed", required_argument, NULL, 'e' },
		{ "quiet", no_argument, NULL, 'q' },
		{ "help", no_argument, NULL, 'h' },
		{ }
	};
	int letter, index;

	while ((letter = getopt_long(argc, argv, "h", options, &index)) != -1) {
		if (letter == 'h') {
			fputs(usage, stdout);
			exit(0);
		}
		if (letter == '?')
			errx(EXIT_USAGE, "see iceclave --help");
		if (!strchr(allowed, letter))
			errx(EXIT_USAGE, "%s does not take --%s", command, options[index].name);
		switch (letter) {
		case 'o':
			offset = amount("--offset", optarg, 0, INT64_MAX);
			break;
		case 's':
			size = amount("--size", optarg, 0, INT64_MAX);
			break;
		case 't':
			tees = amount("--tees", optarg, 1, ICECLAVE_MAX_TEES);
			break;
		case 'b':
			budget = amount("--budget", optarg, 1, INT64_MAX);
			break;
		case 'c':
			chunk = amount("--chunk", optarg, STREAM_ALIGN, STREAM_WINDOW);
			if (chunk % STREAM_ALIGN)
				errx(EXIT_USAGE, "--chunk: must be a multiple of 4K; got %s", optarg);
			break;
		case 'd':
			depth = amount("--depth", optarg, 1, STREAM_WINDOW / STREAM_ALIGN);
			break;
		case 'r':
			repeat = strcmp(optarg, "forever") ? amount("--repeat", optarg, 1, INT64_MAX) :
							     WHOLE;
			break;
		case 'e':
			seed = amount("--seed", optarg, 0, INT64_MAX);
			break;
		case 'q':
			quiet = true;
		}
	}
	if (depth * (chunk ?: STREAM_CHUNK) > STREAM_WINDOW)
		errx(EXIT_USAGE, "--depth times --chunk must be at most 2M");
}

static bool ends_with(const char *text, const char *end)
{
	return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

/* Returns the program's file for @place. A file of the user's has its twin beside it. */
static char *find_program(const char *name, const struct place *place)
{
	int length = strlen(name);
	glob_t found = { };
	char *path;

	if (ends_with(name, ".c"))
		errx(EXIT_USAGE, "%s: the guest has no compiler; list it in guest.iceclave_programs",
		     name);
	if (ends_with(name, in_drive.suffix) || strchr(name, '/')) {
		if (ends_with(name, in_drive.suffix))
			length -= strlen(in_drive.suffix);
		else if (place->is_drive && !access(name, F_OK))
			return allocated(strdup(name));
		must(asprintf(&path, "%s%.*s%s", strchr(name, '/') ? "" : "./", length, name,
			      place->suffix));
		return path;
	}

	must(asprintf(&path, FOLDERS "*%s", place->suffix));
	glob(path, GLOB_BRACE, NULL, &found);
	must(asprintf(&path, "/%s%s", name, place->suffix));
	for (size_t i = 0; i < found.gl_pathc; i++) {
		if (ends_with(found.gl_pathv[i], path))
			return found.gl_pathv[i];
	}
	fprintf(stderr, "iceclave: no program %s can run %s. Name a .wasm file, or one of:",
		name, place->where);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		const char *file = basename(found.gl_pathv[i]);

		fprintf(stderr, " %.*s", (int)(strlen(file) - strlen(place->suffix)), file);
	}
	fputc('\n', stderr);
	exit(EXIT_USAGE);
}

/* Gives the parts whole chunks, so a small input has fewer parts than --tees. */
static void split_input(struct work *work, const char *path)
{
	uint64_t step = chunk ?: STREAM_CHUNK, chunks, start = 0;
	struct iceclave_input whole;
	int error = iceclave_locate(path, &whole);

	if (error)
		errx(EXIT_USAGE, "%s: %s", path, iceclave_strerror(error));
	if (offset > whole.size || (size != WHOLE && size > whole.size - offset))
		errx(EXIT_USAGE, "%s has only %" PRIu64 " bytes", path, whole.size);
	if (size == WHOLE)
		size = whole.size - offset;

	chunks = (size + step - 1) / step;
	work->nr_parts = chunks < tees ? chunks ?: 1 : tees;
	for (int i = 0; i < work->nr_parts; i++) {
		uint64_t end = i + 1 < work->nr_parts ? chunks * (i + 1) / work->nr_parts * step : size;
		struct iceclave_input *part = &work->parts[i].input;

		error = iceclave_slice(&whole, offset + start, end - start, part);
		if (error)
			errx(EXIT_SYSTEM, "%s: %s", path, iceclave_strerror(error));
		if (part->nr_extents > ICECLAVE_MAX_EXTENTS)
			errx(EXIT_USAGE, "%s: a TEE can have at most %d extents; use more --tees",
			     path, ICECLAVE_MAX_EXTENTS);
		start = end;
	}
	free(whole.extents);
}

static void pack_args(struct work *work, char **args)
{
	char *packed;
	size_t length;
	FILE *stream = allocated(open_memstream(&packed, &length));

	if (chunk)
		fprintf(stream, SET_CHUNK "%" PRIu64 "%c", chunk, 0);
	if (depth)
		fprintf(stream, SET_DEPTH "%" PRIu64 "%c", depth, 0);
	fprintf(stream, "%s%c", work->name, 0);
	while (*args)
		fprintf(stream, "%s%c", *args++, 0);
	must(fclose(stream));
	work->job.args = packed;
	work->job.args_size = length;
}

static void print_answer(struct answer answer)
{
	if (fwrite(answer.text, 1, answer.size, stdout) != answer.size || fflush(stdout))
		err(EXIT_SYSTEM, "standard output");
}

/* If a part has failed, prints what it had put out and why, and exits. */
static void require_success(const struct work *work, const struct place *place)
{
	for (int i = 0; i < work->nr_parts; i++) {
		const struct part *part = &work->parts[i];
		const struct IceClaveReport *report = &part->report;
		char which[32] = "";

		/* A part has no output if it was stopped for another's failure. */
		if (!part->output || succeeded(part))
			continue;
		print_answer((struct answer) { part->output, report->output_size });
		if (work->nr_parts > 1)
			snprintf(which, sizeof(which), " (%s %d of %d)", place->worker, i + 1,
				 work->nr_parts);
		if (report->state == ICECLAVE_DONE)
			errx(EXIT_ANSWER, "%s returned %d %s%s", work->name, report->exit_code,
			     place->where, which);
		errx(EXIT_ABORTED + report->reason, "aborted %s%s: %s %s: %s", place->where, which,
		     work->name, report->reason <= ICECLAVE_ABORT_TERMINATED ?
		     reasons[report->reason] : "failed", report->message);
	}
}

static void free_outputs(struct work *work)
{
	for (int i = 0; i < work->nr_parts; i++) {
		free(work->parts[i].output);
		work->parts[i].output = NULL;
	}
}

/* Returns the answer of the last run that ended. */
static struct answer run_all(struct work *work, const struct place *place, struct figures *figures)
{
	struct answer answer = { };

	while (figures->runs < repeat && !stop_signal && place->run(work)) {
		require_success(work, place);
		add_figures(figures, work);
		free(answer.text);
		answer = merge_outputs(work);
		free_outputs(work);
	}
	return answer;
}

static void require_same(struct answer drive, struct answer host)
{
	size_t at = 0, start = 0;
	int line = 1;

	for (; at < drive.size && at < host.size && drive.text[at] == host.text[at]; at++) {
		if (drive.text[at] == '\n') {
			start = at + 1;
			line++;
		}
	}
	if (at < drive.size || at < host.size)
		errx(EXIT_ANSWER, "the answers differ in line %d\n%s: %.*s\n%s: %.*s", line,
		     in_drive.where, (int)strcspn(drive.text + start, "\n"), drive.text + start,
		     on_host.where, (int)strcspn(host.text + start, "\n"), host.text + start);
}

static void stop(int signal)
{
	stop_signal = signal;
}

/* A TEE would outlive the command, and keep its blocks. What nohup ignores stays ignored. */
static void catch_signals(void)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0 };
	struct sigaction action = { .sa_handler = stop }, old;

	for (const int *number = signals; *number; number++) {
		must(sigaction(*number, NULL, &old));
		if (old.sa_handler != SIG_IGN)
			must(sigaction(*number, &action, NULL));
	}
}

/* Runs the program in @place, and checks its answer in @other if that is given. */
static int run_program(char **words, const struct place *place, const struct place *other)
{
	static struct work work;
	char *path = find_program(words[0], place);
	char *other_path = other ? find_program(words[0], other) : NULL;
	struct figures figures = { }, other_figures = { };
	struct answer answer;

	work.name = words[0];
	work.job.budget = budget;
	split_input(&work, words[1]);
	pack_args(&work, words + 2);
	place->load(&work, path);
	if (other)
		other->load(&work, other_path);

	catch_signals();
	answer = run_all(&work, place, &figures);
	if (other) {
		struct answer expected = run_all(&work, other, &other_figures);

		if (!stop_signal)
			require_same(answer, expected);
	}

	print_answer(answer);
	if (other && !quiet && !stop_signal)
		fprintf(stderr, "The answer is the same %s, where it took %.3f us.\n", other->where,
			other_figures.ns / 1000.0);
	if (!quiet)
		print_figures(&figures, &work, place, answer);
	return stop_signal && repeat != WHOLE ? 128 + stop_signal : 0;
}

int main(int argc, char **argv)
{
	const char *command = argc > 1 ? argv[1] : "";
	char **words;
	int count;

	setlinebuf(stderr);
	if (!strcmp(command, "run"))
		parse_options(argc, argv, command, "ostbcdrq");
	else if (!strcmp(command, "host"))
		parse_options(argc, argv, command, "ostcdrq");
	else if (!strcmp(command, "check"))
		parse_options(argc, argv, command, "ostbcdq");
	else if (!strcmp(command, "generate"))
		parse_options(argc, argv, command, "oe");
	else if (!strcmp(command, "info") || !strcmp(command, "--help") || !strcmp(command, "-h"))
		parse_options(argc, argv, command, "");
	words = argv + optind + 1;
	count = argc - optind - 1;

	if (!strcmp(command, "run") && count >= 2)
		return run_program(words, &in_drive, NULL);
	if (!strcmp(command, "host") && count >= 2)
		return run_program(words, &on_host, NULL);
	if (!strcmp(command, "check") && count >= 2)
		return run_program(words, &in_drive, &on_host);
	if (!strcmp(command, "generate") && count == 3) {
		generate(words[0], words[1], offset, amount("SIZE", words[2], 1, 1ULL << 40), seed);
		return 0;
	}
	if (!strcmp(command, "info") && count <= 1) {
		print_info(count ? words[0] : getenv("NQLAB_DEVICE") ?: "/dev/nvme0n1");
		return 0;
	}
	fputs(usage, stderr);
	return EXIT_USAGE;
}
