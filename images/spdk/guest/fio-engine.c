// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What stands between fio and SPDK's plugin
 *
 * The plugin wants a filename such as "trtype=PCIe traddr=0000.01.00.0 ns=1", but
 * a controller's address depends on the machine and on the backend. So a job may
 * name /dev/nvme0n1 instead. spdk-setup takes that controller from the kernel, if
 * it has not yet, and leaves the plugin's name in a file.
 */
#include <spawn.h>
#include <sys/wait.h>

#include "fio.h"
#include "glue.h"

#define DEVICES	"/dev/"
#define NAMES	"/run/spdk/"

static struct ioengine_ops plugin;

static void take_from_kernel(char *device)
{
	char program[] = "spdk-setup", *argv[] = { program, device, NULL };
	pid_t pid;

	if (!posix_spawnp(&pid, argv[0], NULL, NULL, argv, environ))
		waitpid(pid, NULL, 0);
}

/* Returns the plugin's name for a file, to be freed, or NULL. */
static char *plugin_name(char *name)
{
	char path[PATH_MAX], *found = NULL;
	FILE *file;

	if (strncmp(name, DEVICES, strlen(DEVICES)))
		return strdup(name);
	snprintf(path, sizeof(path), NAMES "%s", name + strlen(DEVICES));
	if (access(path, F_OK))
		take_from_kernel(name);
	file = fopen(path, "re");
	if (!file)
		return NULL;
	if (fscanf(file, "%m[^\n]", &found) != 1)
		found = NULL;
	fclose(file);
	return found;
}

static int attach_files(struct thread_data *td)
{
	char *given[td->o.nr_files + 1];
	struct fio_file *f;
	unsigned int i;
	int ret = 0;

	for_each_file(td, f, i) {
		given[i] = f->file_name;
		f->file_name = plugin_name(given[i]);
		if (!f->file_name) {
			log_err("spdk: cannot use %s\n", given[i]);
			ret = 1;
		}
	}
	ret = ret ?: plugin.setup(td);
	for_each_file(td, f, i) {
		free(f->file_name);
		f->file_name = given[i];
	}
	return ret;
}

/* The files of an iolog are not known until the job's own thread has read it. */
static int setup(struct thread_data *td)
{
	return td->o.read_iolog_file ? 0 : attach_files(td);
}

static int init(struct thread_data *td)
{
	static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
	cpu_set_t cpus;
	int ret = 0;

	if (td->o.read_iolog_file) {
		/* The plugin expects one thread at a time, and DPDK moves that thread. */
		pthread_mutex_lock(&lock);
		sched_getaffinity(0, sizeof(cpus), &cpus);
		ret = attach_files(td);
		sched_setaffinity(0, sizeof(cpus), &cpus);
		pthread_mutex_unlock(&lock);
	}
	return ret || !plugin.init ? ret : plugin.init(td);
}

/* Only a job that stays in the plugin is waiting. Any other has requests to submit. */
static int getevents(struct thread_data *td, unsigned int min, unsigned int max,
		     const struct timespec *timeout)
{
	empty_polls = 0;
	return plugin.getevents(td, min, max, timeout);
}

static void fio_init wrap_plugin(void)
{
	plugin = ioengine;
	ioengine.setup = setup;
	ioengine.init = init;
	ioengine.getevents = getevents;
}
