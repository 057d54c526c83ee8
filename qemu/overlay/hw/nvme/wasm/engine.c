/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * A WebAssembly sandbox, whose programs run a little at a time
 *
 * Wasmtime compiles a program, and runs it on a stack of its own.  It counts
 * "fuel": 1 for most instructions, and for each byte of a bulk operation.  That
 * count is a property of the module and its input, and not of the host.
 *
 * Every import is asynchronous, and only notes that it was called.  So none of
 * QEMU runs on the program's stack, and a program can be dropped at any pause.
 */

#include "qemu/osdep.h"
#include <dlfcn.h>
#include "hw/nvme/iceclave-abi.h"
#include "qapi/error.h"
#include "qemu/units.h"
#include "engine.h"
#include "wasmtime.h"

#define STACK_SIZE (512 * KiB)
#define MAX_TABLE_ELEMENTS 65536

static const struct {
    const char *name;
    bool on;
} options[] = {
    { "consume_fuel", true },

    /* Results must not depend on the host. */
    { "cranelift_nan_canonicalization", true },
    { "wasm_relaxed_simd", false },
    { "wasm_threads", false },

    /* The process's signals and threads are QEMU's. */
    { "signals_based_traps", false },
    { "parallel_compilation", false },
    { "native_unwind_info", false },

    /* limits.c counts on a block having no parameters, and one result. */
    { "wasm_multi_value", false },

    /* A program has one plain memory, and nothing else that can grow. */
    { "memory_init_cow", false },
    { "wasm_multi_memory", false },
    { "wasm_memory64", false },
    { "wasm_exceptions", false },
    { "wasm_gc", false },
    { "wasm_function_references", false },
    { "gc_support", false },
};

#define DECLARE(type, name, ...) type(*name)(__VA_ARGS__);

typedef struct Binding {
    WasmEngine *engine;
    int import;
} Binding;

struct WasmEngine {
    WASMTIME_FUNCTIONS(DECLARE)
    void *engine, *linker;
    Binding *bindings;
    uint64_t memory;
};

struct WasmProgram {
    WasmEngine *e;
    void *module, *store, *context;
    WasmtimeValue entry, memory;
    uint64_t fuel;          /* left at the last pause */

    /* The call of its entry, and where that puts its outcome. */
    void *future, *trap, *error;
    WasmtimeValue returned;

    WasmPause pause;
    WasmtimeValue *result;  /* of the import that it is in, if that has one */
};

/*
 * Wasmtime's messages have a backtrace and a chain of causes, of which the last
 * says most.  They can quote the module, so only printable ASCII is kept.
 */
static void take_message(WasmEngine *e, WasmtimeVector *message, Error **errp)
{
    g_autofree char *text = g_strndup(message->data, message->size);
    char *cause = g_strrstr(text, "Caused by:");
    g_autoptr(GString) line = g_string_new(NULL);

    cause = cause ? strrchr(g_strchomp(cause), '\n') ?: cause : text;
    for (const char *c = g_strstrip(cause); *c; c++) {
        if (!g_ascii_isspace(*c)) {
            g_string_append_c(line, g_ascii_isprint(*c) ? *c : '?');
        } else if (!g_ascii_isspace(c[1])) {
            g_string_append_c(line, ' ');
        }
    }
    error_setg(errp, "%s", line->str);
    e->wasm_byte_vec_delete(message);
}

/* Turn Wasmtime's @error or @trap, if there is one, into ours. */
static bool succeeded(WasmEngine *e, void *error, void *trap, Error **errp)
{
    WasmtimeVector message;

    if (error) {
        e->wasmtime_error_message(error, &message);
        e->wasmtime_error_delete(error);
    } else if (trap) {
        e->wasm_trap_message(trap, &message);
        e->wasm_trap_delete(trap);
    } else {
        return true;
    }
    take_message(e, &message, errp);
    return false;
}

static bool has_resumed(void *program)
{
    return ((WasmProgram *)program)->pause.why != WASM_CALLED;
}

static void import_called(void *env, void *caller, const WasmtimeValue *args,
                          size_t nr_args, WasmtimeValue *results,
                          size_t nr_results, void **trap,
                          WasmtimeContinuation *continuation)
{
    Binding *binding = env;
    WasmEngine *e = binding->engine;
    WasmProgram *p =
        e->wasmtime_context_get_data(e->wasmtime_caller_context(caller));

    p->pause.why = WASM_CALLED;
    p->pause.import = binding->import;
    for (size_t i = 0; i < nr_args; i++) {
        p->pause.args[i] = args[i].kind == WASMTIME_I64 ? args[i].of.i64 :
                                                          args[i].of.i32;
    }
    p->result = nr_results ? results : NULL;
    *continuation = (WasmtimeContinuation) { has_resumed, p };
}

static uint64_t fuel_left(WasmProgram *p)
{
    uint64_t fuel;

    succeeded(p->e, p->e->wasmtime_context_get_fuel(p->context, &fuel), NULL,
              &error_abort);
    return fuel;
}

WasmPause wasm_program_run(WasmProgram *p, uint32_t result, Error **errp)
{
    WasmEngine *e = p->e;
    uint64_t before = p->fuel;

    if (p->result) {
        *p->result = (WasmtimeValue) { WASMTIME_I32, .of.i32 = result };
        p->result = NULL;
    }
    p->pause = (WasmPause) { WASM_PREEMPTED };
    if (e->wasmtime_call_future_poll(p->future)) {
        e->wasmtime_call_future_delete(g_steal_pointer(&p->future));
        p->pause.why = succeeded(e, p->error, p->trap, errp) ? WASM_RETURNED :
                                                               WASM_TRAPPED;
        p->pause.args[0] = p->returned.of.i32;
    }
    p->fuel = fuel_left(p);
    p->pause.instructions = before - p->fuel;
    return p->pause;
}

uint8_t *wasm_program_memory(WasmProgram *p, size_t *size)
{
    *size = p->e->wasmtime_memory_data_size(p->context, &p->memory.of);
    return p->e->wasmtime_memory_data(p->context, &p->memory.of);
}

static bool find_export(WasmProgram *p, WasmtimeInstance *instance,
                        const char *name, uint8_t kind, WasmtimeValue *found,
                        Error **errp)
{
    if (!p->e->wasmtime_instance_export_get(p->context, instance, name,
                                            strlen(name), found) ||
        found->kind != kind) {
        error_setg(errp, "the module does not export \"%s\"", name);
        return false;
    }
    return true;
}

static bool has_entry_type(WasmProgram *p, Error **errp)
{
    WasmEngine *e = p->e;
    void *type = e->wasmtime_func_type(p->context, &p->entry.of);
    const WasmtimeVector *results = e->wasm_functype_results(type);
    bool ok = !e->wasm_functype_params(type)->size && results->size == 1 &&
              e->wasm_valtype_kind(*(void **)results->data) == WASMTIME_I32;

    e->wasm_functype_delete(type);
    if (!ok) {
        error_setg(errp, ICECLAVE_ENTRY "() must take nothing, and return "
                   "an i32");
    }
    return ok;
}

static bool instantiate(WasmProgram *p, Error **errp)
{
    WasmEngine *e = p->e;
    WasmtimeInstance instance;
    void *trap = NULL, *error = NULL;
    void *future = e->wasmtime_linker_instantiate_async(
        e->linker, p->context, p->module, &instance, &trap, &error);

    /* There is no start function, so this ends. */
    while (!e->wasmtime_call_future_poll(future)) {
        continue;
    }
    e->wasmtime_call_future_delete(future);
    return succeeded(e, error, trap, errp) &&
           find_export(p, &instance, ICECLAVE_MEMORY, WASMTIME_EXTERN_MEMORY,
                       &p->memory, errp) &&
           find_export(p, &instance, ICECLAVE_ENTRY, WASMTIME_EXTERN_FUNC,
                       &p->entry, errp) &&
           has_entry_type(p, errp);
}

WasmProgram *wasm_program_new(WasmEngine *e, const uint8_t *module, size_t size,
                              uint64_t slice, Error **errp)
{
    void *compiled;
    WasmProgram *p;

    if (!wasm_check_limits(module, size, errp) ||
        !succeeded(e, e->wasmtime_module_new(e->engine, module, size,
                                             &compiled), NULL, errp)) {
        return NULL;
    }
    p = g_new0(WasmProgram, 1);
    p->e = e;
    p->module = compiled;
    p->store = e->wasmtime_store_new(e->engine, p, NULL);
    p->context = e->wasmtime_store_context(p->store);

    /* One instance, one table and one memory.  The caller keeps the budget. */
    e->wasmtime_store_limiter(p->store, e->memory, MAX_TABLE_ELEMENTS, 1, 1, 1);
    succeeded(e, e->wasmtime_context_set_fuel(p->context, INT64_MAX), NULL,
              &error_abort);
    succeeded(e, e->wasmtime_context_fuel_async_yield_interval(p->context,
                                                               slice),
              NULL, &error_abort);
    if (!instantiate(p, errp)) {
        wasm_program_free(p);
        return NULL;
    }
    p->fuel = fuel_left(p);
    p->future = e->wasmtime_func_call_async(p->context, &p->entry.of, NULL, 0,
                                            &p->returned, 1, &p->trap,
                                            &p->error);
    return p;
}

void wasm_program_free(WasmProgram *p)
{
    if (p->future) {
        p->e->wasmtime_call_future_delete(p->future);
    }
    p->e->wasmtime_store_delete(p->store);
    p->e->wasmtime_module_delete(p->module);
    g_free(p);
}

static WasmtimeVector types_of(WasmEngine *e, const char *letters)
{
    void *types[WASM_MAX_ARGS];
    WasmtimeVector vector;

    for (size_t i = 0; letters[i]; i++) {
        types[i] = e->wasm_valtype_new(letters[i] == 'I' ? WASMTIME_I64 :
                                                           WASMTIME_I32);
    }
    e->wasm_valtype_vec_new(&vector, strlen(letters), types);
    return vector;
}

static void define_imports(WasmEngine *e, const WasmImport *imports)
{
    int count = 0;

    while (imports[count].name) {
        count++;
    }
    e->bindings = g_new(Binding, count);
    for (int i = 0; i < count; i++) {
        WasmtimeVector params = types_of(e, imports[i].params);
        WasmtimeVector results = types_of(e, imports[i].results);
        void *type = e->wasm_functype_new(&params, &results), *error;

        e->bindings[i] = (Binding) { e, i };
        error = e->wasmtime_linker_define_async_func(
            e->linker, ICECLAVE_IMPORTS, strlen(ICECLAVE_IMPORTS),
            imports[i].name, strlen(imports[i].name), type, import_called,
            &e->bindings[i], NULL);
        succeeded(e, error, NULL, &error_abort);
        e->wasm_functype_delete(type);
    }
}

static void *configure(WasmEngine *e, void *library)
{
    void *config = e->wasm_config_new();

    for (int i = 0; i < ARRAY_SIZE(options); i++) {
        g_autofree char *name = g_strdup_printf("wasmtime_config_%s_set",
                                                options[i].name);
        void (*set)(void *, bool) = dlsym(library, name);

        if (!set) {
            return NULL;
        }
        set(config, options[i].on);
    }
    e->wasmtime_config_max_wasm_stack_set(config, STACK_SIZE);
    e->wasmtime_config_memory_reservation_set(config, e->memory);

    /* The usual allocator takes time by the square of a function's size. */
    e->wasmtime_config_cranelift_regalloc_algorithm_set(
        config, WASMTIME_REGALLOC_SINGLE_PASS);
    return config;
}

#define SYMBOL(type, name, ...) { #name, (void **)&e->name },

static bool resolve(WasmEngine *e, void *library)
{
    const struct {
        const char *name;
        void **address;
    } symbols[] = { WASMTIME_FUNCTIONS(SYMBOL) };

    for (int i = 0; i < ARRAY_SIZE(symbols); i++) {
        *symbols[i].address = dlsym(library, symbols[i].name);
        if (!*symbols[i].address) {
            return false;
        }
    }
    return true;
}

/* The library stays in the process, as it has thread-local destructors. */
WasmEngine *wasm_engine_load(const char *library, uint64_t memory,
                             const WasmImport *imports, Error **errp)
{
    g_autofree WasmEngine *e = g_new0(WasmEngine, 1);
    void *handle = dlopen(library, RTLD_NOW);
    void *config;

    e->memory = memory;
    config = handle && resolve(e, handle) ? configure(e, handle) : NULL;
    if (!config) {
        error_setg(errp, "cannot load Wasmtime 51: %s", dlerror());
        return NULL;
    }
    e->engine = e->wasm_engine_new_with_config(config);
    e->linker = e->wasmtime_linker_new(e->engine);
    define_imports(e, imports);
    return g_steal_pointer(&e);
}

void wasm_engine_unload(WasmEngine *e)
{
    e->wasmtime_linker_delete(e->linker);
    e->wasm_engine_delete(e->engine);
    g_free(e->bindings);
    g_free(e);
}
