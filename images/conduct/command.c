// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Tenants that are commands
 *
 * A command knows nothing of the board. It runs in a cgroup named after the
 * tenant, through which it is paused, found, killed and counted.
 */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/ioprio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/wait.h>

#include "conduct.h"

#define CGROUPS		"/sys/fs/cgroup"

/* The middle of a class, as fio's tenants have. */
#define IO_LEVEL	4

static FILE *open_in(const char *cgroup, const char *name, const char *mode)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), CGROUPS "/%s/%s", cgroup, name);
	file = fopen(path, mode);
	if (!file)
		err(1, "%s", path);
	return file;
}

static void set(const char *cgroup, const char *name, const char *value)
{
	FILE *file = open_in(cgroup, name, "we");

	fputs(value, file);
	if (fclose(file))
		err(1, "cannot write %s to %s", value, name);
}

static void set_class(struct tenant *t, pid_t thread)
{
	syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, thread,
		IOPRIO_PRIO_VALUE(t->io_class, IO_LEVEL));
}

static void terminate(struct tenant *t, pid_t process)
{
	(void)t;
	kill(process, SIGTERM);
}

static void act_on_all(struct tenant *t, const char *list,
		       void (*act)(struct tenant *, pid_t))
{
	FILE *file = open_in(t->name, list, "re");
	pid_t id;

	while (fscanf(file, "%d", &id) == 1)
		act(t, id);
	fclose(file);
}

static void run_script(struct tenant *t, const char *script)
{
	setsid();
	dup2(must(open("/dev/null", O_RDONLY | O_CLOEXEC)), STDIN_FILENO);
	board_wait_while_paused(t->shared);
	if (board_state(t->shared) == BOARD_STOPPED)
		_exit(0);
	execl("/bin/sh", "sh", script, NULL);
	err(127, "/bin/sh");
}

/*
 * A move between cgroups can wait for an RCU grace period. Left to the child, it
 * would outlast the start of the clock, and events would not find the command.
 */
static void enrol(struct tenant *t, pid_t pid)
{
	char number[16];

	snprintf(number, sizeof(number), "%d", pid);
	set(t->name, "cgroup.procs", number);
	set_class(t, pid);
}

void command_spawn(struct tenant *t, const sigset_t *blocked)
{
	char path[PATH_MAX];

	set(".", "cgroup.subtree_control", "+io");
	snprintf(path, sizeof(path), CGROUPS "/%s", t->name);
	if (mkdir(path, 0755) && errno != EEXIST)
		err(1, "%s", path);
	command_count(t, 0);
	t->inherited = t->totals;

	t->pids = calloc(t->nr_scripts, sizeof(*t->pids));
	t->shared->jobs_left = t->nr_scripts;
	for (int i = 0; i < t->nr_scripts; i++) {
		t->pids[i] = must(fork());
		if (!t->pids[i]) {
			sigprocmask(SIG_UNBLOCK, blocked, NULL);
			run_script(t, t->scripts[i]);
		}
		enrol(t, t->pids[i]);
	}
}

/* Returns whether @pid was the tenant's, and failed. */
bool command_reap(struct tenant *t, pid_t pid, int status)
{
	for (int i = 0; i < t->nr_scripts; i++) {
		if (t->pids[i] != pid)
			continue;
		t->pids[i] = 0;
		t->shared->jobs_left--;
		if (!status || board_state(t->shared) == BOARD_STOPPED)
			return false;
		fprintf(stderr, "tenant %s exited with status %d\n", t->name, shell_status(status));
		return true;
	}
	return false;
}

void command_set_state(struct tenant *t, enum board_state state)
{
	if (state == BOARD_STOPPED && t->shared->end < board->end)
		command_count(t, t->shared->end);
	set(t->name, "cgroup.freeze", state == BOARD_PAUSED ? "1" : "0");
	if (state == BOARD_STOPPED)
		act_on_all(t, "cgroup.procs", terminate);
}

void command_set_class(struct tenant *t)
{
	act_on_all(t, "cgroup.threads", set_class);
}

void command_kill(struct tenant *t)
{
	set(t->name, "cgroup.kill", "1");
}

static bool is_namespace(dev_t device)
{
	static dev_t *devices;
	static glob_t found;
	struct stat info;

	if (!devices) {
		glob("/dev/nvme*n*", 0, NULL, &found);
		devices = calloc(found.gl_pathc + 1, sizeof(*devices));
		for (size_t i = 0; i < found.gl_pathc; i++) {
			if (!stat(found.gl_pathv[i], &info) && S_ISBLK(info.st_mode))
				devices[i] = info.st_rdev;
		}
	}
	for (size_t i = 0; i < found.gl_pathc; i++) {
		if (devices[i] == device)
			return true;
	}
	return false;
}

/* The cgroup counts bios as they are submitted, and knows no latency. */
static void read_io_stat(struct tenant *t, struct board_totals *totals)
{
	uint64_t bytes[BOARD_DIRECTIONS], ios[BOARD_DIRECTIONS];
	FILE *file = open_in(t->name, "io.stat", "re");
	unsigned int major, minor;
	char line[512];

	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "%u:%u rbytes=%lu wbytes=%lu rios=%lu wios=%lu dbytes=%lu dios=%lu",
			   &major, &minor, &bytes[0], &bytes[1], &ios[0], &ios[1],
			   &bytes[2], &ios[2]) != 8 || !is_namespace(makedev(major, minor)))
			continue;
		for (int i = 0; i < BOARD_DIRECTIONS; i++) {
			totals[i].ios += ios[i];
			totals[i].bytes += bytes[i];
		}
	}
	fclose(file);
}

/* Update the tenant's totals, and its counts if @time is not past its active time. */
void command_count(struct tenant *t, uint64_t time)
{
	struct board_totals now[BOARD_DIRECTIONS] = {};

	read_io_stat(t, now);
	t->totals.ios = now[0].ios + now[1].ios + now[2].ios - t->inherited.ios;
	t->totals.bytes = now[0].bytes + now[1].bytes - t->inherited.bytes;
	if (time > t->shared->end)
		return;

	if (time <= board->begin)
		memcpy(t->before, now, sizeof(now));
	for (int i = 0; i < BOARD_DIRECTIONS; i++) {
		t->counts.completed[i].ios = now[i].ios - t->before[i].ios;
		t->counts.completed[i].bytes = now[i].bytes - t->before[i].bytes;
	}
}
