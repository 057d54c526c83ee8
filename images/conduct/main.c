// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * conduct PLAN SAMPLES: run the tenants to a timetable
 *
 * The commands' setup scripts run first, one after another. Then every tenant is
 * spawned and waits, so that starting one later costs it nothing. When all are
 * ready the clock starts. The conductor then wakes only for an event or a
 * tenant's end. It is a real-time task, and so is never late by more than a few
 * microseconds.
 *
 * Waking would take a vCPU from the tenants, so QEMU's meter takes the samples
 * out of the board, all but the last. Only a command's cgroup is beyond its
 * reach: with such a tenant, the conductor wakes and takes them all.
 *
 * A line on standard input is an event that is due at once, such as "stop 0" or
 * "ionice 1 3", or is "sample". SIGTERM ends the run. Standard output is fio's.
 */
#include <poll.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "conduct.h"

/* From the last tenant's being ready to the start, so that its set-up has ended. */
#define LEAD_NS		2000000

/* For commands and daemons to end after SIGTERM, and again after SIGKILL. */
#define GRACE_S		1

/* A run of unknown length doubles the interval whenever it has lasted this many. */
#define MAX_INTERVALS	200

enum { LINES, SIGNALS, WAKES, CHANGES, NR_INPUTS };

struct board *board;

static FILE *samples;
static struct pollfd inputs[NR_INPUTS];
static uint64_t epoch = NEVER;
static pid_t fio;
static bool ending, meter_samples;

static void spawn_fio(int board_fd, const sigset_t *blocked)
{
	char number[16];

	fio = must(fork());
	if (fio)
		return;
	sigprocmask(SIG_UNBLOCK, blocked, NULL);
	board->wake_fd = must(dup(inputs[WAKES].fd));
	snprintf(number, sizeof(number), "%ld", must(dup(board_fd)));
	setenv(BOARD_VARIABLE, number, 1);
	execlp("fio", "fio", "--eta=never", "--output-format=json+", plan.job_file, NULL);
	err(127, "fio");
}

static void set_state(struct tenant *t, enum board_state state)
{
	if (board_state(t->shared) == state || board_state(t->shared) == BOARD_STOPPED)
		return;
	if (state == BOARD_RUNNING && !t->shared->released)
		t->shared->released = t->nr_after ? board_now() : t->start;
	if (state == BOARD_STOPPED)
		t->shared->end = earlier(t->shared->end, board_now());
	board_set_state(t->shared, state);
	if (t->nr_scripts)
		command_set_state(t, state);
}

/* Note who has ended, and let those run that may. */
static void update_tenants(void)
{
	bool awaits = false, still_awaits = false;

	for_each_tenant(t) {
		if (!t->shared->jobs_left)
			set_state(t, BOARD_STOPPED);
		awaits |= t->awaited;
		still_awaits |= t->awaited && t->shared->jobs_left;
	}
	for_each_tenant(t) {
		bool may_run = t->started && !t->paused;

		for (int i = 0; i < t->nr_after; i++)
			may_run &= !plan.tenants[t->after[i]].shared->jobs_left;
		set_state(t, may_run ? BOARD_RUNNING : BOARD_PAUSED);
	}
	ending |= awaits && !still_awaits;
}

static void act(const struct event *event)
{
	struct tenant *t = &plan.tenants[event->tenant];

	switch (event->action) {
	case START:
		t->started = true;
		t->start = epoch + event->at;
		break;
	case PAUSE:
	case RESUME:
		t->paused = event->action == PAUSE;
		break;
	case STOP:
		set_state(t, BOARD_STOPPED);
		break;
	case IONICE:
		t->shared->io_class = t->io_class = event->argument;
		if (t->nr_scripts)
			command_set_class(t);
		break;
	}
}

/* Do what is due, in the order of its times. Returns when the next is. */
static uint64_t run_events(uint64_t now)
{
	for (;;) {
		struct event *next = NULL;

		for (struct event *e = plan.events; e < plan.events + plan.nr_events; e++) {
			if (e->at != NEVER && (!next || e->at < next->at))
				next = e;
		}
		if (!next || epoch + next->at > now)
			return next ? epoch + next->at : NEVER;
		act(next);
		next->at = next->every ? next->at + next->every : NEVER;
	}
}

static void sample(uint64_t time)
{
	if (plan.interval)
		meter_read_gauges();
	report_sample(samples, time, epoch);
}

static uint64_t next_doubling(void)
{
	return board->begin + MAX_INTERVALS * plan.interval;
}

/* Samples are a whole number of intervals from the window's beginning. */
static uint64_t sample_after(uint64_t time)
{
	if (time < board->begin)
		return board->begin - (board->begin - time - 1) / plan.interval * plan.interval;
	while (time >= next_doubling())
		plan.interval *= 2;
	return time + plan.interval - (time - board->begin) % plan.interval;
}

/* Sample, or lengthen the meter's interval. Returns when to do so again. */
static uint64_t tend_samples(uint64_t time)
{
	if (!meter_samples) {
		sample(time);
		return sample_after(time);
	}
	plan.interval *= 2;
	meter_sample_every(plan.interval);
	return next_doubling();
}

static void reap(void)
{
	int status;
	pid_t pid;

	while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
		if (pid == fio) {
			fio = 0;
			board->failed |= !!status;
		}
		for_each_tenant(t)
			command_reap(t, pid, status);
	}
}

/* Standard input is unbuffered, so that poll() knows what is left. */
static void take_line(void)
{
	struct event event = {};
	char line[64];

	if (!fgets(line, sizeof(line), stdin)) {
		inputs[LINES].fd = -1;
	} else if (!strcmp(line, "sample\n")) {
		report_sample(samples, board_now(), epoch);
		fflush(samples);
	} else if (parse_action(line, &event)) {
		act(&event);
	} else {
		warnx("cannot understand %s", line);
	}
}

static void wait_until(uint64_t time)
{
	struct timespec timeout = board_timespec(delay_until(time));
	struct signalfd_siginfo info;
	eventfd_t wakes;
	char changes[1024];

	/* Lines wait until the clock has started. */
	inputs[LINES].revents = 0;
	must(ppoll(inputs + (epoch == NEVER), NR_INPUTS - (epoch == NEVER),
		   time == NEVER ? NULL : &timeout, NULL));
	if (inputs[LINES].revents)
		take_line();
	if (inputs[WAKES].revents)
		must(eventfd_read(inputs[WAKES].fd, &wakes));
	if (inputs[CHANGES].revents) {
		must(read(inputs[CHANGES].fd, changes, sizeof(changes)));
		for_each_tenant(t)
			command_check_daemons(t);
	}
	if (inputs[SIGNALS].revents) {
		must(read(inputs[SIGNALS].fd, &info, sizeof(info)));
		ending |= info.ssi_signo == SIGTERM;
		reap();
	}
	ending |= board->failed;
}

static void start_clock(void)
{
	if (plan.interval)
		meter_open();
	if (meter_samples)
		meter_watch_jobs();

	epoch = board_now() + LEAD_NS;
	board->begin = epoch + plan.warmup;
	board->end = board->begin + plan.duration;
	/* Jobs must know beforehand, as the conductor wakes a moment late. */
	for (struct event *e = plan.events; e < plan.events + plan.nr_events; e++) {
		if (e->action == STOP)
			plan.tenants[e->tenant].shared->end = epoch + e->at;
	}
	if (plan.interval) {
		meter_start_at(epoch);
		meter_count_at(board->begin);
		meter_count_at(board->end);
	}
}

static void conduct(void)
{
	uint64_t now, next_sample = plan.interval ? epoch : NEVER;

	if (meter_samples) {
		meter_sample_every(plan.interval);
		next_sample = next_doubling();
	}
	while (!ending && (now = board_now()) < board->end) {
		uint64_t next_event = run_events(now);

		if (now >= next_sample)
			next_sample = tend_samples(next_sample);
		update_tenants();
		if (!ending)
			wait_until(earlier(earlier(next_event, next_sample), board->end));
	}

	now = board_now();
	if (now < board->end) {
		/* A job may have counted a later request before it could see this end. */
		__atomic_store_n(&board->end, now, __ATOMIC_SEQ_CST);
		for_each_tenant(t)
			count_set_window(t);
		now = board_now();
		board->end = now > epoch ? now : epoch;
		board->begin = earlier(board->begin, board->end);
		if (plan.interval)
			meter_count_at(now);
	}
	if (meter_samples)
		meter_sample_every(0);
	sample(board->end);
}

static void wait_for_commands(void)
{
	uint64_t deadline = board_now() + GRACE_S * NSEC_PER_SEC;

	for_each_tenant(t) {
		while (t->nr_scripts && command_lingers(t, inputs[CHANGES].fd) &&
		       board_now() < deadline)
			wait_until(deadline);
	}
}

/* A process that is left would keep its file system from being unmounted. */
static void finish(void)
{
	for_each_tenant(t)
		set_state(t, BOARD_STOPPED);
	wait_for_commands();
	for_each_tenant(t) {
		if (t->nr_scripts)
			command_kill(t);
	}
	wait_for_commands();
	while (fio)
		wait_until(NEVER);
}

/* Returns whether any tenant is a command. */
static bool set_up_commands(const sigset_t *blocked)
{
	bool found = false, has_daemons = false;

	for_each_tenant(t) {
		found |= !!t->nr_scripts;
		if (t->setup && !ending)
			command_start_setup(t, blocked);
		while (t->setup_pid && !ending)
			wait_until(NEVER);
	}
	if (!found)
		return false;

	/* On a kernel without inotify, the conductor only notices changes later. */
	inputs[CHANGES].fd = inotify_init1(IN_CLOEXEC);
	for_each_tenant(t) {
		if (!t->nr_scripts)
			continue;
		command_spawn(t, blocked, inputs[CHANGES].fd);
		command_check_daemons(t);
		has_daemons |= t->has_daemons;
	}
	/* What a set-up has written must not be written back in the tenant's time. */
	if (has_daemons)
		sync();
	for_each_tenant(t) {
		if (t->nr_scripts)
			count_open(t);
	}
	ending |= board->failed;
	return true;
}

int main(int argc, char **argv)
{
	int board_fd = must(memfd_create("board", MFD_CLOEXEC));
	static char buffer[1 << 16];
	sigset_t signals;

	if (argc != 3)
		errx(2, "usage: conduct PLAN SAMPLES");
	must(ftruncate(board_fd, sizeof(*board)));
	board = mmap(NULL, sizeof(*board), PROT_READ | PROT_WRITE, MAP_SHARED, board_fd, 0);
	samples = fopen(argv[2], "we");
	if (board == MAP_FAILED || !samples)
		err(1, "cannot start");
	setvbuf(samples, buffer, _IOFBF, sizeof(buffer));
	setvbuf(stdin, NULL, _IONBF, 0);
	read_plan(argv[1]);
	if (plan.interval)
		board->account_port = METER_ACCOUNT;

	sigemptyset(&signals);
	sigaddset(&signals, SIGCHLD);
	sigaddset(&signals, SIGTERM);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	inputs[LINES].fd = STDIN_FILENO;
	inputs[SIGNALS].fd = must(signalfd(-1, &signals, SFD_CLOEXEC));
	inputs[WAKES].fd = must(eventfd(0, EFD_CLOEXEC));
	inputs[CHANGES].fd = -1;
	for (int i = 0; i < NR_INPUTS; i++)
		inputs[i].events = POLLIN;

	meter_samples = !set_up_commands(&signals) && plan.interval;
	if (plan.job_file && !ending)
		spawn_fio(board_fd, &signals);
	/* Only now, since children would inherit the priority and its timer slack. */
	must(sched_setscheduler(0, SCHED_FIFO, &(struct sched_param) { 50 }));

	while (!ending && fio && (!board->nr_jobs || board->nr_ready < board->nr_jobs))
		wait_until(NEVER);
	start_clock();
	conduct();
	memory_read();
	finish();
	report_end(samples, epoch);
	must(fclose(samples));
	return board->failed;
}
