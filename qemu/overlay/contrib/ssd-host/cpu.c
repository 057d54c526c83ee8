/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * ssd-host: jobs and interrupts take turns on a CPU
 *
 * Work is charged to a CPU in instructions, and moves on the time until which
 * it is busy.  The current job takes its next step at that time, so an
 * interrupt that is charged meanwhile delays it.
 *
 * A job keeps the CPU until it blocks, or until it has had a time slice and
 * another is runnable.  Runnable jobs go in the order in which they woke.
 *
 * On the ideal host, a vCPU that wakes must wait for its turn if another is
 * busy; see accel/tcg/vtime.c.  That can be a tenth of a fast drive's latency,
 * and keeps jobs from falling into step.  So a CPU waits here too, for up to a
 * round.  On any other host the round is 0.
 */

#include "qemu/osdep.h"
#include "host.h"
#include "random.h"

#define CPU_SCALE 16

/* The guest's scheduler preempts a job at a timer tick, and HZ is 250. */
#define SLICE_NS (4 * MS)

void cpu_init(Cpu *cpu)
{
    cpu->ns_per_instruction = DIV_ROUND_UP((uint64_t)US << CPU_SCALE,
                                           cpu->mips);
    QSIMPLEQ_INIT(&cpu->runnable);
}

int64_t cpu_time(const Cpu *cpu, uint64_t instructions)
{
    return instructions * cpu->ns_per_instruction >> CPU_SCALE;
}

static int64_t wait_for_turn(const Cpu *cpu)
{
    static uint64_t random_state;

    if (!host.round) {
        return 0;
    }
    for (const Cpu *c = host.cpus; c < host.cpus + host.nr_cpus; c++) {
        if (c != cpu && (c->current || c->busy_until > now())) {
            return random_below(&random_state, host.round);
        }
    }
    return 0;
}

/* Returns when the work is done. */
int64_t cpu_charge(Cpu *cpu, uint64_t instructions)
{
    if (cpu->busy_until < now()) {
        cpu->busy_until = now();
        if (!cpu->current) {
            cpu->busy_until += host.wake + wait_for_turn(cpu);
        }
    }
    cpu->busy_until += cpu_time(cpu, instructions);
    return cpu->busy_until;
}

static void take_step(SsdEvent *event);

static void arm(Cpu *cpu, int64_t time)
{
    if (cpu->armed) {
        ssd_agenda_remove(&host.agenda, &cpu->event);
    }
    cpu->armed = true;
    ssd_agenda_add(&host.agenda, &cpu->event, MAX(time, now()), take_step);
}

static void switch_job(Cpu *cpu)
{
    Job *job = QSIMPLEQ_FIRST(&cpu->runnable);

    cpu->current = job;
    if (job) {
        QSIMPLEQ_REMOVE_HEAD(&cpu->runnable, next_runnable);
        cpu->slice_end = cpu_charge(cpu, job->costs.wake) + SLICE_NS;
        arm(cpu, cpu->busy_until);
    }
}

static void take_step(SsdEvent *event)
{
    Cpu *cpu = container_of(event, Cpu, event);
    Job *job = cpu->current;

    cpu->armed = false;
    job->state = JOB_RUNNABLE;
    if (cpu->busy_until > now()) {
        arm(cpu, cpu->busy_until);
    } else if (now() >= cpu->slice_end && !QSIMPLEQ_EMPTY(&cpu->runnable)) {
        QSIMPLEQ_INSERT_TAIL(&cpu->runnable, job, next_runnable);
        switch_job(cpu);
    } else {
        job->step(job);
    }
}

/* The current job takes @step when the work charged so far is done. */
void cpu_continue(Job *job, Step *step)
{
    job->step = step;
    arm(job->cpu, job->cpu->busy_until);
}

/* The current job gives up its CPU, and takes @step when it is woken. */
void cpu_block(Job *job, Step *step)
{
    job->step = step;
    job->state = JOB_BLOCKED;
    cpu_charge(job->cpu, job->costs.sleep);
    switch_job(job->cpu);
}

/* The same, but it keeps its CPU, and may take @step without being woken. */
void cpu_spin(Job *job, Step *step)
{
    job->step = step;
    job->state = JOB_SPINNING;
    if (!QSIMPLEQ_EMPTY(&job->cpu->runnable)) {
        arm(job->cpu, job->cpu->slice_end);
    }
}

void cpu_wake(Job *job, int64_t not_before)
{
    Cpu *cpu = job->cpu;

    if (job->state == JOB_SPINNING) {
        job->state = JOB_RUNNABLE;
        cpu->busy_until = MAX(cpu->busy_until, not_before);
        arm(cpu, cpu->busy_until);
    } else if (job->state == JOB_BLOCKED) {
        job->state = JOB_RUNNABLE;
        QSIMPLEQ_INSERT_TAIL(&cpu->runnable, job, next_runnable);
        if (!cpu->current) {
            cpu->busy_until = MAX(cpu->busy_until, not_before);
            switch_job(cpu);
        } else if (!cpu->armed && cpu->current->state == JOB_SPINNING) {
            arm(cpu, cpu->slice_end);
        }
    }
}
