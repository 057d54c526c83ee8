/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The part of the C interface of Wasmtime 51 that is used here
 *
 * The library is loaded at run time, and its wheel has no headers.  Its opaque
 * types are all void here.
 */

#ifndef HW_NVME_WASM_WASMTIME_H
#define HW_NVME_WASM_WASMTIME_H

enum { WASMTIME_I32, WASMTIME_I64 };
enum { WASMTIME_EXTERN_FUNC = 0, WASMTIME_EXTERN_MEMORY = 3 };
enum { WASMTIME_REGALLOC_SINGLE_PASS = 1 };

typedef struct WasmtimeVector {
    size_t size;
    void *data;
} WasmtimeVector;

/* A wasmtime_val_t or a wasmtime_extern_t. */
typedef struct WasmtimeValue {
    uint8_t kind;
    union {
        uint32_t i32;
        uint64_t i64;
        uint64_t handle[3];
    } of;
} WasmtimeValue;

typedef struct WasmtimeInstance {
    uint64_t handle[2];
} WasmtimeInstance;

typedef struct WasmtimeContinuation {
    bool (*is_done)(void *env);
    void *env;
    void (*finalize)(void *env);
} WasmtimeContinuation;

typedef void WasmtimeAsyncFn(void *env, void *caller, const WasmtimeValue *args,
                             size_t nr_args, WasmtimeValue *results,
                             size_t nr_results, void **trap,
                             WasmtimeContinuation *continuation);

/* Each is F(what it returns, its name, its parameters...). */
#define WASMTIME_FUNCTIONS(F)                                                  \
    F(void *, wasm_config_new, void)                                           \
    F(void *, wasm_engine_new_with_config, void *)                             \
    F(void, wasm_engine_delete, void *)                                        \
    F(void *, wasm_valtype_new, uint8_t)                                       \
    F(void, wasm_valtype_vec_new, WasmtimeVector *, size_t, void **)           \
    F(void *, wasm_functype_new, WasmtimeVector *, WasmtimeVector *)           \
    F(const WasmtimeVector *, wasm_functype_params, void *)                    \
    F(const WasmtimeVector *, wasm_functype_results, void *)                   \
    F(uint8_t, wasm_valtype_kind, void *)                                      \
    F(void *, wasmtime_func_type, void *, void *)                              \
    F(void, wasm_functype_delete, void *)                                      \
    F(void, wasm_byte_vec_delete, WasmtimeVector *)                            \
    F(void, wasm_trap_message, void *, WasmtimeVector *)                       \
    F(void, wasm_trap_delete, void *)                                          \
    F(void, wasmtime_error_message, void *, WasmtimeVector *)                  \
    F(void, wasmtime_error_delete, void *)                                     \
    F(void, wasmtime_config_max_wasm_stack_set, void *, size_t)                \
    F(void, wasmtime_config_memory_reservation_set, void *, uint64_t)          \
    F(void, wasmtime_config_cranelift_regalloc_algorithm_set, void *, uint8_t) \
    F(void *, wasmtime_module_new, void *, const void *, size_t, void **)      \
    F(void, wasmtime_module_delete, void *)                                    \
    F(void *, wasmtime_store_new, void *, void *, void (*)(void *))            \
    F(void, wasmtime_store_limiter, void *, int64_t, int64_t, int64_t,         \
      int64_t, int64_t)                                                        \
    F(void *, wasmtime_store_context, void *)                                  \
    F(void, wasmtime_store_delete, void *)                                     \
    F(void *, wasmtime_caller_context, void *)                                 \
    F(void *, wasmtime_context_get_data, void *)                               \
    F(void *, wasmtime_context_set_fuel, void *, uint64_t)                     \
    F(void *, wasmtime_context_get_fuel, void *, uint64_t *)                   \
    F(void *, wasmtime_context_fuel_async_yield_interval, void *, uint64_t)    \
    F(void *, wasmtime_linker_new, void *)                                     \
    F(void *, wasmtime_linker_define_async_func, void *, const char *, size_t, \
      const char *, size_t, void *, WasmtimeAsyncFn *, void *,                 \
      void (*)(void *))                                                        \
    F(void *, wasmtime_linker_instantiate_async, void *, void *, void *,       \
      WasmtimeInstance *, void **, void **)                                    \
    F(void, wasmtime_linker_delete, void *)                                    \
    F(bool, wasmtime_instance_export_get, void *, WasmtimeInstance *,          \
      const char *, size_t, WasmtimeValue *)                                   \
    F(void *, wasmtime_func_call_async, void *, void *, WasmtimeValue *,       \
      size_t, WasmtimeValue *, size_t, void **, void **)                       \
    F(bool, wasmtime_call_future_poll, void *)                                 \
    F(void, wasmtime_call_future_delete, void *)                               \
    F(uint8_t *, wasmtime_memory_data, void *, void *)                         \
    F(size_t, wasmtime_memory_data_size, void *, void *)

#endif
