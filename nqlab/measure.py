# SPDX-License-Identifier: GPL-2.0-or-later
"""From fio's output and the meter's two samples to a result."""

import json
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

from nqlab.build import Build
from nqlab.errors import GuestError
from nqlab.fio import PERCENTILES
from nqlab.result import BuildIdentity, DriveResult, Latency, QueueResult, Result, TenantResult
from nqlab.scenario import Scenario
from nqlab.scenario.units import SECOND, US

COUNTS = "reads", "writes", "others", "bytes", "doorbells"

# Of a drive's numbers, those that do not count anything.
SIZES = "capacity", "flash-size", "blocks"

Sample = dict[str, Any]


def fio_report(output: str) -> dict[str, Any]:
    """The JSON in fio's output, which may follow some notes."""
    try:
        report: dict[str, Any] = json.loads(output[("\n" + output).index("\n{") :])
    except ValueError:
        raise GuestError(f"fio gave no report:\n{output[-2000:]}") from None
    return report


def latency(stats: dict[str, Any]) -> Latency:
    """From fio's lat_ns. A percentile needs one sample's worth of the tail beyond it."""
    samples = stats["N"]
    values = {key: stats[key] if samples else None for key in ("mean", "max")}
    for percentile in PERCENTILES:
        values[f"p{percentile}"] = None
        if samples * (100 - Fraction(percentile)) >= 100:
            # fio gives the middle of a histogram bucket, which may lie past every sample.
            middle = stats["percentile"][f"{float(percentile):f}"]
            values[f"p{percentile}"] = min(max(middle, stats["min"]), stats["max"])
    return Latency.model_validate({k: v and round(v / US, 3) for k, v in values.items()})


def tenant_results(scenario: Scenario, report: dict[str, Any]) -> dict[str, TenantResult]:
    groups = {job["jobname"].rpartition(".")[0]: job for job in report["jobs"]}
    results = {}
    for name in scenario.tenants:
        group = groups.get(name, {})
        if group.get("error") and "total_err" not in group:
            raise GuestError(f"tenant {name} failed with error {group['error']}")
        totals = group.get("mixed", {"total_ios": 0, "io_bytes": 0, "lat_ns": {"N": 0}})
        results[name] = TenantResult(
            ios=totals["total_ios"],
            errors=group.get("total_err", 0),
            iops=round(totals["total_ios"] * SECOND / scenario.duration, 3),
            bytes_per_s=round(totals["io_bytes"] * SECOND / scenario.duration, 3),
            latency_us=latency(totals["lat_ns"]),
        )
    return results


def queue_results(drive: int, before: Sample, after: Sample) -> Iterator[QueueResult]:
    """For each SQ that the guest has created."""
    for first, last in zip(before["queues"], after["queues"], strict=True):
        if last["cq"]:
            stages = sorted(last["stage-ns"].items())
            yield QueueResult(
                drive=drive,
                sq=last["sq"],
                cq=last["cq"],
                **{key: last[key] - first[key] for key in COUNTS},
                stage_ns={stage: ns - first["stage-ns"][stage] for stage, ns in stages},
            )


def drive_result(scenario: Scenario, before: Sample, after: Sample) -> DriveResult:
    counts = {
        key.replace("-", "_"): value - before[key]
        for key, value in sorted(after.items())
        if isinstance(value, int) and key not in SIZES
    }
    busy = [b - a for a, b in zip(before["die-busy-ns"], after["die-busy-ns"], strict=True)]
    written, programmed = counts["host_bytes_written"], counts["flash_bytes_written"]
    return DriveResult(
        capacity_bytes=after["capacity"],
        flash_bytes=after["flash-size"],
        blocks=after["blocks"],
        scaled_down=scenario.device.precondition == "steady"
        and after["capacity"] < scenario.device.capacity,
        write_amplification=round(programmed / written, 4) if written else None,
        die_utilisation=round(sum(busy) / len(busy) / scenario.duration, 4),
        busiest_die_utilisation=round(max(busy) / scenario.duration, 4),
        counts=counts,
    )


def unmeasured(scenario: Scenario, build: Build, power_cut: bool = False) -> Result:
    return Result(
        scenario=scenario.model_dump(mode="json"),
        build=BuildIdentity(
            emulator=build.qemu.sha256,
            kernel=build.kernel.sha256,
            image=build.image.sha256,
            sources=[part.source for part in (build.qemu, build.kernel, build.fio) if part.source],
        ),
        power_cut=power_cut,
    )


def measure(scenario: Scenario, build: Build, report: dict[str, Any], meter: str) -> Result:
    samples = [json.loads(line) for line in meter.splitlines()]
    if len(samples) != 2:
        raise GuestError(f"the meter took {len(samples)} samples, where 2 were due")
    first, last = samples

    result = unmeasured(scenario, build)
    result.tenants = tenant_results(scenario, report)
    result.guest_instructions = last["/vtime"]["instructions"] - first["/vtime"]["instructions"]
    for drive in range(scenario.device.count):
        before, after = (sample[f"/machine/peripheral/nvme{drive}"] for sample in samples)
        result.queues += queue_results(drive, before, after)
        result.drives.append(drive_result(scenario, before, after))
    return result
