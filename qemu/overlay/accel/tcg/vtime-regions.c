/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Virtual time: instructions, counted by where in the address space they are
 *
 * Each translation block adds its length to its region's counter, and what
 * icount takes back after a fault is taken back here too.  The counters thus
 * add up to icount exactly, and the guest cannot tell that they exist.
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "hw/core/cpu.h"
#include "system/vtime.h"
#include "tcg/tcg-op-common.h"

#define MAX_REGIONS 64

/* A region may be many of these.  Each lasts until the next. */
typedef struct Stretch {
    uint64_t start;
    unsigned int region;
} Stretch;

bool vtime_has_regions;

static GArray *stretches;
static uint64_t counters[MAX_REGIONS];
static unsigned int nr_regions;

static uint64_t *counter_at(uint64_t pc)
{
    unsigned int low = 0, high = stretches->len;

    while (high - low > 1) {
        unsigned int middle = (low + high) / 2;

        if (g_array_index(stretches, Stretch, middle).start <= pc) {
            low = middle;
        } else {
            high = middle;
        }
    }
    return &counters[g_array_index(stretches, Stretch, low).region];
}

void vtime_regions_gen(TCGOp *first_insn, uint64_t pc, int insns)
{
    TCGv_ptr counter = tcg_constant_ptr(counter_at(pc));
    TCGv_i64 sum = tcg_temp_new_i64();

    tcg_ctx->emit_before_op = first_insn;
    tcg_gen_ld_i64(sum, counter, 0);
    tcg_gen_addi_i64(sum, sum, insns);
    tcg_gen_st_i64(sum, counter, 0);
    tcg_ctx->emit_before_op = NULL;
}

void vtime_regions_refund(CPUState *cpu, int insns)
{
    *counter_at(cpu->cc->get_pc(cpu)) -= insns;
}

void vtime_regions_visit(Visitor *v)
{
    visit_start_list(v, "regions", NULL, 0, &error_abort);
    for (unsigned int i = 0; i < nr_regions; i++) {
        visit_type_uint64(v, NULL, &counters[i], &error_abort);
    }
    visit_end_list(v, NULL);
}

bool vtime_regions_load(const char *path, Error **errp)
{
    FILE *file = fopen(path, "r");
    Stretch next = {}, last = {};
    bool whole;

    if (!file) {
        error_setg_file_open(errp, errno, path);
        return false;
    }
    stretches = g_array_new(false, false, sizeof(Stretch));
    g_array_append_val(stretches, last);
    nr_regions = 1;
    while (fscanf(file, "%" SCNx64 " %u\n", &next.start, &next.region) == 2 &&
           next.start >= last.start && next.region < MAX_REGIONS) {
        g_array_append_val(stretches, next);
        nr_regions = MAX(nr_regions, next.region + 1);
        last = next;
    }
    whole = feof(file) && next.start == last.start &&
            next.region == last.region;
    fclose(file);
    if (!whole) {
        error_setg(errp, "%s: each line must have an address, in ascending "
                   "order, and a region below %d", path, MAX_REGIONS);
    }
    vtime_has_regions = whole;
    return whole;
}
