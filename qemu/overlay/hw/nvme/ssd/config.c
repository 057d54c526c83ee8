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
#define MAX_CAPACITY 256000000000000
#define MAX_DIES 4096
#define MAX_BUDGET 1000000000000000

const char *const ssd_allocation_orders[] = {
    "CWDP", "CWPD", "CDWP", "CDPW", "CPWD", "CPDW", "WCDP", "WCPD",
    "WDCP", "WDPC", "WPCD", "WPDC", "DCWP", "DCPW", "DWCP", "DWPC",
    "DPCW", "DPWC", "PCWD", "PCDW", "PWCD", "PWDC", "PDCW", "PDWC",
};
static const char *const arbitrations[] = {
    "round-robin", "weighted-round-robin",
};
static const char *const preconditions[] = { "empty", "full", "steady" };
static const char *const isolations[] = { "none", "zoned-ftl" };
static const char *const ftl_caches[] = { "split", "managed", "unified" };
static const char *const backlogs[] = { "queues", "drive" };
static const char *const tee_modes[] = {
    "iceclave", "plain", "secure-mapping", "split-counters",
};

/* The initial values are those of no real drive. */
const SsdParameter ssd_parameters[] = {
    { "arbitration", AT(weighted), 0, 0, 1, arbitrations },
    { "arbitration-burst", AT(arbitration_burst), 1, 0, 64 },
    { "high-weight", AT(high_weight), 16, 1, 256 },
    { "medium-weight", AT(medium_weight), 4, 1, 256 },
    { "low-weight", AT(low_weight), 1, 1, 256 },
    { "coalescing-threshold", AT(coalescing_threshold), 1, 1, 256 },
    { "coalescing-100us", AT(coalescing_100us), 0, 0, 255 },
    { "command-slots", AT(command_slots), 256, 1, 65536 },
    { "commands-per-queue", AT(commands_per_queue), 0, 0, 65536 },
    { "fetch-ns", AT(fetch_ns), 500, 0, SECOND },
    { "fetch-per-4k-ns", AT(fetch_per_4k_ns), 150, 0, SECOND },
    { "read-firmware-ns", AT(read_firmware_ns), 20000, 0, SECOND },
    { "write-firmware-ns", AT(write_firmware_ns), 10000, 0, SECOND },
    { "split-read-ns", AT(split_read_ns), 0, 0, SECOND },
    { "split-read-per-page-ns", AT(split_read_per_page_ns), 0, 0, SECOND },
    { "partial-write-ns", AT(partial_write_ns), 0, 0, SECOND },
    { "merge-ns", AT(merge_ns), 0, 0, SECOND },
    { "unmap-ns", AT(unmap_ns), 0, 0, SECOND },
    { "unmap-mb-per-s", AT(unmap_mb_per_s), 0, 0, 1000000 },
    { "timed-copy", AT(timed_copy), false, 0, 1 },
    { "link-mb-per-s", AT(link_mb_per_s), 4000, 0, 1000000 },
    { "buffer-size", AT(buffer_size), 2 * MiB, 8 * KiB, 1 * GiB },
    { "read-buffer-size", AT(read_buffer_size), 0, 0, 1 * GiB },
    { "backlog", AT(backlog), SSD_BACKLOG_IN_QUEUES, 0, 1, backlogs },
    { "read-overtaking", AT(read_overtaking), 0, 0, 128 * GiB },
    { "write-cache", AT(write_cache), true, 0, 1 },
    { "power-loss-protection", AT(power_loss_protection), false, 0, 1 },
    { "power-loss", AT(power_loss), true, 0, 1 },

    { "capacity", AT(capacity), 0, 0, MAX_CAPACITY },
    { "spare-permille", AT(spare_permille), 70, 10, 1000 },
    { "precondition", AT(precondition), SSD_FULL, 0, 2, preconditions },
    { "isolation", AT(isolation), SSD_SHARED, 0, 1, isolations },
    { "ftl-cache", AT(ftl_cache), SSD_CACHE_SPLIT, 0, 2, ftl_caches },
    { "cache-window-ns", AT(cache_window_ns), SECOND / 100, 100000, SECOND },
    { "placement-handles", AT(placement_handles), 1, 1, SSD_MAX_HANDLES },
    { "in-place", AT(in_place), false, 0, 1 },
    { "mapping-size", AT(mapping_size), SSD_UNIT, SSD_UNIT, 256 * KiB },
    { "map-cache-size", AT(map_cache_size), 0, 0, 16 * GiB },
    { "allocation-order", AT(allocation_order), 0, 0, 23,
      ssd_allocation_orders },
    { "gc-low-blocks", AT(gc_low_blocks), 2, 2, 8 },
    { "gc-high-blocks", AT(gc_high_blocks), 3, 3, 64 },
    { "gc-burst-size", AT(gc_burst_size), 0, 0, 16 * GiB },
    { "slc-cache-size", AT(slc_cache_size), 0, 0, MAX_CAPACITY },
    { "slc-idle-ns", AT(slc_idle_ns), SECOND, 0, 3600ULL * SECOND },
    { "wear-gap", AT(wear_gap), 100, 0, 1000000 },
    { "endurance", AT(endurance), 3000, 1, 100000000 },

    { "zns-stripe-width", AT(zns_stripe_width), 0, 0, MAX_DIES },
    { "zns-append-ns", AT(zns_append_ns), 2500, 0, SECOND },
    { "zns-reset-ns", AT(zns_reset_ns), 100000, 0, SECOND },
    { "zns-finish-ns", AT(zns_finish_ns), 100000, 0, SECOND },
    { "zns-finish-pads", AT(zns_finish_pads), true, 0, 1 },

    { "channels", AT(channels), 8, 1, 64 },
    { "chips-per-channel", AT(chips_per_channel), 4, 1, 64 },
    { "dies-per-chip", AT(dies_per_chip), 1, 1, 16 },
    { "planes-per-die", AT(planes_per_die), 1, 1, 8 },
    { "pages-per-block", AT(pages_per_block), 256, 1, 4096 },
    { "page-size", AT(page_size), 16 * KiB, SSD_UNIT, 256 * KiB },
    { "bits-per-cell", AT(bits_per_cell), 1, 1, 4 },
    { "multi-plane", AT(multi_plane), true, 0, 1 },
    { "copy-back", AT(copy_back), false, 0, 1 },
    { "channel-mb-per-s", AT(channel_mb_per_s), 800, 0, 1000000 },
    { "page-read-ns", AT(page_read_ns), 50000, 0, SECOND },
    { "page-program-ns", AT(page_program_ns), 500000, 0, SECOND },
    { "block-erase-ns", AT(block_erase_ns), 3000000, 0, SECOND },
    { "slow-page-ns", AT(slow_page_ns), 0, 0, SECOND },
    { "slc-program-ns", AT(slc_program_ns), 100000, 0, SECOND },
    { "concurrent-programs", AT(concurrent_programs), 0, 0, MAX_DIES },
    { "program-suspensions", AT(program_suspensions), 0, 0, 1000 },
    { "erase-suspensions", AT(erase_suspensions), 0, 0, 1000 },
    { "suspend-ns", AT(suspend_ns), 20000, 0, SECOND },
    { "resume-ns", AT(resume_ns), 0, 0, SECOND },
    { "suspend-interval-ns", AT(suspend_interval_ns), 0, 0, SECOND },
    { "read-burst", AT(read_burst), 0, 0, 65536 },

    { "tee-mode", AT(tee_mode), SSD_TEE_ICECLAVE, 0, 3, tee_modes },
    { "tee-cores", AT(tee_cores), 4, 1, 15 },
    { "tee-core-mhz", AT(tee_core_mhz), 1600, 1, 10000 },
    { "tee-instructions-per-cycle", AT(tee_instructions_per_cycle), 3, 1, 16 },
    { "tee-dram-size", AT(tee_dram_size), 4 * GiB, MiB, 64 * GiB },
    { "tee-memory", AT(tee_memory), 16 * MiB, 64 * KiB, GiB },
    { "tee-counter-cache-size", AT(tee_counter_cache_size), 128 * KiB, KiB,
      16 * MiB },
    { "tee-budget", AT(tee_budget), 10000000000, 1, MAX_BUDGET },
    { "tee-max-budget", AT(tee_max_budget), 1000000000000, 1, MAX_BUDGET },
    { "tee-create-ns", AT(tee_create_ns), 95000, 0, SECOND },
    { "tee-delete-ns", AT(tee_delete_ns), 58000, 0, SECOND },
    { "tee-switch-ns", AT(tee_switch_ns), 3800, 0, SECOND },
    { "tee-encrypt-ns", AT(tee_encrypt_ns), 103, 0, SECOND },
    { "tee-verify-ns", AT(tee_verify_ns), 151, 0, SECOND },
    {}
};

void ssd_config_init(SsdConfig *c)
{
    for (const SsdParameter *p = ssd_parameters; p->name; p++) {
        *ssd_parameter(c, p) = p->initial;
    }
}

static const char *conflict(const SsdConfig *c)
{
    bool whole_pages = c->mapping_size == c->page_size;

    if (c->arbitration_burst && !is_power_of_2(c->arbitration_burst)) {
        return "arbitration-burst must be a power of two, or 0 for no limit";
    }
    if (c->mapping_size % SSD_UNIT || c->page_size % c->mapping_size) {
        return "mapping-size must be a multiple of 4096 that divides page-size";
    }
    if (c->channels * c->chips_per_channel * c->dies_per_chip > MAX_DIES) {
        return "channels, with their chips, must have at most "
               stringify(MAX_DIES) " dies";
    }
    if (c->gc_high_blocks <= c->gc_low_blocks) {
        return "gc-high-blocks must be above gc-low-blocks";
    }
    if (c->copy_back && !whole_pages) {
        return "copy-back moves whole pages, so mapping-size must be page-size";
    }
    if (c->ftl_cache != SSD_CACHE_SPLIT && c->isolation != SSD_ZONED_FTL) {
        return "ftl-cache must be split unless isolation is zoned-ftl";
    }
    if (c->in_place && (!whole_pages || c->planes_per_die > 1)) {
        return "in-place needs one plane, and a mapping-size of page-size";
    }
    if (c->tee_memory % (64 * KiB) || c->tee_memory > c->tee_dram_size) {
        return "tee-memory must be a multiple of 65536, up to tee-dram-size";
    }
    if (c->tee_budget > c->tee_max_budget) {
        return "tee-budget must be at most tee-max-budget";
    }
    return NULL;
}

bool ssd_config_check(SsdConfig *c, Error **errp)
{
    for (const SsdParameter *p = ssd_parameters; p->name; p++) {
        uint64_t value = *ssd_parameter(c, p);

        if (value < p->least || value > p->most) {
            error_setg(errp, "timing.%s must be between %" PRIu64 " and %"
                       PRIu64, p->name, p->least, p->most);
            return false;
        }
    }
    if (conflict(c)) {
        error_setg(errp, "timing.%s", conflict(c));
        return false;
    }
    return true;
}
