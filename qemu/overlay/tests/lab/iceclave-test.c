/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * IceClave's commands, with real programs and no guest
 *
 * NQLAB_WASMTIME names Wasmtime's library, which also assembles the programs.
 */

#include "qemu/osdep.h"
#include <dlfcn.h>
#include "hw/nvme/iceclave-abi.h"
#include "hw/nvme/wasm/wasmtime.h"
#include "hw/pci/pci_regs.h"
#include "qemu/units.h"
#include "nvme-commands.h"

#define PAGE (4 * KiB)
#define DISK_SIZE (4 * MiB)
#define FAILS(status) ((status) | NVME_DNR)
#define LONG_WAIT_US 20000

#define IMPORT(name, type) \
    "(import \"iceclave\" \"" name "\" (func $" name " " type "))"
#define MODULE(fields) \
    "(module" \
    IMPORT("args", "(param i32 i32) (result i32)") \
    IMPORT("extents", "(param i32 i32) (result i32)") \
    IMPORT("read", "(param i64 i32 i32) (result i32)") \
    IMPORT("wait", "(param i32)") \
    IMPORT("output", "(param i32 i32)") \
    IMPORT("fail", "(param i32)") fields ")"
#define MEMORY "(memory (export \"memory\") 1)"
#define RUN(body) "(func $run (export \"run\") (result i32)" body ")"
#define PROGRAM(body) MODULE(MEMORY RUN(body "(i32.const 0)"))
#define READ(offset, length) \
    "(call $read (i64.const " #offset ") (i32.const 0) (i32.const " #length "))"
#define FETCH(offset, length) "(call $wait" READ(offset, length) ")"
#define OUTPUT(length) "(call $output (i32.const 0) (i32.const " #length "))"
#define ENDLESS PROGRAM("(loop (br 0))")

typedef struct Job {
    const char *text;
    IceClaveExtent extent;
    uint64_t budget;
    uint32_t id;
} Job;

static const char *library;
static void *(*assemble)(const char *text, size_t size, WasmtimeVector *out);

/* Each 4 bytes of the namespace hold their own offset. */
static Host *drive_with(const char *properties)
{
    g_autofree uint32_t *data = g_malloc(DISK_SIZE);
    g_autofree char *file = NULL, *devices = NULL;
    Host *h;

    for (uint32_t i = 0; i < DISK_SIZE / 4; i++) {
        data[i] = 4 * i;
    }
    close(g_file_open_tmp(NULL, &file, NULL));
    g_assert_true(g_file_set_contents(file, (char *)data, DISK_SIZE, NULL));
    devices = g_strdup_printf(
        "-blockdev file,node-name=disk,filename=%s -device nvme,id=nvme0,"
        "addr=4,serial=test,timing=on,timing.tee-engine=%s%s "
        "-device nvme-ns,bus=nvme0,drive=disk", file, library, properties);
    h = host_new_with(devices);
    unlink(file);
    host_create_cq(h, 1, 16);
    host_create_sq(h, 1, 1, 16);
    return h;
}

static NvmeCmd command(Host *h, uint8_t opcode, uint32_t id, uint32_t length,
                       uint32_t cdw11)
{
    return (NvmeCmd) { .opcode = opcode, .nsid = 1, .dptr.prp1 = h->data,
                       .cdw10 = length, .cdw11 = cdw11, .cdw14 = id };
}

static uint16_t ask(Host *h, uint8_t opcode, uint32_t id, uint32_t length,
                    uint32_t cdw11)
{
    return run(h, 1, command(h, opcode, id, length, cdw11)).status;
}

static uint16_t send_piece(Host *h, uint32_t id, const void *piece,
                           uint32_t length, uint32_t offset, uint32_t size)
{
    NvmeCmd cmd = command(h, ICECLAVE_OP_OFFLOAD, id, length, offset);

    cmd.cdw12 = size;
    qtest_memwrite(h->qts, h->data, piece, length);
    return run(h, 1, cmd).status;
}

static uint16_t offload_module(Host *h, Job job, WasmtimeVector module)
{
    g_autoptr(GByteArray) parcel = g_byte_array_new();
    IceClaveParcel header = { ICECLAVE_MAGIC, 1, 5, module.size, job.budget };
    uint16_t status = NVME_SUCCESS;

    g_byte_array_append(parcel, (uint8_t *)&header, sizeof(header));
    g_byte_array_append(parcel, (uint8_t *)&job.extent, sizeof(job.extent));
    g_byte_array_append(parcel, (uint8_t *)"hello", 5);
    g_byte_array_append(parcel, module.data, module.size);
    for (uint32_t at = 0; at < parcel->len && !status; at += 200) {
        status = send_piece(h, job.id, parcel->data + at,
                            MIN(parcel->len - at, 200), at, parcel->len);
    }
    return status;
}

static uint16_t offload(Host *h, Job job)
{
    WasmtimeVector module;

    g_assert_null(assemble(job.text, strlen(job.text), &module));
    return offload_module(h, job, module);
}

static IceClaveReport read_report(Host *h)
{
    IceClaveReport report;

    qtest_memread(h->qts, h->data, &report, sizeof(report));
    return report;
}

static void submit_wait(Host *h, uint16_t sqid, uint32_t id, uint32_t us)
{
    host_submit(h, sqid, command(h, ICECLAVE_OP_WAIT, id,
                                 sizeof(IceClaveReport), us));
}

static IceClaveReport wait_for(Host *h, uint32_t id, uint32_t us)
{
    submit_wait(h, 1, id, us);
    qtest_clock_step(h->qts, us * 1000ULL + 1);
    g_assert_cmphex(host_wait(h, 1).status, ==, NVME_SUCCESS);
    return read_report(h);
}

static IceClaveReport outcome(Host *h, Job job)
{
    IceClaveReport report;

    g_assert_cmphex(offload(h, job), ==, NVME_SUCCESS);
    report = wait_for(h, job.id, LONG_WAIT_US);
    g_assert_cmphex(ask(h, ICECLAVE_OP_TERMINATE, job.id, 0, 0), ==, 0);
    return report;
}

static uint16_t host_reads(Host *h)
{
    return run(h, 1, (NvmeCmd) { .opcode = NVME_CMD_READ, .nsid = 1 }).status;
}

static void test_off(void)
{
    g_autoptr(Host) h = host_new("timing=on");

    host_create_cq(h, 1, 16);
    host_create_sq(h, 1, 1, 16);
    g_assert_cmphex(ask(h, ICECLAVE_OP_INFO, 0, 8, 0), ==,
                    FAILS(NVME_INVALID_OPCODE));
}

static void test_data(void)
{
    g_autoptr(Host) h = drive_with("");
    struct QEMU_PACKED {
        char args[5];
        IceClaveExtent extent;
        uint32_t words[2];
    } got, wanted = { "hello", { 8000, 1000 }, { 8188, 8192 } };
    IceClaveReport report;

    offload(h, (Job) { MODULE(MEMORY RUN(
        "(call $output (i32.const 0) (call $args (i32.const 0) (i32.const 9)))"
        "(drop (call $extents (i32.const 0) (i32.const 16)))" OUTPUT(16)
        FETCH(8188, 8) OUTPUT(8) "(i32.const -7)")), { 8000, 1000 } });
    g_assert_cmphex(ask(h, ICECLAVE_OP_RESULT, 0, 1, 0), ==,
                    FAILS(ICECLAVE_SC_RUNNING));
    report = wait_for(h, 0, LONG_WAIT_US);
    g_assert_cmpint(report.state, ==, ICECLAVE_DONE);
    g_assert_cmpint(report.exit_code, ==, -7);
    g_assert_cmpint(report.translations, ==, 2);
    g_assert_cmpint(report.output_size, ==, sizeof(got));
    g_assert_cmpint(host_drive_counter(h, "flash-bytes-read"), ==, 8);

    g_assert_cmphex(ask(h, ICECLAVE_OP_RESULT, 0, sizeof(got), 0), ==, 0);
    qtest_memread(h->qts, h->data, &got, sizeof(got));
    g_assert_cmpmem(&got, sizeof(got), &wanted, sizeof(wanted));
    g_assert_cmphex(ask(h, ICECLAVE_OP_RESULT, 0, sizeof(got), 1), ==,
                    FAILS(NVME_INVALID_FIELD));
    g_assert_cmphex(ask(h, ICECLAVE_OP_RESULT, 1, 1, 0), ==,
                    FAILS(ICECLAVE_SC_NO_TASK));
}

/* The example of tee.c, with 7 instructions and two imports of 100. */
static void test_time(void)
{
    g_autoptr(Host) h = drive_with("");
    Job job = { PROGRAM(FETCH(0, 4096)), { 0, PAGE } };
    IceClaveReport report = outcome(h, job);

    g_assert_cmpint(report.instructions, ==, 207);
    g_assert_cmpint(report.compute_ns, ==, 43);

    /* 21 ns of computing, for wait(), overlap with the read. */
    g_assert_cmpint(report.total_ns, ==, 210367 + 43 - 21);
}

static void test_aborts(void)
{
    static const struct {
        IceClaveReason reason;
        const char *message, *text;
    } cases[] = {
        { ICECLAVE_ABORT_VIOLATION, "offset 0 ", PROGRAM(FETCH(0, 1)) },
        { ICECLAVE_ABORT_VIOLATION, "outside", PROGRAM(FETCH(4096, 4001)) },
        { ICECLAVE_ABORT_VIOLATION, "outside", PROGRAM(FETCH(-1, 4098)) },
        { ICECLAVE_ABORT_BUDGET, "1000000", ENDLESS },
        { ICECLAVE_ABORT_BUDGET, "", PROGRAM("(loop" OUTPUT(0) "(br 0))") },
        { ICECLAVE_ABORT_BUDGET, "", PROGRAM(
          "(loop (memory.fill (i32.const 0) (i32.const 0) (i32.const 65536))"
          "(br 0))") },
        { ICECLAVE_ABORT_BUDGET, "",
          PROGRAM("(loop (drop" READ(4096, 1) ") (br 0))") },
        { ICECLAVE_ABORT_TRAP, "unreachable", PROGRAM("(unreachable)") },
        { ICECLAVE_ABORT_TRAP, "divide by zero",
          PROGRAM("(drop (i32.div_u (i32.const 1) (i32.const 0)))") },
        { ICECLAVE_ABORT_TRAP, "out of bounds",
          PROGRAM("(i32.store (i32.const 65533) (i32.const 0))") },
        { ICECLAVE_ABORT_TRAP, "stack", PROGRAM("(drop (call $run))") },
        { ICECLAVE_ABORT_TRAP, "output()", PROGRAM(OUTPUT(65537)) },
        { ICECLAVE_ABORT_TRAP, "args()",
          PROGRAM("(drop (call $args (i32.const -1) (i32.const 5)))") },
        { ICECLAVE_ABORT_TRAP, "length", PROGRAM(FETCH(4096, 0)) },
        { ICECLAVE_ABORT_TRAP, "not yet waited",
          PROGRAM("(loop (drop" READ(4096, 4000) ") (br 0))") },
        { ICECLAVE_ABORT_TRAP, "ticket",
          PROGRAM("(call $wait (i32.const 1))") },
        { ICECLAVE_ABORT_FAILED, "code 3",
          PROGRAM("(call $fail (i32.const 3))") },
        { ICECLAVE_ABORT_MALFORMED, "\"run\"", MODULE(MEMORY) },
        { ICECLAVE_ABORT_MALFORMED, "\"memory\"",
          MODULE(RUN("(i32.const 0)")) },
        { ICECLAVE_ABORT_MALFORMED, "return an i32",
          MODULE(MEMORY "(func (export \"run\"))") },
        { ICECLAVE_ABORT_MALFORMED, "type mismatch", MODULE(MEMORY RUN("")) },
        { ICECLAVE_ABORT_MALFORMED, "iceclave::erase",
          MODULE(IMPORT("erase", "")) },
        { ICECLAVE_ABORT_MALFORMED, "start function",
          MODULE("(func $f (loop (br 0))) (start $f)") },
        { ICECLAVE_ABORT_MALFORMED, "multi-value",
          PROGRAM("(i32.const 0) (block (param i32) (drop))") },
        { ICECLAVE_ABORT_MALFORMED, "memory", MODULE("(memory 257)") },
        { ICECLAVE_ABORT_MALFORMED, "table",
          MODULE("(table 100000000 funcref)") },
        { ICECLAVE_ABORT_MALFORMED, "", MODULE("(memory 1 1 shared)") },
        { ICECLAVE_ABORT_MALFORMED, "out of bounds",
          MODULE(MEMORY "(data (i32.const 65536) \"x\")") },
    };
    g_autoptr(Host) h = drive_with("");

    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        IceClaveReport report =
            outcome(h, (Job) { cases[i].text, { 4096, 4000 }, 1000000 });

        g_test_message("%d: %s", i, report.message);
        g_assert_cmpint(report.state, ==, ICECLAVE_ABORTED);
        g_assert_cmpint(report.reason, ==, cases[i].reason);
        g_assert_nonnull(strstr(report.message, cases[i].message));
        g_assert_cmphex(host_reads(h), ==, NVME_SUCCESS);
    }
}

static void test_bad_bytes(void)
{
    /* The second has 50,000 locals, and the third has them after a funcref. */
    static const char *const messages[] = {
        "not a Web", "50000 locals", "longer than one byte",
    };
    WasmtimeVector modules[] = {
        { 4, (char *)"\177ELF" },
        { 18, (char *)"\0asm\1\0\0\0\x0a\x08\1\6\1\xd0\x86\3\x7f\x0b" },
        { 21, (char *)"\0asm\1\0\0\0\x0a\x0b\1\x09\2\1\x63\x70"
                      "\xd0\x86\3\x7f\x0b" },
    };
    const char *text = PROGRAM(FETCH(0, 8) OUTPUT(8));
    g_autoptr(Host) h = drive_with("");
    WasmtimeVector whole;

    for (int i = 0; i < ARRAY_SIZE(modules); i++) {
        offload_module(h, (Job) { .id = i }, modules[i]);
        g_assert_nonnull(strstr(wait_for(h, i, 500).message, messages[i]));
    }

    /* Whatever byte is damaged, the task ends. */
    assemble(text, strlen(text), &whole);
    for (size_t at = 8; at < whole.size; at += 5) {
        ((uint8_t *)whole.data)[at] ^= 0x85;
        offload_module(h, (Job) { NULL, { 0, 8 }, 100000, at }, whole);
        g_assert_cmpint(wait_for(h, at, 500).state, >=, ICECLAVE_DONE);
        ((uint8_t *)whole.data)[at] ^= 0x85;
    }
}

/* 1000 of a thing and 40,000 bytes: each is within its limit, but not both. */
static void test_slow_to_compile(void)
{
    static const char *const things[] = {
        "(local i32)", "(loop)", "(drop (block (result i32) (i32.const 0)))",
    };
    g_autoptr(Host) h = drive_with("");

    for (int thing = 0; thing < ARRAY_SIZE(things); thing++) {
        g_autoptr(GString) text = g_string_new("(module (func");

        for (int i = 0; i < 41000; i++) {
            g_string_append(text, i < 1000 ? things[thing] : " nop");
        }
        g_string_append(text, "))");
        g_assert_nonnull(strstr(outcome(h, (Job) { text->str }).message,
                                "locals times bytes"));
    }
}

static void test_bad_parcels(void)
{
    g_autoptr(Host) h = drive_with("");
    IceClaveParcel header = { ICECLAVE_MAGIC, 1 << 28 };
    uint32_t size = sizeof(header);

    g_assert_cmphex(send_piece(h, 0, &header, 1, 0, UINT32_MAX), ==,
                    FAILS(ICECLAVE_SC_TOO_LARGE));
    g_assert_cmphex(send_piece(h, 0, &header, 4, 0, 4), ==,
                    FAILS(NVME_INVALID_FIELD));
    g_assert_cmphex(send_piece(h, 0, &header, size, 0, size), ==,
                    FAILS(NVME_INVALID_FIELD));
    g_assert_cmphex(send_piece(h, 0, &header, 4, 4, size), ==,
                    FAILS(ICECLAVE_SC_NO_TASK));
    g_assert_cmphex(offload(h, (Job) { ENDLESS, { DISK_SIZE, 1 } }), ==,
                    FAILS(NVME_LBA_RANGE));
    g_assert_cmphex(offload(h, (Job) { ENDLESS, { 1, UINT64_MAX } }), ==,
                    FAILS(NVME_LBA_RANGE));
    g_assert_cmphex(offload(h, (Job) { ENDLESS, .budget = UINT64_MAX }), ==,
                    FAILS(ICECLAVE_SC_TOO_LARGE));

    /* Uploads that were abandoned make room, but a running task stays. */
    offload(h, (Job) { ENDLESS });
    for (uint32_t id = 1; id <= ICECLAVE_MAX_TASKS; id++) {
        g_assert_cmphex(send_piece(h, id, &header, 4, 0, size), ==, 0);
    }
    g_assert_cmpint(wait_for(h, 0, 0).state, ==, ICECLAVE_RUNNING);
    g_assert_cmpint(wait_for(h, 2, 0).state, ==, ICECLAVE_RECEIVING);
    g_assert_cmphex(ask(h, ICECLAVE_OP_WAIT, 1, 0, 0), ==,
                    FAILS(ICECLAVE_SC_NO_TASK));
}

static void test_neighbours(void)
{
    g_autoptr(Host) h = drive_with(",timing.tee-cores=1,timing.tee-dram-size="
                                   "32M");
    Job spinner = { ENDLESS, { 0, 100 }, .id = 1 };

    offload(h, spinner);
    g_assert_cmphex(offload(h, spinner), ==, FAILS(ICECLAVE_SC_TASK_EXISTS));
    g_assert_cmphex(offload(h, (Job) { ENDLESS, { 200, 1 } }), ==,
                    FAILS(ICECLAVE_SC_OWNED));
    g_assert_cmpint(outcome(h, (Job) { PROGRAM(FETCH(0, 1)), { PAGE, 1 } })
                    .reason, ==, ICECLAVE_ABORT_VIOLATION);

    /* The loop shares the only core. */
    g_assert_cmpint(outcome(h, (Job) { PROGRAM(FETCH(4096, 1)), { PAGE, 1 } })
                    .state, ==, ICECLAVE_DONE);
    offload(h, (Job) { ENDLESS, .id = 2 });
    g_assert_cmphex(offload(h, (Job) { ENDLESS }), ==,
                    FAILS(ICECLAVE_SC_NO_TEE));

    /* Its id and its entries are free as soon as this completes. */
    g_assert_cmphex(ask(h, ICECLAVE_OP_TERMINATE, 1, 0, 0), ==, NVME_SUCCESS);
    g_assert_cmphex(offload(h, spinner), ==, NVME_SUCCESS);
}

/* Fetch 500, asleep for 100000, and 512 bytes on the link 128. */
static void test_sleep(void)
{
    g_autoptr(Host) h = drive_with("");
    NvmeCqe cqe;

    offload(h, (Job) { ENDLESS });
    submit_wait(h, 1, 0, 100);
    qtest_clock_step(h->qts, 100127);
    g_assert_false(host_reap(h, 1, &cqe));
    qtest_clock_step(h->qts, 1);
    g_assert_true(host_reap(h, 1, &cqe));
    g_assert_cmpint(read_report(h).state, ==, ICECLAVE_RUNNING);

    /* Commands overtake a sleeper, and one in a deleted SQ never completes. */
    host_create_sq(h, 2, 1, 16);
    submit_wait(h, 2, 0, UINT32_MAX);
    submit_wait(h, 1, 0, UINT32_MAX);
    g_assert_cmphex(host_reads(h), ==, NVME_SUCCESS);
    g_assert_cmphex(admin(h, NVME_ADM_CMD_DELETE_SQ, 0, 2, 0).status, ==, 0);
    g_assert_cmphex(ask(h, ICECLAVE_OP_TERMINATE, 0, 0, 0), ==, NVME_SUCCESS);
    g_assert_cmphex(host_wait(h, 1).status, ==, NVME_SUCCESS);
    g_assert_cmpint(read_report(h).reason, ==, ICECLAVE_ABORT_TERMINATED);
    qtest_clock_step(h->qts, 1000000);
    g_assert_false(host_reap(h, 1, &cqe));
    g_assert_cmpint(host_counter(h, 2, "in-flight"), ==, 0);
}

#define READER PROGRAM("(loop" FETCH(0, 4096) "(br 0))")

static void test_reset(void)
{
    g_autoptr(Host) h = drive_with("");
    Job job = { READER, { 0, PAGE } };

    offload(h, job);
    submit_wait(h, 1, 0, UINT32_MAX);
    qtest_clock_step(h->qts, 200000);
    host_reset(h);
    host_create_cq(h, 1, 16);
    host_create_sq(h, 1, 1, 16);
    qtest_clock_step(h->qts, 200000);
    g_assert_cmphex(offload(h, job), ==, NVME_SUCCESS);
}

static void attach(Host *h, bool attached)
{
    qtest_writel(h->qts, h->data, 1);   /* one controller, whose id is 0 */
    g_assert_cmphex(admin(h, NVME_ADM_CMD_NS_ATTACHMENT, 1, !attached, 0)
                    .status, ==, NVME_SUCCESS);
}

static void test_namespace_changes(void)
{
    g_autoptr(Host) h = drive_with("");
    Job job = { READER, { 0, PAGE } };

    host_inject(h, "[{'kind': 'media-error', 'lba': 9}]");
    g_assert_cmpstr(outcome(h, (Job) { PROGRAM(FETCH(4096, 1024)),
                                       { PAGE, PAGE } }).message, ==,
                    "block 9 is unreadable");

    offload(h, job);
    g_assert_cmphex(admin(h, NVME_ADM_CMD_FORMAT_NVM, 1, 0, 0).status, ==, 0);
    g_assert_cmpint(wait_for(h, 0, 500).reason, ==, ICECLAVE_ABORT_TERMINATED);

    job.id = 2;
    g_assert_cmphex(offload(h, job), ==, NVME_SUCCESS);
    attach(h, false);
    attach(h, true);
    g_assert_cmpstr(wait_for(h, 2, 500).message, ==,
                    "its namespace was detached");

    job.id = 1;
    g_assert_cmphex(offload(h, job), ==, NVME_SUCCESS);
    submit_wait(h, 1, 1, UINT32_MAX);
    qtest_clock_step(h->qts, 200000);
    g_assert_cmphex(admin(h, 0x0d, 1, 1, 0).status, ==, NVME_SUCCESS);
    g_assert_cmphex(host_wait(h, 1).status, ==, NVME_SUCCESS);
    g_assert_cmpint(read_report(h).reason, ==, ICECLAVE_ABORT_TERMINATED);
}

/* The drive in the slot is destroyed while it runs two programs. */
static void test_unplug(void)
{
    g_autofree char *more = g_strdup_printf(
        " -global ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off "
        "-device nvme-slot,id=slot1,addr=5 "
        "-blockdev null-co,node-name=null,read-zeroes=on "
        "-device nvme,id=doomed,bus=slot1,serial=x,drive=null,timing=on,"
        "timing.tee-engine=%s", library);
    g_autoptr(Host) first = drive_with(more);
    QPCIDevice slot = { .bus = first->bus, .devfn = QPCI_DEVFN(5, 0) };
    uint8_t express = qpci_find_capability(&slot, PCI_CAP_ID_EXP, 0);
    g_autoptr(Host) h = host_new_in_slot(first, 0xe8000000);

    host_create_cq(h, 1, 16);
    host_create_sq(h, 1, 1, 16);
    offload(h, (Job) { READER, { 0, PAGE } });
    offload(h, (Job) { ENDLESS, .id = 1 });
    g_assert_cmpint(wait_for(h, 0, 200).state, ==, ICECLAVE_RUNNING);
    submit_wait(h, 1, 0, UINT32_MAX);
    qtest_clock_step(h->qts, 200000);
    qtest_qmp_device_del_send(h->qts, "doomed");
    qpci_config_writew(&slot, express + PCI_EXP_SLTCTL,
                       PCI_EXP_SLTCTL_PWR_OFF | PCI_EXP_SLTCTL_PWR_IND_OFF);
    qtest_qmp_eventwait(h->qts, "DEVICE_DELETED");
    g_assert_cmpint(outcome(first, (Job) { PROGRAM("") }).state, ==,
                    ICECLAVE_DONE);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    library = getenv("NQLAB_WASMTIME");
    g_assert_nonnull(library);
    assemble = dlsym(dlopen(library, RTLD_NOW), "wasmtime_wat2wasm");
    g_assert_nonnull(assemble);

    g_test_add_func("/iceclave/off", test_off);
    g_test_add_func("/iceclave/data", test_data);
    g_test_add_func("/iceclave/time", test_time);
    g_test_add_func("/iceclave/aborts", test_aborts);
    g_test_add_func("/iceclave/bad-bytes", test_bad_bytes);
    g_test_add_func("/iceclave/slow-to-compile", test_slow_to_compile);
    g_test_add_func("/iceclave/bad-parcels", test_bad_parcels);
    g_test_add_func("/iceclave/neighbours", test_neighbours);
    g_test_add_func("/iceclave/sleep", test_sleep);
    g_test_add_func("/iceclave/reset", test_reset);
    g_test_add_func("/iceclave/namespace-changes", test_namespace_changes);
    g_test_add_func("/iceclave/unplug", test_unplug);
    return g_test_run();
}
