/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The NVMe controller with its timing model, driven through its queues
 */

#include "qemu/osdep.h"
#include "qemu/timer.h"
#include "nvme-host.h"

/* A read takes 1 us to fetch and 100 us more, so reads complete in order. */
#define SIMPLE "timing=on,timing.fetch-ns=1000,timing.fetch-per-4k-ns=0," \
    "timing.read-firmware-ns=100000,timing.page-read-ns=0," \
    "timing.channel-mb-per-s=0,timing.link-mb-per-s=0"
#define READ_NS 101000

/* With the default parameters.  A program sends 16 KiB at 800 MB/s first. */
#define FETCH_NS 500
#define FIRMWARE_NS 10000
#define PROGRAM_NS (20480 + 500000)

#define FUA (NVME_RW_FUA << 16)     /* in dword 12 */

static NvmeCmd read_4k(Host *h, uint16_t cid)
{
    return (NvmeCmd) { .opcode = NVME_CMD_READ, .cid = cid, .nsid = 1,
                       .dptr.prp1 = h->data, .cdw12 = 7 };
}

static void submit_reads(Host *h, uint16_t sqid, int count)
{
    for (int cid = 0; cid < count; cid++) {
        host_submit(h, sqid, read_4k(h, cid));
    }
}

/* SQs 1 to @sqs, all on CQ 1. */
static void create_queues(Host *h, int sqs, int cq_size)
{
    g_assert_cmphex(host_create_cq(h, 1, cq_size), ==, NVME_SUCCESS);
    for (int sqid = 1; sqid <= sqs; sqid++) {
        g_assert_cmphex(host_create_sq(h, sqid, 1, 16), ==, NVME_SUCCESS);
    }
}

/* Let @ns pass, then check the SQ ids of what is in CQ 1. */
static void expect_after(Host *h, int64_t ns, const char *sqids)
{
    g_autoptr(GString) seen = g_string_new("");
    NvmeCqe cqe;

    qtest_clock_step(h->qts, ns);
    while (host_reap(h, 1, &cqe)) {
        g_assert_cmphex(cqe.status, ==, NVME_SUCCESS);
        g_string_append_printf(seen, "%d", cqe.sq_id);
    }
    host_cq_doorbell(h, 1, h->cq[1].index);
    g_assert_cmpstr(seen->str, ==, sqids);
}

/* Keep the engine busy with a read, so that what follows is queued first. */
static void occupy(Host *h, uint16_t sqid)
{
    host_submit(h, sqid, read_4k(h, 1000 + sqid));
    qtest_clock_step(h->qts, 1);
}

static void test_latency_and_data(void)
{
    g_autoptr(Host) h = host_new("timing=on");

    create_queues(h, 1, 16);
    qtest_memset(h->qts, h->data, 0xff, 4096);
    submit_reads(h, 1, 1);
    expect_after(h, 76793, "");
    expect_after(h, 1, "1");
    g_assert_cmphex(qtest_readq(h->qts, h->data + 4088), ==, 0);
    g_assert_cmpint(host_counter(h, 1, "bytes"), ==, 4096);
    g_assert_cmpint(host_counter(h, 1, "flash"), ==, 55120);
}

static void test_no_model(void)
{
    g_autoptr(Host) h = host_new("timing=off");
    NvmeCqe cqe;

    create_queues(h, 1, 16);
    submit_reads(h, 1, 1);
    for (int polls = 0; !host_reap(h, 1, &cqe); polls++) {
        g_assert_cmpint(polls, <, 100000);  /* the clock stands still */
    }
    g_assert_cmphex(host_admin(h, NVME_ADM_CMD_SET_FEATURES, NVME_ARBITRATION,
                               1).status, ==,
                    NVME_FEAT_NOT_CHANGEABLE | NVME_DNR);
}

static uint32_t get_feature(Host *h, uint8_t fid)
{
    return host_admin(h, NVME_ADM_CMD_GET_FEATURES, fid, 0).result;
}

static void test_arbitration(void)
{
    static const struct { uint32_t feature; const char *order; } cases[] = {
        { 0, "412313133" },
        { 1, "411233133" },
        { NVME_ARB_AB_NOLIMIT, "411123333" },
    };
    g_autoptr(Host) h = host_new(SIMPLE);

    create_queues(h, 4, 16);
    for (int i = 0; i < ARRAY_SIZE(cases); i++) {
        host_admin(h, NVME_ADM_CMD_SET_FEATURES, NVME_ARBITRATION,
                   cases[i].feature);
        g_assert_cmpint(get_feature(h, NVME_ARBITRATION), ==, cases[i].feature);
        occupy(h, 4);
        submit_reads(h, 1, 3);
        submit_reads(h, 2, 1);
        submit_reads(h, 3, 4);
        expect_after(h, SCALE_MS, cases[i].order);
    }
    host_reset(h);
    g_assert_cmpint(get_feature(h, NVME_ARBITRATION), ==, 0);
}

/* SQ 1 is low, 2 is high and 3 is urgent, if the host has asked for that. */
static void test_weighted(void)
{
    static const int classes[] = { 0, NVME_SQ_PRIO_LOW, NVME_SQ_PRIO_HIGH,
                                   NVME_SQ_PRIO_URGENT };
    g_autoptr(Host) h = host_new(SIMPLE
                                 ",timing.arbitration=weighted-round-robin");

    g_assert_cmpint(NVME_CAP_AMS(qpci_io_readq(h->dev, h->bar, 0)), ==, 1);
    for (int weighted = 0; weighted <= 1; weighted++) {
        h->weighted = weighted;
        h->flags = 0;
        host_reset(h);
        create_queues(h, 0, 16);
        for (int sqid = 1; sqid <= 3; sqid++) {
            h->flags = classes[sqid] << 1;
            host_create_sq(h, sqid, 1, 16);
        }
        host_admin(h, NVME_ADM_CMD_SET_FEATURES, NVME_ARBITRATION, 1 << 24);
        occupy(h, 3);
        submit_reads(h, 1, 2);
        submit_reads(h, 2, 4);
        submit_reads(h, 3, 2);
        expect_after(h, SCALE_MS, weighted ? "333221221" : "312312322");
    }
}

/* Four completions or 200 us, whichever comes first. */
static void test_coalescing(void)
{
    g_autoptr(Host) h = host_new(SIMPLE);

    h->flags = NVME_CQ_IEN;
    create_queues(h, 1, 16);
    host_admin(h, NVME_ADM_CMD_SET_FEATURES, NVME_INTERRUPT_COALESCING,
               2 << 8 | 3);
    submit_reads(h, 1, 5);
    qtest_clock_step(h->qts, READ_NS + 2999);
    g_assert_cmpint(host_drive_counter(h, "interrupts"), ==, 0);
    qtest_clock_step(h->qts, 1 + 1000 + 199999);
    g_assert_cmpint(host_drive_counter(h, "interrupts"), ==, 1);
    expect_after(h, 1, "11111");
    g_assert_cmpint(host_drive_counter(h, "interrupts"), ==, 2);

    host_admin(h, NVME_ADM_CMD_SET_FEATURES, NVME_INTERRUPT_VECTOR_CONF,
               NVME_INTVC_NOCOALESCING);
    submit_reads(h, 1, 2);
    expect_after(h, READ_NS + 1000, "11");
    g_assert_cmpint(host_drive_counter(h, "interrupts"), ==, 4);
}

static void test_back_pressure(void)
{
    g_autoptr(Host) h = host_new(SIMPLE ",timing.command-slots=2");
    NvmeCqe cqe;

    create_queues(h, 1, 16);
    submit_reads(h, 1, 4);
    qtest_clock_step(h->qts, READ_NS);
    g_assert_true(host_reap(h, 1, &cqe));
    g_assert_cmpint(cqe.sq_head, ==, 2);
    expect_after(h, READ_NS - 1, "1");
    expect_after(h, 1001, "11");
    g_assert_cmpint(host_counter(h, 1, "queue"), ==,
                    0 + 1000 + READ_NS + READ_NS + 1000);
}

static void test_shared_cq(void)
{
    g_autoptr(Host) h = host_new(SIMPLE ",max_ioqpairs=128,max_iocqs=2");

    g_assert_cmphex(get_feature(h, NVME_NUMBER_OF_QUEUES), ==, 1 << 16 | 127);
    g_assert_cmphex(host_create_cq(h, 3, 16), ==, NVME_INVALID_QID | NVME_DNR);
    g_assert_cmphex(host_create_cq(h, 2, 256), ==, NVME_SUCCESS);
    for (int sqid = 1; sqid <= 128; sqid++) {
        g_assert_cmphex(host_create_sq(h, sqid, 2, 2), ==, NVME_SUCCESS);
    }
    occupy(h, 1);
    for (int sqid = 128; sqid > 1; sqid--) {
        host_submit(h, sqid, read_4k(h, 1000 + sqid));
    }
    for (int sqid = 1; sqid <= 128; sqid++) {
        NvmeCqe cqe = host_wait(h, 2);

        g_assert_cmpint(cqe.sq_id, ==, sqid);
        g_assert_cmpint(cqe.cid, ==, 1000 + sqid);
    }
    g_assert_cmpint(host_counter(h, 128, "cq"), ==, 2);
}

static void test_full_cq(void)
{
    g_autoptr(Host) h = host_new(SIMPLE);

    create_queues(h, 2, 3);
    submit_reads(h, 1, 3);
    submit_reads(h, 2, 2);
    expect_after(h, SCALE_MS, "12");
    expect_after(h, 1, "12");
    expect_after(h, 1, "1");
    expect_after(h, SCALE_MS, "");
    g_assert_cmpint(host_counter(h, 2, "completion"), ==,
                    SCALE_MS - (READ_NS + 3000));
}

/* Leaves a command in the CQ, one held back by it, two in flash, two queued. */
static Host *host_with_commands_everywhere(void)
{
    Host *h = host_new(SIMPLE ",timing.command-slots=3");

    create_queues(h, 1, 2);
    submit_reads(h, 1, 6);
    qtest_clock_step(h->qts, READ_NS + 1500);
    return h;
}

/* Nothing old completes, and all three slots have come back. */
static void expect_clean_start(Host *h)
{
    create_queues(h, 1, 16);
    expect_after(h, SCALE_MS, "");
    submit_reads(h, 1, 3);
    expect_after(h, READ_NS + 2000, "111");
    g_assert_cmpint(host_counter(h, 1, "reads"), ==, 1 + 3);
}

static void test_reset_in_flight(void)
{
    g_autoptr(Host) h = host_with_commands_everywhere();

    host_reset(h);
    expect_clean_start(h);
}

static void test_delete_in_flight(void)
{
    g_autoptr(Host) h = host_with_commands_everywhere();

    g_assert_cmphex(host_admin(h, NVME_ADM_CMD_DELETE_SQ, 1, 0).status, ==, 0);
    g_assert_cmphex(host_admin(h, NVME_ADM_CMD_DELETE_CQ, 1, 0).status, ==, 0);
    expect_clean_start(h);
}

static void test_invalid_doorbells(void)
{
    static const struct { bool cq; int qid, value, info; } rings[] = {
        { false, 1, 16, NVME_AER_INFO_ERR_INVALID_DB_VALUE },
        { true, 1, 16, NVME_AER_INFO_ERR_INVALID_DB_VALUE },
        { false, 2, 1, NVME_AER_INFO_ERR_INVALID_DB_REGISTER },
        { true, 200, 1, NVME_AER_INFO_ERR_INVALID_DB_REGISTER },
    };
    g_autoptr(Host) h = host_new(SIMPLE);

    for (int i = 0; i < ARRAY_SIZE(rings); i++) {
        host_reset(h);
        create_queues(h, 1, 16);
        host_submit(h, 0, (NvmeCmd) { .opcode = NVME_ADM_CMD_ASYNC_EV_REQ });
        qtest_clock_step(h->qts, SCALE_MS);

        (rings[i].cq ? host_cq_doorbell : host_sq_doorbell)(h, rings[i].qid,
                                                            rings[i].value);
        g_assert_cmphex(host_wait(h, 0).result >> 8 & 0xff, ==, rings[i].info);
        submit_reads(h, 1, 1);
        expect_after(h, SCALE_MS, "1");
    }
}

static void test_tail_moves_back(void)
{
    g_autoptr(Host) h = host_new(SIMPLE);

    create_queues(h, 2, 16);
    occupy(h, 2);
    submit_reads(h, 1, 3);
    host_sq_doorbell(h, 1, 0);
    expect_after(h, SCALE_MS, "2");
    host_sq_doorbell(h, 1, 2);
    expect_after(h, SCALE_MS, "11");
}

static void test_failed_command(void)
{
    g_autoptr(Host) h = host_new(SIMPLE);
    NvmeCmd huge = read_4k(h, 0);

    create_queues(h, 1, 16);
    huge.cdw12 = 0xffff;
    host_submit(h, 1, huge);
    g_assert_cmphex(host_wait(h, 1).status, ==, NVME_INVALID_FIELD | NVME_DNR);
    g_assert_cmpint(host_counter(h, 1, "others"), ==, 1);
    g_assert_cmpint(host_counter(h, 1, "bytes"), ==, 0);
}

/* Zeroes read into the registers would disable the controller mid-command. */
static void test_dma_to_registers(void)
{
    g_autoptr(Host) h = host_new(SIMPLE);
    NvmeCmd cmd = read_4k(h, 0);

    create_queues(h, 1, 16);
    cmd.dptr.prp1 = h->bar.addr - 512;
    cmd.dptr.prp2 = h->bar.addr;
    host_submit(h, 1, cmd);
    g_assert_cmphex(host_wait(h, 1).status, !=, NVME_SUCCESS);
    submit_reads(h, 1, 1);
    expect_after(h, SCALE_MS, "1");
}

/* Upstream would wait for ever for a bounce buffer that it has leaked. */
static void test_dma_to_nowhere(void)
{
    g_autoptr(Host) h = host_new(SIMPLE);
    NvmeCmd cmd = read_4k(h, 0);

    create_queues(h, 1, 16);
    qtest_writeq(h->qts, h->data, 1ULL << 38);
    qtest_writeq(h->qts, h->data + 8, 1ULL << 39);
    cmd.opcode = NVME_CMD_WRITE;
    cmd.cdw12 = 15;
    cmd.dptr.prp1 = h->data + 3996;
    cmd.dptr.prp2 = h->data;
    host_submit(h, 1, cmd);
    g_assert_cmphex(host_wait(h, 1).status, ==,
                    NVME_DATA_TRAS_ERROR | NVME_DNR);
}

/* Submit @cmd for namespace 1, and check that it takes exactly @ns. */
static void expect_time(Host *h, NvmeCmd cmd, int64_t ns)
{
    cmd.nsid = 1;
    cmd.dptr.prp1 = h->data;
    host_submit(h, 1, cmd);
    expect_after(h, ns - 1, "");
    expect_after(h, 1, "1");
}

/* The core clears a byte each nanosecond. */
static void test_unmap_time(void)
{
    const NvmeDsmRange ranges[] = {
        { .slba = 0, .nlb = 8 },
        { .slba = 4096, .nlb = 2048 },
        { .slba = 100, .nlb = 24 },
        { .slba = 1ULL << 40, .nlb = 8 },
    };
    NvmeCmd zeroes = { .opcode = NVME_CMD_WRITE_ZEROES, .cdw12 = 127 };
    g_autoptr(Host) h = host_new("timing=on,timing.unmap-ns=30000,"
                                 "timing.unmap-mb-per-s=1000");
    NvmeCmd dsm = { .opcode = NVME_CMD_DSM, .nsid = 1, .dptr.prp1 = h->data,
                    .cdw10 = 2, .cdw11 = NVME_DSMGMT_AD };

    create_queues(h, 1, 16);
    qtest_memwrite(h->qts, h->data, ranges, sizeof(ranges));
    expect_time(h, dsm, FETCH_NS + 30000 + (8 + 2048 + 24) * 512);
    expect_time(h, zeroes, FETCH_NS + 30000 + 128 * 512);

    /* The next command does not pay for the ranges of one that has failed. */
    dsm.cdw10 = 3;
    host_submit(h, 1, dsm);
    g_assert_cmphex(host_wait(h, 1).status, ==, NVME_LBA_RANGE | NVME_DNR);
    expect_time(h, zeroes, FETCH_NS + 30000 + 128 * 512);

    /* Without the attribute, the ranges are only hints. */
    dsm.cdw11 = 0;
    expect_time(h, dsm, FETCH_NS + FIRMWARE_NS);
}

/* Half a page from each of two channels, to one whole page. */
static NvmeCmd copy_page(Host *h)
{
    const NvmeCopySourceRangeFormat0_2 ranges[] = {
        { .slba = 0, .nlb = 15 }, { .slba = 32, .nlb = 15 },
    };

    qtest_memwrite(h->qts, h->data, ranges, sizeof(ranges));
    return (NvmeCmd) { .opcode = NVME_CMD_COPY, .nsid = 1, .dptr.prp1 = h->data,
                       .cdw10 = 2048, .cdw12 = 1 };
}

static void test_timed_copy(void)
{
    const int64_t ns = FETCH_NS + 4 * 150 + FIRMWARE_NS + 50000 + 10240;
    g_autoptr(Host) h = host_new("timing=on,timing.timed-copy=on");
    NvmeCmd copy = copy_page(h);

    create_queues(h, 1, 16);
    expect_time(h, copy, ns);
    g_assert_cmpint(host_drive_counter(h, "cache-read-misses"), ==, 4);
    g_assert_cmpint(host_drive_counter(h, "flash-bytes-written"), ==, 16384);

    qtest_clock_step(h->qts, PROGRAM_NS);
    copy.cdw12 |= FUA;
    expect_time(h, copy, ns + PROGRAM_NS);

    /* It is neither a read nor a write of the host's. */
    g_assert_cmpint(host_counter(h, 1, "others"), ==, 2);
    g_assert_cmpint(host_counter(h, 1, "small"), ==, 0);
    g_assert_cmpint(host_counter(h, 1, "bytes"), ==, 0);

    /* A copy that a reset has cut off runs on, and completes to nobody. */
    host_submit(h, 1, copy);
    qtest_clock_step(h->qts, 1);
    host_reset(h);
    create_queues(h, 1, 16);
    expect_after(h, SCALE_MS, "");
    g_assert_cmpint(host_drive_counter(h, "flash-bytes-written"), ==,
                    3 * 16384);
    g_assert_cmpint(host_counter(h, 1, "in-flight"), ==, 0);
}

static void test_untimed_copy(void)
{
    g_autoptr(Host) h = host_new("timing=on");

    create_queues(h, 1, 16);
    expect_time(h, copy_page(h), FETCH_NS + FIRMWARE_NS);
    g_assert_cmpint(host_drive_counter(h, "cache-read-misses"), ==, 0);
    g_assert_cmpint(host_drive_counter(h, "flash-bytes-written"), ==, 0);
}

static void test_power_loss_protection(void)
{
    const int64_t write_ns = FETCH_NS + 150 + FIRMWARE_NS + 1024;
    const NvmeCmd write = { .opcode = NVME_CMD_WRITE, .cdw12 = 7 };
    const NvmeCmd fua = { .opcode = NVME_CMD_WRITE, .cdw12 = 7 | FUA };
    const NvmeCmd flush = { .opcode = NVME_CMD_FLUSH };

    for (int protected = 0; protected <= 1; protected++) {
        g_autoptr(Host) h = host_new(protected ?
            "timing=on,timing.power-loss-protection=on" : "timing=on");

        create_queues(h, 1, 16);
        expect_time(h, fua, write_ns + (protected ? 0 : PROGRAM_NS));
        expect_time(h, write, write_ns);
        expect_time(h, flush,
                    FETCH_NS + (protected ? 0 : FIRMWARE_NS + PROGRAM_NS));
        g_assert_cmpint(host_drive_counter(h, "flash-bytes-written"), ==,
                        protected ? 0 : 2 * 16384);
    }
}

static uint16_t read_at(Host *h, uint32_t lba)
{
    NvmeCmd cmd = read_4k(h, 0);

    cmd.cdw10 = lba;
    host_submit(h, 1, cmd);
    return host_wait(h, 1).status;
}

static void test_media_error(void)
{
    const uint16_t failed = NVME_UNRECOVERED_READ | NVME_MORE | NVME_DNR;
    g_autoptr(Host) h = host_new(SIMPLE);

    create_queues(h, 1, 16);
    host_inject(h, "[{'kind': 'media-error', 'lba': 100, 'blocks': 2,"
                   "  'duration-ns': 1000000}]");
    g_assert_cmphex(read_at(h, 92), ==, NVME_SUCCESS);
    g_assert_cmphex(read_at(h, 93), ==, failed);
    g_assert_cmphex(read_at(h, 101), ==, failed);
    g_assert_cmphex(read_at(h, 102), ==, NVME_SUCCESS);
    qtest_clock_step(h->qts, SCALE_MS);
    g_assert_cmphex(read_at(h, 100), ==, NVME_SUCCESS);
    g_assert_cmpint(host_drive_counter(h, "media-errors"), ==, 2);
}

static void test_latency_spike(void)
{
    g_autoptr(Host) h = host_new(SIMPLE);

    create_queues(h, 1, 16);
    host_inject(h, "[{'kind': 'latency-spike', 'delay-ns': 5000,"
                   "  'duration-ns': 50000},"
                   " {'kind': 'latency-spike', 'delay-ns': 300,"
                   "  'duration-ns': 10}]");
    submit_reads(h, 1, 1);
    expect_after(h, READ_NS + 5299, "");
    expect_after(h, 1, "1");
    submit_reads(h, 1, 1);
    expect_after(h, READ_NS, "1");
}

static void test_lost_completion(void)
{
    g_autoptr(Host) h = host_new(SIMPLE ",timing.command-slots=1");

    create_queues(h, 2, 16);
    host_inject(h, "[{'kind': 'lost-completion', 'sq': 2}]");
    submit_reads(h, 1, 2);
    submit_reads(h, 2, 2);
    expect_after(h, SCALE_MS, "112");
    host_reset(h);
}

static void test_fatal_status(void)
{
    g_autoptr(Host) h = host_new(SIMPLE ",timing.command-slots=3");

    create_queues(h, 1, 16);
    submit_reads(h, 1, 1);
    expect_after(h, READ_NS, "1");
    submit_reads(h, 1, 5);
    host_inject(h, "[{'kind': 'fatal-status'}]");
    expect_after(h, SCALE_MS, "");
    g_assert_true(qpci_io_readl(h->dev, h->bar, NVME_REG_CSTS) &
                  NVME_CSTS_FAILED);
    host_reset(h);
    expect_clean_start(h);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/nvme/latency-and-data", test_latency_and_data);
    g_test_add_func("/nvme/no-model", test_no_model);
    g_test_add_func("/nvme/arbitration", test_arbitration);
    g_test_add_func("/nvme/back-pressure", test_back_pressure);
    g_test_add_func("/nvme/shared-cq", test_shared_cq);
    g_test_add_func("/nvme/full-cq", test_full_cq);
    g_test_add_func("/nvme/reset-in-flight", test_reset_in_flight);
    g_test_add_func("/nvme/delete-in-flight", test_delete_in_flight);
    g_test_add_func("/nvme/invalid-doorbells", test_invalid_doorbells);
    g_test_add_func("/nvme/tail-moves-back", test_tail_moves_back);
    g_test_add_func("/nvme/failed-command", test_failed_command);
    g_test_add_func("/nvme/dma-to-registers", test_dma_to_registers);
    g_test_add_func("/nvme/dma-to-nowhere", test_dma_to_nowhere);
    g_test_add_func("/nvme/weighted", test_weighted);
    g_test_add_func("/nvme/coalescing", test_coalescing);
    g_test_add_func("/nvme/unmap-time", test_unmap_time);
    g_test_add_func("/nvme/timed-copy", test_timed_copy);
    g_test_add_func("/nvme/untimed-copy", test_untimed_copy);
    g_test_add_func("/nvme/power-loss-protection", test_power_loss_protection);
    g_test_add_func("/nvme/fault/media-error", test_media_error);
    g_test_add_func("/nvme/fault/latency-spike", test_latency_spike);
    g_test_add_func("/nvme/fault/lost-completion", test_lost_completion);
    g_test_add_func("/nvme/fault/fatal-status", test_fatal_status);
    return g_test_run();
}
