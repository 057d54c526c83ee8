/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The part of RocksDB's C interface that ycsb uses
 *
 * The library is opened when the program runs, so that neither the host that
 * compiles it nor the usual image needs RocksDB. So these prototypes only give
 * types, and rocksdb(open, ...) calls rocksdb_open(). Every handle is a void *.
 */
#ifndef ROCKSDB_H
#define ROCKSDB_H

#include <dlfcn.h>
#include <err.h>
#include <stddef.h>

#define ROCKSDB_VERSION	"9.10"

void *rocksdb_options_create(void);
void rocksdb_get_options_from_string(void *base, const char *text, void *result, char **error);
void *rocksdb_readoptions_create(void);
void *rocksdb_writeoptions_create(void);
void rocksdb_writeoptions_set_sync(void *options, unsigned char sync);
void rocksdb_writeoptions_disable_WAL(void *options, int disable);
void *rocksdb_flushoptions_create(void);

void *rocksdb_open(void *options, const char *folder, char **error);
void rocksdb_flush(void *db, void *options, char **error);
void rocksdb_close(void *db);

char *rocksdb_get(void *db, void *options, const char *key, size_t key_size,
		  size_t *size, char **error);
void rocksdb_put(void *db, void *options, const char *key, size_t key_size,
		 const char *value, size_t size, char **error);
void rocksdb_free(void *value);

void *rocksdb_create_iterator(void *db, void *options);
void rocksdb_iter_seek(void *iterator, const char *key, size_t key_size);
unsigned char rocksdb_iter_valid(void *iterator);
void rocksdb_iter_next(void *iterator);
const char *rocksdb_iter_key(void *iterator, size_t *size);
const char *rocksdb_iter_value(void *iterator, size_t *size);
void rocksdb_iter_get_error(void *iterator, char **error);
void rocksdb_iter_destroy(void *iterator);

static void *rocksdb_function(const char *name)
{
	void *library = dlopen("librocksdb.so." ROCKSDB_VERSION, RTLD_LAZY);
	void *function = library ? dlsym(library, name) : NULL;

	if (!function)
		errx(1, "%s; add librocksdb" ROCKSDB_VERSION " to guest.packages", dlerror());
	return function;
}

#define rocksdb(name, ...) ({						\
	static void *_Atomic function_;					\
									\
	if (!function_)							\
		function_ = rocksdb_function("rocksdb_" #name);		\
	((typeof(&rocksdb_##name))function_)(__VA_ARGS__);		\
})

/* For a function whose last argument is for an error: exits if there is one. */
#define rocksdb_must(name, ...) do {			\
	char *error_ = NULL;				\
							\
	rocksdb(name, __VA_ARGS__, &error_);		\
	if (error_)					\
		errx(1, "%s", error_);			\
} while (0)

#endif
