// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * From a file or a device to the extents of a namespace
 *
 * The drive knows nothing of partitions or files, so the host looks them up:
 * the partition in sysfs, and the file's blocks with FIEMAP.
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/fiemap.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "iceclave.h"

#define SECTOR_SIZE	512
#define FIEMAP_BATCH	64

/* With any other flag, an extent's blocks do not hold the file's bytes as they are. */
#define PLAIN_FLAGS	(FIEMAP_EXTENT_LAST | FIEMAP_EXTENT_MERGED | FIEMAP_EXTENT_SHARED)

static int append(struct iceclave_input *input, uint64_t offset, uint64_t length)
{
	struct IceClaveExtent *extents = input->extents;
	uint32_t count = input->nr_extents;

	if (!length)
		return 0;
	input->size += length;
	if (count && extents[count - 1].offset + extents[count - 1].length == offset) {
		extents[count - 1].length += length;
		return 0;
	}
	extents = reallocarray(extents, count + 1, sizeof(*extents));
	if (!extents)
		return -ENOMEM;
	extents[input->nr_extents++] = (struct IceClaveExtent) { offset, length };
	input->extents = extents;
	return 0;
}

static int finish(struct iceclave_input *input, int error)
{
	if (error) {
		free(input->extents);
		input->extents = NULL;
	}
	return error;
}

/* Names the namespace that has the block device @number, and sets @start to its offset there. */
static int find_namespace(dev_t number, struct iceclave_input *input, uint64_t *start)
{
	char path[PATH_MAX + 16], disk[PATH_MAX], text[32] = "";
	int fd;

	snprintf(path, sizeof(path), "/sys/dev/block/%u:%u", major(number), minor(number));
	if (!realpath(path, disk))
		return ICECLAVE_E_NOT_NVME;
	snprintf(path, sizeof(path), "%s/start", disk);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0) {
		ssize_t length = read(fd, text, sizeof(text) - 1);

		close(fd);
		if (length <= 0)
			return -EIO;
		*strrchr(disk, '/') = 0;
	}
	/* strtoull() would need glibc 2.38 of whoever links this. */
	*start = (uint64_t)strtod(text, NULL) * SECTOR_SIZE;

	snprintf(path, sizeof(path), "%s/nsid", disk);
	if (access(path, F_OK))
		return ICECLAVE_E_NOT_NVME;
	snprintf(input->device, sizeof(input->device), "/dev%.50s", strrchr(disk, '/'));
	return 0;
}

static int map_device(int fd, const struct stat *status, struct iceclave_input *input)
{
	int flags = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER;
	uint64_t start, size;
	int error = find_namespace(status->st_rdev, input, &start);

	if (error)
		return error;
	/* fsync() would also flush the drive's cache, which the program reads through. */
	if (sync_file_range(fd, 0, 0, flags) || ioctl(fd, BLKGETSIZE64, &size))
		return -errno;
	return append(input, start, size);
}

static int map_extents(int fd, uint64_t start, uint64_t size, struct iceclave_input *input)
{
	union {
		struct fiemap map;
		char room[sizeof(struct fiemap) + FIEMAP_BATCH * sizeof(struct fiemap_extent)];
	} batch;
	struct fiemap *map = &batch.map;

	while (input->size < size) {
		*map = (struct fiemap) {
			.fm_start = input->size,
			.fm_length = size - input->size,
			.fm_flags = FIEMAP_FLAG_SYNC,
			.fm_extent_count = FIEMAP_BATCH,
		};
		if (ioctl(fd, FS_IOC_FIEMAP, map))
			return -errno;
		if (!map->fm_mapped_extents)
			return ICECLAVE_E_HOLE;
		for (uint32_t i = 0; i < map->fm_mapped_extents && input->size < size; i++) {
			const struct fiemap_extent *extent = &map->fm_extents[i];
			uint64_t rest = size - input->size;
			int error;

			if (extent->fe_logical != input->size || extent->fe_flags & ~PLAIN_FLAGS)
				return ICECLAVE_E_HOLE;
			error = append(input, start + extent->fe_physical,
				       extent->fe_length < rest ? extent->fe_length : rest);
			if (error)
				return error;
		}
	}
	return 0;
}

static int map_file(int fd, const struct stat *status, struct iceclave_input *input)
{
	struct statfs fs;
	uint64_t start;
	int error;

	if (fstatfs(fd, &fs))
		return -errno;
	if (fs.f_type != EXT4_SUPER_MAGIC && fs.f_type != XFS_SUPER_MAGIC &&
	    fs.f_type != F2FS_SUPER_MAGIC)
		return ICECLAVE_E_FILE_SYSTEM;
	error = find_namespace(status->st_dev, input, &start);
	return error ?: map_extents(fd, start, status->st_size, input);
}

int iceclave_locate(const char *path, struct iceclave_input *input)
{
	int error, fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	*input = (struct iceclave_input) { };
	if (fd < 0)
		return -errno;
	if (fstat(fd, &status))
		error = -errno;
	else if (S_ISBLK(status.st_mode))
		error = map_device(fd, &status, input);
	else if (S_ISREG(status.st_mode))
		error = map_file(fd, &status, input);
	else
		error = S_ISDIR(status.st_mode) ? -EISDIR : ICECLAVE_E_NOT_NVME;
	close(fd);
	return finish(input, error);
}

int iceclave_slice(const struct iceclave_input *input, uint64_t position, uint64_t size,
		   struct iceclave_input *part)
{
	int error = 0;

	*part = (struct iceclave_input) { };
	if (position > input->size || size > input->size - position)
		return -ERANGE;
	memcpy(part->device, input->device, sizeof(part->device));
	for (const struct IceClaveExtent *from = input->extents; size && !error; from++) {
		uint64_t skip = position < from->length ? position : from->length;
		uint64_t length = from->length - skip < size ? from->length - skip : size;

		error = append(part, from->offset + skip, length);
		position -= skip;
		size -= length;
	}
	return finish(part, error);
}
