/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: which parameters make a drive that works
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/host-utils.h"
#include "config.h"

static bool in_range(const char *name, uint32_t value, uint32_t least,
                     uint32_t most, Error **errp)
{
    if (value < least || value > most) {
        error_setg(errp, "timing.%s must be between %u and %u",
                   name, least, most);
        return false;
    }
    return true;
}

bool ssd_config_check(const SsdConfig *c, Error **errp)
{
#define X(field, name, fallback, least, most) \
    in_range(name, c->field, least, most, errp) &&
    bool valid = SSD_PARAMETERS(X) true;
#undef X

    if (!valid) {
        return false;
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
