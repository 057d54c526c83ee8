/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The modelled drive's layouts: paths, functions, zones, placement, protection,
 * and a state that outlives QEMU
 *
 * Blocks have 4096 bytes, and the model has its default parameters.
 */

#include "qemu/osdep.h"
#include "hw/pci/pci_regs.h"
#include "qemu/timer.h"
#include "qemu/units.h"
#include "qobject/qdict.h"
#include "qobject/qlist.h"
#include "nvme-commands.h"

#define BLOCK 4096
#define ALL NVME_NSID_BROADCAST
#define NS_MANAGEMENT 0x0d
#define OCP_LOG 0xc0

#define SUBSYS "-device nvme-subsys,id=drive"
#define FIRST " -device nvme,id=nvme0,addr=4,serial=test,subsys=drive,timing=on"
#define SLOT " -global ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off" \
             " -device nvme-slot,id=slot1,addr=5"
#define NULL_DISK(name) " -blockdev null-co,read-zeroes=on,node-name=" name
#define NS(name) " -device nvme-ns,bus=nvme0,logical_block_size=4096," \
                 "physical_block_size=4096,drive=" name

#define NVME0 "/machine/peripheral/nvme0"
#define NVME1 "/machine/peripheral/nvme1"

/* Where the tests put what a firmware would. */
#define ECAM 0xb0000000
#define FURTHER_BARS 0xe8000000
#define PM_PORTS 0x600

/* In dword 12 of a read or a write. */
#define CHECK_GUARD (NVME_RW_PRINFO_PRCHK_GUARD << 16)
#define CHECK_REFERENCE (NVME_RW_PRINFO_PRCHK_REF << 16)
#define PRACT (NVME_RW_PRINFO_PRACT << 16)
#define PLACED (NVME_DIRECTIVE_DATA_PLACEMENT << 20)

#define assert_status(cqe, expected) g_assert_cmphex((cqe).status, ==, expected)
#define assert_ok(cqe) assert_status(cqe, NVME_SUCCESS)

static char *directory, *image, *state;

static Host *with_queues(Host *h)
{
    g_assert_cmphex(host_create_cq(h, 1, 16), ==, NVME_SUCCESS);
    g_assert_cmphex(host_create_sq(h, 1, 1, 16), ==, NVME_SUCCESS);
    return h;
}

/* Also makes the node "file", which keeps the data of the last image. */
static Host *start(const char *devices)
{
    g_autofree char *all = g_strdup_printf(
        "-blockdev file,node-name=file,discard=unmap,filename=%s %s", image,
        devices);

    return with_queues(host_new_with(all));
}

static void new_image(off_t size)
{
    g_assert_true(g_file_set_contents(image, "", 0, NULL));
    g_assert_no_errno(truncate(image, size));
}

static void assert_refused(const char *devices, const char *message)
{
    g_autofree char *errors = NULL, *command = g_strdup_printf(
        "timeout 20 %s -machine q35 -accel qtest -nodefaults -display none "
        "-bios %s -global apic.vapic=off %s", getenv("QTEST_QEMU_BINARY"),
        image, devices);
    int status;

    new_image(64 * KiB);
    g_assert_true(g_spawn_command_line_sync(command, NULL, &errors, &status,
                                            NULL));
    if (!strstr(errors, message)) {
        g_error("expected '%s' in '%s'", message, errors);
    }
    g_assert_cmpint(WEXITSTATUS(status), ==, 1);
}

/* One block.  The reference tag is its number. */
static NvmeCqe io(Host *h, uint8_t opcode, uint32_t nsid, uint64_t lba,
                  uint32_t flags)
{
    return run(h, 1, (NvmeCmd) { .opcode = opcode, .nsid = nsid, .cdw10 = lba,
                                 .cdw11 = lba >> 32, .cdw12 = flags,
                                 .cdw14 = lba });
}

static void write_byte(Host *h, uint32_t nsid, uint64_t lba, uint8_t byte)
{
    qtest_memset(h->qts, h->data, byte, BLOCK);
    assert_ok(io(h, NVME_CMD_WRITE, nsid, lba, 0));
}

static uint8_t read_byte(Host *h, uint32_t nsid, uint64_t lba)
{
    qtest_memset(h->qts, h->data, 0xee, BLOCK);
    assert_ok(io(h, NVME_CMD_READ, nsid, lba, 0));
    return qtest_readb(h->qts, h->data);
}

static void get_log(Host *h, uint8_t id, void *page, size_t size)
{
    assert_ok(admin(h, NVME_ADM_CMD_GET_LOG_PAGE, ALL,
                    (size / 4 - 1) << 16 | id, 1 << 16));
    qtest_memread(h->qts, h->data, page, size);
}

static NvmeSmartLog smart(Host *h)
{
    NvmeSmartLog page;

    get_log(h, NVME_LOG_SMART_INFO, &page, sizeof(page));
    return page;
}

static uint64_t blocks_of(Host *h, uint32_t nsid)
{
    assert_ok(admin(h, NVME_ADM_CMD_IDENTIFY, nsid, NVME_ID_CNS_NS, 0));
    return qtest_readq(h->qts, h->data);
}

static void attach(Host *h, uint32_t nsid, uint16_t controller)
{
    qtest_writel(h->qts, h->data, controller << 16 | 1);
    assert_ok(admin(h, NVME_ADM_CMD_NS_ATTACHMENT, nsid, 0, 0));
}

static NvmeCqe create(Host *h, uint64_t blocks, uint16_t handles)
{
    NvmeIdNs id = { .nsze = blocks, .ncap = blocks, .flbas = 4 };

    qtest_memwrite(h->qts, h->data, &id, sizeof(id));
    qtest_writew(h->qts, h->data + 392, handles);
    qtest_writew(h->qts, h->data + 512, 3);
    return admin(h, NS_MANAGEMENT, 0, 0, 0);
}

static void strike(Host *h, const char *controller, const char *kind)
{
    qtest_qmp_assert_success(h->qts,
        "{'execute': 'qom-set', 'arguments':"
        " {'path': %s, 'property': 'faults', 'value': [{'kind': %s}]}}",
        controller, kind);
    qtest_clock_step(h->qts, 1);
}

/* The second path is in a slot, and its SQ 1 is the fifth of the drive. */
#define TWO_PATHS SUBSYS FIRST ",max_ioqpairs=4,timing.capacity=1G" \
    SLOT \
    " -device nvme,id=nvme1,bus=slot1,serial=test,subsys=drive,timing=on" \
    NS("file")

static Host *second_path(Host *h)
{
    return with_queues(host_new_in_slot(h, FURTHER_BARS));
}

static void test_paths_share_the_drive(void)
{
    g_autoptr(Host) a = (new_image(16 * MiB), start(TWO_PATHS));
    g_autoptr(Host) b = second_path(a);

    write_byte(a, 1, 7, 'a');
    g_assert_cmpint(read_byte(b, 1, 7), ==, 'a');
    g_assert_cmpint(host_drive_counter(a, "cache-read-hits"), ==, 1);
    g_assert_cmpint(host_counter(a, 1, "writes"), ==, 1);
    g_assert_cmpint(host_counter(a, 1, "reads"), ==, 0);
    g_assert_cmpint(host_counter(a, 5, "reads"), ==, 1);
    g_assert_cmpint(host_counter(a, 5, "controller"), ==, 1);
    g_assert_cmpint(host_counter(a, 5, "sq"), ==, 1);
    g_assert_cmpint(smart(b).host_write_commands[0], ==, 1);

    assert_ok(io(b, NVME_CMD_WRITE_UNCOR, 1, 9, 0));
    assert_status(io(a, NVME_CMD_READ, 1, 9, 0),
                  NVME_UNRECOVERED_READ | NVME_MORE | NVME_DNR);

    assert_ok(create(b, 256, 0));
    assert_ok(admin(a, NVME_ADM_CMD_IDENTIFY, 0, NVME_ID_CNS_CTRL, 0));
    g_assert_cmpint(qtest_readq(a->qts,
                                a->data + offsetof(NvmeIdCtrl, unvmcap)),
                    ==, GiB - 17 * MiB);
}

static void test_reset_of_one_path(void)
{
    g_autoptr(Host) a = (new_image(16 * MiB), start(TWO_PATHS));
    g_autoptr(Host) b = second_path(a);
    NvmeCmd read = { .opcode = NVME_CMD_READ, .nsid = 1, .dptr.prp1 = a->data };

    assert_ok(host_admin(a, NVME_ADM_CMD_SET_FEATURES, NVME_ARBITRATION, 3));
    host_submit(a, 1, read);
    host_submit(b, 1, read);
    qtest_clock_step(a->qts, 10 * SCALE_US);
    host_reset(b);
    assert_ok(host_wait(a, 1));
    g_assert_cmpint(host_admin(b, NVME_ADM_CMD_GET_FEATURES, NVME_ARBITRATION,
                               0).result, ==, 3);
    host_reset(a);
    g_assert_cmpint(host_admin(b, NVME_ADM_CMD_GET_FEATURES, NVME_ARBITRATION,
                               0).result, ==, 0);
}

static void test_losing_a_path_loses_no_data(void)
{
    g_autoptr(Host) a = (new_image(16 * MiB), start(TWO_PATHS));
    g_autoptr(Host) b = second_path(a);

    /* One block does not fill a row, so it stays in the cache. */
    write_byte(b, 1, 7, 'b');
    strike(a, NVME1, "unplug");
    g_assert_cmpint(qpci_config_readw(b->dev, PCI_VENDOR_ID), ==, 0xffff);
    g_assert_cmpint(read_byte(a, 1, 7), ==, 'b');
    g_assert_cmpint(smart(a).unsafe_shutdowns[0], ==, 0);
}

/* Two private SQs, and two for each function. */
#define TWO_FUNCTIONS SUBSYS FIRST ",sriov_max_vfs=2,sriov_vq_flexible=6," \
    "sriov_vi_flexible=6,max_ioqpairs=8,msix_qsize=9," \
    "timing.isolation=zoned-ftl" NULL_DISK("one") NULL_DISK("two") \
    NS("one") ",shared=off,detached=on" NS("two") ",shared=off,detached=on"

#define SRIOV (ECAM + (QPCI_DEVFN(4, 0) << 12) + 0x120)
#define VF_BAR_SIZE (16 * KiB)

static void enable_functions(Host *pf)
{
    QPCIDevice host_bridge = { .bus = pf->bus };

    qpci_config_writel(&host_bridge, 0x60, ECAM | 1);
    qtest_writel(pf->qts, SRIOV + PCI_SRIOV_BAR, FURTHER_BARS);
    qtest_writew(pf->qts, SRIOV + PCI_SRIOV_NUM_VF, 2);
    qtest_writew(pf->qts, SRIOV + PCI_SRIOV_CTRL,
                 PCI_SRIOV_CTRL_VFE | PCI_SRIOV_CTRL_MSE);
}

static NvmeCqe manage(Host *pf, uint16_t controller, uint8_t action,
                      uint8_t resource, uint16_t count)
{
    return host_admin(pf, NVME_ADM_CMD_VIRT_MNGMT,
                      controller << 16 | resource << 8 | action, count);
}

static Host *function(Host *pf, int number)
{
    assert_ok(manage(pf, number, NVME_VIRT_MNGMT_ACTION_SEC_ASSIGN,
                     NVME_VIRT_RES_QUEUE, 3));
    assert_ok(manage(pf, number, NVME_VIRT_MNGMT_ACTION_SEC_ASSIGN,
                     NVME_VIRT_RES_INTERRUPT, 3));
    assert_ok(manage(pf, number, NVME_VIRT_MNGMT_ACTION_SEC_ONLINE, 0, 0));
    return with_queues(host_new_beside(pf, QPCI_DEVFN(4, number), FURTHER_BARS +
                                       (number - 1) * VF_BAR_SIZE));
}

static int64_t ftl_figure(Host *h, int index, const char *name)
{
    g_autoptr(QDict) counters = qtest_qmp_assert_success_ref(h->qts,
        "{'execute': 'qom-get', 'arguments':"
        " {'path': %s, 'property': 'counters'}}", NVME0);
    const QListEntry *entry = qlist_first(qdict_get_qlist(counters, "ftls"));

    while (index--) {
        entry = qlist_next(entry);
    }
    return qdict_get_int(qobject_to(QDict, qlist_entry_obj(entry)), name);
}

static void test_functions(void)
{
    g_autoptr(Host) pf = start(TWO_FUNCTIONS);
    g_autoptr(Host) one = (enable_functions(pf), function(pf, 1));
    g_autoptr(Host) two = function(pf, 2);

    attach(pf, 1, 1);
    attach(pf, 2, 2);
    write_byte(two, 2, 0, 'x');
    assert_status(io(one, NVME_CMD_READ, 2, 0, 0),
                  NVME_INVALID_FIELD | NVME_DNR);
    g_assert_cmpint(host_counter(pf, 5, "controller"), ==, 2);
    g_assert_cmpint(host_counter(pf, 5, "writes"), ==, 1);
    g_assert_cmpint(ftl_figure(pf, 0, "host-bytes-written"), ==, 0);
    g_assert_cmpint(ftl_figure(pf, 1, "host-bytes-written"), ==, BLOCK);

    /* No function reaches the namespaces or the places of another. */
    assert_status(admin(one, NS_MANAGEMENT, 2, 1, 0),
                  NVME_INVALID_OPCODE | NVME_DNR);
    assert_status(admin(one, NVME_ADM_CMD_NS_ATTACHMENT, 2, 0, 0),
                  NVME_INVALID_OPCODE | NVME_DNR);
    g_assert_cmphex(host_create_sq(one, 3, 1, 16), ==,
                    NVME_INVALID_QID | NVME_DNR);
    assert_status(manage(pf, 0, NVME_VIRT_MNGMT_ACTION_PRM_ALLOC,
                         NVME_VIRT_RES_QUEUE, 1),
                  NVME_INVALID_NUM_RESOURCES | NVME_DNR);

    strike(pf, NVME0, "fatal-status");
    g_assert_true(qpci_io_readl(one->dev, one->bar, NVME_REG_CSTS) &
                  NVME_CSTS_FAILED);
}

static void test_functions_go_under_load(void)
{
    g_autoptr(Host) pf = start(TWO_FUNCTIONS);

    attach(pf, 1, 1);
    for (int way = 0; way < 4; way++) {
        g_autoptr(Host) vf = (enable_functions(pf), function(pf, 1));
        uint8_t express = qpci_find_capability(vf->dev, PCI_CAP_ID_EXP, 0);

        read_byte(vf, 1, 0);
        for (int lba = 0; lba < 8; lba++) {
            host_submit(vf, 1, (NvmeCmd) { .opcode = NVME_CMD_READ, .nsid = 1,
                                           .dptr.prp1 = vf->data,
                                           .cdw10 = lba });
        }
        qtest_clock_step(pf->qts, 3 * SCALE_US);
        g_assert_cmpint(host_counter(pf, 3, "in-flight"), >, 0);
        g_assert_cmpint(host_counter(pf, 3, "waiting"), >, 0);
        if (way == 0) {
            qpci_config_writew(vf->dev, express + PCI_EXP_DEVCTL,
                               PCI_EXP_DEVCTL_BCR_FLR);
        } else if (way == 1) {
            assert_ok(manage(pf, 1, NVME_VIRT_MNGMT_ACTION_SEC_OFFLINE, 0, 0));
        } else if (way == 2) {
            host_reset(pf);
        } else {
            qtest_writew(pf->qts, SRIOV + PCI_SRIOV_CTRL, 0);
        }
        qtest_clock_step(pf->qts, SCALE_MS);
        g_assert_cmpint(host_counter(pf, 3, "in-flight"), ==, 0);
        g_assert_cmpint(host_counter(pf, 3, "waiting"), ==, 0);
        qtest_writew(pf->qts, SRIOV + PCI_SRIOV_CTRL, 0);
    }
}

/* An interrupt of @h writes @value to a word of configuration space. */
static void interrupt_at(Host *h, int devfn, uint8_t offset, uint16_t value)
{
    QPCIDevice host_bridge = { .bus = h->bus };
    uint8_t msix = qpci_find_capability(h->dev, PCI_CAP_ID_MSIX, 0);
    uint32_t table = qpci_config_readl(h->dev, msix + PCI_MSIX_TABLE);

    qpci_config_writel(&host_bridge, 0x60, ECAM | 1);
    qpci_io_writel(h->dev, h->bar, table + PCI_MSIX_ENTRY_LOWER_ADDR,
                   ECAM + (devfn << 12) + (offset & ~3));
    qpci_io_writel(h->dev, h->bar, table + PCI_MSIX_ENTRY_DATA,
                   value << offset % 4 * 8);
    qpci_io_writel(h->dev, h->bar, table + PCI_MSIX_ENTRY_VECTOR_CTRL, 0);
    qpci_config_writew(h->dev, msix + PCI_MSIX_FLAGS, PCI_MSIX_FLAGS_ENABLE);

    assert_ok(admin(h, NVME_ADM_CMD_DELETE_SQ, 0, 1, 0));
    g_assert_cmphex(qpci_io_readl(h->dev, h->bar, NVME_REG_CSTS), ==,
                    NVME_CSTS_READY);
    g_assert_cmphex(host_create_sq(h, 1, 1, 16), ==, NVME_SUCCESS);
}

static void test_dma_cannot_reset(void)
{
    g_autoptr(Host) a = (new_image(16 * MiB), start(TWO_PATHS));
    g_autoptr(Host) b = second_path(a);
    QPCIDevice slot = { .bus = a->bus, .devfn = QPCI_DEVFN(5, 0) };
    uint8_t own = qpci_find_capability(b->dev, PCI_CAP_ID_EXP, 0);
    uint8_t slots = qpci_find_capability(&slot, PCI_CAP_ID_EXP, 0);
    uint32_t line = ECAM + (slot.devfn << 12) + PCI_INTERRUPT_LINE;

    interrupt_at(b, b->dev->devfn, own + PCI_EXP_DEVCTL,
                 PCI_EXP_DEVCTL_BCR_FLR);
    interrupt_at(b, slot.devfn, slots + PCI_EXP_SLTCTL, PCI_EXP_SLTCTL_PWR_OFF);
    interrupt_at(b, slot.devfn, PCI_BRIDGE_CONTROL, PCI_BRIDGE_CTL_BUS_RESET);

    /* The CPU still gets there. */
    qtest_writeb(a->qts, line, 7);
    g_assert_cmpint(qtest_readb(a->qts, line), ==, 7);

    /* A CQ there cannot be written, which is fatal to its controller. */
    host_submit(a, 0, (NvmeCmd) { .opcode = NVME_ADM_CMD_CREATE_CQ,
                                  .dptr.prp1 = ECAM + (a->dev->devfn << 12),
                                  .cdw10 = 15 << 16 | 2, .cdw11 = NVME_CQ_PC });
    assert_ok(host_wait(a, 0));
    g_assert_cmphex(host_create_sq(a, 2, 2, 16), ==, NVME_SUCCESS);
    host_submit(a, 2, (NvmeCmd) { .opcode = NVME_CMD_FLUSH, .nsid = 1 });
    qtest_clock_step(a->qts, SCALE_MS);
    g_assert_true(qpci_io_readl(a->dev, a->bar, NVME_REG_CSTS) &
                  NVME_CSTS_FAILED);
}

/* nvme0 is the second path here, and has no counters until it is the first. */
static void test_owner_is_destroyed(void)
{
    g_autoptr(Host) h = start(
        SUBSYS SLOT " -device nvme,id=owner,bus=slot1,serial=test,subsys=drive,"
        "timing=on,sriov_max_vfs=2,sriov_vq_flexible=6,sriov_vi_flexible=6"
        FIRST NULL_DISK("disk") NS("disk"));
    QPCIDevice slot = { .bus = h->bus, .devfn = QPCI_DEVFN(5, 0) };
    uint8_t express = qpci_find_capability(&slot, PCI_CAP_ID_EXP, 0);

    write_byte(h, 1, 0, 'x');
    qtest_qmp_device_del_send(h->qts, "owner");
    qpci_config_writew(&slot, express + PCI_EXP_SLTCTL,
                       PCI_EXP_SLTCTL_PWR_OFF | PCI_EXP_SLTCTL_PWR_IND_OFF);
    qtest_qmp_eventwait(h->qts, "DEVICE_DELETED");
    write_byte(h, 1, 1, 'x');
    g_assert_cmpint(host_counter(h, 1, "writes"), ==, 2);
}

#define ZONE_BLOCKS 256
#define ZONED SUBSYS FIRST NULL_DISK("disk") NS("disk") \
    ",zoned=on,zoned.zone_size=1M"

static void zone_action(Host *h, uint64_t lba, uint8_t action, bool all)
{
    assert_ok(run(h, 1, (NvmeCmd) { .opcode = NVME_CMD_ZONE_MGMT_SEND,
                                    .nsid = 1, .cdw10 = lba,
                                    .cdw13 = all << 8 | action }));
}

static bool is_on_flash(Host *h, uint64_t lba)
{
    int64_t before = host_counter(h, 1, "flash");

    read_byte(h, 1, lba);
    return host_counter(h, 1, "flash") > before;
}

static void test_zones(void)
{
    g_autoptr(Host) h = start(ZONED);

    /* Four blocks make a row, which is then programmed. */
    for (int i = 0; i < 4; i++) {
        g_assert_cmpint(io(h, NVME_CMD_ZONE_APPEND, 1, ZONE_BLOCKS, 0).result,
                        ==, ZONE_BLOCKS + i);
    }
    qtest_clock_step(h->qts, SCALE_MS);
    g_assert_cmpint(host_drive_counter(h, "flash-bytes-written"), ==, 16 * KiB);
    g_assert_true(is_on_flash(h, ZONE_BLOCKS + 3));
    g_assert_false(is_on_flash(h, ZONE_BLOCKS + 4));

    /* Write Zeroes and Copy, of block 0, fill the next row. */
    assert_ok(io(h, NVME_CMD_WRITE_ZEROES, 1, ZONE_BLOCKS + 4, 2));
    qtest_memset(h->qts, h->data, 0, BLOCK);
    assert_ok(io(h, NVME_CMD_COPY, 1, ZONE_BLOCKS + 7, 0));
    qtest_clock_step(h->qts, SCALE_MS);
    g_assert_cmpint(host_drive_counter(h, "flash-bytes-written"), ==, 32 * KiB);

    /* The two rows are in two erase blocks, of 512 KiB on so small a drive. */
    zone_action(h, ZONE_BLOCKS, NVME_ZONE_ACTION_RESET, false);
    g_assert_cmpint(host_drive_counter(h, "erases"), ==, 2);
    g_assert_false(is_on_flash(h, ZONE_BLOCKS));
}

static void test_all_zones(void)
{
    g_autoptr(Host) h = start(ZONED);

    for (int i = 0; i < 4; i++) {
        write_byte(h, 1, i, 'x');
        write_byte(h, 1, ZONE_BLOCKS + i, 'x');
    }
    zone_action(h, UINT32_MAX, NVME_ZONE_ACTION_RESET, true);
    g_assert_cmpint(host_drive_counter(h, "erases"), ==, 2);
}

static void test_format_of_zones(void)
{
    g_autoptr(Host) h = start(ZONED ",zoned.zone_capacity=32K");

    write_byte(h, 1, 0, 'x');
    zone_action(h, UINT32_MAX, NVME_ZONE_ACTION_FINISH, true);
    g_assert_cmpint(host_drive_counter(h, "flash-bytes-written"), ==, 32 * KiB);
    assert_status(admin(h, NVME_ADM_CMD_FORMAT_NVM, 1, 0, 0),
                  NVME_INVALID_FORMAT | NVME_DNR);
    assert_ok(admin(h, NVME_ADM_CMD_FORMAT_NVM, 1, 4, 0));
    qtest_clock_step(h->qts, 10 * SCALE_MS);
    g_assert_false(is_on_flash(h, 0));
    write_byte(h, 1, 0, 'x');
}

#define FDP SUBSYS ",fdp=on,fdp.nruh=4" FIRST \
    ",timing.precondition=empty,timing.capacity=2G" \
    NULL_DISK("disk") NS("disk") ",fdp.ruhs='2;1'"

static void write_placed(Host *h, uint64_t lba, uint16_t index)
{
    assert_ok(run(h, 1, (NvmeCmd) { .opcode = NVME_CMD_WRITE, .nsid = 1,
                                    .cdw10 = lba, .cdw12 = PLACED,
                                    .cdw13 = index << 16 }));
}

static uint64_t blocks_left(Host *h, uint16_t index)
{
    assert_ok(run(h, 1, (NvmeCmd) { .opcode = NVME_CMD_IO_MGMT_RECV, .nsid = 1,
                                    .cdw10 = NVME_IOMR_MO_RUH_STATUS,
                                    .cdw11 = 63 }));
    return qtest_readq(h->qts, h->data + sizeof(NvmeRuhStatus) +
                               index * sizeof(NvmeRuhStatusDescr) +
                               offsetof(NvmeRuhStatusDescr, ruamw));
}

static void test_placement(void)
{
    g_autoptr(Host) h = start(FDP);
    struct QEMU_PACKED {
        NvmeFdpConfsHdr header;
        NvmeFdpDescrHdr first;
        NvmeRuhDescr handles[4];
    } configurations;
    NvmeFdpStatsLog stats;
    uint64_t whole;

    get_log(h, NVME_LOG_FDP_CONFS, &configurations, sizeof(configurations));
    g_assert_cmpint(configurations.handles[3].ruht, ==,
                    NVME_RUHT_PERSISTENTLY_ISOLATED);
    whole = configurations.first.runs / BLOCK;
    g_assert_cmpint(blocks_left(h, 0), ==, whole);

    /* A row for the second handle.  An unknown one stands for the first. */
    for (int lba = 0; lba < 4; lba++) {
        write_placed(h, lba, 1);
    }
    write_placed(h, 4, 9);
    assert_ok(io(h, NVME_CMD_FLUSH, 1, 0, 0));
    g_assert_cmpint(blocks_left(h, 0), ==, whole - 1);
    g_assert_cmpint(blocks_left(h, 1), ==, whole - 4);

    get_log(h, NVME_LOG_FDP_STATS, &stats, sizeof(stats));
    g_assert_cmpint(stats.hbmw[0], ==, 5 * BLOCK);
    g_assert_cmpint(stats.mbmw[0], ==, 8 * BLOCK);

    qtest_writew(h->qts, h->data, 1);
    assert_ok(io(h, NVME_CMD_IO_MGMT_SEND, 1, NVME_IOMS_MO_RUH_UPDATE, 0));
    g_assert_cmpint(blocks_left(h, 0), ==, whole - 1);
    g_assert_cmpint(blocks_left(h, 1), ==, whole);
}

static void test_handles_of_new_namespaces(void)
{
    g_autoptr(Host) h = start(FDP);
    uint8_t usage[sizeof(NvmeRuhuLog) + 4 * sizeof(NvmeRuhuDescr)];
    NvmeRuhuDescr *handles = (NvmeRuhuDescr *)(usage + sizeof(NvmeRuhuLog));

    assert_status(create(h, 256, 5), NVME_INVALID_PHID_LIST | NVME_DNR);
    assert_ok(create(h, 256, 1));
    assert_ok(create(h, 256, 0));
    assert_ok(admin(h, NS_MANAGEMENT, 1, 1, 0));
    get_log(h, NVME_LOG_FDP_RUH_USAGE, usage, sizeof(usage));
    g_assert_cmpint(handles[0].ruha, ==, NVME_RUHA_CTRL);
    g_assert_cmpint(handles[1].ruha, ==, NVME_RUHA_UNUSED);
    g_assert_cmpint(handles[3].ruha, ==, NVME_RUHA_HOST);
}

#define PROTECTED SUBSYS FIRST NS("file") ",ms=8,pi=1"

static NvmeCqe io_with_metadata(Host *h, uint8_t opcode, uint64_t metadata)
{
    return run(h, 1, (NvmeCmd) { .opcode = opcode, .nsid = 1,
                                 .mptr = metadata });
}

static void test_metadata_crosses_the_link(void)
{
    g_autoptr(Host) h = (new_image(1024 * (BLOCK + 64)),
                         start(SUBSYS FIRST NS("file") ",ms=64"));

    g_assert_cmpint(host_drive_counter(h, "capacity"), ==, 1024 * BLOCK);
    assert_ok(io_with_metadata(h, NVME_CMD_WRITE, guest_alloc(&h->alloc, 64)));
    g_assert_cmpint(host_counter(h, 1, "link"), ==, (BLOCK + 64) / 4);
    g_assert_cmpint(host_drive_counter(h, "host-bytes-written"), ==, BLOCK);

    /* The image has room for more blocks without metadata.  The flash not. */
    assert_ok(admin(h, NVME_ADM_CMD_FORMAT_NVM, 1, 4, 0));
    g_assert_cmpint(blocks_of(h, 1), ==, 1024);

    /* Extended blocks of 512 + 64 bytes. */
    assert_ok(admin(h, NVME_ADM_CMD_FORMAT_NVM, 1, 1 << 4 | 3, 0));
    write_byte(h, 1, 0, 'x');
    read_byte(h, 1, 0);
    g_assert_cmpint(qtest_readb(h->qts, h->data + 575), ==, 'x');
    g_assert_cmpint(host_counter(h, 1, "link"), ==, (BLOCK + 64 + 2 * 576) / 4);
}

static void test_corrupted_guard(void)
{
    g_autoptr(Host) h = (new_image(1024 * (BLOCK + 8)), start(PROTECTED));
    uint64_t tuple = guest_alloc(&h->alloc, 8);

    qtest_memset(h->qts, h->data, 'x', BLOCK);
    assert_ok(io(h, NVME_CMD_WRITE, 1, 0, PRACT));
    g_assert_cmpint(host_counter(h, 1, "link"), ==, BLOCK / 4);
    assert_ok(io(h, NVME_CMD_READ, 1, 0, PRACT | CHECK_GUARD));

    assert_ok(io_with_metadata(h, NVME_CMD_READ, tuple));
    qtest_writeb(h->qts, tuple, ~qtest_readb(h->qts, tuple));
    assert_ok(io_with_metadata(h, NVME_CMD_WRITE, tuple));
    assert_status(io(h, NVME_CMD_READ, 1, 0, PRACT | CHECK_GUARD),
                  NVME_E2E_GUARD_ERROR | NVME_MORE);
    g_assert_cmpint(smart(h).media_errors[0], ==, 1);
}

/* These share a block of the host's file system with one that is written. */
static void test_unwritten_blocks_pass(void)
{
    g_autoptr(Host) h = (new_image(1024 * (BLOCK + 8)), start(PROTECTED));
    NvmeDsmRange range = { .slba = 2, .nlb = 1 };

    assert_ok(admin(h, NVME_ADM_CMD_FORMAT_NVM, 1, 1 << 5 | 1, 0));
    qtest_memset(h->qts, h->data, 'x', BLOCK);
    for (int lba = 1; lba <= 3; lba++) {
        assert_ok(io(h, NVME_CMD_WRITE, 1, lba, PRACT));
    }
    qtest_memwrite(h->qts, h->data, &range, sizeof(range));
    assert_ok(run(h, 1, (NvmeCmd) { .opcode = NVME_CMD_DSM, .nsid = 1,
                                    .cdw11 = NVME_DSMGMT_AD }));
    assert_ok(io(h, NVME_CMD_WRITE_ZEROES, 1, 3, 0));
    for (int lba = 1; lba <= 4; lba++) {
        assert_ok(io(h, NVME_CMD_READ, 1, lba,
                     PRACT | CHECK_GUARD | CHECK_REFERENCE));
        g_assert_cmpint(qtest_readb(h->qts, h->data), ==, lba == 1 ? 'x' : 0);
    }
}

static void test_compare_unwritten(void)
{
    g_autoptr(Host) h = (new_image(1024 * (BLOCK + 16)),
                         start(SUBSYS FIRST NS("file") ",ms=16,pi=1"));
    NvmeCmd compare = {
        .opcode = NVME_CMD_COMPARE, .nsid = 1,
        .mptr = guest_alloc(&h->alloc, 16),
        .cdw10 = 5, .cdw12 = CHECK_GUARD | CHECK_REFERENCE, .cdw14 = 5,
    };

    qtest_memset(h->qts, h->data, 0, BLOCK);
    qtest_memset(h->qts, compare.mptr, 0, 16);
    assert_ok(run(h, 1, compare));
    qtest_writeb(h->qts, compare.mptr, 1);
    g_assert_cmphex(run(h, 1, compare).status & 0x7ff, ==, NVME_CMP_FAILURE);
    g_assert_cmpint(smart(h).media_errors[0], ==, 0);
}

static void test_guard_of_zeroes(void)
{
    g_autoptr(Host) h = (new_image(1024 * (BLOCK + 16)),
                         start(SUBSYS FIRST NS("file") ",ms=16,pi=1,pif=2"));
    NvmeCmd read = {
        .opcode = NVME_CMD_READ, .nsid = 1, .mptr = guest_alloc(&h->alloc, 64),
        .cdw10 = 5, .cdw12 = CHECK_GUARD, .cdw14 = 5,
    };

    /* Blocks of 512 and of 4096 bytes, with 16 and with 64 of metadata. */
    for (const char *format = "\2\3\6\7"; *format; format++) {
        assert_ok(admin(h, NVME_ADM_CMD_FORMAT_NVM, 1, 1 << 5 | *format, 0));
        assert_ok(io(h, NVME_CMD_WRITE_ZEROES, 1, 5, PRACT));
        assert_ok(run(h, 1, read));
    }
}

static char *remembering(const char *properties)
{
    return g_strdup_printf(SUBSYS FIRST ",timing.precondition=empty,"
                           "timing.state=%s,timing.state-id=one%s"
                           NULL_DISK("disk") NS("disk"), state, properties);
}

static Host *start_remembering(void)
{
    g_autofree char *devices = remembering("");

    return start(devices);
}

static void begin_power_off(Host *h)
{
    QPCIDevice lpc = { .bus = h->bus, .devfn = QPCI_DEVFN(31, 0) };

    qpci_io_writel(h->dev, h->bar, NVME_REG_CC,
                   qpci_io_readl(h->dev, h->bar, NVME_REG_CC) |
                   1 << CC_SHN_SHIFT);
    qpci_config_writel(&lpc, 0x40, PM_PORTS | 1);
    qpci_config_writeb(&lpc, 0x44, 0x80);
    qtest_outw(h->qts, PM_PORTS + 4, 1 << 13);
    qtest_qmp_eventwait(h->qts, "SHUTDOWN");
}

static void power_off(Host *h)
{
    begin_power_off(h);
    qtest_wait_qemu(h->qts);
}

static void age(void)
{
    g_autoptr(Host) h = (unlink(state), start_remembering());

    write_byte(h, 1, 5, 'x');
    assert_ok(io(h, NVME_CMD_FLUSH, 1, 0, 0));
    assert_ok(io(h, NVME_CMD_WRITE_UNCOR, 1, 6, 0));
    qtest_clock_step(h->qts, 2 * 3600 * NANOSECONDS_PER_SECOND);
    power_off(h);
}

static void test_state_is_remembered(void)
{
    age();

    /* The first of these ends with a signal, which saves nothing. */
    for (int boot = 0; boot < 2; boot++) {
        g_autoptr(Host) h = start_remembering();
        NvmeSmartLog page = smart(h);
        NvmeSmartLogExtended ocp;

        g_assert_cmpint(page.power_cycles[0], ==, 2);
        g_assert_cmpint(page.unsafe_shutdowns[0], ==, 0);
        g_assert_cmpint(page.power_on_hours[0], ==, 2);
        g_assert_cmpint(page.host_write_commands[0], ==, 1);
        g_assert_true(is_on_flash(h, 5));
        g_assert_false(is_on_flash(h, 4));
        assert_status(io(h, NVME_CMD_READ, 1, 6, 0),
                      NVME_UNRECOVERED_READ | NVME_MORE | NVME_DNR);

        get_log(h, OCP_LOG, &ocp, sizeof(ocp));
        g_assert_cmpint(ocp.physical_media_units_written[0], ==, 16 * KiB);
        g_assert_cmpint(ocp.physical_media_units_read[0], ==, BLOCK);
        g_assert_cmpint(ocp.uncorrectable_read_error_count, ==, 1);
        write_byte(h, 1, 4, 'x');
    }
}

static void test_state_at_a_power_cut(void)
{
    g_autoptr(Host) before = (unlink(state), start_remembering());
    g_autoptr(Host) after = NULL;

    assert_ok(admin(before, NVME_ADM_CMD_FORMAT_NVM, 1, 0, 0));
    qtest_qmp_assert_success(before->qts,
        "{'execute': 'set-action', 'arguments': {'shutdown': 'pause'}}");
    strike(before, NVME0, "power-cut");
    qtest_kill_qemu(before->qts);

    after = start_remembering();
    g_assert_cmpint(smart(after).unsafe_shutdowns[0], ==, 1);
    g_assert_cmpint(blocks_of(after, 1), ==, GiB / 512);
}

/* A controller that has failed neither fetches nor posts. */
static void test_nothing_follows_power_off(void)
{
    g_autoptr(Host) h = (unlink(state), start_remembering());

    qtest_qmp_assert_success(h->qts,
        "{'execute': 'set-action', 'arguments': {'shutdown': 'pause'}}");
    begin_power_off(h);
    g_assert_true(qpci_io_readl(h->dev, h->bar, NVME_REG_CSTS) &
                  NVME_CSTS_FAILED);
}

/* The image is the user's, and is never erased. */
static void test_deleted_namespace_returns(void)
{
    g_autofree char *devices = g_strdup_printf(
        SUBSYS FIRST ",timing.state=%s" NS("file"), state);
    g_autoptr(Host) before = (unlink(state), new_image(MiB), start(devices));
    g_autoptr(Host) after = NULL;

    write_byte(before, 1, 5, 'x');
    assert_ok(admin(before, NS_MANAGEMENT, 1, 1, 0));
    power_off(before);

    after = start(devices);
    g_assert_cmpint(read_byte(after, 1, 5), ==, 'x');
    g_assert_false(is_on_flash(after, 5));
}

/* create() asks for blocks of 4096 bytes, and for the same default handle. */
static void test_format_of_a_handle(void)
{
    g_autofree char *devices = g_strdup_printf(
        SUBSYS ",fdp=on,fdp.nruh=4" FIRST ",timing.capacity=2G,timing.state=%s"
        NULL_DISK("disk") NS("disk"), state);
    g_autoptr(Host) before = (unlink(state), start(devices));
    g_autoptr(Host) after = NULL;

    assert_ok(admin(before, NVME_ADM_CMD_FORMAT_NVM, 1, 0, 0));
    assert_status(create(before, 256, 0), NVME_INVALID_FORMAT | NVME_DNR);
    power_off(before);

    after = start(devices);
    assert_status(create(after, 256, 0), NVME_INVALID_FORMAT | NVME_DNR);
    assert_ok(admin(after, NVME_ADM_CMD_FORMAT_NVM, 1, 4, 0));
    assert_ok(create(after, 256, 0));
}

static void assert_state_refused(const char *properties, const char *reason)
{
    g_autofree char *devices = remembering(properties);
    g_autofree char *message = g_strdup_printf("nvme: state refused: %s: %s",
                                               state, reason);

    assert_refused(devices, message);
}

static void test_state_is_refused(void)
{
    g_autofree char *bytes = NULL;
    size_t size;

    age();
    assert_state_refused(",timing.state-id=two", "it belongs to other images");
    assert_state_refused(",timing.channels=4", "");

    g_assert_true(g_file_get_contents(state, &bytes, &size, NULL));
    bytes[size / 2] ^= 1;
    g_assert_true(g_file_set_contents(state, bytes, size, NULL));
    assert_state_refused("", "it is damaged");
    bytes[8]++;
    g_assert_true(g_file_set_contents(state, bytes, size, NULL));
    assert_state_refused("", "its version is 2");
    g_assert_true(g_file_set_contents(state, bytes, 3, NULL));
    assert_state_refused("", "it is not a drive's state");
}

/* QEMU makes the devices that are given in JSON after the others. */
#define JSON_NS(name) \
    " -device '{\"driver\": \"nvme-ns\", \"drive\": \"" name "\"}'"
#define SETTINGS(list) "-device '{\"driver\": \"nvme\", \"id\": \"nvme0\", " \
    "\"addr\": \"4\", \"serial\": \"test\", \"timing\": true, " \
    "\"timing.isolation\": \"zoned-ftl\", \"timing.namespaces\": " list "}'" \
    NULL_DISK("one") NULL_DISK("two") JSON_NS("one") JSON_NS("two")

static void test_settings_of_an_ftl(void)
{
    g_autoptr(Host) h = start(
        SETTINGS("[{\"nsid\": 2, \"buffer-size\": 262144}]"));

    g_assert_cmpint(ftl_figure(h, 1, "buffer-size"), ==, 256 * KiB);
}

static void test_huge_namespace(void)
{
    g_autoptr(Host) h = host_new("timing=on,timing.capacity=256000000000000");
    uint64_t blocks = 200 * TiB / BLOCK;

    with_queues(h);
    assert_ok(create(h, blocks, 0));
    attach(h, 2, 0);
    write_byte(h, 2, blocks - 1, 'x');
    g_assert_cmpint(read_byte(h, 2, blocks - 1), ==, 'x');
    g_assert_cmpint(read_byte(h, 2, (blocks - 1) & UINT32_MAX), ==, 0);
}

static void test_refusals(void)
{
    assert_refused(SUBSYS FIRST " -device nvme,serial=test,subsys=drive,"
                   "timing=on,max_ioqpairs=65", "at most 128 I/O queues");
    assert_refused(SUBSYS FIRST ",sriov_max_vfs=3,sriov_vq_flexible=60,"
                   "sriov_vi_flexible=3,sriov_max_vq_per_vf=60",
                   "at most 128 I/O queues");
    assert_refused(SUBSYS FIRST " -device nvme,serial=test,subsys=drive,"
                   "timing=on,timing.channels=2", "timing.channels belongs");
    assert_refused(SUBSYS ",fdp=on,fdp.nruh=17" FIRST, "at most 16");
    assert_refused(SETTINGS("[{\"nsid\": 3, \"buffer-size\": 65536}]"),
                   "the nsid 3");
}

int main(int argc, char **argv)
{
    int status;

    g_test_init(&argc, &argv, NULL);
    directory = g_dir_make_tmp(NULL, NULL);
    image = g_build_filename(directory, "image", NULL);
    state = g_build_filename(directory, "state", NULL);
    new_image(MiB);

    g_test_add_func("/paths/share-the-drive", test_paths_share_the_drive);
    g_test_add_func("/paths/reset", test_reset_of_one_path);
    g_test_add_func("/paths/unplug", test_losing_a_path_loses_no_data);
    g_test_add_func("/paths/dma-cannot-reset", test_dma_cannot_reset);
    g_test_add_func("/functions/own-queues", test_functions);
    g_test_add_func("/functions/go-under-load", test_functions_go_under_load);
    g_test_add_func("/functions/owner-destroyed", test_owner_is_destroyed);
    g_test_add_func("/zones/commands", test_zones);
    g_test_add_func("/zones/select-all", test_all_zones);
    g_test_add_func("/zones/format", test_format_of_zones);
    g_test_add_func("/placement/handles", test_placement);
    g_test_add_func("/placement/new-namespaces",
                    test_handles_of_new_namespaces);
    g_test_add_func("/placement/format", test_format_of_a_handle);
    g_test_add_func("/metadata/link", test_metadata_crosses_the_link);
    g_test_add_func("/metadata/corrupted-guard", test_corrupted_guard);
    g_test_add_func("/metadata/unwritten", test_unwritten_blocks_pass);
    g_test_add_func("/metadata/compare", test_compare_unwritten);
    g_test_add_func("/metadata/guard-of-zeroes", test_guard_of_zeroes);
    g_test_add_func("/state/remembered", test_state_is_remembered);
    g_test_add_func("/state/power-cut", test_state_at_a_power_cut);
    g_test_add_func("/state/power-off", test_nothing_follows_power_off);
    g_test_add_func("/state/deleted-namespace", test_deleted_namespace_returns);
    g_test_add_func("/state/refused", test_state_is_refused);
    g_test_add_func("/ftl-settings", test_settings_of_an_ftl);
    g_test_add_func("/huge-namespace", test_huge_namespace);
    g_test_add_func("/refusals", test_refusals);
    status = g_test_run();

    unlink(image);
    unlink(state);
    rmdir(directory);
    return status;
}
