/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Format NVM: what is refused before upstream's handler runs, and what follows
 */

#include "qemu/osdep.h"
#include "internal.h"
#include "../dif.h"

/* Secure Erase Settings.  Identify offers no cryptographic erase. */
enum { ERASE_NONE, ERASE_USER_DATA };

typedef struct Format {
    uint8_t index;
    bool extended;
    uint8_t protection;     /* its type, or 0 */
    bool protection_first;
    uint8_t erase;
} Format;

static Format format_of(NvmeRequest *req)
{
    uint32_t dw10 = le32_to_cpu(req->cmd.cdw10);
    bool long_index = nvme_ctrl(req)->features.hbs.lbafee;

    return (Format) {
        .index = extract32(dw10, 0, 4) |
                 (long_index ? extract32(dw10, 12, 2) << 4 : 0),
        .extended = extract32(dw10, 4, 1),
        .protection = extract32(dw10, 5, 3),
        .protection_first = extract32(dw10, 8, 1),
        .erase = extract32(dw10, 9, 3),
    };
}

/* A zoned namespace keeps its LBA format, from which its zones follow. */
bool timing_format_is_available(NvmeNamespace *ns, uint8_t index,
                                uint8_t protection)
{
    if (index > ns->id_ns.nlbaf || protection > NVME_ID_NS_DPS_TYPE_3) {
        return false;
    }
    if (ns->params.zoned &&
        (!ns->timed_size || index != NVME_ID_NS_FLBAS_INDEX(ns->id_ns.flbas))) {
        return false;
    }
    return !protection ||
           le16_to_cpu(ns->id_ns.lbaf[index].ms) >= nvme_pi_tuple_size(ns);
}

/* Every namespace is checked first, so that a refusal erases none. */
uint16_t timing_format_check(NvmeTiming *t, NvmeRequest *req)
{
    uint32_t which = le32_to_cpu(req->cmd.nsid);
    Format format = format_of(req);

    if (format.erase > ERASE_USER_DATA ||
        format.protection > NVME_ID_NS_DPS_TYPE_3) {
        return NVME_INVALID_FIELD | NVME_DNR;
    }
    for (uint32_t nsid = 1; nsid <= NVME_MAX_NAMESPACES; nsid++) {
        NvmeNamespace *ns = nvme_ns(t->ctrl, nsid);

        if (ns && (which == nsid || which == NVME_NSID_BROADCAST) &&
            !timing_format_is_available(ns, format.index, format.protection)) {
            return NVME_INVALID_FORMAT | NVME_DNR;
        }
    }
    return NVME_SUCCESS;
}

static bool is_current(NvmeNamespace *ns, const Format *format)
{
    uint8_t flbas = ns->id_ns.flbas, dps = ns->id_ns.dps;

    return format->index == NVME_ID_NS_FLBAS_INDEX(flbas) &&
           format->extended == NVME_ID_NS_FLBAS_EXTENDED(flbas) &&
           format->protection == NVME_ID_NS_DPS_TYPE(dps) &&
           format->protection_first == !!(dps & NVME_ID_NS_DPS_FIRST_EIGHT);
}

void nvme_timing_formatted(NvmeRequest *req, NvmeNamespace *ns)
{
    NvmeCtrl *n = nvme_ctrl(req);
    Format format = format_of(req);
    uint32_t nsid = nvme_nsid(ns);

    timing_iceclave_namespace_erased(n->timing->drive, nsid);
    timing_unmap(n->timing->drive, ALL_OF(nsid));
    timing_zns_reset_all(ns);
    timing_fdp_set_format(ns, format.index);
    if (is_current(ns, &format)) {
        return;
    }
    for (int i = 0; i < NVME_MAX_CONTROLLERS; i++) {
        NvmeCtrl *other = nvme_subsys_ctrl(n->subsys, i);

        if (other && nvme_ns(other, nsid)) {
            timing_namespace_changed(other, nsid, true);
        }
    }
}
