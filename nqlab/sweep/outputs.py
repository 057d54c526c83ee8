# SPDX-License-Identifier: GPL-2.0-or-later
"""The output files of a sweep: points.csv, summary.json and report.html."""

import shlex
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from nqlab.report.csv_files import csv_text
from nqlab.report.notes import below_the_mean
from nqlab.report.page import Chart, Part, Table, notice_for, page
from nqlab.result.replicates import CONFIDENCE
from nqlab.scenario.expect import leaves
from nqlab.sweep.charts import charts
from nqlab.sweep.evaluate import Evaluator
from nqlab.sweep.experiment import Experiment
from nqlab.sweep.formatting import cell_text, point_text
from nqlab.sweep.grid import Cell
from nqlab.sweep.means import merged_record, with_intervals
from nqlab.sweep.points import Form, Point
from nqlab.sweep.readings import Reading, Readings
from nqlab.sweep.reasons import Explainer
from nqlab.sweep.replicated import ReplicatedEvaluator, ReplicatedExplainer
from nqlab.sweep.rules import FIRM_SEEDS
from nqlab.sweep.summary import ClaimResult, PointResult, Summary, errors_at_key, summarise

SUMMARY_FILE, CSV_FILE, PAGE_FILE = "summary.json", "points.csv", "report.html"

# The columns of the points table for each tenant, as (key, heading, unit).
SHOWN = (
    ("latency_us.mean", "mean", "µs"),
    ("latency_us.p99", "p99", "µs"),
    ("bytes_per_s", "throughput", "B/s"),
)
MAX_TENANTS_SHOWN = 4
# The further columns of a sweep in which the first drive collected garbage.
COLLECTION = (
    ("drives.0.counts.collections", "blocks collected", ""),
    ("drives.0.write_amplification", "write amplification", ""),
)
POINTS_EXPLAINED = (
    f"{CSV_FILE} has these and more. A dash stands where a point failed or lacks the tenant, or "
    "had too few requests: a p99 takes 100."
)

Record = dict[str, Cell]


@dataclass(frozen=True)
class SweepResult:
    summary: Summary
    charts: list[Chart]
    records: list[Record]
    """A row of the CSV for each point."""


def _status(point: PointResult) -> str:
    return "failed" if point.error else "missed" if point.misses else "done"


def _measured(reading: Reading) -> Record:
    """Return a point's measurements for the CSV, flattened to dotted keys."""
    drives = {str(number): drive for number, drive in enumerate(reading.tree("drives"))}
    trees = {root: reading.tree(root) for root in ("tenants", "guest_instructions", "stages")}
    return {key: cell for key, cell in leaves(trees | {"drives": drives}) if cell != {}}


def analyse(
    experiment: Experiment,
    form: Form,
    points: Sequence[Point],
    readings: dict[str, Reading] | None,
    errors: Mapping[str, str],
    others: Sequence[dict[str, Reading]] = (),
) -> SweepResult:
    """Evaluate the experiment's values, claims, tables and figures over the points' results.

    `readings` and `errors` are keyed by point name. Pass None for `readings` to check every
    expression before any point has run. `others` has the readings of each further replicate.
    """
    evaluators = [
        Evaluator(Readings(points, each), experiment.labels(), experiment.values)
        for each in (readings, *others)
    ]
    readings = readings or {}
    replicates = [readings, *others]
    explainers = [
        Explainer(evaluator, points, each, errors)
        for evaluator, each in zip(evaluators, replicates, strict=True)
    ]
    evaluate = ReplicatedEvaluator(evaluators) if others else evaluators[0]
    explain = ReplicatedExplainer(explainers) if others else explainers[0]
    summary = summarise(experiment, form, points, readings, errors, evaluate, explain, others)
    if others and form.claims_only:
        # The intervals of a table or a chart would leave out the chance in the other points.
        first = analyse(experiment, form, points, readings, errors)
        summary.tables, summary.points = first.summary.tables, first.summary.points
        return replace(first, summary=summary)
    drawn = []
    for number, figure in enumerate(experiment.figures):
        with errors_at_key(experiment, f"figures.{number}"):
            drawn += charts(experiment, figure, evaluate, explain)

    grids = {name: evaluate(name) for name in experiment.values}
    grids = {name: grid for name, grid in grids.items() if set(grid.axes) == set(experiment.axes)}
    records: list[Record] = [
        {**point.labels, "point.status": _status(point)}
        | {n: grid.cells.get(tuple(map(point.labels.get, grid.axes))) for n, grid in grids.items()}  # type: ignore[arg-type]
        | merged_record([_measured(each[point.name]) for each in replicates if point.name in each])
        for point in summary.points
    ]
    return SweepResult(summary, drawn, with_intervals(records))


def _verdict(claim: ClaimResult) -> str:
    """Return a claim's verdict, with the reason if it is undecided or was not measured."""
    return claim.finding[:1].lower() + claim.finding[1:] if claim.holds is None else claim.outcome


def aspects_text(claim: ClaimResult, as_code: Callable[[str], str] = str) -> str:
    """Return what a claim's direction and size ask for, to follow its rule."""
    aspects = {"direction": claim.direction, "size": claim.size}
    return "".join(f"; {name}: {as_code(each.wanted)}" for name, each in aspects.items() if each)


def _claims(summary: Summary) -> Iterator[Table]:
    claims = summary.claims
    if claims:
        yield Table(
            "Claims",
            "",
            ["claim", "verdict", "ours", "published", "source"],
            [[c.statement, _verdict(c), c.ours, c.published, c.source] for c in claims],
            names=5,
            marked=frozenset(number for number, c in enumerate(claims) if c.holds is False),
        )
    if findings := [
        [claim.statement, text]
        for claim in claims
        if claim.holds is not None
        for text in filter(None, [claim.finding, *map(str, claim.what_if)])
    ]:
        yield Table("Findings", "", ["claim", "finding"], findings, names=2)


def points_table(analysis: SweepResult, narrow: bool = False) -> Table:
    """Return a table with a row for each point. `narrow` drops columns to fit a terminal."""
    points, records = analysis.summary.points, analysis.records
    keys = (key.split(".") for record in records for key in record)
    tenants = list(dict.fromkeys(key[1] for key in keys if key[0] == "tenants" and key[1:]))
    tenants, figures = (tenants[:2], SHOWN[::2]) if narrow else (tenants[:MAX_TENANTS_SHOWN], SHOWN)
    shown = [
        (f"tenants.{t}.{key}", f"{t} {name}", unit) for t in tenants for key, name, unit in figures
    ]
    if not narrow and any(record.get("drives.0.counts.collections") for record in records):
        shown += COLLECTION
    latencies = {
        f"{t} at {point_text(point.labels)}": {
            n: record.get(f"tenants.{t}.latency_us.{n}") for n in ("mean", "p99")
        }
        for point, record in zip(points, records, strict=True)
        for t in tenants
    }
    return Table(
        "Points",
        " ".join([POINTS_EXPLAINED, *below_the_mean(latencies)]),  # type: ignore[arg-type]
        [*points[0].labels, *(heading for _, heading, _ in shown)],
        [
            [
                *map(str, point.labels.values()),
                *(cell_text(record.get(key), unit) for key, _, unit in shown),
            ]
            for point, record in zip(points, records, strict=True)
        ],
        names=len(points[0].labels),
        folded=bool(analysis.charts),
    )


def seeds_text(summary: Summary) -> str:
    """Return the sentences that explain a sweep's intervals, or "" if it has no replicates."""
    if summary.seeds == 1:
        return ""
    advice = f" A verdict is provisional below {FIRM_SEEDS} seeds."
    return (
        f"Each claim rests on {summary.seeds:,} seeds. Its figure is a mean, and its ± or range is "
        f"the {CONFIDENCE:.0%} confidence interval. Tables and charts have the first seed."
        if summary.claims_only
        else f"Each point ran with {summary.seeds:,} seeds. A figure is a mean, and its ±, range "
        f"or error bar is the {CONFIDENCE:.0%} confidence interval."
    ) + (advice if summary.claims and summary.seeds < FIRM_SEEDS else "")


def _page(experiment: Experiment, analysis: SweepResult) -> str:
    summary = analysis.summary
    parts: list[Part] = []
    if trouble := [[p.name, t] for p in summary.points for t in (p.error, *p.misses) if t]:
        every = frozenset(range(len(trouble)))
        parts.append(Table("Points that failed or missed", "", ["point", "why"], trouble, 2, every))
    if unsettled := [[p.name, check] for p in summary.points for check in p.undecided]:
        parts.append(Table("Undecided bounds", "", ["point", "bound"], unsettled, names=2))
    parts += _claims(summary)
    for table in summary.tables:
        headings = [table.row_title, *table.columns]
        parts.append(Table(table.title, table.caption, headings, table.rows(), len(headings)))
    parts += [*analysis.charts, points_table(analysis)]
    if summary.claims:
        rules = [
            [c.statement, f"ours = {c.expression}", c.rule + aspects_text(c)]
            for c in summary.claims
        ]
        rules += [["", f"{name} = {text}", ""] for name, text in experiment.values.items()]
        parts.append(Table("Rules", "", ["claim", "figure", "rule"], rules, 3, folded=True))
    made = f"Made by: {summary.command}"
    if not summary.whole:
        made += ". This is not the experiment's full form, so the verdicts may differ from its."
    introduction = [summary.description, summary.paper and f"After {summary.paper}.", made]
    introduction.append(seeds_text(summary))
    options = shlex.join(shlex.split(summary.command)[3:])
    title = f"{summary.title} ({options})" if options else summary.title
    return page(title, parts, list(filter(None, introduction)), notice_for(summary.guest))


def output_files(experiment: Experiment, analysis: SweepResult) -> dict[str, str]:
    """Return the content of each output file, by file name."""
    keys = list(dict.fromkeys(key for record in analysis.records for key in record))
    return {
        CSV_FILE: csv_text(
            keys, ([record.get(key) for key in keys] for record in analysis.records)
        ),
        PAGE_FILE: _page(experiment, analysis),
        SUMMARY_FILE: analysis.summary.model_dump_json(indent=2) + "\n",
    }
