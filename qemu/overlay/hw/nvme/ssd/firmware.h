/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: the firmware
 */

#ifndef HW_NVME_SSD_FIRMWARE_H
#define HW_NVME_SSD_FIRMWARE_H

#include "ssd.h"

typedef struct SsdFirmware {
    const SsdConfig *config;
    int64_t core_free_at;
} SsdFirmware;

/* Hand @cmd over at @now, and return when the firmware will be done with it. */
int64_t ssd_firmware_run(SsdFirmware *fw, const SsdCommand *cmd, int64_t now);

#endif
