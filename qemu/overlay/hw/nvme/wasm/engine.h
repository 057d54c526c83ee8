/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A WebAssembly sandbox, whose programs run a little at a time
 */

#ifndef HW_NVME_WASM_ENGINE_H
#define HW_NVME_WASM_ENGINE_H

#define WASM_MAX_ARGS 3

typedef struct WasmEngine WasmEngine;
typedef struct WasmProgram WasmProgram;

typedef struct WasmImport {
    const char *name;
    const char *params, *results;   /* 'i' for an i32, 'I' for an i64 */
} WasmImport;

/* Why a program has stopped running. */
typedef struct WasmPause {
    enum { WASM_PREEMPTED, WASM_CALLED, WASM_RETURNED, WASM_TRAPPED } why;
    uint64_t instructions;          /* since the last pause */
    int import;                     /* that it has called */
    uint64_t args[WASM_MAX_ARGS];   /* of that call, or what it has returned */
} WasmPause;

/*
 * Load Wasmtime from @library.  Programs get @memory bytes at most, and may
 * use @imports, which end with an entry that has no name.
 */
WasmEngine *wasm_engine_load(const char *library, uint64_t memory,
                             const WasmImport *imports, Error **errp);
void wasm_engine_unload(WasmEngine *e);

/* Compile an untrusted @module.  It will pause after each @slice or so. */
WasmProgram *wasm_program_new(WasmEngine *e, const uint8_t *module, size_t size,
                              uint64_t slice, Error **errp);

/* It need not have ended. */
void wasm_program_free(WasmProgram *p);

/*
 * Go on with a program that has not ended.  If it had called an import, that
 * returns @result.  A trap sets @errp.
 */
WasmPause wasm_program_run(WasmProgram *p, uint32_t result, Error **errp);

/* Valid until it runs again.  The size never shrinks. */
uint8_t *wasm_program_memory(WasmProgram *p, size_t *size);

/* In limits.c: whether the compiler can be trusted to finish @module soon. */
bool wasm_check_limits(const uint8_t *module, size_t size, Error **errp);

#endif
