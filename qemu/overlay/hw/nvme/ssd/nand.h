/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: channels and dies
 */

#ifndef HW_NVME_SSD_NAND_H
#define HW_NVME_SSD_NAND_H

#include "qemu/queue.h"
#include "agenda.h"
#include "config.h"
#include "pipe.h"

/* In order of precedence at a die. */
typedef enum SsdNandKind {
    SSD_NAND_READ,
    SSD_NAND_PROGRAM,
    SSD_NAND_KINDS,
} SsdNandKind;

typedef struct SsdNandOp SsdNandOp;
struct SsdNandOp {
    SsdNandKind kind;
    uint32_t bytes;     /* that cross the channel */
    void (*done)(SsdNandOp *op);
    QSIMPLEQ_ENTRY(SsdNandOp) next;
};

typedef struct SsdDie SsdDie;

typedef struct SsdNand {
    const SsdConfig *config;
    SsdAgenda *agenda;
    SsdPipe *channels;
    SsdDie *dies;       /* consecutive dies are on consecutive channels */
    uint32_t nr_dies;
} SsdNand;

void ssd_nand_init(SsdNand *nand, const SsdConfig *config, SsdAgenda *agenda);
void ssd_nand_destroy(SsdNand *nand);
void ssd_nand_submit(SsdNand *nand, uint32_t die, SsdNandOp *op);

#endif
