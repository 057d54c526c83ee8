/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: its parameters
 */

#ifndef HW_NVME_SSD_CONFIG_H
#define HW_NVME_SSD_CONFIG_H

#define SSD_MAX_QUEUES 128

/* The unit in which commands are decomposed. */
#define SSD_UNIT 4096

/*
 * Every parameter, as X(field, property, default, least, most).  The manual's
 * page on the device says what each means.  The defaults are no real drive.
 */
#define SSD_PARAMETERS(X) \
    X(arbitration_burst,  "arbitration-burst",  1,       0,    64)       \
    X(command_slots,      "command-slots",      256,     1,    65536)    \
    X(commands_per_queue, "commands-per-queue", 0,       0,    65536)    \
    X(buffer_size,        "buffer-size",        2097152, 8192, 1 << 30)  \
    X(fetch_ns,           "fetch-ns",           500,     0,    SSD_SECOND) \
    X(fetch_per_4k_ns,    "fetch-per-4k-ns",    150,     0,    SSD_SECOND) \
    X(read_firmware_ns,   "read-firmware-ns",   20000,   0,    SSD_SECOND) \
    X(write_firmware_ns,  "write-firmware-ns",  10000,   0,    SSD_SECOND) \
    X(link_mb_per_s,      "link-mb-per-s",      4000,    0,    1000000)  \
    X(channels,           "channels",           8,       1,    64)       \
    X(dies_per_channel,   "dies-per-channel",   4,       1,    64)       \
    X(channel_mb_per_s,   "channel-mb-per-s",   800,     0,    1000000)  \
    X(page_size,          "page-size",          16384,   4096, 262144)   \
    X(page_read_ns,       "page-read-ns",       50000,   0,    SSD_SECOND) \
    X(page_program_ns,    "page-program-ns",    500000,  0,    SSD_SECOND)

#define SSD_SECOND 1000000000

typedef struct SsdConfig {
#define X(field, ...) uint32_t field;
    SSD_PARAMETERS(X)
#undef X
    /* These follow from the controller. */
    uint32_t queues;
    uint64_t max_transfer;
} SsdConfig;

bool ssd_config_check(const SsdConfig *c, Error **errp);

#endif
