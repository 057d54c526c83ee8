# SPDX-License-Identifier: GPL-2.0-or-later
"""A benchmark of host CPU time per I/O, under nqlab's QEMU, upstream QEMU and the simulator.

Upstream QEMU is built from the same tarball with the same options, and has only the patches
that the guest needs to boot. Each job does a fixed number of I/Os under each. The time of the
same job with very few I/Os is subtracted, which removes booting and fio's set-up.
Other load on the host can only add to a run's time, so runs are interleaved and the minimum
time of each is used.

A last table has the wall time of a whole command that does next to no I/O.
"""

import json
import resource
import subprocess
import sys
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

from nqlab.base.errors import HostError
from nqlab.base.progress import activity
from nqlab.base.scratch import scratch_folder
from nqlab.build import Build, ensure, ensure_all
from nqlab.report import tables
from nqlab.run.measure import fio_report, tenant_results
from nqlab.run.runner import run_tenants, tenants_job
from nqlab.run.signatures import HOST_FILE
from nqlab.scenario import Scenario, load_scenario
from nqlab.scenario.load import shipped
from nqlab.simulate.program import find_program
from nqlab.simulate.runner import simulate_scenario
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

# The settings of hol, besides SHORT, with which a whole command is timed.
SHORT = "warmup=0", "duration=10ms"
SHORT_RUNS = {"L alone": ["tenants.T.count=0"], "L and T": []}

Cost = tuple[float, int]


def _hol(ios: dict[str, int], *more: str) -> Scenario:
    """Return hol with `ios` I/Os per thread, and `more` settings."""
    settings = ["warmup=0", "duration=10min", *more]
    for name in "L", "T":
        key = f"tenants.{name}"
        settings += [f"{key}.fio.time_based=0", f"{key}.fio.number_ios={ios.get(name, 1)}"]
        settings += [] if name in ios else [f"{key}.count=0"]
    return load_scenario(shipped("scenario")["hol"], settings)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cpu_and_ios(ios: dict[str, int], build: Build, clock: Clock) -> Cost:
    """Run hol with `ios` I/Os per thread, and return the host CPU seconds and total I/Os."""
    scenario = _hol(ios)
    job = tenants_job(scenario, outlast_window=False)

    with scratch_folder() as folder:
        machine = prepare(scenario, build, job, folder, clock)
        before = _children_cpu()
        output = run_tenants(machine, job)
        cpu = _children_cpu() - before
    return cpu, sum(tenant.ios for tenant in tenant_results(scenario, fio_report(output)).values())


def _simulated_cpu_and_ios(ios: dict[str, int], program: Path) -> Cost:
    """Do the same without a guest."""
    scenario, before = _hol(ios, "stack=vanilla", "until=done"), _children_cpu()
    tenants = simulate_scenario(scenario, program=program).tenants
    return _children_cpu() - before, sum(tenant.ios for tenant in tenants.values())


def _microseconds_per_io(rounds: list[tuple[Cost, Cost]]) -> float:
    long_cpu, long_ios = min(long for long, _ in rounds)
    short_cpu, short_ios = min(short for _, short in rounds)
    return (long_cpu - short_cpu) / (long_ios - short_ios) * 1e6


def _wall_times(settings: list[str]) -> tuple[float, float]:
    """Return the seconds that a short `nqlab run` takes in a new process, and its VM's share."""
    nqlab = sys.executable, "-c", "from nqlab.cli import main; main()"
    options = [f"--set={setting}" for setting in (*SHORT, *settings)]
    with scratch_folder() as out:
        command = *nqlab, "run", str(shipped("scenario")["hol"]), "--out", str(out), *options
        started = time.monotonic()
        done = subprocess.run(command, capture_output=True, text=True)
        whole = time.monotonic() - started
        if done.returncode:
            raise HostError(f"the short run failed:\n{done.stderr.strip()}")
        return whole, json.loads((out / HOST_FILE).read_text())["wall_s"]


def _show_short_runs(rounds: int) -> None:
    table = tables.new_table(["job"], ["command", "VM", "Python"])
    for name, settings in SHORT_RUNS.items():
        with activity(f"Timing a short run of {name}"):
            whole, vm = min(_wall_times(settings) for _ in range(rounds))
        table.add_row(name, *(f"{seconds:.2f} s" for seconds in (whole, vm, whole - vm)))
    tables.show("\nWall time of 'nqlab run' for 10 ms\n", table)


def bench(rounds: int) -> None:
    """Time each job `rounds` times under both QEMUs and simulated, and print the cost per I/O."""
    build = ensure_all()
    baseline = replace(build, qemu=ensure("qemu", "upstream"))
    ways = (
        partial(_cpu_and_ios, build=build, clock=Clock.VIRTUAL),
        partial(_cpu_and_ios, build=baseline, clock=Clock.HOST),
        partial(_simulated_cpu_and_ios, program=find_program()),
    )
    guests = tables.new_table(["job"], ["nqlab", "upstream", "ratio"])
    alone = tables.new_table(["job"], ["simulate", "guest", "ratio"])
    for name, ios in JOBS.items():
        costs: list[list[tuple[Cost, Cost]]] = [[] for _ in ways]
        few = dict.fromkeys(ios, FEW_IOS)
        with activity(f"Timing {name}") as report:
            for number in range(rounds):
                for way, samples in zip(ways, costs, strict=True):
                    report(f"round {number + 1} of {rounds}")
                    samples.append((way(ios), way(few)))
        ours, upstream, simulated = map(_microseconds_per_io, costs)
        guests.add_row(name, f"{ours:.0f} µs", f"{upstream:.0f} µs", f"{ours / upstream:.2f}")
        alone.add_row(name, f"{simulated:.2f} µs", f"{ours:.0f} µs", f"1/{ours / simulated:.0f}")
    tables.show("Host CPU time per guest I/O\n", guests)
    tables.show("\nHost CPU time per I/O of 'nqlab simulate'\n", alone)
    _show_short_runs(rounds)
