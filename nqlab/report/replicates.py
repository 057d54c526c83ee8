# SPDX-License-Identifier: GPL-2.0-or-later
"""Replicates as rows of means and confidence intervals, for the terminal, a page or CSV."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

from nqlab.analysis.differences import change_text
from nqlab.analysis.figures import number_text
from nqlab.analysis.intervals import margin
from nqlab.analysis.replicated_verdict import ABSENT, paired_samples
from nqlab.report import tables
from nqlab.report.csv_files import csv_text
from nqlab.report.notes import first_few
from nqlab.report.page import Table
from nqlab.result import Result
from nqlab.result.replicates import CONFIDENCE, Estimate, Replicates
from nqlab.scenario.expect import LATENCIES, is_metric, split_key

Runs = Mapping[str, Replicates]
Format = Callable[[float], str]

# The figures under tables.TENANT_HEADINGS.
TENANT_FORMATS: dict[str, Format] = {
    "iops": "{:,.0f}".format,
    "bytes_per_s": tables.throughput_text,
    **{f"latency_us.{name}": tables.latency_text for name in LATENCIES},
}
DRIVE_FORMATS: dict[str, Format] = {
    "die_utilisation": "{:.0%}".format,
    "write_amplification": "{:.2f}".format,
    "counts.collections": "{:,.0f}".format,
}
DRIVE_HEADINGS = ["dies busy", "write amplification", "collections"]
CSV_HEADINGS = ["figure", "seeds", "mean", "low", "high"]

INTERVALS_EXPLAINED = (
    f"Each figure is a mean over the seeds, ± its {CONFIDENCE:.0%} confidence interval."
)
CHANGES_EXPLAINED = (
    f"The range is the change's {CONFIDENCE:.0%} confidence interval. One that includes 0 may be "
    "due to the seeds alone."
)


def per_cent_text(share: float) -> str:
    return f"{100 * share:,.0f}%" if share >= 0.0995 else f"{100 * share:.2g}%"


def estimate_text(found: Estimate, text: Format = number_text) -> str:
    """Format a mean, with half its interval as a percentage of it: "1.02 ms ±3.1%"."""
    if found.mean is None:
        return "-"
    if found.high is None:
        return text(found.mean)
    half = found.high - found.mean
    spread = per_cent_text(half / abs(found.mean)) if found.mean else number_text(half)
    return f"{text(found.mean)} ±{spread}"


def _cells(run: Replicates, owner: str, formats: Mapping[str, Format]) -> list[str]:
    return [estimate_text(run.figures.get(f"{owner}.{k}", ABSENT), f) for k, f in formats.items()]


def _table(
    title: str, names: list[str], figures: list[str], rows: list[list[str]], runs: Runs
) -> Table:
    """Return a table whose rows begin with the run's label, which is dropped for a single run."""
    first = 0 if len(runs) > 1 else 1
    headings = ["run", *names, *figures][first:]
    return Table(title, "", headings, [row[first:] for row in rows], 1 + len(names) - first)


def _change(first: Estimate, second: Estimate) -> str:
    """Format the change of a mean, with the interval of the difference as a share of the first."""
    if not first.mean or second.mean is None:
        return "-"
    text = change_text(second.mean / first.mean)
    if not (first.interval or second.interval):
        return text
    half, change = margin(paired_samples(first, second)), second.mean - first.mean
    low, high = ((change + side * half) / first.mean for side in (-1, 1))
    return f"{text} ({low:+,.1%} to {high:+,.1%})"


def _changes(runs: Runs) -> Table:
    (name, first), *others = runs.items()
    rows = []
    for label, run in others:
        for tenant in filter(first.tenants.__contains__, run.tenants):
            keys = (f"tenants.{tenant}.{key}" for key in tables.RATIO_KEYS)
            pairs = ([side.figures.get(key, ABSENT) for side in (first, run)] for key in keys)
            rows.append([label, tenant, *(_change(*pair) for pair in pairs)])
    headings = ["run", "tenant", *tables.RATIO_HEADINGS]
    return Table(f"Compared with {name}", CHANGES_EXPLAINED, headings, rows, names=2)


def figure_tables(runs: Runs) -> list[Table]:
    """Return those that have rows of the tables of tenants, metrics, drives and changes."""
    tenants, metrics, drives = [], [], []
    for label, run in runs.items():
        tenants += [[label, t, *_cells(run, f"tenants.{t}", TENANT_FORMATS)] for t in run.tenants]
        for key, found in run.figures.items():
            group, member, name = split_key(key)
            if is_metric(key):
                metrics.append([label, member, name.partition(".")[2], estimate_text(found)])
            elif (group, name) == ("drives", "die_utilisation"):
                drives.append([label, member, *_cells(run, f"drives.{member}", DRIVE_FORMATS)])
    found_tables = [
        _table("Tenants", ["tenant"], tables.TENANT_HEADINGS, tenants, runs),
        _table("Metrics", ["tenant", "metric"], ["value"], metrics, runs),
        _table("Drives", ["drive"], DRIVE_HEADINGS, drives, runs),
        _changes(runs),
    ]
    found_tables[0] = replace(found_tables[0], explanation=" ".join(_dashes(runs)))
    return [table for table in found_tables if table.rows]


def _dashes(runs: Runs) -> Iterator[str]:
    """Yield a sentence that explains the first missing figure of each tenant."""
    reasons = []
    for label, run in runs.items():
        where = f" in {label}" if len(runs) > 1 else ""
        for tenant in run.tenants:
            keys = zip(tables.TENANT_HEADINGS, TENANT_FORMATS, strict=True)
            why = {h: run.figures.get(f"tenants.{tenant}.{k}", ABSENT).missing for h, k in keys}
            reasons += [f"the {h} of {tenant}{where} ({r})" for h, r in why.items() if r][:1]
    if reasons:
        yield f"A dash stands for {first_few(reasons, '; ')}."


def seeds_notes(runs: Runs) -> Iterator[str]:
    """Yield sentences that say which seeds each run has, and what makes its intervals suspect."""
    for label, run in runs.items():
        first, count = run.seeds[0], len(run.seeds)
        facts = [f"{count:,} replicates, with seeds {first} to {run.seeds[-1]}"]
        if count == 1:
            facts = [f"a single run, with seed {first}, which has no interval"]
        elif run.power_cut:
            facts.append(tables.POWER_CUT)
        elif all(
            len(set(e.values)) == 1 for k, e in run.figures.items() if k.startswith("tenants.")
        ):
            facts.append("the seed changed none of the tenants' figures")
        if not run.guest and any(other.guest for other in runs.values()):
            facts.append(tables.NO_GUEST)
        yield f"{f'{label}: ' if len(runs) > 1 else ''}{'; '.join(facts)}."


def outlines(runs: Runs) -> dict[str, Result]:
    return {label: run.outline for label, run in runs.items()}


def stacked_rows(table: Table) -> list[list[str]]:
    """Return the rows with each interval on a line below its figure, to fit 80 columns."""
    rows = []
    for row in table.rows:
        cells = [re.split(r" (?=[±(])", cell) for cell in row[table.names :]]
        rows.append([*row[: table.names], *(parts[0] for parts in cells)])
        if any(parts[1:] for parts in cells):
            rows.append([""] * table.names + ["".join(parts[1:]) for parts in cells])
    return rows


def show_replicates(runs: Runs) -> None:
    """Print the runs' figures with their intervals and, for several, how the runs differ."""
    for number, table in enumerate(figure_tables(runs)):
        names, figures = list(table.headings[: table.names]), list(table.headings[table.names :])
        title = [f"{table.title}:"] if number else []
        shown = tables.table_of(names, figures, stacked_rows(table))
        tables.show(*title, shown, *filter(None, [table.explanation]), "")
    modelled = tables.modelled_text(any(run.guest for run in runs.values()))
    tables.show(*seeds_notes(runs), INTERVALS_EXPLAINED, modelled)
    tables.show_differences(outlines(runs))


def _records(run: Replicates) -> Iterator[list[str | float | None]]:
    for key, found in run.figures.items():
        yield [key, len(run.seeds), found.mean, found.low, found.high]


def replicates_csv(run: Replicates) -> str:
    return csv_text(CSV_HEADINGS, _records(run))


def compared_csv(runs: Runs) -> str:
    rows = ([label, *record] for label, run in runs.items() for record in _records(run))
    return csv_text(["run", *CSV_HEADINGS], rows)
