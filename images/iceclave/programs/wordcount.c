// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * wordcount [each]: the lines, words and bytes of a text, as wc counts them
 *
 * With "each", it gives how often each word occurs instead. Words are then
 * told apart by their first 55 bytes.
 */
#include <ice.h>

#define NR_ENTRIES	(1 << 17)
#define MAX_LENGTH	55

static struct entry {
	uint64_t count;
	char word[MAX_LENGTH + 1];
} table[NR_ENTRIES];

/* The entries in use, in the order in which the text has their words */
static struct entry *used[NR_ENTRIES / 4 * 3];
static uint32_t nr_used;

static bool is_space(unsigned char c)
{
	return c <= ' ' && (c == ' ' || (c >= '\t' && c <= '\r'));
}

static void count_all(void)
{
	const unsigned char *chunk;
	int64_t lines = 0, words = 0;
	bool was_space = true;
	uint32_t size;

	while ((chunk = ice_next(&size))) {
		for (const unsigned char *c = chunk; c < chunk + size; c++) {
			if (!is_space(*c)) {
				words += was_space;
				was_space = false;
			} else {
				lines += *c == '\n';
				was_space = true;
			}
		}
	}
	ice_total("lines", lines);
	ice_total("words", words);
	ice_total("bytes", ice_input_size());
}

static void add(char *word, uint32_t length)
{
	uint32_t hash = 2166136261;	/* FNV-1a */
	struct entry *entry;

	word[length] = 0;
	for (uint32_t i = 0; i < length; i++)
		hash = (hash ^ (unsigned char)word[i]) * 16777619;
	do {
		entry = &table[hash++ % NR_ENTRIES];
	} while (entry->count && strcmp(entry->word, word));
	if (entry->count++)
		return;
	if (nr_used == sizeof(used) / sizeof(*used))
		ice_die("the words do not fit in memory; split the input with --tees");
	used[nr_used++] = entry;
	memcpy(entry->word, word, length);
}

static void count_each(void)
{
	char word[MAX_LENGTH + 1];
	uint32_t size, length = 0;
	const char *chunk;

	while ((chunk = ice_next(&size))) {
		for (uint32_t i = 0; i < size; i++) {
			if (chunk[i] && !is_space(chunk[i])) {
				if (length < MAX_LENGTH)
					word[length++] = chunk[i];
			} else if (length) {
				add(word, length);
				length = 0;
			}
		}
	}
	if (length)
		add(word, length);
	for (uint32_t i = 0; i < nr_used; i++)
		ice_total(used[i]->word, used[i]->count);
}

int ice_main(int argc, char **argv)
{
	if (argc == 1)
		count_all();
	else if (argc == 2 && !strcmp(argv[1], "each"))
		count_each();
	else
		ice_die("wordcount takes no argument, or the word 'each'");
	return 0;
}
