# SPDX-License-Identifier: GPL-2.0-or-later
"""Break latency down by stage, matching the device's commands with the tenants' requests.

Both are grouped by shape: an operation and a size.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator

from nqlab.base.units import US
from nqlab.result import STAGES, Breakdown
from nqlab.run.samples import MeterSamples, TenantSamples, drive_counters

# Indexed by fio's data direction. The device counts a trim as "other", with size 0.
OPERATIONS = "read", "write", "other"

# Requests are assumed to map one to one to commands if the counts agree within this fraction.
# The counts differ at the edges of the measured window, by up to one request for each thread.
AGREEMENT = 0.05

Shape = tuple[str, int]


def _commands(drives: int, meter: MeterSamples) -> dict[Shape, Counter[str]]:
    """Return each shape's command count and time per stage, summed over all drives."""
    sums: dict[Shape, Counter[str]] = defaultdict(Counter)
    for drive in range(drives):
        for sample, count in (meter.last, Counter.update), (meter.first, Counter.subtract):
            for shape in drive_counters(sample, drive)["shapes"]:
                counts = {"commands": shape["commands"], **shape["stage-ns"]}
                count(sums[shape["operation"], shape["size"]], counts)
    return sums


def _requests(run: TenantSamples) -> dict[Shape, dict[str, tuple[int, int]]]:
    """Return, by shape and then by tenant, the number of requests and their total latency."""
    by_shape: dict[Shape, dict[str, tuple[int, int]]] = defaultdict(dict)
    for name, ending in run.endings.items():
        for direction, size, ios, latency in ending["shapes"]:
            operation = OPERATIONS[direction]
            tenants = by_shape[operation, 0 if operation == "other" else size]
            before = tenants.get(name, (0, 0))
            tenants[name] = before[0] + ios, before[1] + latency
    return by_shape


def breakdown(drives: int, meter: MeterSamples, run: TenantSamples) -> Iterator[Breakdown]:
    """Yield the mean time in each of the drive's stages, for each shape of command.

    `host_us` is the rest of the tenants' latency, spent in the NVMe host: the guest's software.
    """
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
