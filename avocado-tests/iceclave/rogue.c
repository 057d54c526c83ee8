// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A program that misbehaves in the way that its argument names.
 */
#include <ice.h>

static char buffer[4096];
static volatile uintptr_t far = -4096;

static int descend(volatile char *above)
{
	volatile char frame[1024];

	frame[0] = *above;
	return far ? descend(frame) + frame[0] : 0;
}

int ice_main(int argc, char **argv)
{
	const char *how = argv[1];
	uint32_t count;
	const struct ice_extent *own = ice_extents(&count);

	if (!strcmp(how, "read")) {
		ice_wait(ice_read(own->offset + ice_number(argv[2]), buffer, 8));
		ice_output(buffer, 8);
	}
	if (!strcmp(how, "spin")) {
		while (far)
			;
	}
	if (!strcmp(how, "scribble"))
		*(char *)far = 1;
	if (!strcmp(how, "recurse"))
		return descend(buffer);
	if (!strcmp(how, "die"))
		ice_die("last words");
	if (!strcmp(how, "differ"))
		ice_total("long", sizeof(long));
	return !strcmp(how, "return") ? 7 : 0;
}
