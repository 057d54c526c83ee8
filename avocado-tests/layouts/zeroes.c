// SPDX-License-Identifier: GPL-2.0-or-later
/* Fail unless memory that nobody has written reads as zeroes. */
#include <string.h>
#include <sys/mman.h>

int main(void)
{
	char zeroes[4096] = {};
	void *page = mmap(NULL, sizeof(zeroes), PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	return page == MAP_FAILED || memcmp(page, zeroes, sizeof(zeroes));
}
