/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The features and health information that the timing model provides
 */

#include "qemu/osdep.h"
#include "internal.h"

static uint32_t default_arbitration(const SsdConfig *c)
{
    uint32_t burst = c->arbitration_burst ? ctz32(c->arbitration_burst) :
                                            NVME_ARB_AB_NOLIMIT;

    if (!c->weighted) {
        return burst;
    }
    return (c->high_weight - 1) << 24 | (c->medium_weight - 1) << 16 |
           (c->low_weight - 1) << 8 | burst;
}

static uint32_t default_coalescing(const SsdConfig *c)
{
    return c->coalescing_100us << 8 | (c->coalescing_threshold - 1);
}

static void set_arbitration(NvmeTiming *t, uint32_t value)
{
    SsdArbiter *arbiter = ssd_arbiter(t->ssd);
    uint32_t log2 = NVME_ARB_AB(value);

    t->arbitration = value;
    arbiter->burst = log2 == NVME_ARB_AB_NOLIMIT ? 0 : 1 << log2;
    arbiter->classes[SSD_HIGH].weight = NVME_ARB_HPW(value) + 1;
    arbiter->classes[SSD_MEDIUM].weight = NVME_ARB_MPW(value) + 1;
    arbiter->classes[SSD_LOW].weight = NVME_ARB_LPW(value) + 1;
}

void timing_features_reset(NvmeTiming *t)
{
    set_arbitration(t, default_arbitration(&t->config));
    t->coalescing = default_coalescing(&t->config);
    bitmap_zero(t->uncoalesced_vectors, PCI_MSIX_FLAGS_QSIZE + 1);
}

static uint32_t get_feature(NvmeTiming *t, uint8_t fid, int select,
                            uint16_t vector)
{
    bool initial = select == NVME_GETFEAT_SELECT_DEFAULT ||
                   select == NVME_GETFEAT_SELECT_SAVED;

    if (select == NVME_GETFEAT_SELECT_CAP) {
        return NVME_FEAT_CAP_CHANGE;
    }
    if (fid == NVME_ARBITRATION) {
        return initial ? default_arbitration(&t->config) : t->arbitration;
    }
    if (fid == NVME_INTERRUPT_COALESCING) {
        return initial ? default_coalescing(&t->config) : t->coalescing;
    }
    return vector | (!initial && test_bit(vector, t->uncoalesced_vectors) ?
                     NVME_INTVC_NOCOALESCING : 0);
}

static void set_feature(NvmeTiming *t, uint8_t fid, uint32_t value)
{
    if (fid == NVME_ARBITRATION) {
        set_arbitration(t, value);
    } else if (fid == NVME_INTERRUPT_COALESCING) {
        t->coalescing = value & 0xffff;
    } else if (value & NVME_INTVC_NOCOALESCING) {
        set_bit(value & 0xffff, t->uncoalesced_vectors);
    } else {
        clear_bit(value & 0xffff, t->uncoalesced_vectors);
    }
}

bool timing_feature_command(NvmeTiming *t, NvmeRequest *req, uint16_t *status)
{
    uint32_t dw10 = le32_to_cpu(req->cmd.cdw10);
    uint32_t dw11 = le32_to_cpu(req->cmd.cdw11);
    uint8_t fid = NVME_GETSETFEAT_FID(dw10);
    bool get = req->cmd.opcode == NVME_ADM_CMD_GET_FEATURES;

    if (req->cmd.opcode == NVME_ADM_CMD_SET_FEATURES &&
        fid == NVME_VOLATILE_WRITE_CACHE && !(dw11 & 1)) {
        nvme_timing_save_cache(t->ctrl);
    }
    if ((!get && req->cmd.opcode != NVME_ADM_CMD_SET_FEATURES) ||
        (fid != NVME_ARBITRATION && fid != NVME_INTERRUPT_COALESCING &&
         fid != NVME_INTERRUPT_VECTOR_CONF)) {
        return false;
    }

    *status = NVME_SUCCESS;
    if (fid == NVME_INTERRUPT_VECTOR_CONF &&
        (dw11 & 0xffff) >= t->ctrl->conf_msix_qsize) {
        *status = NVME_INVALID_FIELD | NVME_DNR;
    } else if (get) {
        req->cqe.result = cpu_to_le32(get_feature(t, fid,
                                                  NVME_GETFEAT_SELECT(dw10),
                                                  dw11));
    } else if (NVME_SETFEAT_SAVE(dw10)) {
        *status = NVME_FID_NOT_SAVEABLE | NVME_DNR;
    } else {
        set_feature(t, fid, dw11);
    }
    return true;
}

void timing_features_advertise(NvmeTiming *t)
{
    NvmeCtrl *n = t->ctrl;
    const SsdConfig *c = &t->config;
    uint64_t cap = ldq_le_p(&n->bar.cap);

    /* The limit on a transfer would grow with the size of a memory page. */
    cap &= ~((uint64_t)CAP_MPSMAX_MASK << CAP_MPSMAX_SHIFT);
    NVME_CAP_SET_AMS(cap, c->weighted);
    stq_le_p(&n->bar.cap, cap);

    n->id_ctrl.rab = NVME_ARB_AB(default_arbitration(c));
    if (!c->write_cache) {
        n->id_ctrl.vwc &= ~NVME_VWC_PRESENT;
    }
    n->cse.acs[NVME_ADM_CMD_NS_MANAGEMENT] = NVME_CMD_EFF_CSUPP |
                                             NVME_CMD_EFF_NIC;
}

void nvme_timing_smart(NvmeCtrl *n, NvmeSmartLog *smart)
{
    NvmeTiming *t = n->timing;
    uint64_t life = ssd_zones_blocks(ssd_zones(t->ssd)) * t->config.endurance;
    uint64_t erases = ssd_common(t->ssd)->counters[SSD_ERASES];
    int64_t minute = 60 * NANOSECONDS_PER_SECOND;

    smart->available_spare = 100;   /* no block ever goes bad */
    smart->percentage_used = life ? MIN(100 * erases / life, 255) : 0;
    smart->controller_busy_time[0] =
        cpu_to_le64(ssd_busy_ns(t->ssd, timing_now()) / minute);
    smart->power_cycles[0] = cpu_to_le64(1);
    smart->media_errors[0] = cpu_to_le64(t->media_errors);
}
