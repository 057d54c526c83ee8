# SPDX-License-Identifier: GPL-2.0-or-later
"""compare.html, which `nqlab compare` writes: several runs side by side."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import takewhile
from pathlib import PurePath
from typing import TypeVar

from nqlab.analysis.differences import scenario_differences, scenario_id
from nqlab.report import tables
from nqlab.report.cpu import cpu_table
from nqlab.report.drives import drives_table, garbage_collection
from nqlab.report.layouts import layout_tables
from nqlab.report.memory import memory_table
from nqlab.report.notes import first_few, tenant_notes
from nqlab.report.occupancy import occupancy_chart
from nqlab.report.operations import operations_table
from nqlab.report.page import Part, Table, notice_for, page
from nqlab.report.run_page import METRICS_EXPLAINED, TENANTS_EXPLAINED
from nqlab.report.series import MAX_LINES, Line, tenant_charts
from nqlab.report.stages import stage_comparisons
from nqlab.result import Result
from nqlab.result.timeline import Timeline

COMPARE_FILE = "compare.html"

# Each run needs a colour of its own.
MAX_RUNS = MAX_LINES
MAX_TENANTS_CHARTED = 4


Run = TypeVar("Run")
Runs = Mapping[str, tuple[Result, Timeline | None]]


def strip_common_prefix(runs: Mapping[str, Run]) -> dict[str, Run]:
    """Remove the leading directories that all the runs' labels share."""
    paths = [PurePath(label).parts for label in runs]
    parents = zip(*(parts[:-1] for parts in paths), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, parents)))
    labels = [str(PurePath(*parts[shared:])) for parts in paths]
    return dict(zip(labels, runs.values(), strict=True))


def _changes(results: Mapping[str, Result]) -> Table:
    explanation = (
        "Higher is better for throughput, and lower for latency. A dash stands where either run "
        "lacks the figure, or the first has 0."
    )
    headings, rows = ["run", "tenant", *tables.RATIO_HEADINGS], tables.ratio_rows(results)
    return Table(f"Compared with {next(iter(results))}", explanation, headings, rows, names=2)


def _tables(results: Mapping[str, Result], tenants: list[str]) -> Iterator[Table]:
    keys = scenario_differences(list(results.values()))
    rows = [[key, *values] for key, values in keys.items()]
    yield Table("What differs", "", ["key", *results], rows, names=len(results) + 1)
    rows = [
        [name, label, *tables.tenant_cells(result.tenants[name])]
        for name in tenants
        for label, result in results.items()
        if name in result.tenants
    ]
    explanation = " ".join([TENANTS_EXPLAINED, *tenant_notes(results)])
    yield Table("Tenants", explanation, ["tenant", "run", *tables.TENANT_HEADINGS], rows, 2)
    yield _changes(results)
    yield operations_table(results)
    rows = tables.metric_rows(results)
    yield Table("Metrics", METRICS_EXPLAINED, ["tenant", "metric", *results], rows, names=2)
    collected = {label: " ".join(garbage_collection(result)) for label, result in results.items()}
    rows = [[label, text] for label, text in collected.items() if text]
    yield Table("Garbage collection", "", ["run", "in the measured time"], rows, names=2)


def _charts(runs: Runs, tenants: list[str]) -> Iterator[Part]:
    timed = [(label, run) for label, run in runs.items() if run[1]]
    for first in range(0, len(timed), 2):
        if chart := occupancy_chart(dict(timed[first : first + 2])):
            yield replace(chart, title=f"{chart.title}, continued") if first else chart
    yield from stage_comparisons({label: result for label, (result, _) in runs.items()})
    for name in tenants[:MAX_TENANTS_CHARTED]:
        lines = [
            Line(label, result.tenants[name], timeline, name, number)
            for number, (label, (result, timeline)) in enumerate(runs.items())
            if name in result.tenants
        ]
        yield from (replace(c, title=f"{name}: {c.title}") for c in tenant_charts(lines))


def compare_page(runs: Runs) -> str:
    """Return the HTML that compares one to MAX_RUNS runs, keyed by their directories."""
    runs = strip_common_prefix(runs)
    results = {label: result for label, (result, _) in runs.items()}
    tenants = list(dict.fromkeys(name for result in results.values() for name in result.tenants))
    notes = [tables.differences_text(results)]
    for label, (result, timeline) in runs.items():
        if not result.guest:
            notes.append(f"{label} was {tables.NO_GUEST}.")
        if result.power_cut:
            notes.append(f"In {label} {tables.POWER_CUT}.")
        elif not timeline:
            notes.append(f"{label} has no timeline.json, and is left out of the charts over time.")
    if len(tenants) > MAX_TENANTS_CHARTED:
        notes.append(f"The first {MAX_TENANTS_CHARTED} of {len(tenants):,} tenants have charts.")
    parts = [*_tables(results, tenants), *_charts(runs, tenants)]
    parts += [memory_table(results), cpu_table(results)]
    parts += [drives_table(results), *layout_tables(results)]
    filled = [part for part in parts if not isinstance(part, Table) or part.rows]
    scenarios = ", ".join(dict.fromkeys(map(scenario_id, results.values())))
    title = f"Runs compared: {first_few(runs)} (scenarios {scenarios})"
    return page(
        title, filled, [" ".join(notes)], notice_for(any(r.guest for r in results.values()))
    )
