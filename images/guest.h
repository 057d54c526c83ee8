/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the guest's own programs share
 */
#ifndef GUEST_H
#define GUEST_H

#include <err.h>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#define NSEC_PER_SEC	1000000000ULL

/* QEMU's isa-meter, which hw/misc/meter.c describes */
#define METER_LOW		0x520
#define METER_COUNTERS		0x524
#define METER_START		0x528
#define METER_GAUGES		0x52c
#define METER_WATCHDOG		0x530
#define METER_RECORD		0x534
#define METER_PHASE		0x538
#define METER_INTERVAL		0x53c
#define METER_ACCOUNT		0x540
#define METER_PORTS		36

#define must(call) ({				\
	long ret_ = (call);			\
	if (ret_ < 0)				\
		err(1, "%s", #call);		\
	ret_;					\
})

/* A status of wait(), as a shell would report it. */
static inline int shell_status(int status)
{
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

/* A virtio port appears a moment after its driver has probed. */
static inline int open_port(const char *path, int mode)
{
	int port;

	for (int tries = 0; tries < 1000 && access(path, F_OK); tries++)
		usleep(1000);
	port = open(path, mode | O_CLOEXEC);
	if (port < 0)
		err(1, "%s", path);
	return port;
}

#endif
