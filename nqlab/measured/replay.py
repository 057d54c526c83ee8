# SPDX-License-Identifier: GPL-2.0-or-later
"""The scenario that repeats a measured run on a modelled drive."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import count, islice
from typing import Any

from nqlab.base.units import GIB, KIB, MIB, MS, SECOND, US
from nqlab.guest.setup import device_path
from nqlab.measured.model import Row, Run
from nqlab.scenario import Device, Scenario, load_scenario
from nqlab.scenario.load import shipped
from nqlab.scenario.machine import MAX_CPUS
from nqlab.scenario.tenant import SPDK_ENGINE

# The size does not change the time of a read, and a small drive reaches its steady state sooner.
NAMESPACE_SIZE, READ_ONLY_SIZE = 16 * GIB, 1 * GIB

# A simulation has no SPDK. A job that used it runs io_uring there, on an ideal vCPU so fast that a
# request costs about the half microsecond that it does under SPDK.
SPDK_STAND_IN = {"ioengine": "io_uring", "fixedbufs": 1, "registerfiles": 1}
SPDK_MIPS = 16_000

# A run lasts until each tenant has this many requests behind its percentiles,
REQUESTS = 4000
# until the slowest requests have come and gone this many times,
TAILS = 20
# and until writers have filled the drive's buffer and met many bursts of garbage collection,
WRITTEN = 512 * MIB
# unless that would take more than this much work, counted in 4 KiB requests.
MAX_WORK = 400_000
# A large request is the work of one small request, and of one more for each of these.
WORK_BYTES = 96 * KIB
# Even then, each tenant makes enough requests to have a p99.
MIN_REQUESTS = 150


@dataclass(frozen=True)
class Rig:
    """The modelled drive and the host that runs are replayed on."""

    profile: str
    """A profile file, or the name of a shipped one."""
    host_cpus: int = MAX_CPUS
    """The CPUs of the measured host. Jobs beyond this number share them."""
    device: Mapping[str, object] = field(default_factory=dict)
    """[device] keys that replace the profile's."""
    effort: float = 1
    """A factor on the length of each run."""
    machine: Mapping[str, object] = field(default_factory=dict)
    """[machine] keys, such as the host's profile."""

    @property
    def settings(self) -> list[str]:
        return [f"device.profile={json.dumps(self.profile, ensure_ascii=False)}"]

    def drive(self) -> Device:
        """Return the drive, checked, as it is before a run's count and state are applied."""
        tables = {
            "machine": dict(self.machine),
            "device": dict(self.device),
            "namespaces": [{"size": MIB}],
        }
        return load_scenario(None, self.settings, lambda it: it.update(tables)).device


def tenant_name(number: int) -> str:
    """Return the scenario's name for the row of a run with this index."""
    return f"row{number}"


def duration_of(run: Run, effort: float = 1) -> int:
    """Return the length of the replay, after its warm-up."""
    wanted = max(
        max(REQUESTS / row.iops * SECOND, TAILS * (row.p99_us or row.mean_us) * US)
        for row in run.rows
    )
    written = sum(row.iops * row.block_size for row in run.rows if row.writes) / run.drives
    if written and (len(run.rows) > 1 or precondition(run) == "steady"):
        wanted = max(wanted, WRITTEN / written * SECOND)
    work = sum(row.iops * (1 + row.block_size / WORK_BYTES) for row in run.rows)
    needed = MIN_REQUESTS / min(row.iops for row in run.rows) * SECOND
    return max(round(effort * max(min(wanted, MAX_WORK / work * SECOND), needed) / MS), 2) * MS


def precondition(run: Run) -> str:
    """Return the state of the flash. Random writes before or during the run make it steady.

    If the state is not known, readers had data to read, and writers alone had an empty drive.
    """
    if run.state in ("empty", "full", "steady"):
        return run.state
    if "random" in run.state or any(row.rw == "randwrite" for row in run.rows):
        return "steady"
    return "full" if run.state or not all(row.writes for row in run.rows) else "empty"


def _placement(run: Run, host_cpus: int) -> list[list[int]]:
    """Return the vCPUs of each row. Jobs that were not confined take the next ones in turn."""
    named = sorted({cpu for row in run.rows for cpu in row.cpus})
    turns = (number % host_cpus for number in count(len(named)))
    return [
        [named.index(cpu) % host_cpus for cpu in row.cpus]
        or list(islice(turns, row.jobs))[:host_cpus]
        for row in run.rows
    ]


def _tenant(run: Run, row: Row, cpus: list[int], stand_in: bool) -> dict[str, Any]:
    engine = {"ioengine": run.engine, **dict.fromkeys(run.engine_options, 1)}
    fio: dict[str, object] = {"rw": row.rw, "bs": row.block_size, "iodepth": row.iodepth}
    fio |= SPDK_STAND_IN if stand_in else engine
    if row.sync and fio["ioengine"] != SPDK_ENGINE:
        fio["sync"] = 1
    if run.drives > 1:
        fio["filename"] = ":".join(device_path(drive, 1) for drive in range(run.drives))
    rate = {"rate": f"{row.rate}B/s"} if row.rate else {}
    return {"count": row.jobs, "cpus": cpus, "fio": fio, **rate}


def _machine(
    run: Run, rig: Rig, placement: list[list[int]], host_cpus: int, stand_in: bool
) -> dict[str, Any]:
    # With one CPU, Linux would take the lock prefixes out of its code.
    cpus = max(1 + max(cpu for cpus in placement for cpu in cpus), min(2, host_cpus))
    if "sqthread_poll" in run.engine_options:
        cpus = max(2, min(2 * cpus, host_cpus))
    buffers = sum(row.jobs * row.iodepth * row.block_size for row in run.rows)
    spdk_host = {"profile": str(shipped("machine")["ideal"]), "mips": SPDK_MIPS}
    machine: dict[str, Any] = dict(spdk_host if stand_in else rig.machine)
    machine |= {"cpus": cpus, "memory": GIB + 2 * buffers // MIB * MIB}
    if "hipri" in run.engine_options:
        machine["kernel_args"] = f"nvme.poll_queues={cpus}"
    return machine


def is_unthrottled_kyber(run: Run) -> bool:
    """Return whether the run was under Kyber, with targets so loose that it adjusted nothing."""
    return run.scheduler.startswith("kyber") and "adjustments=0" in run.scheduler.split()


def _io(run: Run) -> dict[str, Any]:
    """Name even "none": left to itself, Linux chooses mq-deadline for a guest with one vCPU."""
    targets = ("read_lat_nsec", "write_lat_nsec") if is_unthrottled_kyber(run) else ()
    return {"scheduler": run.scheduler.split()[0], "tunables": dict.fromkeys(targets, SECOND)}


def _device_keys(run: Run, drive: Device) -> dict[str, Any]:
    """Return the keys that the run decides. A span has the whole drive's spare area to itself."""
    keys: dict[str, Any] = {"count": run.drives, "precondition": precondition(run)}
    if keys["precondition"] == "steady":
        share = min(1, (run.span or drive.capacity) / drive.capacity)
        keys["spare"] = min(1, round(drive.spare / share, 3))
    return keys


def device_for(run: Run, drive: Device) -> Device:
    """Return the [device] table that `scenario_for` makes of `drive`."""
    return drive.model_copy(update=_device_keys(run, drive))


def scenario_for(run: Run, rig: Rig, simulated: bool = False) -> Scenario:
    """Return the scenario with the tenants of `run`, named by `tenant_name`, under stock Linux.

    Set `simulated` if the scenario is for the drive alone, with no guest.
    """
    stand_in = simulated and run.engine == SPDK_ENGINE
    host_cpus, drive = min(rig.host_cpus, MAX_CPUS), rig.drive()
    placement, duration = _placement(run, host_cpus), duration_of(run, rig.effort)
    size = NAMESPACE_SIZE if any(row.writes for row in run.rows) else READ_ONLY_SIZE
    size = min(size, drive.capacity, run.span or size)
    document = {
        "stack": "vanilla",
        # A backlog is slow to gather on the slowest of several drives.
        "warmup": f"{duration // 4 if run.drives == 1 else duration}ns",
        "duration": f"{duration}ns",
        "machine": _machine(run, rig, placement, host_cpus, stand_in),
        "io": _io(run),
        "device": {**rig.device, **_device_keys(run, drive)},
        "namespaces": [{"size": max(size // MIB, 1) * MIB, "data": "discard"}],
        "tenants": {
            tenant_name(number): _tenant(run, row, cpus, stand_in)
            for number, (row, cpus) in enumerate(zip(run.rows, placement, strict=True))
        },
    }
    return load_scenario(None, rig.settings, lambda it: it.update(document))
