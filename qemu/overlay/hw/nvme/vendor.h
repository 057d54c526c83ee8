/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Vendor-specific commands and log pages
 *
 * Each C file in vendor/ is compiled in, and extends every controller that has
 * a timing model.  This is a whole one:
 *
 *     #include "qemu/osdep.h"
 *     #include "hw/nvme/vendor.h"
 *
 *     static uint16_t twice(NvmeVendorCall *call)
 *     {
 *         call->result = 2 * call->cdw10;
 *         call->firmware_ns = 50 * SCALE_US;
 *         return NVME_SUCCESS;
 *     }
 *
 *     static const NvmeVendorExtension extension = {
 *         .admin[0xc0] = { twice },
 *     };
 *
 *     NVME_VENDOR_EXTENSION(extension)
 *
 * A handler runs when its command is fetched, to its end and in no guest time.
 * It says what the work would have cost, and the model holds the completion
 * back for that long.  To keep runs reproducible it must not use the host's
 * clock, threads or bottom halves.  An I/O command whose answer is not yet
 * known can sleep: see nvme_vendor_sleep().
 */

#ifndef HW_NVME_VENDOR_H
#define HW_NVME_VENDOR_H

#include "qemu/timer.h"
#include "nvme.h"

#define NVME_VENDOR_IDS 256

/* One command.  It is valid until its handler returns. */
typedef struct NvmeVendorCall {
    NvmeCtrl *ctrl;
    void *state;            /* the extension's, for this controller */

    /* The namespace that it names.  Only an I/O command is sure to have one. */
    NvmeNamespace *ns;

    /* In the CPU's byte order.  The guest chooses them, so trust none. */
    uint32_t nsid, cdw10, cdw11, cdw12, cdw13, cdw14, cdw15;
    NvmeRequest *req;       /* req->cmd is the whole SQ entry */
    bool has_slept;         /* the handler has run for this command before */

    /* For the handler to set.  They start at 0, and count if it fails too. */
    uint32_t result;        /* dword 0 of the CQ entry */
    uint64_t firmware_ns;   /* beyond the usual time; an hour at most */
} NvmeVendorCall;

typedef struct NvmeVendorHandler {
    /* Returns a status, such as NVME_INVALID_FIELD | NVME_DNR. */
    uint16_t (*run)(NvmeVendorCall *call);

    /* A command's NVME_CMD_EFF_* bits.  NVME_CMD_EFF_CSUPP is implied. */
    uint32_t effects;
} NvmeVendorHandler;

typedef struct NvmeVendorExtension {
    /* By opcode or log identifier. */
    NvmeVendorHandler admin[NVME_VENDOR_IDS];   /* C0h to FFh */
    NvmeVendorHandler io[NVME_VENDOR_IDS];      /* 80h to FFh */
    NvmeVendorHandler logs[NVME_VENDOR_IDS];    /* C0h to FFh */

    /* Each controller gets this many bytes of state, zeroed. */
    size_t state_size;

    /*
     * All are optional.  reset() follows init(), and runs again at each reset
     * of the controller.  What it leaves alone lasts as long as the controller.
     * exit() runs when the controller is unplugged.
     */
    void (*init)(NvmeCtrl *n, void *state);
    void (*reset)(NvmeCtrl *n, void *state);
    void (*exit)(NvmeCtrl *n, void *state);

    /* Optional too.  If it returns false, @n has none of this extension. */
    bool (*is_present)(NvmeCtrl *n);
} NvmeVendorExtension;

/*
 * These three return a status, and transfer data at the start of the command's
 * buffer.  A length beyond the controller's limit (MDTS) is an invalid field.
 */

/* Point @data at @length bytes from the host, until the handler returns. */
uint16_t nvme_vendor_receive(NvmeVendorCall *call, uint64_t length,
                             const void **data);

/* Send @length bytes from @offset in @data, if they lie within its @size. */
uint16_t nvme_vendor_send(NvmeVendorCall *call, const void *data, size_t size,
                          uint64_t offset, uint64_t length);

/* For a log page's handler: send the part of @page that the host asks for. */
uint16_t nvme_vendor_send_log(NvmeVendorCall *call, const void *page,
                              size_t size);

/*
 * For an I/O command's handler to return.  The command stays in the drive, and
 * the handler runs again when @channel is woken or after @timeout_ns, an hour
 * at most.  By then call->ns may be NULL.  Only the first run's firmware_ns
 * counts.  If its SQ is deleted or reset first, the handler does not run again.
 */
uint16_t nvme_vendor_sleep(NvmeVendorCall *call, const void *channel,
                           uint64_t timeout_ns);

/*
 * Wake the commands that sleep on @channel, which is any address, in all the
 * controllers of @n's drive.  Their handlers run after the caller has returned,
 * at the same guest time, and for each controller in the order of sleeping.
 */
void nvme_vendor_wake(NvmeCtrl *n, const void *channel);

/* The whole drive's figures, over its life. */
typedef struct NvmeVendorHealth {
    uint64_t flash_bytes_written, flash_bytes_read;
    uint64_t blocks, free_blocks;           /* erase blocks */
    uint32_t least_erases, most_erases;     /* of any one block */
    uint64_t unrecovered_reads, protection_errors;
    uint64_t unsafe_shutdowns;
    bool power_loss_protection;
} NvmeVendorHealth;

NvmeVendorHealth nvme_vendor_health(NvmeVendorCall *call);

void nvme_vendor_register(const NvmeVendorExtension *extension,
                          const char *file);

#define NVME_VENDOR_EXTENSION(extension)                                    \
static void __attribute__((constructor)) nvme_vendor_add_##extension(void)  \
{                                                                           \
    nvme_vendor_register(&extension, __FILE__);                             \
}

#endif
