// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Running a program on the guest's CPUs, with a process for each part
 *
 * This is the baseline, so it is as quick as a careful application would be. The
 * program's reads go through io_uring straight into its own buffers, as many at
 * once as it starts. Its memory is faulted in before the clock starts. It is no
 * sandbox, and has no budget.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <liburing.h>
#include <link.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tool.h"

/* What a process leaves for its parent */
struct mailbox {
	struct IceClaveReport report;
	uint64_t began, ended;
	char output[ICECLAVE_MAX_OUTPUT];
};

/* A read that is not aligned to blocks goes through @bounce, and skips its start. */
struct request {
	void *to, *bounce;
	uint32_t length, skip;
	bool done;
};

static int32_t (*entry)(const struct imports *imports);
static char *program_path;
static int device, block_size;

/* A process's own state */
static const struct iceclave_job *job;
static const struct iceclave_input *input;
static struct mailbox *mailbox;
static struct io_uring ring;
static struct request requests[ICECLAVE_MAX_READS];
static uint32_t started, awaited;

static _Noreturn void end(enum IceClaveState state)
{
	mailbox->ended = now_ns();
	mailbox->report.state = state;
	mailbox->report.total_ns = mailbox->ended - mailbox->began;
	mailbox->report.compute_ns = mailbox->report.total_ns - mailbox->report.load_ns;
	_exit(0);
}

static _Noreturn void throw_out(enum IceClaveReason reason, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(mailbox->report.message, sizeof(mailbox->report.message), format, args);
	va_end(args);
	mailbox->report.reason = reason;
	end(ICECLAVE_ABORTED);
}

static uint32_t copy(void *to, uint32_t room, const void *from, uint32_t size)
{
	memcpy(to, from, room < size ? room : size);
	return size;
}

static uint32_t host_args(void *to, uint32_t size)
{
	return copy(to, size, job->args, job->args_size);
}

static uint32_t host_extents(void *to, uint32_t size)
{
	return copy(to, size, input->extents, input->nr_extents * sizeof(*input->extents));
}

static bool owns(uint64_t offset, uint32_t length)
{
	static uint32_t last;

	for (uint32_t tries = 0; tries < input->nr_extents; tries++) {
		const struct IceClaveExtent *extent = &input->extents[last];
		uint64_t skip = offset - extent->offset;

		if (skip <= extent->length && length <= extent->length - skip)
			return true;
		last = (last + 1) % input->nr_extents;
	}
	return false;
}

static uint32_t host_read(uint64_t offset, void *to, uint32_t length)
{
	struct request *request = &requests[++started % ICECLAVE_MAX_READS];
	uint64_t began = now_ns();
	struct io_uring_sqe *sqe;

	if (!length || length > ICECLAVE_MAX_READ)
		throw_out(ICECLAVE_ABORT_TRAP, "a read must have 1 to %d bytes, and has %u",
			  ICECLAVE_MAX_READ, length);
	if (!owns(offset, length))
		throw_out(ICECLAVE_ABORT_VIOLATION, "it read %u bytes at %" PRIu64, length, offset);
	mailbox->report.bytes_read += length;

	*request = (struct request) { .to = to, .length = length, .skip = offset % block_size };
	if ((offset | (uintptr_t)to | length) % block_size) {
		length = (request->skip + length + block_size - 1) / block_size * block_size;
		request->bounce = allocated(aligned_alloc(block_size, length));
	}
	sqe = io_uring_get_sqe(&ring);
	io_uring_prep_read(sqe, device, request->bounce ?: to, length, offset - request->skip);
	io_uring_sqe_set_data(sqe, request);
	if (io_uring_submit(&ring) != 1)
		errx(EXIT_SYSTEM, "io_uring did not take a read");
	mailbox->report.load_ns += now_ns() - began;
	return started;
}

static void reap(void)
{
	struct io_uring_cqe *cqe;
	struct request *request;
	int error = io_uring_wait_cqe(&ring, &cqe);

	if (error == -EINTR)
		return;
	if (error)
		errx(EXIT_SYSTEM, "io_uring: %s", strerror(-error));
	request = io_uring_cqe_get_data(cqe);
	if (cqe->res < (int32_t)(request->skip + request->length))
		throw_out(cqe->res == -EFAULT ? ICECLAVE_ABORT_TRAP : ICECLAVE_ABORT_MEDIA,
			  "%s", strerror(cqe->res < 0 ? -cqe->res : EIO));
	if (request->bounce) {
		memcpy(request->to, request->bounce + request->skip, request->length);
		free(request->bounce);
	}
	request->done = true;
	io_uring_cqe_seen(&ring, cqe);
}

static void host_wait(uint32_t ticket)
{
	uint64_t began = now_ns();

	if (ticket > started)
		throw_out(ICECLAVE_ABORT_TRAP, "no read has the ticket %u", ticket);
	for (; awaited < ticket; awaited++) {
		while (!requests[(awaited + 1) % ICECLAVE_MAX_READS].done)
			reap();
	}
	mailbox->report.load_ns += now_ns() - began;
}

static void host_output(const void *from, uint32_t length)
{
	if (length > ICECLAVE_MAX_OUTPUT - mailbox->report.output_size)
		throw_out(ICECLAVE_ABORT_TRAP, "its output is longer than %d bytes",
			  ICECLAVE_MAX_OUTPUT);
	memcpy(mailbox->output + mailbox->report.output_size, from, length);
	mailbox->report.output_size += length;
}

static void host_fail(int32_t code)
{
	mailbox->report.exit_code = code;
	throw_out(ICECLAVE_ABORT_FAILED, "it called fail(%d)", code);
}

/* Faults in the variables of @object, if that is the program at @path. */
static int fault_in(struct dl_phdr_info *object, size_t size, void *path)
{
	uintptr_t page = getpagesize();

	(void)size;
	if (strcmp(object->dlpi_name, path))
		return 0;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];
		uintptr_t start = object->dlpi_addr + segment->p_vaddr;

		if (segment->p_type == PT_LOAD && segment->p_flags & PF_W)
			madvise((void *)(start - start % page), start % page + segment->p_memsz,
				MADV_POPULATE_WRITE);
	}
	return 1;
}

/* All processes start at once, when the last has closed its end of the pipe @gate. */
static _Noreturn void run_process(const int gate[2])
{
	static const struct imports imports = {
		host_args, host_extents, host_read, host_wait, host_output, host_fail,
	};
	int error = io_uring_queue_init(ICECLAVE_MAX_READS, &ring, 0);
	char nothing;

	if (error)
		errx(EXIT_SYSTEM, "io_uring: %s", strerror(-error));
	dl_iterate_phdr(fault_in, program_path);
	/* It has no budget, so only its parent could end a loop. */
	must(prctl(PR_SET_PDEATHSIG, SIGKILL));
	signal(SIGINT, SIG_DFL);
	signal(SIGTERM, SIG_DFL);
	close(gate[1]);
	must(read(gate[0], &nothing, 1));

	mailbox->began = now_ns();
	mailbox->report.exit_code = entry(&imports);
	end(ICECLAVE_DONE);
}

static void load(struct work *work, const char *path)
{
	const char *name = work->parts[0].input.device;
	void *library;

	if (access(path, F_OK))
		errx(EXIT_USAGE, "the guest's CPU needs %s, which 'nqlab iceclave compile' also makes",
		     path);
	library = dlopen(path, RTLD_NOW);
	entry = library ? dlsym(library, ICECLAVE_ENTRY) : NULL;
	if (!entry)
		errx(EXIT_USAGE, "%s", dlerror());
	program_path = allocated(strdup(path));
	device = open(name, O_RDONLY | O_DIRECT);
	if (device < 0)
		err(EXIT_SYSTEM, "%s", name);
	must(ioctl(device, BLKSSZGET, &block_size));
}

static void take_report(struct part *part, const struct mailbox *box, int status)
{
	struct IceClaveReport *report = &part->report;

	*report = box->report;
	part->output = allocated(calloc(report->output_size + 1, 1));
	memcpy(part->output, box->output, report->output_size);
	if (report->state == ICECLAVE_DONE || report->state == ICECLAVE_ABORTED)
		return;
	if (WIFEXITED(status))
		exit(EXIT_SYSTEM);
	report->state = ICECLAVE_ABORTED;
	report->reason = ICECLAVE_ABORT_TRAP;
	snprintf(report->message, sizeof(report->message), "%s", strsignal(WTERMSIG(status)));
}

static bool run(struct work *work)
{
	size_t size = work->nr_parts * sizeof(struct mailbox);
	int gate[2], statuses[ICECLAVE_MAX_TEES];
	uint64_t began = UINT64_MAX, ended = 0;
	pid_t processes[ICECLAVE_MAX_TEES];
	struct mailbox *boxes;

	boxes = mmap(NULL, size, PROT_READ | PROT_WRITE,
		     MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (boxes == MAP_FAILED)
		err(EXIT_SYSTEM, "mmap");
	must(pipe(gate));
	job = &work->job;
	for (int i = 0; i < work->nr_parts; i++) {
		input = &work->parts[i].input;
		mailbox = &boxes[i];
		processes[i] = must(fork());
		if (!processes[i])
			run_process(gate);
	}
	close(gate[0]);
	close(gate[1]);

	for (int i = 0; i < work->nr_parts; i++) {
		do {
			if (stop_signal)
				kill(processes[i], SIGKILL);
		} while (waitpid(processes[i], &statuses[i], 0) < 0 && errno == EINTR);
	}
	for (int i = 0; i < work->nr_parts && !stop_signal; i++) {
		take_report(&work->parts[i], &boxes[i], statuses[i]);
		began = boxes[i].began < began ? boxes[i].began : began;
		ended = boxes[i].ended > ended ? boxes[i].ended : ended;
	}
	work->ns = ended - began;
	munmap(boxes, size);
	return !stop_signal;
}

const struct place on_host = {
	.suffix = ".so",
	.where = "on the guest's CPU",
	.worker = "process",
	.load = load,
	.run = run,
};
