// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The core mixes of the Yahoo! Cloud Serving Benchmark, on RocksDB
 *
 * ycsb load DIR RECORDS [OPTIONS]
 *	Make a database, with records of 1,000 bytes.
 * ycsb a|b|c|e|f DIR RECORDS OPERATIONS CLIENTS [OPTIONS]
 *	Run a mix. The loaded records are chosen by Zipf's law, and the popular
 *	ones are scattered over the keys. Each write syncs the log.
 *
 * OPTIONS are RocksDB's, as in "use_direct_reads=true;write_buffer_size=4M".
 */
#include <inttypes.h>
#include <math.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "app.h"
#include "rocksdb.h"

#define KEY_SIZE	20
#define VALUE_SIZE	1000
#define LONGEST_SCAN	100
#define ZIPF_EXPONENT	0.99

enum operation { READ, UPDATE, INSERT, SCAN, RMW };

static const char *const operations[] = { "read", "update", "insert", "scan", "rmw", NULL };

static const struct mix {
	const char *name;
	enum operation usual, other;
	unsigned int other_percent;
} mixes[] = {
	{ "a", READ, UPDATE, 50 },
	{ "b", READ, UPDATE, 5 },
	{ "c", READ, READ, 0 },
	{ "e", SCAN, INSERT, 5 },
	{ "f", READ, RMW, 50 },
	{}
}, *mix;

static void *db, *read_options, *write_options;
static long nr_records;
static atomic_long nr_inserted;

/* For each record, its weight and that of all before it. */
static double *popularity;

static void rank_records(void)
{
	double sum = 0;

	popularity = calloc(nr_records, sizeof(*popularity));
	if (!popularity)
		err(1, "cannot rank %ld records", nr_records);
	for (long i = 0; i < nr_records; i++)
		popularity[i] = sum += pow(i + 1, -ZIPF_EXPONENT);
}

static long choose_record(struct client *client)
{
	double point = popularity[nr_records - 1] * app_random(client, 1UL << 53) / (1UL << 53);
	long low = 0, high = nr_records - 1;

	while (low < high) {
		long middle = (low + high) / 2;

		if (popularity[middle] > point)
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

/* A value begins with its key, by which whatever is read is checked. */
static void make_record(char *value, long record, uint64_t seed)
{
	snprintf(value, KEY_SIZE + 1, "user%016" PRIx64, app_hash(record));
	app_fill(value + KEY_SIZE, VALUE_SIZE - KEY_SIZE, seed);
}

static void check(const char *key, const char *value, size_t size)
{
	if (!value)
		errx(1, "%.*s is missing; were %ld records loaded?", KEY_SIZE, key, nr_records);
	if (size != VALUE_SIZE || memcmp(key, value, KEY_SIZE))
		errx(1, "%.*s has a wrong value", KEY_SIZE, key);
}

static void get(const char *key)
{
	char *error = NULL;
	size_t size;
	char *value = rocksdb(get, db, read_options, key, KEY_SIZE, &size, &error);

	if (error)
		errx(1, "%s", error);
	check(key, value, size);
	rocksdb(free, value);
}

static void put(const char *record)
{
	rocksdb_must(put, db, write_options, record, KEY_SIZE, record, VALUE_SIZE);
}

static void scan(const char *first, long length)
{
	void *iterator = rocksdb(create_iterator, db, read_options);

	rocksdb(iter_seek, iterator, first, KEY_SIZE);
	while (rocksdb(iter_valid, iterator)) {
		size_t size;
		const char *key = rocksdb(iter_key, iterator, &size);
		const char *value = rocksdb(iter_value, iterator, &size);

		check(key, value, size);
		if (!--length)
			break;
		rocksdb(iter_next, iterator);
	}
	rocksdb_must(iter_get_error, iterator);
	rocksdb(iter_destroy, iterator);
}

static void operate(struct client *client)
{
	enum operation op = app_random(client, 100) < mix->other_percent ? mix->other : mix->usual;
	long number = op == INSERT ? nr_records + nr_inserted++ : choose_record(client);
	char record[VALUE_SIZE];
	uint64_t began;

	make_record(record, number, client->random);
	began = app_now();
	if (op == READ || op == RMW)
		get(record);
	if (op == UPDATE || op == INSERT || op == RMW)
		put(record);
	if (op == SCAN)
		scan(record, 1 + app_random(client, LONGEST_SCAN));
	app_record(op, began);
}

static void open_database(const char *folder, const char *ours, const char *users)
{
	char *error = NULL;
	void *options;

	options = rocksdb(options_create);
	rocksdb_must(get_options_from_string, options, ours, options);
	rocksdb_must(get_options_from_string, options, users ?: "", options);
	db = rocksdb(open, options, folder, &error);
	if (error)
		errx(1, "%s", error);
	read_options = rocksdb(readoptions_create);
	write_options = rocksdb(writeoptions_create);
}

static void load(void)
{
	char record[VALUE_SIZE];

	rocksdb(writeoptions_disable_WAL, write_options, 1);
	for (long i = 0; i < nr_records; i++) {
		make_record(record, i, app_hash(i));
		put(record);
	}
	rocksdb_must(flush, db, rocksdb(flushoptions_create));
}

static const struct mix *find_mix(const char *name)
{
	for (const struct mix *m = mixes; m->name; m++) {
		if (!strcmp(m->name, name))
			return m;
	}
	return NULL;
}

int main(int argc, char **argv)
{
	struct app app = { .operations = operations, .step = operate };

	if ((argc == 4 || argc == 5) && !strcmp(argv[1], "load")) {
		nr_records = app_number("RECORDS", argv[3], MAX_COUNT);
		open_database(argv[2], "create_if_missing=true;error_if_exists=true", argv[4]);
		load();
	} else if ((argc == 6 || argc == 7) && find_mix(argv[1])) {
		mix = find_mix(argv[1]);
		nr_records = app_number("RECORDS", argv[3], MAX_COUNT);
		app.nr_steps = app_number("OPERATIONS", argv[4], MAX_COUNT);
		app.nr_clients = app_number("CLIENTS", argv[5], MAX_CLIENTS);
		rank_records();
		open_database(argv[2], "", argv[6]);
		rocksdb(writeoptions_set_sync, write_options, 1);
		app_run(&app);
	} else {
		errx(2, "usage: ycsb load DIR RECORDS [OPTIONS]\n"
			"\t| a|b|c|e|f DIR RECORDS OPERATIONS CLIENTS [OPTIONS]");
	}
	rocksdb(close, db);
	return 0;
}
