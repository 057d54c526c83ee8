// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A program for the drive: count the bytes that have the value of the argument,
 * or else the newlines.
 *
 * ice.h has all that it can call, and tables.h the rows of the generated tables.
 */
#include <ice.h>

int ice_main(int argc, char **argv)
{
	int wanted = argc > 1 ? ice_number(argv[1]) : '\n';
	const unsigned char *chunk;
	int64_t count = 0;
	uint32_t size;

	while ((chunk = ice_next(&size))) {
		for (uint32_t i = 0; i < size; i++)
			count += chunk[i] == wanted;
	}
	ice_total("count", count);
	return 0;
}
