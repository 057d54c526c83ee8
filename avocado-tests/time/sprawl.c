// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs arithmetic that translates to more hot code than the emulator has room
 * for, and to next to no cold code.  Prints how many additions were lost.
 */

#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

/* Add 1 to %rdi with the carry, which is clear. */
#define ADD "\x48\x83\xd7\x01"
#define ADDS 1000000

int main(void)
{
	char *code = mmap(NULL, 4 * ADDS + 5, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	code[0] = 0xf8; /* clc */
	for (int i = 0; i < ADDS; i++)
		memcpy(code + 1 + 4 * i, ADD, 4);
	memcpy(code + 1 + 4 * ADDS, "\x48\x89\xf8\xc3", 4); /* return %rdi */

	printf("lost %ld\n", ADDS - ((long (*)(long))code)(0));
	return 0;
}
