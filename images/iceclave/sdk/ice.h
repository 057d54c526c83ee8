/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * All that an offloaded program can call
 *
 * A program is one C file that defines ice_main(). It has no libc, and its
 * memory is its static variables and a stack of 1 MiB. In the drive a pointer
 * and a long have 32 bits, so use int64_t and its like for what must agree with
 * the guest's CPU.
 */
#ifndef ICE_H
#define ICE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* @argv is as for main(). A result other than 0 makes the command fail. */
int ice_main(int argc, char **argv);

/*
 * The input is the file or range that the command names, or this TEE's part.
 */
uint64_t ice_input_size(void);

/*
 * Returns the next chunk of the input and sets @size, or returns NULL at the
 * end. The chunk lasts until the next call, and those after it are being read
 * meanwhile. Every chunk but the last has 128 KiB, or the command's --chunk.
 */
const void *ice_next(uint32_t *size);

/* Makes ice_next() start again from the beginning. */
void ice_rewind(void);

/*
 * Starts to read at @position in the input, and returns a ticket. The data is
 * there once ice_wait() has returned for that ticket or a later one.
 */
uint32_t ice_read_at(uint64_t position, void *to, uint32_t length);
void ice_wait(uint32_t ticket);

/*
 * The same by offsets in the namespace, where the input is a list of extents.
 * A read of anything else aborts the program. It may have up to 1 MiB.
 */
struct ice_extent {
	uint64_t offset;
	uint64_t length;
};

const struct ice_extent *ice_extents(uint32_t *count);
uint32_t ice_read(uint64_t offset, void *to, uint32_t length);

/* These append to the answer. */
void ice_output(const void *from, uint32_t length);
void ice_print(const char *text);
void ice_print_number(int64_t number);

/* Prints the line "@name = @number". The command adds up such lines of several TEEs. */
void ice_total(const char *name, int64_t number);

/* Aborts the program. ice_die() first prints a line. */
_Noreturn void ice_fail(int32_t code);
_Noreturn void ice_die(const char *why);

/* Returns the value of a decimal argument, or dies. */
int64_t ice_number(const char *text);

void *memcpy(void *to, const void *from, size_t size);
void *memmove(void *to, const void *from, size_t size);
void *memset(void *to, int byte, size_t size);
int memcmp(const void *a, const void *b, size_t size);
size_t strlen(const char *text);
int strcmp(const char *a, const char *b);

#endif
