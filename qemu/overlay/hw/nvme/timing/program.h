/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * An offloaded program: between the sandbox that runs it and its TEE
 */

#ifndef HW_NVME_TIMING_PROGRAM_H
#define HW_NVME_TIMING_PROGRAM_H

#include "hw/nvme/iceclave-abi.h"
#include "../ssd/tee.h"
#include "../wasm/engine.h"
#include "internal.h"

typedef struct Bytes {
    const uint8_t *data;
    size_t size;
} Bytes;

typedef struct Program {
    /* For its owner to set.  The bytes must last until it has ended. */
    TimedDrive *drive;
    uint32_t nsid;
    Bytes extents, args;
    uint64_t budget;
    void (*ended)(struct Program *p);

    /* Its outcome. */
    IceClaveReason reason;
    int32_t exit_code;
    char *message;
    GByteArray *output;
    SsdTeeFigures figures;

    SsdTee *tee;            /* until it has ended */
    WasmProgram *wasm;      /* likewise, unless it is malformed */
    bool has_outcome;
    uint32_t result;        /* for the import that it is in */
    uint32_t tickets, waited_for;
    uint64_t bytes_in_flight;
} Program;

extern const WasmImport program_imports[];
extern const SsdTeeOps program_tee_ops;

/* If @module is malformed, the program is aborted. */
void program_load(Program *p, WasmEngine *engine, Bytes module);

/* It ends soon, and for this reason unless it has an outcome already. */
void G_GNUC_PRINTF(3, 4) program_abort(Program *p, IceClaveReason reason,
                                       const char *format, ...);

/* It must have no TEE. */
void program_destroy(Program *p);

#endif
