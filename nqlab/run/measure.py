# SPDX-License-Identifier: GPL-2.0-or-later
"""Compute a result from fio's output and a run's samples."""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from fractions import Fraction
from typing import Any

from nqlab.base.errors import GuestError
from nqlab.base.units import SECOND, TIME, US
from nqlab.build import Build
from nqlab.guest.fio import PERCENTILES
from nqlab.result import (
    CPU_USES,
    LAYER_NAMES,
    TENANT_OPERATIONS,
    BuildIdentity,
    DriveResult,
    Latency,
    OperationResult,
    QueueResult,
    Result,
    TenantResult,
)
from nqlab.run import layouts
from nqlab.run.active_time import ActiveTime, active_time
from nqlab.run.bio_timer import timed_group
from nqlab.run.breakdown import breakdown
from nqlab.run.memory import memory_results
from nqlab.run.samples import Ledger, MeterSamples, Sample, TenantSamples, drive_counters
from nqlab.scenario import Scenario

# The counters of a submission queue. "small" counts reads and writes of up to 16 KiB.
COUNTS = "reads", "writes", "others", "small", "bytes", "doorbells"

# The fields of a drive's sample that are fixed sizes, not counters.
SIZES = "capacity", "flash-size", "blocks"

# One operation of fio's report, for a tenant that made no request.
IDLE: Sample = {"total_ios": 0, "io_bytes": 0, "lat_ns": {"N": 0}}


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


def _latency(stats: Sample, wait_ns: int) -> Latency:
    """Return fio's latencies, with `max` raised to the wait of a request still in flight."""
    figures = latency(stats)
    if wait_ns:
        figures.max = max(figures.max or 0, wait_ns / US)
    return figures


def tenant_groups(report: dict[str, Any], run: TenantSamples | None) -> dict[str, Sample]:
    """Return fio's groups, and one in the same form for each command that the kernel timed."""
    groups = fio_groups(report)
    for name, ending in run.endings.items() if run else ():
        if run and "timer" in ending:
            groups[name] = timed_group(run.ledgers[name], ending["timer"])
    return groups


def _untimed_group(ledger: Ledger) -> Sample:
    """Return the requests and bytes of a command tenant, in the form of a group of fio's."""
    group = {
        name: IDLE | {"total_ios": requests.ios, "io_bytes": requests.bytes}
        for name, requests in zip(TENANT_OPERATIONS, ledger.completed, strict=True)
    }
    return group | {"mixed": IDLE | {"total_ios": sum(each.ios for each in ledger.completed)}}


def _tenant_result(group: Sample, ledger: Ledger, active: ActiveTime) -> TenantResult:
    """Return the figures of the requests in `group`, a part of fio's report."""
    # What a tenant left in flight in the warm-up belongs to the warm-up.
    waits = ledger.waits_ns if active.ns else Ledger().waits_ns
    each = {}
    for name, wait in zip(TENANT_OPERATIONS, waits, strict=False):
        part = group.get(name, IDLE)
        each[name] = OperationResult(
            ios=part["total_ios"],
            bytes=part["io_bytes"],
            iops=active.rate(part["total_ios"]),
            bytes_per_s=active.rate(part["io_bytes"]),
            latency_us=_latency(part["lat_ns"], wait),
        )
    mixed = group.get("mixed", IDLE)  # the sum of reads, writes and trims
    # A report with unified_rw_reporting=mixed has nothing but that sum.
    moved = each["read"].bytes + each["write"].bytes if "read" in group else mixed["io_bytes"]
    return TenantResult(
        ios=mixed["total_ios"],
        # fio's count also has failures to verify, which matter whenever they happen.
        errors=max(group.get("total_err", 0) - ledger.failed_outside, 0),
        iops=active.rate(mixed["total_ios"]),
        bytes_per_s=active.rate(moved),
        latency_us=_latency(mixed["lat_ns"], max(waits)),
        active_s=active.ns / SECOND,
        rates_measured=active.gives_rates,
        in_flight=ledger.in_flight if active.ns else 0,
        in_flight_wait_us=max(waits) / US or None,
        read=each["read"],
        write=each["write"],
        trim=each["trim"],
    )


def tenant_results(
    scenario: Scenario, report: dict[str, Any], run: TenantSamples | None = None
) -> dict[str, TenantResult]:
    """Return each tenant's figures from fio's report, or raise GuestError if fio failed.

    Without the samples in `run`, every tenant counts as active for the whole duration.
    """
    groups, results = tenant_groups(report, run), {}
    for name, tenant in scenario.tenants.items():
        group = groups.get(name, {})
        # fio reports total_err only for a job that continues after errors.
        if group.get("error") and "total_err" not in group:
            raise GuestError(f"tenant {name} failed with error {group['error']}")
        ledger, active, thread_ios = Ledger(), ActiveTime(scenario.duration), []
        if run and tenant.count:
            ledger, active = run.ledgers.get(name, ledger), active_time(scenario, name, run)
            thread_ios = run.endings[name]["jobs"]

        if tenant.command and not group:
            result = _tenant_result(_untimed_group(ledger), ledger, active)
            result.in_flight = None
        else:
            result = _tenant_result(group, ledger, active)
        fairness = jain(thread_ios)
        result.thread_ios, result.fairness = thread_ios, fairness and round(fairness, 4)
        results[name] = result
    return results


def queue_results(drive: int, before: Sample, after: Sample) -> Iterator[QueueResult]:
    """Yield the change in the counters of each submission queue that the guest has created."""
    for first, last in zip(before["queues"], after["queues"], strict=True):
        if last["cq"]:  # 0 for a queue that does not exist
            stages = sorted(last["stage-ns"].items())
            yield QueueResult(
                drive=drive,
                controller=layouts.controller_of(last, after),
                sq=last["sq"],
                cq=last["cq"],
                **{key: last[key] - first[key] for key in COUNTS},
                stage_ns={stage: ns - first["stage-ns"][stage] for stage, ns in stages},
            )


def drive_result(
    scenario: Scenario, before: Sample, after: Sample, measured: int = 0, drive: int = 0
) -> DriveResult:
    """Return a drive's figures between two samples that are `measured` ns apart.

    `measured` defaults to the scenario's duration.
    """
    measured, device = measured or scenario.duration, scenario.drive(drive)
    counts = {
        key.replace("-", "_"): value - before[key]
        for key, value in sorted(after.items())
        if isinstance(value, int) and key not in SIZES
    }
    if any(namespace.zoned for namespace in scenario.each_namespace(drive)):
        counts |= layouts.zone_counts(before, after)
    busy = [b - a for a, b in zip(before["die-busy-ns"], after["die-busy-ns"], strict=True)]
    written, programmed = counts["host_bytes_written"], counts["flash_bytes_written"]
    return DriveResult(
        capacity_bytes=after["capacity"],
        flash_bytes=after["flash-size"],
        blocks=after["blocks"],
        # In the steady state, the model holds only as much flash as the namespaces need.
        scaled_down=device.precondition == "steady" and after["capacity"] < device.capacity,
        write_amplification=layouts.amplification(written, programmed),
        die_utilisation=round(sum(busy) / len(busy) / measured, 4),
        busiest_die_utilisation=round(max(busy) / measured, 4),
        counts=counts,
        ftls=layouts.ftl_results(before, after),
        handle_bytes=layouts.handle_bytes(before, after) if device.fdp else {},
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


def require_measured_time(scenario: Scenario, run: TenantSamples) -> None:
    """Raise GuestError if the run ended before its measured window began."""
    if run.end <= scenario.warmup:
        raise GuestError(
            f"the tenants were done after {TIME.format(run.end)}, within the warm-up, "
            'so nothing was measured; set warmup = "0"'
        )


def measure_io(
    result: Result,
    scenario: Scenario,
    report: dict[str, Any],
    meter: MeterSamples,
    run: TenantSamples,
) -> None:
    """Fill in the figures of a run's tenants, queues and drives."""
    measured = run.end - scenario.warmup
    result.measured_s = measured / SECOND
    result.tenants = tenant_results(scenario, report, run)
    result.breakdown = list(breakdown(scenario.device.count, meter, run))
    for drive in range(scenario.device.count):
        before, after = drive_counters(meter.first, drive), drive_counters(meter.last, drive)
        result.queues += queue_results(drive, before, after)
        result.drives.append(drive_result(scenario, before, after, measured, drive))


def cpu_time(meter: MeterSamples, account: int) -> dict[str, int] | None:
    """Return an account's CPU time in the measured window, or None if the clock has no such one.

    A fio tenant's account is its number plus 1, and account 0 has all other CPU time.
    """
    first, last = (sample["/vtime"].get("accounts", []) for sample in (meter.first, meter.last))
    if account >= len(last):
        return None
    before = first[account] if account < len(first) else {}
    keys = {use: use.replace("_", "-") for use in CPU_USES}
    return {use: last[account][key] - before.get(key, 0) for use, key in keys.items()}


def measure(
    scenario: Scenario,
    build: Build,
    report: dict[str, Any],
    meter: MeterSamples,
    run: TenantSamples,
) -> Result:
    """Return the result of a run: the figures of its tenants, vCPUs, queues and drives."""
    first, last = meter.first["/vtime"], meter.last["/vtime"]
    result = empty_result(scenario, build)
    measure_io(result, scenario, report, meter, run)
    result.guest_instructions = last["instructions"] - first["instructions"]
    # The virtual clock counts instructions by kernel layer only with machine.count_layers.
    regions = zip(LAYER_NAMES, first["regions"], last["regions"], strict=False)
    result.layer_instructions = {layer: after - before for layer, before, after in regions}
    result.other_cpu_ns = cpu_time(meter, 0)
    for number, name in enumerate(run.endings):
        if scenario.tenants[name].command:
            result.tenants[name].cgroup_cpu_ns = run.endings[name].get("cpu_ns")
        else:
            result.tenants[name].cpu_ns = cpu_time(meter, number + 1)
    memory = memory_results(run.memory_files)
    for name, tenant in result.tenants.items():
        tenant.memory = memory.get(name)
    result.memory = memory.get("") if scenario.memory.pagecache_limit else None
    return result
