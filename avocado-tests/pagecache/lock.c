// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * lock FILE: read a file in afresh, and lock all of it in memory
 */
#include <err.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	int fd = open(argv[1], O_RDONLY);
	off_t size = lseek(fd, 0, SEEK_END);

	if (size < 0 || fsync(fd) || posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) ||
	    mlock(mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0), size))
		err(1, "%s", argv[1]);
	return 0;
}
