/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: its parameters
 */

#ifndef HW_NVME_SSD_CONFIG_H
#define HW_NVME_SSD_CONFIG_H

#define SSD_MAX_QUEUES 128

/* The unit in which commands are decomposed. */
#define SSD_UNIT 4096

/* ssd_parameters[] describes these. */
typedef struct SsdConfig {
    uint32_t arbitration_burst;
    uint32_t command_slots;
    uint32_t commands_per_queue;
    uint32_t buffer_size;
    uint32_t fetch_ns;
    uint32_t fetch_per_4k_ns;
    uint32_t read_firmware_ns;
    uint32_t write_firmware_ns;
    uint32_t link_mb_per_s;
    uint32_t channels;
    uint32_t dies_per_channel;
    uint32_t channel_mb_per_s;
    uint32_t page_size;
    uint32_t page_read_ns;
    uint32_t page_program_ns;

    /* These follow from the controller. */
    uint32_t queues;
    uint64_t max_transfer;
} SsdConfig;

typedef struct SsdParameter {
    const char *name;
    size_t offset;
    uint32_t initial, least, most;
} SsdParameter;

/* Ends with an entry that has no name. */
extern const SsdParameter ssd_parameters[];

void ssd_config_init(SsdConfig *c);
bool ssd_config_check(const SsdConfig *c, Error **errp);

#endif
