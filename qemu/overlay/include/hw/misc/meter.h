/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * isa-meter: see hw/misc/meter.c
 */

#ifndef HW_MISC_METER_H
#define HW_MISC_METER_H

#include "qemu/notify.h"

/* The notifier's data points to the int64_t time of the start. */
void meter_on_workload_start(Notifier *notifier);

#endif
