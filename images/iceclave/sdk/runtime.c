// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The functions of ice.h, on top of the six that the drive offers
 *
 * The same code runs on the guest's CPU, where the command "iceclave" offers
 * those six. So both sides issue the same reads and do the same work.
 */
#include <stdint.h>

#include "../../../qemu/overlay/include/hw/nvme/iceclave-abi.h"
#include "ice.h"
#include "runtime.h"

#define MAX_ARGS	256
#define MAX_ARGS_SIZE	(64 << 10)
#define MAX_DEPTH	(STREAM_WINDOW / STREAM_ALIGN)

/* A program may bring its own function of the same name. */
#define REPLACEABLE	__attribute((weak))

#ifdef __wasm__
#define IMPORT(name) __attribute__((import_module(ICECLAVE_IMPORTS), import_name(#name)))

IMPORT(args) uint32_t drive_args(void *to, uint32_t size);
IMPORT(extents) uint32_t drive_extents(void *to, uint32_t size);
IMPORT(read) uint32_t drive_read(uint64_t offset, void *to, uint32_t length);
IMPORT(wait) void drive_wait(uint32_t ticket);
IMPORT(output) void drive_output(const void *from, uint32_t length);
IMPORT(fail) void drive_fail(int32_t code);

static const struct imports *const drive = &(const struct imports) {
	drive_args, drive_extents, drive_read, drive_wait, drive_output, drive_fail,
};
#else
static const struct imports *drive;
#endif

static struct ice_extent extents[ICECLAVE_MAX_EXTENTS];
static uint32_t nr_extents;
static uint64_t input_size;

/* The last tickets that were given out and waited for */
static uint32_t started, awaited;

/* Chunk n of the input goes to slot n % depth of the window. */
static _Alignas(STREAM_ALIGN) char window[STREAM_WINDOW];
static uint32_t tickets[MAX_DEPTH];
static uint32_t chunk = STREAM_CHUNK, depth = MAX_DEPTH;
static uint64_t requested, delivered;

const struct ice_extent *ice_extents(uint32_t *count)
{
	*count = nr_extents;
	return extents;
}

uint64_t ice_input_size(void)
{
	return input_size;
}

void ice_wait(uint32_t ticket)
{
	drive->wait(ticket);
	if (ticket > awaited)
		awaited = ticket;
}

uint32_t ice_read(uint64_t offset, void *to, uint32_t length)
{
	if (started - awaited == ICECLAVE_MAX_READS)
		ice_wait(awaited + 1);
	started = drive->read(offset, to, length);
	return started;
}

uint32_t ice_read_at(uint64_t position, void *to, uint32_t length)
{
	/* The extent of the last read, and its position */
	static const struct ice_extent *extent = extents;
	static uint64_t base;

	if (position > input_size || length > input_size - position)
		ice_die("a read goes beyond the end of the input");
	while (length) {
		uint64_t size;

		while (position < base)
			base -= (--extent)->length;
		while (position - base >= extent->length)
			base += extent++->length;
		size = base + extent->length - position;
		if (size > length)
			size = length;
		if (size > ICECLAVE_MAX_READ)
			size = ICECLAVE_MAX_READ;
		ice_read(extent->offset + position - base, to, size);
		to += size;
		position += size;
		length -= size;
	}
	return started;
}

static uint32_t chunk_size(uint64_t number)
{
	uint64_t position = number * chunk;

	if (position >= input_size)
		return 0;
	return input_size - position < chunk ? input_size - position : chunk;
}

const void *ice_next(uint32_t *size)
{
	uint32_t slot;

	for (; requested < delivered + depth && chunk_size(requested); requested++) {
		slot = requested % depth;
		tickets[slot] = ice_read_at(requested * chunk, window + slot * chunk,
					    chunk_size(requested));
	}
	*size = chunk_size(delivered);
	if (!*size)
		return NULL;
	slot = delivered++ % depth;
	ice_wait(tickets[slot]);
	return window + slot * chunk;
}

void ice_rewind(void)
{
	if (started)
		ice_wait(started);
	requested = 0;
	delivered = 0;
}

void ice_output(const void *from, uint32_t length)
{
	drive->output(from, length);
}

void ice_print(const char *text)
{
	ice_output(text, strlen(text));
}

void ice_print_number(int64_t number)
{
	uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
	char digits[20], *end = digits + sizeof(digits), *first = end;

	do {
		*--first = '0' + rest % 10;
		rest /= 10;
	} while (rest);
	if (number < 0)
		*--first = '-';
	ice_output(first, end - first);
}

void ice_total(const char *name, int64_t number)
{
	ice_print(name);
	ice_print(" = ");
	ice_print_number(number);
	ice_print("\n");
}

void ice_fail(int32_t code)
{
	drive->fail(code);
	__builtin_trap();
}

void ice_die(const char *why)
{
	ice_print(why);
	ice_print("\n");
	ice_fail(1);
}

int64_t ice_number(const char *text)
{
	const char *digits = text + (*text == '-'), *next = digits;
	int64_t number = 0;

	while (*next >= '0' && *next <= '9' && next - digits < 18)
		number = number * 10 + (*next++ - '0');
	if (*next || next == digits) {
		ice_print("expected a number of up to 18 digits, got ");
		ice_die(text);
	}
	return digits == text ? number : -number;
}

REPLACEABLE void *memcpy(void *to, const void *from, size_t size)
{
	return memmove(to, from, size);
}

REPLACEABLE void *memmove(void *to, const void *from, size_t size)
{
	const char *source = from;
	char *target = to;

	if (target < source) {
		while (size--)
			*target++ = *source++;
	} else {
		while (size--)
			target[size] = source[size];
	}
	return to;
}

REPLACEABLE void *memset(void *to, int byte, size_t size)
{
	for (char *target = to; size--; target++)
		*target = byte;
	return to;
}

REPLACEABLE int memcmp(const void *a, const void *b, size_t size)
{
	for (const unsigned char *x = a, *y = b; size--; x++, y++) {
		if (*x != *y)
			return *x - *y;
	}
	return 0;
}

REPLACEABLE size_t strlen(const char *text)
{
	size_t length = 0;

	while (text[length])
		length++;
	return length;
}

REPLACEABLE int strcmp(const char *a, const char *b)
{
	while (*a && *a == *b) {
		a++;
		b++;
	}
	return (unsigned char)*a - (unsigned char)*b;
}

#ifdef __wasm__
/* clang calls this for products of 128 bits, which it also makes of some loops over 64. */
unsigned __int128 __multi3(unsigned __int128 a, unsigned __int128 b)
{
	uint64_t a0 = (uint32_t)a, a1 = (uint64_t)a >> 32;
	uint64_t b0 = (uint32_t)b, b1 = (uint64_t)b >> 32;
	uint64_t first = a1 * b0 + (a0 * b0 >> 32), second = a0 * b1 + (uint32_t)first;
	uint64_t high = a1 * b1 + (first >> 32) + (second >> 32);

	high += (uint64_t)(a >> 64) * (uint64_t)b + (uint64_t)a * (uint64_t)(b >> 64);
	return (unsigned __int128)high << 64 | (uint64_t)a * (uint64_t)b;
}
#endif

/* If @text is the setting @name, store its number in @value. */
static bool take_setting(const char *text, const char *name, uint32_t *value)
{
	if (memcmp(text, name, strlen(name)))
		return false;
	*value = ice_number(text + strlen(name));
	return true;
}

static int start(void)
{
	static char args[MAX_ARGS_SIZE + 1], *argv[MAX_ARGS + 1];
	uint32_t size = drive->args(args, MAX_ARGS_SIZE);
	int argc = 0;

	if (size > MAX_ARGS_SIZE)
		ice_die("the arguments have more than 64 KiB");
	for (char *arg = args; arg < args + size; arg += strlen(arg) + 1) {
		if (!argc && (take_setting(arg, SET_CHUNK, &chunk) ||
			      take_setting(arg, SET_DEPTH, &depth)))
			continue;
		if (argc == MAX_ARGS)
			ice_die("there are more than 255 arguments");
		argv[argc++] = arg;
	}
	if (!depth || chunk < STREAM_ALIGN || chunk > STREAM_WINDOW)
		ice_die("the chunk or the depth is out of range");
	if (depth > STREAM_WINDOW / chunk)
		depth = STREAM_WINDOW / chunk;

	nr_extents = drive->extents(extents, sizeof(extents)) / sizeof(*extents);
	for (uint32_t i = 0; i < nr_extents; i++)
		input_size += extents[i].length;
	return ice_main(argc, argv);
}

#pragma GCC visibility push(default)
#ifdef __wasm__
int32_t run(void)
{
	return start();
}
#else
int32_t run(const struct imports *imports)
{
	drive = imports;
	return start();
}
#endif
#pragma GCC visibility pop
