// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * client MODULE FILE: a user of the library, as in the manual
 */
#include <err.h>
#include <iceclave.h>
#include <stdio.h>

static char module[ICECLAVE_MAX_MODULE];

static void check(int error)
{
	if (error)
		errx(1, "%s", iceclave_strerror(error));
}

int main(int argc, char **argv)
{
	struct iceclave_job job = { .module = module, .args = "name", .args_size = sizeof("name") };
	struct iceclave_input input;
	struct IceClaveReport report;
	struct iceclave drive;
	uint64_t task;
	char *output;

	job.module_size = fread(module, 1, sizeof(module), fopen(argv[1], "r"));
	check(iceclave_locate(argv[2], &input));
	check(iceclave_open(&drive, input.device));
	job.extents = input.extents;
	job.nr_extents = input.nr_extents;
	check(iceclave_offload_code(&drive, &job, &task));
	check(iceclave_get_result(&drive, task, &report, &output));
	fputs(output, stdout);
	return report.state != ICECLAVE_DONE;
}
