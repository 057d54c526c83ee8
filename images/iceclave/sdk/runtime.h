/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * What the command "iceclave" and a program's runtime agree on
 */
#ifndef RUNTIME_H
#define RUNTIME_H

#include <stdint.h>

/*
 * The arguments are strings that each end in a NUL. As in a shell, settings may
 * come before the program's name.
 */
#define SET_CHUNK	"ICE_CHUNK="
#define SET_DEPTH	"ICE_DEPTH="

/* The window gives each of 512 dies a page of 4 KiB to read. */
#define STREAM_WINDOW	(2 << 20)
#define STREAM_CHUNK	(128 << 10)
#define STREAM_ALIGN	4096

/* The imports of iceclave-abi.h. A native program's run() is given them as its argument. */
struct imports {
	uint32_t (*args)(void *to, uint32_t size);
	uint32_t (*extents)(void *to, uint32_t size);
	uint32_t (*read)(uint64_t offset, void *to, uint32_t length);
	void (*wait)(uint32_t ticket);
	void (*output)(const void *from, uint32_t length);
	void (*fail)(int32_t code);
};

#endif
