// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What the memory controller says of each cgroup at the end of the run
 *
 * It is read before the tenants are stopped, since closing a block device drops
 * its page cache. The host makes sense of the files.
 */
#include <glob.h>
#include <string.h>

#include "cgroup.h"
#include "conduct.h"

/* The set-up makes this file if the scenario has a memory key. */
#define MEMORY_WANTED	"/run/nqlab/memory"

#define FILES	"memory.{pagecache_usage,pagecache_stat,peak,events,stat}"

static char *json;

/* These files have only words, numbers and white space. */
static void print_file(FILE *out, const char *path)
{
	FILE *file = fopen(path, "re");
	int c;

	fprintf(out, "\"%s\":\"", path + strlen(CGROUPS "/"));
	while (file && (c = getc_unlocked(file)) != EOF)
		putc_unlocked(c == '\n' ? ' ' : c, out);
	fputc('"', out);
	if (file)
		fclose(file);
}

void memory_read(void)
{
	char pattern[PATH_MAX];
	glob_t found = {};
	size_t size;
	FILE *out;

	if (access(MEMORY_WANTED, F_OK))
		return;
	glob(CGROUPS "/" FILES, GLOB_BRACE, NULL, &found);
	for_each_tenant(t) {
		snprintf(pattern, sizeof(pattern), CGROUPS "/%s{,.[0-9]*}/" FILES, t->name);
		glob(pattern, GLOB_BRACE | GLOB_APPEND, NULL, &found);
	}

	out = open_memstream(&json, &size);
	if (!out)
		err(1, "the memory controller's files");
	for (size_t i = 0; i < found.gl_pathc; i++) {
		fputs(i ? "," : "", out);
		print_file(out, found.gl_pathv[i]);
	}
	fclose(out);
	globfree(&found);
}

/* Print a key of JSON, with the text of each file by its path. */
void memory_report(FILE *out)
{
	if (json)
		fprintf(out, "\"memory\":{%s},", json);
}
