/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: its parameters, and which values make a drive that works
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/host-utils.h"
#include "qemu/units.h"
#include "config.h"

#define AT(field) offsetof(SsdConfig, field)
#define SECOND 1000000000

/* The initial values are those of no real drive. */
const SsdParameter ssd_parameters[] = {
    { "timing.arbitration-burst", AT(arbitration_burst), 1, 0, 64 },
    { "timing.command-slots", AT(command_slots), 256, 1, 65536 },
    { "timing.commands-per-queue", AT(commands_per_queue), 0, 0, 65536 },
    { "timing.buffer-size", AT(buffer_size), 2 * MiB, 8 * KiB, 1 * GiB },
    { "timing.fetch-ns", AT(fetch_ns), 500, 0, SECOND },
    { "timing.fetch-per-4k-ns", AT(fetch_per_4k_ns), 150, 0, SECOND },
    { "timing.read-firmware-ns", AT(read_firmware_ns), 20000, 0, SECOND },
    { "timing.write-firmware-ns", AT(write_firmware_ns), 10000, 0, SECOND },
    { "timing.link-mb-per-s", AT(link_mb_per_s), 4000, 0, 1000000 },
    { "timing.channels", AT(channels), 8, 1, 64 },
    { "timing.dies-per-channel", AT(dies_per_channel), 4, 1, 64 },
    { "timing.channel-mb-per-s", AT(channel_mb_per_s), 800, 0, 1000000 },
    { "timing.page-size", AT(page_size), 16 * KiB, SSD_UNIT, 256 * KiB },
    { "timing.page-read-ns", AT(page_read_ns), 50000, 0, SECOND },
    { "timing.page-program-ns", AT(page_program_ns), 500000, 0, SECOND },
    {}
};

void ssd_config_init(SsdConfig *c)
{
    for (const SsdParameter *p = ssd_parameters; p->name; p++) {
        *(uint32_t *)((char *)c + p->offset) = p->initial;
    }
}

bool ssd_config_check(const SsdConfig *c, Error **errp)
{
    for (const SsdParameter *p = ssd_parameters; p->name; p++) {
        uint32_t value = *(const uint32_t *)((const char *)c + p->offset);

        if (value < p->least || value > p->most) {
            error_setg(errp, "%s must be between %u and %u",
                       p->name, p->least, p->most);
            return false;
        }
    }
    if (c->queues > SSD_MAX_QUEUES) {
        error_setg(errp, "the timing model takes at most %d I/O queues",
                   SSD_MAX_QUEUES);
        return false;
    }
    if (c->arbitration_burst && !is_power_of_2(c->arbitration_burst)) {
        error_setg(errp, "timing.arbitration-burst must be a power of two, "
                   "or 0 for no limit");
        return false;
    }
    if (c->page_size % SSD_UNIT) {
        error_setg(errp, "timing.page-size must be a multiple of %d", SSD_UNIT);
        return false;
    }
    /* A partly filled page stays in the buffer until more data comes. */
    if (c->buffer_size < c->max_transfer + c->page_size) {
        error_setg(errp, "timing.buffer-size must hold the largest transfer "
                   "(mdts) and one page: %" PRIu64 " bytes",
                   c->max_transfer + c->page_size);
        return false;
    }
    return true;
}
