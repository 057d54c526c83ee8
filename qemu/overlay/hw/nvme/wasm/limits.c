/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Limits on a module that Wasmtime has no setting for
 *
 * The emulator stands still while a module is compiled, and a few bytes can
 * declare 50,000 locals or a call with 1,000 arguments.  A time limit would
 * depend on the host, so the module's shape is limited instead.  This reads
 * only the sizes that it needs, and leaves validation to Wasmtime.
 */

#include "qemu/osdep.h"
#include "hw/nvme/iceclave-abi.h"
#include "qapi/error.h"
#include "engine.h"

#define HEADER "\0asm\1\0\0\0"
#define HEADER_SIZE 8

enum {
    SECTION_TYPE = 1, SECTION_IMPORT, SECTION_FUNCTION, SECTION_TABLE,
    SECTION_MEMORY, SECTION_GLOBAL, SECTION_EXPORT, SECTION_START,
    SECTION_ELEMENT, SECTION_CODE, SECTION_DATA,
};

enum { OP_BLOCK = 0x02, OP_LOOP, OP_IF };

/* A value's type is one byte, unless it starts with TYPE_REF_NULL. */
enum {
    TYPE_EMPTY = 0x40, TYPE_REF_NULL = 0x63, TYPE_EXTERNREF = 0x6f,
    TYPE_FUNCREF, TYPE_V128 = 0x7b, TYPE_I32 = 0x7f,
};

/* Past its end it gives zeroes. */
typedef struct Reader {
    const uint8_t *at, *end;
} Reader;

static uint8_t read_byte(Reader *r)
{
    return r->at < r->end ? *r->at++ : 0;
}

static uint64_t read_number(Reader *r)
{
    uint64_t number = 0;
    uint8_t byte = 0x80;

    for (int shift = 0; shift < 32 && byte & 0x80; shift += 7) {
        byte = read_byte(r);
        number |= (uint64_t)(byte & 0x7f) << shift;
    }
    return number;
}

/* Take a length, and that many bytes. */
static Reader read_part(Reader *r)
{
    uint64_t size = read_number(r);
    Reader part = { r->at, r->at + MIN(size, r->end - r->at) };

    r->at = part.end;
    return part;
}

static bool at_most(uint64_t count, uint64_t limit, const char *what,
                    Error **errp)
{
    if (count > limit) {
        error_setg(errp, "the module has %" PRIu64 " %s, and the limit is %"
                   PRIu64, count, what, limit);
    }
    return count <= limit;
}

static bool is_short_type(uint8_t byte)
{
    return byte == TYPE_EXTERNREF || byte == TYPE_FUNCREF ||
           (byte >= TYPE_V128 && byte <= TYPE_I32);
}

/* Wasmtime takes longer ones, after which this would misread every size. */
static bool skip_types(Reader *r, uint64_t count, Error **errp)
{
    for (; count; count--) {
        if (!is_short_type(read_byte(r))) {
            error_setg(errp, "the module has a value type that is unknown, or "
                       "longer than one byte");
            return false;
        }
    }
    return true;
}

static bool check_type(Reader *r, Error **errp)
{
    uint64_t params, results;

    read_byte(r);
    params = read_number(r);
    if (!skip_types(r, params, errp)) {
        return false;
    }
    results = read_number(r);
    return skip_types(r, results, errp) &&
           at_most(params + results, ICECLAVE_MAX_PARAMS,
                   "parameters and results in a type", errp);
}

/*
 * A loop, or a block that has a result, costs the compiler as much as a local.
 * Instructions are not decoded here, so an operand that looks like one counts.
 */
static uint64_t count_costly_blocks(Reader code)
{
    uint64_t count = 0;

    for (const uint8_t *op = code.at; op + 1 < code.end; op++) {
        bool has_result = is_short_type(op[1]) || op[1] == TYPE_REF_NULL;

        count += has_result ? *op >= OP_BLOCK && *op <= OP_IF :
                              *op == OP_LOOP && op[1] == TYPE_EMPTY;
    }
    return count;
}

/* The compiler follows each local through each branch, and @work adds up. */
static bool check_function(Reader *r, uint64_t *work, Error **errp)
{
    Reader body = read_part(r);
    uint64_t size = body.end - body.at, locals = 0;

    for (uint64_t n = read_number(&body); n && body.at < body.end; n--) {
        locals += read_number(&body);
        if (!skip_types(&body, 1, errp)) {
            return false;
        }
    }
    *work += size * (locals + count_costly_blocks(body));
    return at_most(size, ICECLAVE_MAX_FUNCTION, "bytes in a function", errp) &&
           at_most(locals, ICECLAVE_MAX_LOCALS, "locals in a function", errp) &&
           at_most(*work, ICECLAVE_MAX_WORK,
                   "blocks and locals times bytes of code", errp);
}

static bool check_section(uint8_t id, Reader *r, Error **errp)
{
    uint64_t count = read_number(r), work = 0;
    bool ok;

    if (id == SECTION_START) {
        error_setg(errp, "the module has a start function");
        return false;
    }
    if (id < SECTION_TYPE || id > SECTION_DATA) {
        return true;
    }
    ok = at_most(count, ICECLAVE_MAX_FUNCTIONS,
                 "functions or other entries in a section", errp);
    for (; ok && count && id == SECTION_TYPE; count--) {
        ok = check_type(r, errp);
    }
    for (; ok && count && id == SECTION_CODE; count--) {
        ok = check_function(r, &work, errp);
    }
    return ok;
}

bool wasm_check_limits(const uint8_t *module, size_t size, Error **errp)
{
    Reader r;

    if (size < HEADER_SIZE || memcmp(module, HEADER, HEADER_SIZE)) {
        error_setg(errp, "not a WebAssembly module");
        return false;
    }
    for (r = (Reader) { module + HEADER_SIZE, module + size }; r.at < r.end;) {
        uint8_t id = read_byte(&r);
        Reader section = read_part(&r);

        if (!check_section(id, &section, errp)) {
            return false;
        }
    }
    return true;
}
