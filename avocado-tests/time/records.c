// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Give the meter records that it must refuse, more than it takes, and too short an interval.
 * The argument is a file that maps a device's registers.
 */
#include <err.h>
#include <fcntl.h>
#include <stdint.h>
#include <sys/io.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../../images/guest.h"

static volatile struct __attribute__((aligned(64))) {
	uint64_t tenant, ios, bytes, latency, longest;
} good = { 0, 1, 0, 0, 7 }, no_tenant = { 1024, 1, 0, 0, 7 };

static void write_wide(int port, uint64_t value)
{
	outl(value, METER_LOW);
	outl(value >> 32, port);
}

int main(int argc, char **argv)
{
	volatile uint32_t *registers;

	registers = mmap(NULL, 8192, PROT_READ, MAP_SHARED | MAP_POPULATE,
			 must(open(argv[1], O_RDONLY)), 0);
	must(ioperm(METER_LOW, METER_PORTS, 1));
	good.bytes = no_tenant.bytes = 0;

	/* The meter refuses the first two at once, and the next two when it reads them. */
	write_wide(METER_RECORD, 0);
	write_wide(METER_RECORD, (uintptr_t)&good.ios);
	write_wide(METER_RECORD, (uintptr_t)registers);
	write_wide(METER_RECORD, (uintptr_t)&no_tenant);
	for (int i = 0; i < 5000; i++)
		write_wide(METER_RECORD, (uintptr_t)&good);

	outl(10000, METER_START);
	write_wide(METER_INTERVAL, 1);
	usleep(1000);
	write_wide(METER_INTERVAL, 0);
	usleep(10000);
	return good.longest != 0 || no_tenant.longest != 7;
}
