# SPDX-License-Identifier: GPL-2.0-or-later
"""Compute a result from fio's output and a run's samples."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from nqlab.base.errors import GuestError
from nqlab.base.units import SECOND, US
from nqlab.build import Build
from nqlab.guest.fio import PERCENTILES
from nqlab.result import (
    LAYER_NAMES,
    BuildIdentity,
    DriveResult,
    Latency,
    QueueResult,
    Result,
    TenantResult,
)
from nqlab.run.breakdown import breakdown
from nqlab.run.samples import MeterSamples, Sample, TenantSamples, drive_counters
from nqlab.scenario import Scenario

# The counters of a submission queue. "small" counts reads and writes of up to 16 KiB.
COUNTS = "reads", "writes", "others", "small", "bytes", "doorbells"

# The fields of a drive's sample that are fixed sizes, not counters.
SIZES = "capacity", "flash-size", "blocks"


def fio_report(output: str) -> dict[str, Any]:
    """Parse the JSON report in fio's output, skipping any notes before it."""
    try:
        report: dict[str, Any] = json.loads(output[("\n" + output).index("\n{") :])
    except ValueError:
        raise GuestError(f"fio gave no report:\n{output[-2000:]}") from None
    return report


def latency(stats: dict[str, Any]) -> Latency:
    """Convert fio's lat_ns statistics to microseconds.

    A percentile is None if too few samples were taken for one to lie beyond it.
    """
    samples = stats["N"]
    values = {key: stats[key] if samples else None for key in ("mean", "max")}
    for percentile in PERCENTILES:
        values[f"p{percentile}"] = None
        if samples * (100 - Fraction(percentile)) >= 100:
            # fio gives the middle of a histogram bucket, which may lie past every sample.
            middle = stats["percentile"][f"{float(percentile):f}"]
            values[f"p{percentile}"] = min(max(middle, stats["min"]), stats["max"])
    return Latency.model_validate({k: v and round(v / US, 3) for k, v in values.items()})


def jain(shares: Sequence[float]) -> float | None:
    """Return Jain's fairness index: 1 if all shares are equal, 1/n if one of n has everything."""
    squares = sum(share * share for share in shares)
    return sum(shares) ** 2 / (len(shares) * squares) if squares else None


def fio_groups(report: dict[str, Any]) -> dict[str, Sample]:
    """Return the job groups of fio's report, by tenant name."""
    return {job["jobname"].rpartition(".")[0]: job for job in report.get("jobs", ())}


def command_metrics(output: str) -> dict[str, float]:
    """Return the metrics that a tenant's shell command printed.

    They are the finite numbers in the last line of `output`, if that line is a JSON object.
    """
    with suppress(ValueError, AttributeError, RecursionError, OverflowError):
        pairs = json.loads(output.rstrip().rpartition("\n")[2]).items()
        return {k: float(v) for k, v in pairs if isinstance(v, int | float) and math.isfinite(v)}
    return {}


def _active_ns(scenario: Scenario, name: str, run: TenantSamples) -> int:
    """Return how long a tenant was active within the measured window.

    A tenant that waits for others starts late. One with a fixed amount of work may end early.
    """
    tenant, ending = scenario.tenants[name], run.endings[name]
    begin = scenario.warmup
    if tenant.after or {"startdelay", "ramp_time"} & set(tenant.fio):
        begin = max(begin, ending["began"])
    finite = scenario.awaits(name) or tenant.command or tenant.iolog
    end = ending["ended"] if finite else run.end
    return max(int(min(end, tenant.stop or end) - max(begin, tenant.start)), 0)


def _command_totals(scenario: Scenario, name: str, run: TenantSamples) -> Sample:
    """Return the requests and bytes of a tenant that runs a shell command instead of fio.

    They count from the end of the warm-up, and are returned under fio's keys.
    """
    totals = run.totals[name]
    first, last = totals[run.times.index(scenario.warmup)], totals[-1]
    return {"total_ios": last.ios - first.ios, "io_bytes": last.bytes - first.bytes}


def tenant_results(
    scenario: Scenario, report: dict[str, Any], run: TenantSamples | None = None
) -> dict[str, TenantResult]:
    """Return each tenant's figures from fio's report, or raise GuestError if fio failed.

    Without the samples in `run`, every tenant counts as active for the whole duration.
    """
    groups, results = fio_groups(report), {}
    for name, tenant in scenario.tenants.items():
        group = groups.get(name, {})
        # fio reports total_err only for a job that continues after errors.
        if group.get("error") and "total_err" not in group:
            raise GuestError(f"tenant {name} failed with error {group['error']}")
        # "mixed" is the sum of reads, writes and trims.
        totals = group.get("mixed", {"total_ios": 0, "io_bytes": 0, "lat_ns": {"N": 0}})
        active, thread_ios = scenario.duration, []
        if run and tenant.count:
            active, thread_ios = _active_ns(scenario, name, run), run.endings[name]["jobs"]
            totals |= _command_totals(scenario, name, run) if tenant.command else {}
        fairness = jain(thread_ios)
        results[name] = TenantResult(
            ios=totals["total_ios"],
            errors=group.get("total_err", 0),
            iops=active and round(totals["total_ios"] * SECOND / active, 3),
            bytes_per_s=active and round(totals["io_bytes"] * SECOND / active, 3),
            latency_us=latency(totals["lat_ns"]),
            active_s=active / SECOND,
            thread_ios=thread_ios,
            fairness=fairness and round(fairness, 4),
        )
    return results


def queue_results(drive: int, before: Sample, after: Sample) -> Iterator[QueueResult]:
    """Yield the change in the counters of each submission queue that the guest has created."""
    for first, last in zip(before["queues"], after["queues"], strict=True):
        if last["cq"]:  # 0 for a queue that does not exist
            stages = sorted(last["stage-ns"].items())
            yield QueueResult(
                drive=drive,
                sq=last["sq"],
                cq=last["cq"],
                **{key: last[key] - first[key] for key in COUNTS},
                stage_ns={stage: ns - first["stage-ns"][stage] for stage, ns in stages},
            )


def drive_result(
    scenario: Scenario, before: Sample, after: Sample, measured: int = 0
) -> DriveResult:
    """Return a drive's figures between two samples that are `measured` ns apart.

    `measured` defaults to the scenario's duration.
    """
    measured = measured or scenario.duration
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
        # In the steady state, the model holds only as much flash as the namespaces need.
        scaled_down=scenario.device.precondition == "steady"
        and after["capacity"] < scenario.device.capacity,
        write_amplification=round(programmed / written, 4) if written else None,
        die_utilisation=round(sum(busy) / len(busy) / measured, 4),
        busiest_die_utilisation=round(max(busy) / measured, 4),
        counts=counts,
    )


def empty_result(scenario: Scenario, build: Build, power_cut: bool = False) -> Result:
    """Return a result that has the scenario and the build's identity, but no measurements."""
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


def measure(
    scenario: Scenario,
    build: Build,
    report: dict[str, Any],
    meter: MeterSamples,
    run: TenantSamples,
) -> Result:
    """Return the result of a run: the figures of its tenants, vCPUs, queues and drives."""
    first, last, measured = meter.first, meter.last, run.end - scenario.warmup
    result = empty_result(scenario, build)
    result.measured_s = measured / SECOND
    result.tenants = tenant_results(scenario, report, run)
    result.guest_instructions = last["/vtime"]["instructions"] - first["/vtime"]["instructions"]
    # The virtual clock counts instructions by kernel layer only with machine.count_layers.
    regions = zip(LAYER_NAMES, first["/vtime"]["regions"], last["/vtime"]["regions"], strict=False)
    result.layer_instructions = {layer: after - before for layer, before, after in regions}
    result.breakdown = list(breakdown(scenario.device.count, meter, run))
    for drive in range(scenario.device.count):
        before, after = drive_counters(first, drive), drive_counters(last, drive)
        result.queues += queue_results(drive, before, after)
        result.drives.append(drive_result(scenario, before, after, measured))
    return result
