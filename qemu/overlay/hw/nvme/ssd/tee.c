/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * SSD model: trusted execution environments on the drive's cores
 *
 * This is the runtime of IceClave (Kang, 2022, chapter 3).  It knows a program
 * only by its steps.  A step really runs when it begins, and what it asks for
 * happens when the core would have got there:
 *
 *     create, queue, step, step, ... exit, delete
 *               ^      |
 *               +------+  its time slice is over, or it has waited for data
 *
 * A read is checked against the owner bits, and then goes to the write cache,
 * the map and the dies like one of the host's.  It needs no command slot, no
 * room in the buffer and no time on the link.
 *
 * With the default parameters, a program that reads one page and exits takes
 *
 *     create 95000, sense 50000, channel 5120, cipher 332,
 *     memory 103 + 12 * 151 = 1915, delete 58000
 *
 * or 210367 ns, and 1 ns for each 4.8 instructions.
 */

#include "qemu/osdep.h"
#include "owners.h"
#include "tee.h"

/* How long a program keeps its core while others wait for one. */
#define TIME_SLICE_NS 1000000

/* Trivium makes 64 bits in a cycle, after 1152 rounds to mix in a page's IV. */
#define CIPHER_BYTES_PER_CYCLE 8
#define CIPHER_SETUP_CYCLES (1152 / 64)

typedef struct Read {
    SsdTee *tee;
    SsdExtent extent;
    uint64_t address;
    uint64_t awaited;       /* bytes */
    int64_t deciphered;     /* when, once nothing is awaited */
    QSIMPLEQ_ENTRY(Read) next;
} Read;

typedef struct Core {
    SsdTee *last;           /* that ran on it, unless that is gone */
    bool busy;
} Core;

struct SsdTee {
    SsdTees *all;
    unsigned id;
    void *program;
    SsdTeeFigures *figures;
    SsdMeeRegion *region;   /* NULL if memory is not protected */

    SsdEvent event;
    int64_t accounted;      /* the figures have its time up to here */
    SsdTeeStep step;
    bool stopped;

    Core *core;
    int64_t slice_end;
    QTAILQ_ENTRY(SsdTee) in_queue;

    QSIMPLEQ_HEAD(, Read) reads;    /* not yet delivered, the oldest first */
    uint32_t nr_reads;
    bool blocked;           /* until step.reads of them have arrived */
};

struct SsdTees {
    SsdZones *zones;
    const SsdConfig *config;
    SsdAgenda *agenda;
    const SsdTeeOps *ops;
    SsdOwners owners;
    SsdMee *mee;
    SsdTee *by_id[SSD_OWNER_IDS];
    unsigned count;
    Core *cores;
    QTAILQ_HEAD(, SsdTee) queue;
};

static bool is_protected(const SsdTees *all)
{
    return all->config->tee_mode != SSD_TEE_PLAIN;
}

static SsdTee *tee_of(SsdEvent *event)
{
    return container_of(event, SsdTee, event);
}

static void spend(SsdTee *tee, SsdTeeTime kind, int64_t ns)
{
    tee->figures->ns[kind] += ns;
    tee->accounted += ns;
}

static void spend_until(SsdTee *tee, SsdTeeTime kind, int64_t time)
{
    spend(tee, kind, MAX(time - tee->accounted, 0));
}

/* Call @fn when the time that has been spent is over. */
static void afterwards(SsdTee *tee, SsdEventFn *fn)
{
    ssd_agenda_add(tee->all->agenda, &tee->event, tee->accounted, fn);
}

/* Spend the time of all the work that the figures have counted. */
static void pay(SsdTee *tee)
{
    const SsdConfig *c = tee->all->config;
    const SsdTeeFigures *f = tee->figures;
    int64_t computing = f->instructions * 1000 /
                        (c->tee_core_mhz * c->tee_instructions_per_cycle);
    int64_t protecting = f->mee.encryptions * c->tee_encrypt_ns +
                         f->mee.verifications * c->tee_verify_ns;

    spend(tee, SSD_TEE_COMPUTE, computing - f->ns[SSD_TEE_COMPUTE]);
    spend(tee, SSD_TEE_MEMORY, protecting - f->ns[SSD_TEE_MEMORY]);
    spend(tee, SSD_TEE_SWITCH,
          f->switches * c->tee_switch_ns - f->ns[SSD_TEE_SWITCH]);
}

static void begin_step(SsdEvent *event);

/* The best is the one that @tee was on, and then one that nobody has used. */
static Core *free_core(SsdTees *all, SsdTee *tee)
{
    Core *best = NULL;

    for (Core *c = all->cores; c < all->cores + all->config->tee_cores; c++) {
        if (!c->busy && c->last == tee) {
            return c;
        }
        if (!c->busy && (!best || (best->last && !c->last))) {
            best = c;
        }
    }
    return best;
}

static void dispatch(SsdTees *all)
{
    SsdTee *tee;
    Core *core;

    while ((tee = QTAILQ_FIRST(&all->queue)) && (core = free_core(all, tee))) {
        QTAILQ_REMOVE(&all->queue, tee, in_queue);
        spend_until(tee, SSD_TEE_QUEUE, all->agenda->now);

        /* Only the secure world can take a core from one TEE to another. */
        tee->figures->switches += is_protected(all) && core->last &&
                                  core->last != tee;
        *core = (Core) { tee, true };
        tee->core = core;
        tee->slice_end = all->agenda->now + TIME_SLICE_NS;
        afterwards(tee, begin_step);
    }
}

static void enqueue(SsdEvent *event)
{
    SsdTee *tee = tee_of(event);

    QTAILQ_INSERT_TAIL(&tee->all->queue, tee, in_queue);
    dispatch(tee->all);
}

static void leave_core(SsdTee *tee)
{
    if (tee->core) {
        tee->core->busy = false;
        tee->core = NULL;
        dispatch(tee->all);
    }
}

static Read *take_read(SsdTee *tee)
{
    Read *read = QSIMPLEQ_FIRST(&tee->reads);

    QSIMPLEQ_REMOVE_HEAD(&tee->reads, next);
    tee->nr_reads--;
    return read;
}

static void deleted(SsdEvent *event)
{
    g_autofree SsdTee *tee = tee_of(event);
    SsdTees *all = tee->all;

    while (tee->nr_reads) {
        g_free(take_read(tee));
    }
    for (int i = 0; i < all->config->tee_cores; i++) {
        if (all->cores[i].last == tee) {
            all->cores[i].last = NULL;
        }
    }
    g_clear_pointer(&tee->region, ssd_mee_region_free);
    ssd_owners_release(&all->owners, tee->id);
    all->by_id[tee->id] = NULL;
    all->count--;
    all->ops->deleted(tee->program);
}

/* When the reads of its step can be used, or SSD_NEVER if one is in flight. */
static int64_t reads_ready(SsdTee *tee)
{
    Read *read = QSIMPLEQ_FIRST(&tee->reads);
    int64_t ready = 0;

    for (uint32_t i = 0; i < tee->step.reads && ready != SSD_NEVER; i++) {
        ready = MAX(ready, read->deciphered);
        read = QSIMPLEQ_NEXT(read, next);
    }
    return ready;
}

static void try_to_unblock(SsdTee *tee)
{
    int64_t ready = reads_ready(tee);

    if (ready == SSD_NEVER) {
        return;
    }
    tee->blocked = false;
    spend_until(tee, SSD_TEE_LOAD, tee->all->agenda->now);
    spend_until(tee, SSD_TEE_CIPHER, ready);
    if (tee->step.then != SSD_TEE_EXIT) {
        afterwards(tee, enqueue);
        return;
    }
    if (is_protected(tee->all)) {
        spend(tee, SSD_TEE_LIFECYCLE, tee->all->config->tee_delete_ns);
    }
    afterwards(tee, deleted);
}

static void block(SsdTee *tee)
{
    leave_core(tee);
    tee->blocked = true;
    try_to_unblock(tee);
}

/* Its memory is not free while the flash may still write to it. */
static void finish(SsdTee *tee)
{
    tee->step = (SsdTeeStep) { .then = SSD_TEE_EXIT, .reads = tee->nr_reads };
    block(tee);
}

/* Each channel's cipher is faster than it, so only the last page is delayed. */
static int64_t cipher_ns(const SsdTees *all, uint64_t bytes)
{
    uint64_t cycles = CIPHER_SETUP_CYCLES +
                      DIV_ROUND_UP(MIN(bytes, all->config->page_size),
                                   CIPHER_BYTES_PER_CYCLE);

    return is_protected(all) ?
           DIV_ROUND_UP(cycles * 1000, all->config->tee_core_mhz) : 0;
}

static void part_arrived(void *owner, uint32_t bytes)
{
    Read *read = owner;
    SsdTee *tee = read->tee;

    read->awaited -= bytes;
    if (read->awaited) {
        return;
    }
    read->deciphered = tee->all->agenda->now +
                       cipher_ns(tee->all, read->extent.bytes);
    if (tee->blocked) {
        try_to_unblock(tee);
    }
}

static void start_read(SsdTee *tee)
{
    SsdZones *zones = tee->all->zones;
    SsdZone *zone = zones->zone_of[tee->step.extent.nsid];
    uint64_t misses = zones->common->counters[SSD_MAP_MISSES];
    Read *read = g_new(Read, 1);

    *read = (Read) {
        .tee = tee,
        .extent = tee->step.extent,
        .address = tee->step.address,
        .awaited = tee->step.extent.bytes,
        .deciphered = SSD_NEVER,
    };
    QSIMPLEQ_INSERT_TAIL(&tee->reads, read, next);
    tee->nr_reads++;
    ssd_zones_use(zones, zone);
    ssd_zone_read(zone, &read->extent, part_arrived, read);

    misses = zones->common->counters[SSD_MAP_MISSES] - misses;
    tee->figures->bytes_read += read->extent.bytes;
    tee->figures->mapping_misses += misses;
    if (is_protected(tee->all) &&
        tee->all->config->tee_mode != SSD_TEE_SECURE_MAPPING) {
        tee->figures->switches += misses;
    }
}

static void end_step(SsdEvent *event)
{
    SsdTee *tee = tee_of(event);
    SsdTees *all = tee->all;
    int64_t now = all->agenda->now;

    if (tee->stopped || tee->step.then == SSD_TEE_EXIT) {
        finish(tee);
        return;
    }
    if (tee->step.then == SSD_TEE_READ) {
        start_read(tee);
    }
    if (tee->step.then == SSD_TEE_WAIT && reads_ready(tee) > now) {
        block(tee);
    } else if (now >= tee->slice_end && !QTAILQ_EMPTY(&all->queue)) {
        leave_core(tee);
        enqueue(event);
    } else {
        begin_step(event);
    }
}

static bool deliver(SsdTee *tee)
{
    const SsdTeeOps *ops = tee->all->ops;
    g_autofree Read *read = take_read(tee);
    uint8_t *memory;
    size_t size;

    if (!ops->deliver(tee->program, &read->extent, read->address)) {
        return false;
    }
    if (tee->region) {
        memory = ops->memory(tee->program, &size);
        ssd_mee_input(tee->region, memory, size, read->address,
                      read->extent.bytes);
    }
    return true;
}

/* Look up the entries of the step's read, and check their owner bits. */
static void translate(SsdTee *tee)
{
    SsdTees *all = tee->all;
    const SsdExtent *extent = &tee->step.extent;
    uint64_t entries;

    if (!ssd_owners_permit(&all->owners, tee->id, extent)) {
        all->ops->violated(tee->program, extent);
        tee->stopped = true;
        return;
    }
    entries = ssd_cache_footprint(all->config, extent) /
              all->config->mapping_size;
    tee->figures->translations += entries;
    if (all->config->tee_mode == SSD_TEE_SECURE_MAPPING) {
        tee->figures->switches += entries;
    }
}

static void run_step(SsdTee *tee)
{
    const SsdTeeOps *ops = tee->all->ops;
    uint8_t *memory;
    size_t size;

    tee->step = (SsdTeeStep) {};
    ops->step(tee->program, &tee->step);
    tee->figures->instructions += tee->step.instructions;
    assert(tee->step.reads <= tee->nr_reads);
    if (tee->step.then == SSD_TEE_READ) {
        translate(tee);
    } else if (tee->step.then == SSD_TEE_EXIT && tee->region) {
        memory = ops->memory(tee->program, &size);
        ssd_mee_write_back(tee->region, memory, size);
    }
}

static void begin_step(SsdEvent *event)
{
    SsdTee *tee = tee_of(event);

    for (; tee->step.reads && !tee->stopped; tee->step.reads--) {
        tee->stopped = !deliver(tee);
    }
    if (!tee->stopped) {
        run_step(tee);
    }
    pay(tee);
    afterwards(tee, end_step);
}

SsdTee *ssd_tee_create(SsdTees *all, const SsdExtent *extents, size_t count,
                       void *program, SsdTeeFigures *figures)
{
    unsigned id = 1;
    SsdTee *tee;

    assert(all->count < ssd_tees_limit(all));
    while (all->by_id[id]) {
        id++;
    }
    if (!ssd_owners_claim(&all->owners, id, extents, count)) {
        return NULL;
    }
    all->count++;
    tee = all->by_id[id] = g_new(SsdTee, 1);
    *tee = (SsdTee) {
        .all = all,
        .id = id,
        .program = program,
        .figures = figures,
        .accounted = all->agenda->now,
    };
    QSIMPLEQ_INIT(&tee->reads);
    if (is_protected(all)) {
        size_t size;
        uint8_t *memory = all->ops->memory(program, &size);

        tee->region = ssd_mee_region_new(all->mee, id - 1, &figures->mee);
        ssd_mee_loaded(tee->region, memory, size);
        spend(tee, SSD_TEE_LIFECYCLE, all->config->tee_create_ns);
    }
    afterwards(tee, enqueue);
    return tee;
}

void ssd_tee_stop(SsdTee *tee)
{
    tee->stopped = true;
}

unsigned ssd_tees_limit(const SsdTees *all)
{
    return MIN(SSD_OWNER_IDS - 1,
               all->config->tee_dram_size / all->config->tee_memory);
}

unsigned ssd_tees_count(const SsdTees *all)
{
    return all->count;
}

SsdTees *ssd_tees_new(SsdZones *zones, const SsdTeeOps *ops)
{
    const SsdConfig *c = &zones->common->config;
    SsdTees *all = g_new(SsdTees, 1);

    *all = (SsdTees) {
        .zones = zones,
        .config = c,
        .agenda = &zones->common->agenda,
        .ops = ops,
        .owners.unit = c->mapping_size,
        .mee = ssd_mee_new(c),
        .cores = g_new0(Core, c->tee_cores),
    };
    QTAILQ_INIT(&all->queue);
    return all;
}

void ssd_tees_free(SsdTees *all)
{
    assert(!all->count);
    ssd_mee_free(all->mee);
    g_free(all->cores);
    g_free(all);
}
