/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The IceClave library: offload a program to the drive, and fetch its result
 *
 *	iceclave_locate("/mnt/nvme0n1/table", &input);
 *	iceclave_open(&drive, input.device);
 *	job = (struct iceclave_job) {
 *		.module = wasm, .module_size = size,
 *		.extents = input.extents, .nr_extents = input.nr_extents,
 *	};
 *	iceclave_offload_code(&drive, &job, &task);
 *	iceclave_get_result(&drive, task, &report, &output);
 *
 * Each function returns 0, or an error for iceclave_strerror(): a negative
 * errno, an NVMe status, or one of those below. A program that the drive aborts
 * is no error; its report says so. Threads may share a drive.
 */
#ifndef ICECLAVE_H
#define ICECLAVE_H

#include <stdint.h>

#include "iceclave-abi.h"

#ifdef __cplusplus
extern "C" {
#endif

enum {
	ICECLAVE_E_NOT_NVME = 0x800,	/* not directly on a namespace */
	ICECLAVE_E_FILE_SYSTEM,		/* its extents are not offsets in a device */
	ICECLAVE_E_HOLE,		/* not every byte of the file has a block */
	ICECLAVE_E_NO_NAMESPACE,	/* it was deleted or detached */
};

/* Where a file's or a device's bytes are. */
struct iceclave_input {
	char device[64];		/* the namespace, such as /dev/nvme0n1 */
	uint64_t size;
	struct IceClaveExtent *extents;	/* in order; the caller frees them */
	uint32_t nr_extents;
};

struct iceclave {
	int fd;				/* the caller closes it */
	uint32_t nsid;
	struct IceClaveInfo info;
};

struct iceclave_job {
	const void *module;
	uint32_t module_size;
	const struct IceClaveExtent *extents;
	uint32_t nr_extents;
	const void *args;		/* for ice_main(): strings, each with its NUL */
	uint32_t args_size;
	uint64_t budget;		/* as in IceClaveParcel */
};

/*
 * Finds a namespace, a partition, or a file on ext4, XFS or F2FS, and writes
 * back what the page cache has of it. The file must not change or move while a
 * program reads it.
 */
int iceclave_locate(const char *path, struct iceclave_input *input);

/* Sets @part to @size bytes of @input from @position. It has extents of its own. */
int iceclave_slice(const struct iceclave_input *input, uint64_t position, uint64_t size,
		   struct iceclave_input *part);

int iceclave_open(struct iceclave *drive, const char *device);

/* The paper's OffloadCode: starts @job in a new TEE, and sets @task to a random id. */
int iceclave_offload_code(const struct iceclave *drive, const struct iceclave_job *job,
			  uint64_t *task);

/*
 * The paper's GetResult: waits until the task has ended, and makes the drive
 * forget it. @output gets @report->output_size bytes and a NUL, which the caller
 * frees.
 */
int iceclave_get_result(const struct iceclave *drive, uint64_t task,
			struct IceClaveReport *report, char **output);

/* Gets the report when the task has ended, or after @us microseconds: some seconds at most. */
int iceclave_wait(const struct iceclave *drive, uint64_t task, uint32_t us,
		  struct IceClaveReport *report);

/* Stops the task, and makes the drive forget it. */
int iceclave_terminate(const struct iceclave *drive, uint64_t task);

const char *iceclave_strerror(int error);

#ifdef __cplusplus
}
#endif

#endif
