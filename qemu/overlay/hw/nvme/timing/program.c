/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An offloaded program: between the sandbox that runs it and its TEE
 *
 * The imports here are all that a program can reach beyond its own memory.
 * Their arguments are the program's, so none is trusted.
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "system/block-backend.h"
#include "program.h"

/* Instructions between two chances to pre-empt a program: 21 us by default. */
#define SLICE 100000

/* An import's own cost.  As in memory.copy, each byte copied is one more. */
#define CALL_INSTRUCTIONS 100

enum { ARGS, EXTENTS, READ, WAIT, OUTPUT, FAIL };

const WasmImport program_imports[] = {
    [ARGS] = { "args", "ii", "i" },
    [EXTENTS] = { "extents", "ii", "i" },
    [READ] = { "read", "Iii", "i" },
    [WAIT] = { "wait", "i", "" },
    [OUTPUT] = { "output", "ii", "" },
    [FAIL] = { "fail", "i", "" },
    {}
};

void program_abort(Program *p, IceClaveReason reason, const char *format, ...)
{
    va_list args;

    if (p->has_outcome) {
        return;
    }
    p->has_outcome = true;
    p->reason = reason;
    va_start(args, format);
    p->message = g_strdup_vprintf(format, args);
    va_end(args);
    if (p->tee) {
        ssd_tee_stop(p->tee);
    }
}

static uint8_t *memory(void *program, size_t *size)
{
    static uint8_t none[1];
    Program *p = program;

    *size = 0;
    return p->wasm ? wasm_program_memory(p->wasm, size) : none;
}

/* Returns NULL, and aborts the program, unless the bytes are in its memory. */
static uint8_t *buffer(Program *p, int import, uint64_t address, uint64_t bytes)
{
    size_t size;
    uint8_t *start = memory(p, &size);

    if (address + bytes > size) {
        program_abort(p, ICECLAVE_ABORT_TRAP, "%s(): %" PRIu64 " bytes at 0x%"
                      PRIx64 " are outside the program's memory",
                      program_imports[import].name, bytes, address);
        return NULL;
    }
    return start + address;
}

static void copy_in(Program *p, const WasmPause *call, Bytes from,
                    SsdTeeStep *step)
{
    size_t bytes = MIN(call->args[1], from.size);
    uint8_t *to = buffer(p, call->import, call->args[0], bytes);

    if (to) {
        memcpy(to, from.data, bytes);
        step->instructions += bytes;
        p->result = from.size;
    }
}

static void output(Program *p, uint64_t address, uint64_t bytes,
                   SsdTeeStep *step)
{
    uint8_t *from = buffer(p, OUTPUT, address, bytes);

    if (bytes > ICECLAVE_MAX_OUTPUT - p->output->len) {
        program_abort(p, ICECLAVE_ABORT_TRAP, "output(): more than %d bytes "
                      "in all", ICECLAVE_MAX_OUTPUT);
    } else if (from) {
        g_byte_array_append(p->output, from, bytes);
        step->instructions += bytes;
    }
}

static void start_read(Program *p, uint64_t offset, uint64_t address,
                       uint64_t bytes, SsdTeeStep *step)
{
    size_t size;

    memory(p, &size);
    if (!bytes || bytes > ICECLAVE_MAX_READ) {
        program_abort(p, ICECLAVE_ABORT_TRAP, "read(): the length must be 1 to "
                      "%d, and is %" PRIu64, ICECLAVE_MAX_READ, bytes);
    } else if (!buffer(p, READ, address, bytes)) {
        return;
    } else if (p->tickets - p->waited_for == ICECLAVE_MAX_READS ||
               p->bytes_in_flight + bytes > size) {
        program_abort(p, ICECLAVE_ABORT_TRAP, "read(): over %d reads, or more "
                      "bytes than the memory has, are not yet waited for",
                      ICECLAVE_MAX_READS);
    } else {
        step->then = SSD_TEE_READ;
        step->extent = (SsdExtent) { p->nsid, offset, bytes };
        step->address = address;
        p->bytes_in_flight += bytes;
        p->result = ++p->tickets;
    }
}

static void wait_for(Program *p, uint32_t ticket, SsdTeeStep *step)
{
    if (ticket > p->tickets) {
        program_abort(p, ICECLAVE_ABORT_TRAP, "wait(): no read has the ticket "
                      "%" PRIu32, ticket);
    } else if (ticket > p->waited_for) {
        step->then = SSD_TEE_WAIT;
        step->reads = ticket - p->waited_for;
        p->waited_for = ticket;
    }
}

static void call_import(Program *p, const WasmPause *call, SsdTeeStep *step)
{
    const uint64_t *args = call->args;

    step->instructions += CALL_INSTRUCTIONS;
    switch (call->import) {
    case ARGS:
        copy_in(p, call, p->args, step);
        break;
    case EXTENTS:
        copy_in(p, call, p->extents, step);
        break;
    case READ:
        start_read(p, args[0], args[1], args[2], step);
        break;
    case WAIT:
        wait_for(p, args[0], step);
        break;
    case OUTPUT:
        output(p, args[0], args[1], step);
        break;
    case FAIL:
        p->exit_code = args[0];
        program_abort(p, ICECLAVE_ABORT_FAILED, "the program failed with code "
                      "%" PRId32, p->exit_code);
        break;
    }
}

/* Reads count too, or a loop of them would go on for days. */
static bool is_within_budget(Program *p, const SsdTeeStep *step)
{
    uint64_t unit = ssd_common(p->drive->ssd)->config.mapping_size;

    return p->figures.instructions + step->instructions +
           p->figures.translations * unit <= p->budget;
}

/* Returns whether the step can go on. */
static bool run_to_pause(Program *p, SsdTeeStep *step)
{
    g_autoptr(Error) trap = NULL;
    WasmPause pause = wasm_program_run(p->wasm, p->result, &trap);

    step->instructions += pause.instructions;
    if (!is_within_budget(p, step)) {
        program_abort(p, ICECLAVE_ABORT_BUDGET, "the budget of %" PRIu64
                      " instructions is used up", p->budget);
    } else if (pause.why == WASM_TRAPPED) {
        program_abort(p, ICECLAVE_ABORT_TRAP, "%s", error_get_pretty(trap));
    } else if (pause.why == WASM_RETURNED) {
        p->exit_code = pause.args[0];
        p->has_outcome = true;
    } else if (pause.why == WASM_CALLED) {
        call_import(p, &pause, step);
    }
    return pause.why == WASM_CALLED && step->then == SSD_TEE_GO_ON &&
           step->instructions < SLICE;
}

static void run_step(void *program, SsdTeeStep *step)
{
    Program *p = program;

    while (!p->has_outcome && run_to_pause(p, step)) {
        continue;
    }
    if (p->has_outcome) {
        step->then = SSD_TEE_EXIT;
    }
}

/* The data is what the namespace holds now, and not when the read began. */
static bool deliver(void *program, const SsdExtent *extent, uint64_t address)
{
    Program *p = program;
    NvmeNamespace *ns = nvme_subsys_ns(p->drive->subsys, p->nsid);
    uint8_t *to = buffer(p, READ, address, extent->bytes);
    uint64_t first = extent->offset / ns->lbasz;
    uint64_t last = (extent->offset + extent->bytes - 1) / ns->lbasz;
    uint64_t bad = timing_media_first_unreadable(p->drive, ns, first,
                                                 last - first + 1);

    p->bytes_in_flight -= extent->bytes;
    if (bad == NO_LBA &&
        blk_pread(ns->blkconf.blk, extent->offset, extent->bytes, to, 0) >= 0) {
        return true;
    }
    p->drive->health.unrecovered_reads++;
    program_abort(p, ICECLAVE_ABORT_MEDIA, "block %" PRIu64 " is unreadable",
                  bad == NO_LBA ? first : bad);
    return false;
}

static void violated(void *program, const SsdExtent *extent)
{
    program_abort(program, ICECLAVE_ABORT_VIOLATION, "read(): %" PRIu64
                  " bytes at offset %" PRIu64 " are outside the program's "
                  "extents", extent->bytes, extent->offset);
}

static void deleted(void *program)
{
    Program *p = program;

    p->tee = NULL;
    g_clear_pointer(&p->wasm, wasm_program_free);
    p->ended(p);
}

const SsdTeeOps program_tee_ops = {
    .step = run_step,
    .deliver = deliver,
    .memory = memory,
    .violated = violated,
    .deleted = deleted,
};

void program_load(Program *p, WasmEngine *engine, Bytes module)
{
    g_autoptr(Error) err = NULL;

    p->output = g_byte_array_new();
    p->wasm = wasm_program_new(engine, module.data, module.size,
                               MIN(SLICE, p->budget), &err);
    if (!p->wasm) {
        program_abort(p, ICECLAVE_ABORT_MALFORMED, "%s", error_get_pretty(err));
    }
}

void program_destroy(Program *p)
{
    assert(!p->tee);
    g_clear_pointer(&p->wasm, wasm_program_free);
    g_clear_pointer(&p->output, g_byte_array_unref);
    g_free(p->message);
}
