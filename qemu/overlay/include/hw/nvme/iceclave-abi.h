/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * IceClave: what the host, the drive and an offloaded program agree on
 *
 * The host sends a WebAssembly module, the extents that it may read and its
 * arguments.  The drive runs it in a trusted execution environment (TEE), on
 * one core at a time, and keeps its output:
 *
 *     OFFLOAD ...   the parcel, in pieces; the last one starts the program
 *     WAIT ...      until the state is ICECLAVE_DONE or ICECLAVE_ABORTED
 *     RESULT ...    the output, in pieces
 *     TERMINATE     forget the task
 *
 * To use several cores, offload several tasks with disjoint extents.
 *
 * Both QEMU and the guest include this file, after <stdint.h>.  All numbers
 * are little-endian, and no structure has padding.
 */

#ifndef HW_NVME_ICECLAVE_ABI_H
#define HW_NVME_ICECLAVE_ABI_H

#define ICECLAVE_MAGIC          0x31454349      /* "ICE1" */

#define ICECLAVE_MAX_TEES       15      /* at once: 4 owner bits, 0 is nobody */
#define ICECLAVE_MAX_TASKS      64      /* then the oldest idle one is lost */
#define ICECLAVE_MAX_MODULE     (1 << 20)       /* bytes */
#define ICECLAVE_MAX_FUNCTIONS  4096            /* in a module */
#define ICECLAVE_MAX_FUNCTION   (128 << 10)     /* bytes of code in one */
#define ICECLAVE_MAX_LOCALS     1024            /* of one */
#define ICECLAVE_MAX_PARAMS     64              /* of one, with its results */
#define ICECLAVE_MAX_WORK       (1 << 25)       /* in a module: see below */
#define ICECLAVE_MAX_EXTENTS    65536
#define ICECLAVE_MAX_ARGS       (1 << 20)       /* bytes */
#define ICECLAVE_MAX_OUTPUT     (16 << 20)      /* bytes */
#define ICECLAVE_MAX_READ       (1 << 20)       /* bytes in one read() */
#define ICECLAVE_MAX_READS      1024            /* started and not waited for */

/*
 * The commands are I/O commands, sent to the namespace that holds the data.  A
 * drive without IceClave fails them with Invalid Command Opcode.
 *
 * CDW10 is the bytes to transfer, at most IceClaveInfo.max_transfer.  CDW14 and
 * CDW15 are the low and high half of the task's id, which the host chooses.
 * Only who knows the id can reach the task, so choose it at random.
 */
enum {
    /*
     * Send the piece of the parcel that starts at byte CDW11.  CDW12 is the
     * parcel's size.  Pieces go in order, and the first makes the task.  If a
     * piece fails, the task is gone.
     */
    ICECLAVE_OP_OFFLOAD = 0x91,

    /*
     * Get an IceClaveReport, once the task has ended or CDW11 microseconds
     * have passed.  Keep that below the driver's timeout; 0 polls.
     */
    ICECLAVE_OP_WAIT = 0x92,

    /* Get the output of a task that has ended, from byte CDW11. */
    ICECLAVE_OP_RESULT = 0x96,

    /* Stop the task, wait until its TEE is gone, and forget it. */
    ICECLAVE_OP_TERMINATE = 0x94,

    /* Get an IceClaveInfo.  It takes no task. */
    ICECLAVE_OP_INFO = 0x9a,
};

/* Statuses, as type << 8 | code, besides Invalid Field and LBA Out of Range. */
enum {
    ICECLAVE_SC_NO_TASK = 0x7c0,    /* none has this id */
    ICECLAVE_SC_TASK_EXISTS,        /* one has this id already */
    ICECLAVE_SC_NO_TEE,             /* all owner ids or all DRAM are in use */
    ICECLAVE_SC_OWNED,              /* another TEE owns one of the entries */
    ICECLAVE_SC_TOO_LARGE,          /* beyond a limit above, or max_budget */
    ICECLAVE_SC_RUNNING,            /* the task has no result yet */
};

/*
 * A parcel is this header, the extents, the arguments and the module.  The
 * budget is in instructions, and each byte of each unit read counts as one.
 */
typedef struct IceClaveParcel {
    uint32_t magic;
    uint32_t extents;
    uint32_t args_size;
    uint32_t module_size;
    uint64_t budget;            /* 0 for the drive's default */
} IceClaveParcel;

/*
 * Bytes of the namespace's data, in any order and alignment.  The TEE owns the
 * mapping entries of every unit (IceClaveInfo.unit_size) that they touch, and
 * an entry has one owner.  So split data among tasks at multiples of the unit.
 */
typedef struct IceClaveExtent {
    uint64_t offset;
    uint64_t length;
} IceClaveExtent;

typedef enum IceClaveState {
    ICECLAVE_RECEIVING,         /* the parcel is not whole yet */
    ICECLAVE_RUNNING,
    ICECLAVE_DONE,              /* run() has returned */
    ICECLAVE_ABORTED,
} IceClaveState;

typedef enum IceClaveReason {
    ICECLAVE_ABORT_NONE,
    ICECLAVE_ABORT_MALFORMED,   /* not a module that the drive can run */
    ICECLAVE_ABORT_VIOLATION,   /* a read outside its extents */
    ICECLAVE_ABORT_TRAP,        /* also an import's argument out of bounds */
    ICECLAVE_ABORT_BUDGET,
    ICECLAVE_ABORT_FAILED,      /* it called fail() */
    ICECLAVE_ABORT_MEDIA,       /* a block was unreadable */
    ICECLAVE_ABORT_TERMINATED,  /* by the host, or it lost its namespace */
} IceClaveReason;

/*
 * Once the task has ended, total_ns is the sum of the seven times below it.
 * Reads that overlap with computing are not in load_ns.
 */
typedef struct IceClaveReport {
    uint32_t state;             /* IceClaveState */
    uint32_t reason;            /* IceClaveReason */
    int32_t exit_code;          /* from run() or fail() */
    uint32_t output_size;       /* an aborted task keeps what it had put out */

    uint64_t instructions;
    uint64_t bytes_read;
    uint64_t translations;      /* mapping entries looked up */
    uint64_t mapping_misses;    /* of them, not in the protected region */
    uint64_t switches;          /* to the secure world and back */
    uint64_t counter_misses;    /* in the memory encryption engine's cache */
    uint64_t encryptions;
    uint64_t verifications;

    uint64_t total_ns;
    uint64_t lifecycle_ns;      /* creating and deleting the TEE */
    uint64_t queue_ns;          /* waiting for a core */
    uint64_t load_ns;           /* waiting for the flash */
    uint64_t compute_ns;
    uint64_t switch_ns;
    uint64_t cipher_ns;         /* the stream cipher */
    uint64_t memory_ns;         /* memory encryption and verification */

    char message[368];          /* why it was aborted; ends with a NUL */
} IceClaveReport;

typedef enum IceClaveMode {
    ICECLAVE_MODE_ICECLAVE,
    ICECLAVE_MODE_PLAIN,            /* protection takes no time */
    ICECLAVE_MODE_SECURE_MAPPING,   /* every translation switches worlds */
    ICECLAVE_MODE_SPLIT_COUNTERS,   /* for read-only pages too */
} IceClaveMode;

typedef struct IceClaveInfo {
    uint32_t magic;
    uint32_t mode;              /* IceClaveMode */
    uint32_t cores;
    uint32_t tees;              /* that can exist at once */
    uint32_t running;           /* that exist now */
    uint32_t unit_size;         /* bytes that a mapping entry covers */
    uint32_t max_transfer;      /* the driver's own limit may be lower */
    uint32_t dies;              /* a unit in flight for each keeps them busy */
    uint64_t tee_memory;        /* the most that a module's memory can have */
    uint64_t default_budget;
    uint64_t max_budget;
} IceClaveInfo;

/*
 * A module is wasm32 without threads, relaxed SIMD, multiple values or a start
 * function.  A function's work is its bytes times the number of its locals,
 * loops and blocks with a result.  The module exports "memory" and
 *
 *     int32_t run(void);
 *
 * and may import these from "iceclave", and nothing else:
 *
 *     uint32_t args(void *to, uint32_t size);
 *     uint32_t extents(IceClaveExtent *to, uint32_t size);
 *         Copy the first @size bytes at most, and return how many bytes there
 *         are.  The extents are in the parcel's order.
 *
 *     uint32_t read(uint64_t offset, void *to, uint32_t length);
 *         Start to read bytes of the namespace, and return a ticket.  Tickets
 *         count up from 1.  Every byte must lie in one of the extents.
 *         Reads in flight may not add up to more than the memory's size.
 *
 *     void wait(uint32_t ticket);
 *         Wait for that read and all before it.  Only then is the data there.
 *
 *     void output(const void *from, uint32_t length);
 *         Append to the output.
 *
 *     void fail(int32_t code);
 *         Abort the program.
 */
#define ICECLAVE_IMPORTS        "iceclave"
#define ICECLAVE_ENTRY          "run"
#define ICECLAVE_MEMORY         "memory"

#endif
