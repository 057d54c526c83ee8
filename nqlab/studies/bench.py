# SPDX-License-Identifier: GPL-2.0-or-later
"""A benchmark of host CPU time per guest I/O, under nqlab's QEMU and upstream QEMU.

Upstream QEMU is built from the same tarball with the same options, and has only the patches
that the guest needs to boot. Each job does a fixed number of I/Os under both. The time of the
same job with very few I/Os is subtracted, which removes booting and fio's set-up.
Other load on the host can only add to a run's time, so runs are interleaved and the minimum
time of each is used.
"""

import resource
from dataclasses import replace

from nqlab.base.progress import activity
from nqlab.base.scratch import scratch_folder
from nqlab.build import Build, ensure, ensure_all
from nqlab.report import tables
from nqlab.run.measure import fio_report, tenant_results
from nqlab.run.runner import run_tenants, tenants_job
from nqlab.scenario import load_scenario
from nqlab.scenario.load import shipped
from nqlab.vm.boot import prepare
from nqlab.vm.machine import Clock

# For each job, the I/Os per thread of each tenant of the hol scenario. The last job does about
# as many I/Os as hol itself.
JOBS = {
    "L alone": {"L": 15000},
    "T alone": {"T": 1500},
    "L and T": {"L": 1400, "T": 1400},
}

# The I/Os per thread in the short run: at least a tenant's queue depth, so that the short run
# also touches all of the tenant's buffers.
FEW_IOS = 32

Cost = tuple[float, int]


def _cpu_and_ios(ios: dict[str, int], build: Build, clock: Clock) -> Cost:
    """Run hol with `ios` I/Os per thread, and return the host CPU seconds and total I/Os."""
    settings = ["warmup=0", "duration=10min"]
    for name in "L", "T":
        key = f"tenants.{name}"
        settings += [f"{key}.fio.time_based=0", f"{key}.fio.number_ios={ios.get(name, 1)}"]
        settings += [] if name in ios else [f"{key}.count=0"]
    scenario = load_scenario(shipped("scenario")["hol"], settings)
    job = tenants_job(scenario, outlast_window=False)

    with scratch_folder() as folder:
        machine = prepare(scenario, build, job, folder, clock)
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        output = run_tenants(machine, job)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = sum(tenant.ios for tenant in tenant_results(scenario, fio_report(output)).values())
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, done


def _microseconds_per_io(rounds: list[tuple[Cost, Cost]]) -> float:
    long_cpu, long_ios = min(long for long, _ in rounds)
    short_cpu, short_ios = min(short for _, short in rounds)
    return (long_cpu - short_cpu) / (long_ios - short_ios) * 1e6


def bench(rounds: int) -> None:
    """Time each job `rounds` times under both QEMUs, and print the cost per I/O."""
    build = ensure_all()
    builds = {Clock.VIRTUAL: build, Clock.HOST: replace(build, qemu=ensure("qemu", "upstream"))}
    table = tables.new_table(["job"], ["nqlab", "upstream", "ratio"])
    for name, ios in JOBS.items():
        costs: dict[Clock, list[tuple[Cost, Cost]]] = {clock: [] for clock in builds}
        few = dict.fromkeys(ios, FEW_IOS)
        with activity(f"Timing {name}") as report:
            for number in range(rounds):
                for clock, samples in costs.items():
                    report(f"round {number + 1} of {rounds}")
                    long, short = (_cpu_and_ios(each, builds[clock], clock) for each in (ios, few))
                    samples.append((long, short))
        ours, upstream = map(_microseconds_per_io, costs.values())
        table.add_row(name, f"{ours:.0f} µs", f"{upstream:.0f} µs", f"{ours / upstream:.2f}")
    tables.show("Host CPU time per guest I/O\n", table)
