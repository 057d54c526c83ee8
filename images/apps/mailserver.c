// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A mail server's use of a file system
 *
 * mailserver load DIR FILES
 *	Make DIR, with files of 16 KiB on average.
 * mailserver run DIR FILES ROUNDS CLIENTS
 *	In a round a client deletes a file and delivers a new one in its place,
 *	reads another and appends to it, and reads a third. It calls fsync()
 *	after each write. No two clients have a file in common.
 */
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "app.h"

#define MEAN_SIZE	16384

enum { DELETE, OPEN, APPEND, FSYNC, READ };

static const char *const operations[] = { "delete", "open", "append", "fsync", "read", NULL };

static void take_round(struct client *client);

static struct app app = { .operations = operations, .step = take_round };
static char message[2 * MEAN_SIZE];
static long nr_files;

#define timed(operation, call) ({		\
	uint64_t began_ = app_now();		\
	long result_ = must(call);		\
						\
	app_record(operation, began_);		\
	result_;				\
})

struct name {
	char text[24];
};

static struct name name_of(long file)
{
	struct name name;

	snprintf(name.text, sizeof(name.text), "%ld", file);
	return name;
}

static struct name choose(struct client *client)
{
	long own = (nr_files - 1 - client->number) / app.nr_clients + 1;

	return name_of(client->number + app_random(client, own) * app.nr_clients);
}

static int write_message(struct client *client, int fd)
{
	long size = 1 + app_random(client, sizeof(message));

	for (long done = 0; done < size;)
		done += must(write(fd, message + done, size - done));
	return 0;
}

static int read_all(int fd)
{
	char buffer[4 * MEAN_SIZE];

	while (must(read(fd, buffer, sizeof(buffer))))
		;
	return 0;
}

static void deliver(struct client *client, int fd)
{
	timed(APPEND, write_message(client, fd));
	timed(FSYNC, fsync(fd));
	must(close(fd));
}

static void take_round(struct client *client)
{
	struct name name = choose(client);
	int fd;

	timed(DELETE, unlink(name.text));
	deliver(client, timed(OPEN, open(name.text, O_WRONLY | O_CREAT | O_EXCL, 0644)));

	name = choose(client);
	fd = timed(OPEN, open(name.text, O_RDWR | O_APPEND));
	timed(READ, read_all(fd));
	deliver(client, fd);

	name = choose(client);
	fd = timed(OPEN, open(name.text, O_RDONLY));
	timed(READ, read_all(fd));
	must(close(fd));
}

static void load(void)
{
	struct client loader = {};

	for (long file = 0; file < nr_files; file++) {
		int fd = must(open(name_of(file).text, O_WRONLY | O_CREAT | O_EXCL, 0644));

		write_message(&loader, fd);
		must(close(fd));
	}
	must(syncfs(must(open(".", O_RDONLY))));
}

int main(int argc, char **argv)
{
	bool loading = argc == 4 && !strcmp(argv[1], "load");

	if (!loading && (argc != 6 || strcmp(argv[1], "run")))
		errx(2, "usage: mailserver load DIR FILES | run DIR FILES ROUNDS CLIENTS");
	nr_files = app_number("FILES", argv[3], MAX_COUNT);
	if (!loading) {
		app.nr_steps = app_number("ROUNDS", argv[4], MAX_COUNT);
		app.nr_clients = app_number("CLIENTS", argv[5],
					    nr_files < MAX_CLIENTS ? nr_files : MAX_CLIENTS);
	}
	if ((loading && mkdir(argv[2], 0755)) || chdir(argv[2]))
		err(1, "%s", argv[2]);
	app_fill(message, sizeof(message), 0);

	if (loading)
		load();
	else if (access(name_of(nr_files - 1).text, F_OK))
		errx(2, "%s was not loaded with %ld files", argv[2], nr_files);
	else
		app_run(&app);
	return 0;
}
