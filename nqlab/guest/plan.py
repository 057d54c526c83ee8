# SPDX-License-Identifier: GPL-2.0-or-later
"""The plan for `conduct`, the guest program that starts, stops and samples the tenants.

The format is described in images/conduct/plan.c.
"""

from collections.abc import Iterator
from pathlib import PurePosixPath

from nqlab.base.units import HOUR, MS
from nqlab.guest import fio
from nqlab.guest.job import JOB_FOLDER
from nqlab.guest.setup import device_path, mount_point
from nqlab.scenario import Scenario, Tenant

PLAN_FILE, JOB_FILE = "plan", "job.fio"

# The directory for the output of command tenants, with a NAME.log for each.
OUTPUT = "output"

INTERVALS = 200  # about this many in a timeline
# Beside a command tenant, a sample takes a few microseconds of a vCPU.
SHORTEST_INTERVAL = MS

FOREVER = 1000 * HOUR


def active_tenants(scenario: Scenario) -> list[str]:
    """Return the tenants that have threads, as `conduct` numbers them: fio tenants first."""
    names = [name for name, tenant in scenario.tenants.items() if tenant.count]
    return sorted(names, key=lambda name: scenario.tenants[name].command is not None)


def interval(scenario: Scenario) -> int:
    """Return the initial sampling interval in nanoseconds. `conduct` doubles it as a run goes on.

    If the run may end early, only the warm-up's length is known, so the interval starts short.
    """
    known = scenario.warmup + (scenario.duration if scenario.until == "duration" else 0)
    return max(-(-known // INTERVALS), SHORTEST_INTERVAL)


def _events(number: int, tenant: Tenant) -> Iterator[str]:
    """Yield a tenant's events, as `at TIME PERIOD ACTION TENANT`. A period of 0 means once."""
    yield f"at {tenant.start} 0 start {number}"
    if tenant.stop is not None:
        yield f"at {tenant.stop} 0 stop {number}"
    if burst := tenant.burst:
        period = burst.on + burst.off
        yield f"at {tenant.start + burst.on} {period} pause {number}"
        yield f"at {tenant.start + period} {period} resume {number}"
    for change in tenant.ionice_changes:
        io_class = fio.PRIORITY_CLASSES[change.to]
        yield f"at {change.at} {change.every or 0} ionice {number} {io_class}"


def _command_script(scenario: Scenario, thread: fio.Thread, folder: PurePosixPath) -> str:
    """Return the wrapper that sets up one thread of a command tenant and runs its script."""
    launcher = f"taskset -c {thread.cpus} " if len(thread.allowed) < scenario.machine.cpus else ""
    lines = [
        f"exec >>{folder / OUTPUT / thread.name}.log 2>&1",
        f"export NQLAB_THREAD={thread.number} NQLAB_SEED={thread.seed(scenario)}",
        f"export NQLAB_DEVICE={device_path(*thread.disk)}",
    ]
    if thread.namespace(scenario).filesystem:
        lines.append(f"cd {mount_point(*thread.disk)}")
    return "\n".join([*lines, f"exec {launcher}sh {folder / thread.name}.sh\n"])


def tenant_files(
    scenario: Scenario, folder: PurePosixPath = JOB_FOLDER, live: bool = False
) -> dict[str, str]:
    """Return the contents of the files that `conduct PLAN_FILE` needs, by name in `folder`.

    If `live` is set, tenants run until they are stopped, and are sampled only on request.
    """
    numbers = {name: number for number, name in enumerate(active_tenants(scenario))}
    window = (0, FOREVER, 0) if live else (scenario.warmup, scenario.duration, interval(scenario))
    plan, files = ["window {} {} {}".format(*window)], {}
    if fio.threads(scenario):
        plan.append(f"fio {folder / JOB_FILE}")
        files[JOB_FILE] = fio.job_file(scenario, folder, window[0] + window[1])

    for name in numbers:
        io_class = fio.PRIORITY_CLASSES[scenario.tenants[name].ionice]
        plan.append(f"tenant {name} {io_class} {scenario.awaits(name):d}")
    for name, number in numbers.items():
        tenant = scenario.tenants[name]
        plan += _events(number, tenant)
        plan += [f"after {number} {numbers[other]}" for other in tenant.after if other in numbers]
        if tenant.is_job and not (tenant.rate or tenant.iops):
            plan.append(f"catch-up {number}")  # as a job with a rate does in plain fio
        if tenant.iolog:
            files[fio.iolog_name(name)] = tenant.iolog.text
        if tenant.command:
            files |= {f"{name}.sh": tenant.command, f"{OUTPUT}/{name}.log": ""}
            for thread in (fio.Thread(name, tenant, n) for n in range(tenant.count)):
                script = f"{name}.{thread.number}.sh"
                files[script] = _command_script(scenario, thread, folder)
                plan.append(f"command {number} {folder / script}")
    return files | {PLAN_FILE: "\n".join([*plan, ""])}
