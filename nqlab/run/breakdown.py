# SPDX-License-Identifier: GPL-2.0-or-later
"""Where requests spent their time: the device's counts by shape, matched with the tenants'."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from nqlab.base.units import US
from nqlab.result import STAGES, Breakdown
from nqlab.run.samples import MeterSamples, TenantSamples, drive_counters

# By fio's number for a direction. To the device a trim has no size.
OPERATIONS = "read", "write", "other"

# Requests and commands are taken for the same things if their numbers agree this well.
# They differ at the window's edges, by up to a request for each thread.
AGREEMENT = 0.05

Shape = tuple[str, int]


def _commands(drives: int, meter: MeterSamples) -> dict[Shape, Counter[str]]:
    sums: dict[Shape, Counter[str]] = defaultdict(Counter)
    for drive in range(drives):
        for sample, count in (meter.last, Counter.update), (meter.first, Counter.subtract):
            for shape in drive_counters(sample, drive)["shapes"]:
                counts = {"commands": shape["commands"], **shape["stage-ns"]}
                count(sums[shape["operation"], shape["size"]], counts)
    return sums


def _requests(run: TenantSamples) -> dict[Shape, dict[str, tuple[int, int]]]:
    """For each shape, the tenants that made it, with their requests and total latency."""
    made: dict[Shape, dict[str, tuple[int, int]]] = defaultdict(dict)
    for name, ending in run.endings.items():
        for direction, size, ios, latency in ending["shapes"]:
            operation = OPERATIONS[direction]
            tenants = made[operation, 0 if operation == "other" else size]
            before = tenants.get(name, (0, 0))
            tenants[name] = before[0] + ios, before[1] + latency
    return made


def breakdown(drives: int, meter: MeterSamples, run: TenantSamples) -> Iterator[Breakdown]:
    requests = _requests(run)
    for shape, sums in sorted(_commands(drives, meter).items()):
        if not (commands := sums["commands"]):
            continue
        stages = {stage: sums[stage] / commands for stage in STAGES}
        ios = sum(count for count, _ in requests[shape].values())
        host = None
        if abs(ios - commands) <= AGREEMENT * commands:
            latency = sum(total for _, total in requests[shape].values()) / ios
            host = round(max(latency - sum(stages.values()), 0) / US, 3)
        yield Breakdown.model_validate(
            {
                "operation": shape[0],
                "size": shape[1],
                "commands": commands,
                "tenants": list(requests[shape]),
                "host_us": host,
                "stage_us": {stage: round(ns / US, 3) for stage, ns in stages.items()},
            }
        )
