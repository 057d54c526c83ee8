# SPDX-License-Identifier: GPL-2.0-or-later
"""The page and the other files that show replicates, alone or compared with other runs."""

from collections.abc import Iterator, Sequence

from nqlab.analysis.differences import scenario_differences, scenario_id
from nqlab.analysis.replicated_verdict import ABSENT
from nqlab.analysis.verdict import VERDICT_FILE, Verdict
from nqlab.base.units import MB
from nqlab.report import tables
from nqlab.report.axes import latency_axis, wrapped
from nqlab.report.files import REPORT_FILE, verdict_files
from nqlab.report.junit import JUNIT_FILE
from nqlab.report.notes import first_few
from nqlab.report.page import COLOURS, Chart, Figure, Part, Table, notice_for, page
from nqlab.report.replicates import (
    INTERVALS_EXPLAINED,
    Runs,
    figure_tables,
    outlines,
    replicates_csv,
    seeds_notes,
)
from nqlab.report.run_page import verdict_table
from nqlab.result.replicates import CONFIDENCE, Estimate, Replicates

CSV_FILE = "replicates.csv"
SUMMARY_FILES = CSV_FILE, VERDICT_FILE, JUNIT_FILE, REPORT_FILE

MAX_TENANTS_CHARTED = 16
CHARTED = {
    "bytes_per_s": "Throughput",
    "latency_us.mean": "Mean latency",
    "latency_us.p99": "p99 latency",
    "latency_us.p99.9": "p99.9 latency",
}
BARS_EXPLAINED = f"Error bars span the {CONFIDENCE:.0%} confidence interval of the mean over seeds."


def _trace(label: str, number: int, tenants: list[str], found: list[Estimate], unit: int) -> Figure:
    halves = [None if e.high is None or e.mean is None else (e.high - e.mean) / unit for e in found]
    return {
        "type": "scatter",
        "mode": "markers",
        "name": wrapped(label),
        "offsetgroup": str(number),
        "marker": {"color": COLOURS[number], "size": 8},
        "x": tenants,
        "y": [None if each.mean is None else each.mean / unit for each in found],
        "error_y": {"type": "data", "array": halves},
    }


def _charts(runs: Runs) -> Iterator[Chart]:
    every = list(dict.fromkeys(tenant for run in runs.values() for tenant in run.tenants))
    tenants, explanation = every[:MAX_TENANTS_CHARTED], BARS_EXPLAINED
    if len(every) > len(tenants):
        explanation += f" These are the first {len(tenants)} of {len(every):,} tenants."
    for name, title in CHARTED.items():
        found = {
            label: [run.figures.get(f"tenants.{tenant}.{name}", ABSENT) for tenant in tenants]
            for label, run in runs.items()
        }
        ends = [v for row in found.values() for e in row for v in (e.low, e.mean, e.high) if v]
        if not (ends := [end for end in ends if end > 0]):
            continue
        is_rate = name == "bytes_per_s"
        traces = [
            _trace(label, number, tenants, row, MB if is_rate else 1)
            for number, (label, row) in enumerate(found.items())
        ]
        rate_axis = {"title": {"text": "MB/s"}, "rangemode": "tozero", "exponentformat": "none"}
        layout = {
            "xaxis": {"title": {"text": "tenant"}, "type": "category"},
            "yaxis": rate_axis if is_rate else latency_axis("latency", ends),
            "scattermode": "group",
            "showlegend": len(runs) > 1,
        }
        yield Chart(title, explanation, {"data": traces, "layout": layout})


def _page(title: str, runs: Runs, first: Sequence[Part], notes: Sequence[str]) -> str:
    parts = [*first, *figure_tables(runs), *_charts(runs)]
    introduction = [" ".join([*seeds_notes(runs), INTERVALS_EXPLAINED]), *notes]
    return page(title, parts, introduction, notice_for(any(run.guest for run in runs.values())))


def replicates_files(run: Replicates, verdict: Verdict, report: bool = True) -> dict[str, str]:
    """Return the files that are derived from replicates.json, by name."""
    files = {CSV_FILE: replicates_csv(run)} | verdict_files(run.outline, verdict)
    if report:
        title = f"Replicates of {run.scenario.get('stack')} (scenario {scenario_id(run.outline)})"
        hint = "For one replicate's own page, run nqlab report on its directory, seed-N."
        first = [verdict_table(verdict)] if verdict.checks else []
        files[REPORT_FILE] = _page(title, {"": run}, first, [hint])
    return files


def compared_page(runs: Runs) -> str:
    """Return the HTML that compares runs, of which at least one has replicates."""
    results = outlines(runs)
    rows = [[key, *values] for key, values in scenario_differences([*results.values()]).items()]
    first = [Table("What differs", "", ["key", *runs], rows, names=len(runs) + 1)] if rows else []
    return _page(
        f"Runs compared: {first_few(runs)}", runs, first, [tables.differences_text(results)]
    )
