/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: its parameters
 */

#ifndef HW_NVME_SSD_CONFIG_H
#define HW_NVME_SSD_CONFIG_H

#define SSD_MAX_QUEUES 128
#define SSD_MAX_NAMESPACES 256
#define SSD_MAX_HANDLES 16

/* The unit in which commands are decomposed. */
#define SSD_UNIT 4096

enum { SSD_EMPTY, SSD_FULL, SSD_STEADY };
enum { SSD_SHARED, SSD_ZONED_FTL };
enum { SSD_CACHE_SPLIT, SSD_CACHE_MANAGED, SSD_CACHE_UNIFIED };
enum { SSD_BACKLOG_IN_QUEUES, SSD_BACKLOG_IN_DRIVE };
enum {
    SSD_TEE_ICECLAVE, SSD_TEE_PLAIN, SSD_TEE_SECURE_MAPPING,
    SSD_TEE_SPLIT_COUNTERS,
};

/* ssd_parameters[] describes these, and the manual says what each means. */
typedef struct SsdConfig {
    uint64_t weighted;
    uint64_t arbitration_burst;
    uint64_t high_weight, medium_weight, low_weight;
    uint64_t coalescing_threshold, coalescing_100us;
    uint64_t command_slots;
    uint64_t commands_per_queue;
    uint64_t fetch_ns, fetch_per_4k_ns;
    uint64_t read_firmware_ns, write_firmware_ns;
    uint64_t split_read_ns, split_read_per_page_ns;
    uint64_t partial_write_ns, merge_ns;
    uint64_t unmap_ns, unmap_mb_per_s;
    uint64_t timed_copy;
    uint64_t link_mb_per_s;
    uint64_t buffer_size, read_buffer_size;
    uint64_t backlog, read_overtaking;
    uint64_t write_cache, power_loss_protection;
    uint64_t power_loss;

    uint64_t capacity;
    uint64_t spare_permille;
    uint64_t precondition;
    uint64_t isolation;
    uint64_t ftl_cache, cache_window_ns;
    uint64_t placement_handles;
    uint64_t in_place;
    uint64_t mapping_size;
    uint64_t map_cache_size;
    uint64_t allocation_order;
    uint64_t gc_low_blocks, gc_high_blocks, gc_burst_size;
    uint64_t slc_cache_size, slc_idle_ns;
    uint64_t wear_gap;
    uint64_t endurance;

    uint64_t zns_stripe_width;
    uint64_t zns_append_ns, zns_reset_ns, zns_finish_ns;
    uint64_t zns_finish_pads;

    uint64_t channels, chips_per_channel, dies_per_chip, planes_per_die;
    uint64_t pages_per_block, page_size, bits_per_cell;
    uint64_t multi_plane, copy_back;
    uint64_t channel_mb_per_s;
    uint64_t page_read_ns, page_program_ns, block_erase_ns;
    uint64_t slow_page_ns, slc_program_ns;
    uint64_t concurrent_programs;
    uint64_t program_suspensions, erase_suspensions;
    uint64_t suspend_ns, resume_ns, suspend_interval_ns;
    uint64_t read_burst;

    uint64_t tee_mode;
    uint64_t tee_cores, tee_core_mhz, tee_instructions_per_cycle;
    uint64_t tee_dram_size, tee_memory, tee_counter_cache_size;
    uint64_t tee_budget, tee_max_budget;
    uint64_t tee_create_ns, tee_delete_ns, tee_switch_ns;
    uint64_t tee_encrypt_ns, tee_verify_ns;
} SsdConfig;

typedef struct SsdParameter {
    const char *name;
    size_t offset;
    uint64_t initial, least, most;  /* from 0 to 1 is a flag */
    const char *const *choices;     /* if set, the value is an index here */
} SsdParameter;

/* Ends with an entry that has no name. */
extern const SsdParameter ssd_parameters[];

/* Channel, way (chip), die and plane.  The first changes fastest. */
extern const char *const ssd_allocation_orders[];

static inline uint64_t *ssd_parameter(SsdConfig *c, const SsdParameter *p)
{
    return (uint64_t *)((char *)c + p->offset);
}

void ssd_config_init(SsdConfig *c);
bool ssd_config_check(SsdConfig *c, Error **errp);

#endif
