// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Running a program in the drive, with a TEE for each part of the input
 */
#include <inttypes.h>

#include "tool.h"

/* No signal interrupts a command, so this is how long stopping can take. */
#define WAIT_US	10000

static struct iceclave drive;

static void open_drive(const char *device)
{
	int error = iceclave_open(&drive, device);

	if (error)
		errx(EXIT_SYSTEM, "%s: %s", device, iceclave_strerror(error));
}

void print_info(const char *device)
{
	static const char *const modes[] = {
		[ICECLAVE_MODE_ICECLAVE] = "iceclave",
		[ICECLAVE_MODE_PLAIN] = "plain",
		[ICECLAVE_MODE_SECURE_MAPPING] = "secure-mapping",
		[ICECLAVE_MODE_SPLIT_COUNTERS] = "split-counters",
	};
	const struct IceClaveInfo *info = &drive.info;

	open_drive(device);
	printf("mode = %s\n", info->mode < sizeof(modes) / sizeof(*modes) ? modes[info->mode] : "?");
	printf("cores = %u\ntees = %u\nrunning = %u\n", info->cores, info->tees, info->running);
	printf("dies = %u\nunit_size = %u\n", info->dies, info->unit_size);
	printf("tee_memory = %" PRIu64 "\n", info->tee_memory);
	printf("default_budget = %" PRIu64 "\n", info->default_budget);
	printf("max_budget = %" PRIu64 "\n", info->max_budget);
}

static void load(struct work *work, const char *path)
{
	char *module = allocated(malloc(ICECLAVE_MAX_MODULE + 1));
	FILE *file = fopen(path, "r");

	if (!file)
		err(EXIT_USAGE, "%s", path);
	work->job.module = module;
	work->job.module_size = fread(module, 1, ICECLAVE_MAX_MODULE + 1, file);
	if (ferror(file))
		err(EXIT_USAGE, "%s", path);
	fclose(file);
	if (work->job.module_size > ICECLAVE_MAX_MODULE)
		errx(EXIT_USAGE, "%s: a program may have at most %d bytes", path, ICECLAVE_MAX_MODULE);

	open_drive(work->parts[0].input.device);
	if (work->job.budget > drive.info.max_budget)
		errx(EXIT_USAGE, "--budget: the drive allows at most %" PRIu64 " instructions",
		     drive.info.max_budget);
}

static int offload(const struct work *work, const struct part *part, uint64_t *task)
{
	struct iceclave_job job = work->job;

	job.extents = part->input.extents;
	job.nr_extents = part->input.nr_extents;
	return iceclave_offload_code(&drive, &job, task);
}

static int collect(struct part *part, uint64_t task)
{
	int error;

	do {
		error = iceclave_wait(&drive, task, WAIT_US, &part->report);
		if (error || stop_signal)
			return error;
	} while (part->report.state == ICECLAVE_RUNNING);
	return iceclave_get_result(&drive, task, &part->report, &part->output);
}

static void warn_of_turns(const struct work *work, int refusal)
{
	static bool warned;

	if (!warned)
		warnx("%s: the TEEs take turns, because %s", work->name,
		      refusal == ICECLAVE_SC_NO_TEE ? "the drive has no room for them all" :
		      "the input's blocks are not aligned to the drive's units");
	warned = true;
}

/*
 * Starts the parts that have no output yet, and waits for them. The drive may
 * refuse some while others run, if they share a unit or there are too many.
 * Those are left for another turn, and @again is set.
 */
static int take_turn(struct work *work, bool *again)
{
	int error = 0, refusal = 0, started = 0, ended = 0;
	struct part *parts[ICECLAVE_MAX_TEES];
	uint64_t tasks[ICECLAVE_MAX_TEES];
	bool ok = true;

	for (int i = 0; i < work->nr_parts && !error; i++) {
		if (work->parts[i].output)
			continue;
		parts[started] = &work->parts[i];
		error = offload(work, parts[started], &tasks[started]);
		if (!error) {
			started++;
		} else if (started && (error == ICECLAVE_SC_OWNED || error == ICECLAVE_SC_NO_TEE)) {
			refusal = error;
			error = 0;
		}
	}
	while (ended < started && ok && !error) {
		error = collect(parts[ended], tasks[ended]);
		ok = parts[ended]->output && succeeded(parts[ended]);
		ended += !!parts[ended]->output;
	}
	while (ended < started)
		iceclave_terminate(&drive, tasks[ended++]);
	*again = refusal && ok && !error;
	if (*again)
		warn_of_turns(work, refusal);
	return error;
}

static bool run(struct work *work)
{
	uint64_t began = now_ns();
	bool again;
	int error;

	do {
		error = take_turn(work, &again);
	} while (again);
	work->ns = now_ns() - began;

	if (error == ICECLAVE_E_NO_NAMESPACE)
		errx(EXIT_ABORTED + ICECLAVE_ABORT_TERMINATED, "aborted %s: %s was terminated: %s",
		     in_drive.where, work->name, iceclave_strerror(error));
	if (error == ICECLAVE_SC_OWNED)
		errx(EXIT_SYSTEM, "%s: %s. No two can share a unit of %u bytes", work->name,
		     iceclave_strerror(error), drive.info.unit_size);
	if (error > 0)
		errx(EXIT_SYSTEM, "%s: %s (status %#x)", work->name, iceclave_strerror(error), error);
	if (error)
		errx(EXIT_SYSTEM, "%s: %s", work->name, iceclave_strerror(error));
	return !stop_signal;
}

const struct place in_drive = {
	.suffix = ".wasm",
	.where = "in the drive",
	.worker = "TEE",
	.is_drive = true,
	.load = load,
	.run = run,
};
