/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The NVMe controller's hooks into its timing model
 *
 * All but the first two are for a controller that has a model, that is, one
 * whose n->timing is set.
 */

#ifndef HW_NVME_TIMING_H
#define HW_NVME_TIMING_H

#include "nvme.h"

void nvme_timing_add_properties(NvmeCtrl *n);
bool nvme_timing_realize(NvmeCtrl *n, Error **errp);
void nvme_timing_unrealize(NvmeCtrl *n);
void nvme_timing_reset(NvmeCtrl *n);

void nvme_timing_sq_doorbell(NvmeSQueue *sq);
void nvme_timing_sq_deleted(NvmeSQueue *sq);

/* @cq has entries to post, or has room again. */
void nvme_timing_kick_cq(NvmeCQueue *cq);

/* The handler of @req has finished.  The model says when its CQE is due. */
void nvme_timing_executed(NvmeRequest *req);

/* The CQE of @req is in the CQ, and @req is free again. */
void nvme_timing_posted(NvmeRequest *req);

uint32_t nvme_timing_default_arbitration(NvmeCtrl *n);

/* These return false for a feature that is not the model's. */
bool nvme_timing_get_feature(NvmeCtrl *n, uint8_t fid, NvmeGetFeatureSelect sel,
                             uint32_t *result);
bool nvme_timing_set_feature(NvmeCtrl *n, uint8_t fid, uint32_t dw11);

/* In ctrl.c.  With a model, nvme_process_sq() starts one command. */
void nvme_process_sq(void *opaque);
void nvme_post_cqes(void *opaque);

#endif
