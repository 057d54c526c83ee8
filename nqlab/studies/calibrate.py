# SPDX-License-Identifier: GPL-2.0-or-later
"""Comparison of a drive profile's published figures with what fio measures on the model."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from nqlab.base.units import GIB, MB, MIB
from nqlab.report import tables
from nqlab.result import Result
from nqlab.run.runner import run_scenarios
from nqlab.scenario import load_scenario
from nqlab.scenario.load import load_published
from nqlab.scenario.published import Published

NAMESPACE_SIZE = 64 * GIB

# Enough vCPUs and queue depth that the drive is the bottleneck, as in a datasheet.
MACHINE = "stack=vanilla", "machine.cpus=8", "warmup=10ms", "duration=30ms"
SEQUENTIAL = "{{A={{fio={{rw='{}', bs='128k', iodepth=64}}}}}}"
RANDOM = "{{A={{count=8, fio={{rw='{}', iodepth=128}}}}}}"

# Long enough for each die to erase a block or two, and for a single flow's mean latency to settle.
LONGER = "warmup=50ms", "duration=200ms"


@dataclass(frozen=True)
class Figure:
    """A published figure, the workload that measures it, and how to read it from the result."""

    name: str
    state: str
    """The state of the flash at boot, as in device.precondition."""
    settings: tuple[str, ...]
    unit: str
    published: float | None
    read: Callable[[Result], float | None]


def _mb_per_s(result: Result) -> float:
    return result.tenants["A"].bytes_per_s / MB


def _iops(result: Result) -> float:
    return result.tenants["A"].iops


def _mean_of(tenant: str) -> Callable[[Result], float | None]:
    return lambda result: result.tenants[tenant].latency_us.mean


def _datasheet(published: Published) -> Iterator[Figure]:
    """Yield the four datasheet figures: sequential and random, read and write."""
    for rw, state, rate in (
        ("read", "full", published.sequential_read),
        ("write", "empty", published.sequential_write),
    ):
        settings = (f"tenants={SEQUENTIAL.format(rw)}",)
        yield Figure(f"sequential {rw}", state, settings, "MB/s", rate and rate / MB, _mb_per_s)
    for rw, state, iops in (
        ("read", "full", published.random_read_iops),
        ("write", published.random_write_state, published.random_write_iops),
    ):
        tenants = f"tenants={RANDOM.format('rand' + rw)}"
        timing = LONGER if state == "steady" else ()
        yield Figure(f"4 KiB random {rw}", state, (tenants, *timing), "IOPS", iops, _iops)


def _two_flows(published: Published) -> Iterator[Figure]:
    """Yield each flow's mean latency for the published cases of two competing flows."""
    for case in published.two_flows:
        flows = ", ".join(
            f"{name}={{cpus=[{cpu}], fio={{iodepth={case.depths[cpu]}}}}}"
            for cpu, name in enumerate("AB")
        )
        for name, depth, other, mean in zip(
            "AB", case.depths, reversed(case.depths), case.mean_us, strict=True
        ):
            title = f"mean latency at depth {depth}, beside {other}"
            yield Figure(
                title, "full", (f"tenants={{{flows}}}", *LONGER), "µs", mean, _mean_of(name)
            )


def calibrate(
    profile: str, out: Path, settings: Sequence[str] = (), jobs: int | None = None
) -> list[tuple[Figure, float | None]]:
    """Run `profile`'s workloads, `jobs` at a time. Return the figures, with modelled values."""
    published = load_published(profile)
    figures = list(_two_flows(published))
    if not figures or any(figure.published for figure in _datasheet(published)):
        figures[:0] = _datasheet(published)

    base = [*MACHINE, f"device.profile={json.dumps(profile, ensure_ascii=False)}"]
    capacity = load_scenario(None, [*base, "namespaces.size=1MiB", *settings]).device.capacity
    size = min(NAMESPACE_SIZE, capacity // MIB * MIB)
    base.append(f"namespaces=[{{size={size}, data='discard'}}]")

    workloads = list(dict.fromkeys((figure.state, figure.settings) for figure in figures))
    scenarios = {
        out / str(number): load_scenario(
            None, [*base, f"device.precondition={state}", *workload, *settings]
        )
        for number, (state, workload) in enumerate(workloads, start=1)
    }
    results = dict(zip(workloads, run_scenarios(scenarios, report=False, jobs=jobs), strict=True))
    return [(figure, figure.read(results[figure.state, figure.settings])) for figure in figures]


def show_calibration(rows: list[tuple[Figure, float | None]]) -> None:
    table = tables.new_table(["workload", "drive"], ["published", "modelled", "error"])
    for figure, modelled in rows:
        values = figure.published, modelled
        table.add_row(
            figure.name,
            figure.state,
            *(f"{value:,.0f} {figure.unit}" if value else "-" for value in values),
            f"{modelled / figure.published - 1:+.1%}" if modelled and figure.published else "-",
        )
    tables.show(table)
