// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * IceClave's vendor-specific commands, sent by NVMe passthrough
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/nvme_ioctl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/random.h>
#include <unistd.h>

#include "iceclave.h"

/* The driver takes this much even if no two pages of the buffer are adjacent. */
#define MAX_PIECE	(128 << 10)

/* Far below the driver's timeout */
#define WAIT_US		100000

#define SC_MASK			0x7ff
#define SC_INVALID_OPCODE	0x1
#define SC_INVALID_FIELD	0x2
#define SC_INVALID_NAMESPACE	0xb
#define SC_LBA_RANGE		0x80

static int submit(const struct iceclave *drive, uint64_t task, struct nvme_passthru_cmd cmd)
{
	int status;

	cmd.nsid = drive->nsid;
	cmd.cdw10 = cmd.data_len;
	cmd.cdw14 = task;
	cmd.cdw15 = task >> 32;
	status = ioctl(drive->fd, NVME_IOCTL_IO_CMD, &cmd);
	status = status < 0 ? -errno : status & SC_MASK;

	/* An inactive namespace is an invalid field. Only a parcel can have another. */
	if (status == -ENODEV || status == SC_INVALID_NAMESPACE ||
	    (status == SC_INVALID_FIELD && cmd.opcode != ICECLAVE_OP_OFFLOAD))
		return ICECLAVE_E_NO_NAMESPACE;
	return status;
}

/* Moves @size bytes in pieces. The drive takes CDW11 as the place of each. */
static int transfer(const struct iceclave *drive, uint64_t task, uint8_t opcode, char *data,
		    uint32_t size)
{
	uint32_t most = drive->info.max_transfer < MAX_PIECE ? drive->info.max_transfer : MAX_PIECE;
	int error = 0;

	for (uint32_t done = 0; done < size && !error; done += most) {
		error = submit(drive, task, (struct nvme_passthru_cmd) {
			.opcode = opcode,
			.addr = (uintptr_t)(data + done),
			.data_len = size - done < most ? size - done : most,
			.cdw11 = done,
			.cdw12 = opcode == ICECLAVE_OP_OFFLOAD ? size : 0,
		});
	}
	return error;
}

int iceclave_open(struct iceclave *drive, const char *device)
{
	int nsid, error = ICECLAVE_E_NOT_NVME;

	drive->fd = open(device, O_RDONLY | O_CLOEXEC);
	if (drive->fd < 0)
		return -errno;
	nsid = ioctl(drive->fd, NVME_IOCTL_ID);
	if (nsid > 0) {
		drive->nsid = nsid;
		error = submit(drive, 0, (struct nvme_passthru_cmd) {
			.opcode = ICECLAVE_OP_INFO,
			.addr = (uintptr_t)&drive->info,
			.data_len = sizeof(drive->info),
		});
	}
	if (!error && drive->info.magic != ICECLAVE_MAGIC)
		error = SC_INVALID_OPCODE;
	if (error)
		close(drive->fd);
	return error;
}

static char *append(char *end, const void *data, size_t size)
{
	return size ? mempcpy(end, data, size) : end;
}

int iceclave_offload_code(const struct iceclave *drive, const struct iceclave_job *job,
			  uint64_t *task)
{
	struct IceClaveParcel header = {
		.magic = ICECLAVE_MAGIC,
		.extents = job->nr_extents,
		.args_size = job->args_size,
		.module_size = job->module_size,
		.budget = job->budget,
	};
	size_t extents_size = job->nr_extents * sizeof(*job->extents);
	char *parcel, *end;
	int error;

	if (job->nr_extents > ICECLAVE_MAX_EXTENTS || job->args_size > ICECLAVE_MAX_ARGS ||
	    job->module_size > ICECLAVE_MAX_MODULE)
		return ICECLAVE_SC_TOO_LARGE;
	if (getrandom(task, sizeof(*task), GRND_INSECURE) < 0)
		return -errno;
	parcel = malloc(sizeof(header) + extents_size + job->args_size + job->module_size);
	if (!parcel)
		return -ENOMEM;
	end = append(parcel, &header, sizeof(header));
	end = append(end, job->extents, extents_size);
	end = append(end, job->args, job->args_size);
	end = append(end, job->module, job->module_size);
	error = transfer(drive, *task, ICECLAVE_OP_OFFLOAD, parcel, end - parcel);
	free(parcel);
	return error;
}

int iceclave_wait(const struct iceclave *drive, uint64_t task, uint32_t us,
		  struct IceClaveReport *report)
{
	return submit(drive, task, (struct nvme_passthru_cmd) {
		.opcode = ICECLAVE_OP_WAIT,
		.addr = (uintptr_t)report,
		.data_len = sizeof(*report),
		.cdw11 = us,
	});
}

int iceclave_terminate(const struct iceclave *drive, uint64_t task)
{
	return submit(drive, task, (struct nvme_passthru_cmd) { .opcode = ICECLAVE_OP_TERMINATE });
}

int iceclave_get_result(const struct iceclave *drive, uint64_t task,
			struct IceClaveReport *report, char **output)
{
	int error;

	*output = NULL;
	do {
		error = iceclave_wait(drive, task, WAIT_US, report);
		if (error)
			return error;
	} while (report->state == ICECLAVE_RUNNING);

	*output = calloc(report->output_size + 1ULL, 1);
	if (!*output)
		return -ENOMEM;
	error = transfer(drive, task, ICECLAVE_OP_RESULT, *output, report->output_size);
	if (!error)
		error = iceclave_terminate(drive, task);
	if (error) {
		free(*output);
		*output = NULL;
	}
	return error;
}

const char *iceclave_strerror(int error)
{
	switch (error) {
	case SC_INVALID_OPCODE:
		return "the drive has no IceClave";
	case SC_INVALID_FIELD:
		return "the drive found an invalid field in the command";
	case SC_LBA_RANGE:
		return "an extent lies outside the namespace";
	case ICECLAVE_SC_NO_TASK:
		return "the drive has no such task, or has lost it in a reset";
	case ICECLAVE_SC_TASK_EXISTS:
		return "the drive has a task of that id already";
	case ICECLAVE_SC_NO_TEE:
		return "the drive has no room for another TEE";
	case ICECLAVE_SC_OWNED:
		return "another TEE owns some of those blocks";
	case ICECLAVE_SC_TOO_LARGE:
		return "the program, its extents, arguments or budget exceed the drive's limits";
	case ICECLAVE_SC_RUNNING:
		return "the task is still running";
	case ICECLAVE_E_NOT_NVME:
		return "not an NVMe namespace, a partition of one, or a file on either";
	case ICECLAVE_E_FILE_SYSTEM:
		return "only a file on ext4, XFS or F2FS can be found in the drive";
	case ICECLAVE_E_HOLE:
		return "the file has holes, or data that is unwritten, inline or encoded";
	case ICECLAVE_E_NO_NAMESPACE:
		return "the namespace was deleted or detached";
	}
	return error <= 0 ? strerror(-error) : "the drive failed the command";
}
