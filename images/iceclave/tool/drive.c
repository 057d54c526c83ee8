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

static bool run(struct work *work)
{
	uint64_t tasks[ICECLAVE_MAX_TEES], began = now_ns();
	int error = 0, started = 0, ended = 0;

	while (started < work->nr_parts && !error) {
		error = offload(work, &work->parts[started], &tasks[started]);
		started += !error;
	}
	while (ended < started && !error && !stop_signal) {
		struct part *part = &work->parts[ended];

		error = collect(part, tasks[ended]);
		ended += !!part->output;
		if (!succeeded(part))
			break;
	}
	work->ns = now_ns() - began;

	while (ended < started)
		iceclave_terminate(&drive, tasks[ended++]);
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
