// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The data sets
 *
 * A page of 4 KiB depends only on the seed and its number, and no row or word
 * crosses one. The tables' columns have the ranges of TPC-H's, but this is not
 * its generator, and no figure is a TPC-H result.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "../sdk/tables.h"
#include "tool.h"

#define PAGE		4096
#define BATCH		(1 << 20)

/* A drive with power-loss protection ignores a flush, but empties its cache in this time. */
#define SETTLE_US	30000

#define NR_PARTS	200000
#define NR_SUPPLIERS	10000
#define NR_CUSTOMERS	150000

#define WORD_BITS	12
#define MAX_WORD	15
#define WORDS_PER_LINE	10

_Static_assert(sizeof(union row) * ROWS_PER_PAGE == PAGE, "rows fill a page");

static uint64_t state;

static struct word {
	char letters[MAX_WORD];
	uint8_t length;
} vocabulary[1 << WORD_BITS];

/* SplitMix64's finaliser */
static uint64_t mix(uint64_t x)
{
	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

/* The high half of a linear congruential generator, scaled to the range */
static int32_t between(int32_t low, int32_t high)
{
	state = state * 6364136223846793005 + 1442695040888963407;
	return low + ((state >> 32) * (high - low + 1) >> 32);
}

static void make_item(struct lineitem *item, const struct order *order, int number)
{
	item->table = LINEITEM;
	item->orderkey = order->orderkey;
	item->linenumber = number;
	item->partkey = between(1, NR_PARTS);
	item->suppkey = between(1, NR_SUPPLIERS);
	item->quantity = between(1, 50);
	item->price = item->quantity * between(90000, 210000);
	item->discount = between(0, 10);
	item->tax = between(0, 8);
	item->shipdate = order->orderdate + between(1, 121);
	item->commitdate = order->orderdate + between(30, 90);
	item->receiptdate = item->shipdate + between(1, 30);
	item->shipmode = between(0, NR_SHIP_MODES - 1);
	item->linestatus = item->shipdate > DAY_1995_06_17 ? OPEN : FULFILLED;
	if (item->receiptdate > DAY_1995_06_17)
		item->returnflag = NOT_RETURNED;
	else
		item->returnflag = between(0, 1) ? RETURNED : ACCEPTED;
}

/* Each row of the buffer always belongs to the same table, so its other bytes stay 0. */
static void make_rows(void *page, uint64_t number)
{
	int items[ORDERS_PER_PAGE] = { };
	union row *rows = page;

	for (int i = 0; i < ORDERS_PER_PAGE; i++) {
		struct order *order = &rows[i].order;

		order->table = ORDERS;
		order->orderkey = number * ORDERS_PER_PAGE + i + 1;
		order->custkey = between(1, NR_CUSTOMERS);
		order->orderdate = between(0, DAY_1998_08_02);
		order->priority = between(1, 5);
	}
	for (int i = ORDERS_PER_PAGE; i < ROWS_PER_PAGE; i++) {
		int order = i % ORDERS_PER_PAGE;

		make_item(&rows[i].item, &rows[order].order, ++items[order]);
	}
}

/* As in a language, frequent words are short. */
static void make_vocabulary(void)
{
	for (int rank = 1; rank < 1 << WORD_BITS; rank++) {
		struct word *word = &vocabulary[rank];

		word->length = between(2, 4) + (31 - __builtin_clz(rank)) / 2;
		for (int i = 0; i < word->length; i++)
			word->letters[i] = between('a', 'z');
	}
}

/* Each doubling of the rank is as likely as any other, which is close to Zipf's law. */
static void make_text(void *page, uint64_t number)
{
	char *next = page, *end = next + PAGE;

	(void)number;
	for (int words = 1; end - next > MAX_WORD; words++) {
		int first = 1 << between(0, WORD_BITS - 1);
		const struct word *word = &vocabulary[between(first, 2 * first - 1)];

		memcpy(next, word, sizeof(*word));
		next += word->length;
		*next++ = words % WORDS_PER_LINE ? ' ' : '\n';
	}
	memset(next, ' ', end - next);
	end[-1] = '\n';
}

static int open_output(const char *path, uint64_t offset, uint64_t size)
{
	/* A mistyped device must not become a file in memory. */
	int create = strncmp(path, "/dev/", 5) ? O_CREAT : 0;
	int fd = open(path, O_WRONLY | create | (offset ? 0 : O_TRUNC), 0666);
	struct stat status;

	if (fd < 0)
		err(EXIT_USAGE, "%s", path);
	must(fstat(fd, &status));
	if (S_ISBLK(status.st_mode)) {
		uint64_t room = must(lseek(fd, 0, SEEK_END));

		if (offset > room || size > room - offset)
			errx(EXIT_USAGE, "%s has only %" PRIu64 " bytes", path, room);
		must(lseek(fd, 0, SEEK_SET));
	}
	if (offset && lseek(fd, offset, SEEK_SET) < 0)
		err(EXIT_USAGE, "%s", path);
	/* The page cache would only take time. Where this fails, it is used. */
	if (S_ISBLK(status.st_mode) || S_ISREG(status.st_mode))
		fcntl(fd, F_SETFL, O_DIRECT);
	return fd;
}

void generate(const char *kind, const char *path, uint64_t offset, uint64_t size, uint64_t seed)
{
	static _Alignas(PAGE) char batch[BATCH];
	bool text = !strcmp(kind, "text");
	uint64_t page = offset / PAGE;
	int fd;

	if (!text && strcmp(kind, "tables"))
		errx(EXIT_USAGE, "the data sets are tables and text; got %s", kind);
	if ((offset | size) % PAGE)
		errx(EXIT_USAGE, "a data set's size and offset must be multiples of 4K");
	fd = strcmp(path, "-") ? open_output(path, offset, size) : STDOUT_FILENO;

	state = mix(seed);
	if (text)
		make_vocabulary();
	while (size) {
		size_t length = size < BATCH ? size : BATCH;

		for (size_t at = 0; at < length; at += PAGE, page++) {
			state = mix(mix(seed) + page);
			(text ? make_text : make_rows)(batch + at, page);
		}
		for (ssize_t done = 0, written; done < (ssize_t)length; done += written) {
			written = write(fd, batch + done, length - done);
			if (written < 0)
				err(EXIT_SYSTEM, "%s", path);
		}
		size -= length;
	}
	/* What stays in the drive's cache would be read without the flash. */
	if (!fsync(fd))
		usleep(SETTLE_US);
	else if (errno != EINVAL)
		err(EXIT_SYSTEM, "%s", path);
}
