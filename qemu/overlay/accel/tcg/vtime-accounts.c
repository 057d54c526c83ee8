/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * Virtual time: where each group of threads spent it
 *
 * A thread is known by what the processor knows of it: its address space and
 * the base of its thread-local storage.  Kernels leave both in place while they
 * work for the thread, and while they handle an interrupt that struck it.
 *
 * The guest cannot tell that the accounts exist.
 */

#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qapi/visitor.h"
#include "qemu/int128.h"
#include "qemu/xxhash.h"
#include "hw/core/cpu.h"
#include "system/cpu-timers.h"

#include "vtime-internal.h"

/* The guest opens the accounts, and must not use up the host's memory. */
#define MAX_THREADS 65536

static const char *const use_names[VTIME_USE__MAX] = {
    [VTIME_USE_USER] = "user",
    [VTIME_USE_KERNEL] = "kernel",
    [VTIME_USE_KERNEL_ENTRY] = "kernel-entry",
    [VTIME_USE_ADDRESS_SPACE_SWITCH] = "address-space-switch",
    [VTIME_USE_INTERRUPT] = "interrupt",
    [VTIME_USE_WAKE] = "wake",
    [VTIME_USE_MMIO] = "mmio",
    [VTIME_USE_LOCKED_INSTRUCTION] = "locked-instruction",
    [VTIME_USE_LINE_TRANSFER] = "line-transfer",
    [VTIME_USE_SPIN] = "spin",
};

/* With fractions, so that no sum depends on where the host split a turn. */
static Int128 accounts[VTIME_MAX_ACCOUNTS][VTIME_USE__MAX];
static unsigned int nr_accounts = 1;

/* From a VtimeThread to its account.  The last answer is kept beside it. */
static GHashTable *threads;
static VtimeThread last_thread;
static unsigned int last_account;

static int64_t booked_insns;

/* The running thread's stalls, which are booked with its instructions. */
static int64_t stalls[VTIME_USE__MAX];

static guint thread_hash(gconstpointer key)
{
    const VtimeThread *thread = key;

    return qemu_xxhash4(thread->address_space, thread->tls);
}

static gboolean thread_equal(gconstpointer key, gconstpointer other_key)
{
    const VtimeThread *thread = key, *other = other_key;

    return thread->address_space == other->address_space &&
           thread->tls == other->tls;
}

static void book(const VtimeThread *thread, VtimeUse use, int64_t time)
{
    Int128 *sum;

    if (!thread_equal(thread, &last_thread)) {
        last_thread = *thread;
        last_account = GPOINTER_TO_UINT(g_hash_table_lookup(threads, thread));
    }
    sum = &accounts[last_account][use];
    int128_addto(sum, int128_makes64(time));
}

void vtime_book(CPUState *cpu, VtimeUse use, int64_t time)
{
    VtimeThread thread = vtime_thread(cpu);

    book(&thread, use, time);
}

void vtime_book_stall(VtimeUse use, int64_t insns)
{
    stalls[use] += insns;
}

/* The count goes back by one if the last instruction that was booked faults. */
void vtime_book_instructions(CPUState *cpu)
{
    VtimeThread thread = vtime_thread(cpu);
    int64_t insns = icount_get_raw();

    book(&thread, thread.in_user_mode ? VTIME_USE_USER : VTIME_USE_KERNEL,
         (insns - booked_insns) * vtime_turn.step);
    booked_insns = insns;
    for (VtimeUse use = 0; use < VTIME_USE__MAX; use++) {
        if (stalls[use]) {
            book(&thread, use, stalls[use] * vtime_turn.step);
            stalls[use] = 0;
        }
    }
}

void vtime_open_account(CPUState *cpu, unsigned int account)
{
    if (!vtime_enabled || !cpu || account >= VTIME_MAX_ACCOUNTS ||
        g_hash_table_size(threads) >= MAX_THREADS) {
        return;
    }
    vtime_book_instructions(cpu);
    last_account = account;
    g_hash_table_insert(threads, g_memdup2(&last_thread, sizeof(last_thread)),
                        GUINT_TO_POINTER(account));
    nr_accounts = MAX(nr_accounts, account + 1);
}

void vtime_accounts_visit(Visitor *v)
{
    visit_start_list(v, "accounts", NULL, 0, &error_abort);
    for (unsigned int i = 0; i < nr_accounts; i++) {
        visit_start_struct(v, NULL, NULL, 0, &error_abort);
        for (VtimeUse use = 0; use < VTIME_USE__MAX; use++) {
            uint64_t ns = int128_getlo(int128_rshift(accounts[i][use], 32));

            visit_type_uint64(v, use_names[use], &ns, &error_abort);
        }
        visit_end_struct(v, NULL);
    }
    visit_end_list(v, NULL);
}

void vtime_accounts_init(void)
{
    threads = g_hash_table_new_full(thread_hash, thread_equal, g_free, NULL);
}
