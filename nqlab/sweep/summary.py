# SPDX-License-Identifier: GPL-2.0-or-later
"""summary.json: an experiment's claims, tables and points. It holds nothing host-specific."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Literal

from pydantic import BaseModel, Field

from nqlab.analysis import replicates
from nqlab.analysis.replicated_verdict import judge_replicates
from nqlab.analysis.verdict import Verdict, judge
from nqlab.base.errors import InputError
from nqlab.result import BuildIdentity
from nqlab.sweep.evaluate import Evaluator
from nqlab.sweep.experiment import Claim, Column, Experiment, RowTable
from nqlab.sweep.formatting import UNKNOWN, cell_text, fill, grid_text, place_text
from nqlab.sweep.grid import Cell, Grid, Label
from nqlab.sweep.means import Mean
from nqlab.sweep.points import Form, Point
from nqlab.sweep.readings import Reading
from nqlab.sweep.reasons import NOT_RUN, Explainer
from nqlab.sweep.rules import Aspect, agreement, decide_rule, direction_of, size_of
from nqlab.sweep.syntax import ExpressionError


class WhatIfResult(BaseModel):
    """A claim that misses, judged again with one cause changed, and with the first seed alone."""

    name: str
    condition: str
    ours: str
    values: dict[str, Cell]
    holds: bool | None
    """None if a figure that the rule needs is missing."""
    failed: list[str] = Field([], exclude_if=lambda failed: not failed)
    """The names of the changed points that failed."""

    def __str__(self) -> str:
        if self.holds is None:
            return f"If {self.condition}: not measured."
        return (
            f"If {self.condition}: {self.ours}, and the rule {'holds' if self.holds else 'fails'}."
        )


class ClaimResult(BaseModel):
    statement: str
    source: str
    published: str
    """The paper's figure, or "" for a claim of the experiment's own."""
    expression: str
    ours: str
    values: dict[str, Cell]
    """The unrounded cells of `ours`, by their labels."""
    rule: str
    holds: bool | None
    """None if a figure that the rule needs is missing, or if it is undecided."""
    finding: str
    """Why the rule does not hold or could not be judged, and then the claim's note."""
    intervals: dict[str, tuple[float, float]] = Field({}, exclude_if=lambda given: not given)
    """The confidence interval of each of `values` that differs between replicates."""
    undecided: bool = Field(False, exclude_if=lambda undecided: not undecided)
    more_seeds: int | None = Field(None, exclude_if=lambda more: more is None)
    """About how many more seeds would settle an undecided claim, if an allowed number would."""
    direction: Aspect | None = Field(None, exclude_if=lambda aspect: aspect is None)
    size: Aspect | None = Field(None, exclude_if=lambda aspect: aspect is None)
    what_if: list[WhatIfResult] = Field([], exclude_if=lambda tests: not tests)

    @property
    def agreement(self) -> str:
        """Whether the direction holds, and the size too. It is "" if the claim states neither."""
        return agreement(self.direction, self.size) if self.direction else ""

    @property
    def outcome(self) -> str:
        """The verdict, and the agreement if it adds anything."""
        adds = self.agreement not in ("", self.verdict)
        return f"{self.verdict} ({self.agreement})" if adds else self.verdict

    @property
    def verdict(self) -> str:
        if self.undecided:
            return "undecided"
        if self.holds is None:
            return "not measured"
        if self.published:
            return "reproduced" if self.holds else "not reproduced"
        return "holds" if self.holds else "does not hold"


class TableResult(BaseModel):
    title: str
    caption: str
    row_title: str
    columns: dict[str, dict[str, str]]
    """Each column's text, by row."""

    def rows(self) -> list[list[str]]:
        names = dict.fromkeys(row for column in self.columns.values() for row in column)
        return [[n, *(column.get(n, UNKNOWN) for column in self.columns.values())] for n in names]


class PointResult(BaseModel):
    name: str
    labels: dict[str, Label]
    folder: str
    error: str | None
    misses: list[str]
    """The bounds in the scenario's [expect] that the result missed."""
    undecided: list[str] = Field([], exclude_if=lambda undecided: not undecided)
    """Those that its replicates left undecided."""


class Summary(BaseModel):
    format: Literal[1] = 1
    modelled: Literal[True] = True
    experiment: str
    title: str
    paper: str
    description: str
    command: str
    whole: bool
    """Whether the experiment ran in its full form, with no option but those for its seeds."""
    guest: bool = Field(True, exclude_if=lambda guest: guest)
    """False if the points were simulated. The file of any other sweep leaves this key out."""
    seeds: int = Field(1, exclude_if=lambda seeds: seeds == 1)
    """The number of replicates of each point."""
    claims_only: bool = Field(False, exclude_if=lambda claims_only: not claims_only)
    """Whether only the points that a claim reads have them."""
    seed_set: int = Field(1, exclude_if=lambda seed_set: seed_set == 1)
    drives: list[str] = Field([], exclude_if=lambda drives: not drives)
    """The names of the points' device profiles."""
    hosts: list[str] = Field([], exclude_if=lambda hosts: not hosts)
    """The names of their machine profiles."""
    builds: list[BuildIdentity]
    claims: list[ClaimResult]
    tables: list[TableResult]
    points: list[PointResult]


@contextmanager
def errors_at_key(experiment: Experiment, key: str) -> Iterator[None]:
    """Re-raise an ExpressionError as an InputError that names the experiment file and `key`."""
    try:
        yield
    except ExpressionError as problem:
        raise InputError(f"{experiment.file}: {key}: {problem}") from None


def cells_by_place(grid: Grid) -> dict[str, Cell]:
    return {place_text(grid.axes, place): cell for place, cell in grid.cells.items()}


def _claim(claim: Claim, evaluate: Evaluator, explain: Explainer, seeds: int) -> ClaimResult:
    """Evaluate a claim's figure, `ours`, and its rule. Show its finding only if the rule fails."""
    ours = evaluate(claim.ours)
    decision = decide_rule(evaluate(claim.rule, ours=ours))
    holds = decision.met if decision else None
    finding, note = (fill(text, evaluate, ours=ours) for text in (claim.finding, claim.note))
    if not decision:
        finding = f"Not measured: {explain.why(claim.rule, ours=claim.ours) or NOT_RUN}."
    elif holds is None:
        finding = f"Undecided: {decision.advice(seeds)}."
    values = cells_by_place(ours)
    return ClaimResult(
        statement=" ".join(claim.statement.split()),
        source=claim.source,
        published=claim.published,
        expression=" ".join(claim.ours.split()),
        ours=grid_text(ours, claim.unit),
        values=values,
        rule=" ".join(claim.rule.split()),
        holds=holds,
        finding=f"{'' if holds else finding} {note}".strip(),
        intervals={at: (c.low, c.high) for at, c in values.items() if isinstance(c, Mean)},
        undecided=bool(decision) and holds is None,
        more_seeds=decision.more_seeds(seeds) if decision else None,
    )


def _by_row(grid: Grid, rows: Sequence[str]) -> dict[str, Cell]:
    """Key a grid's cells by row name. `rows` has the axes whose labels make the table's rows."""
    if set(grid.axes) != set(rows):
        raise ExpressionError(
            f"a column must have just the axes of the rows, {', '.join(rows)}; "
            f"this has {', '.join(grid.axes) or 'none'}"
        )
    return {", ".join(map(str, at)): grid.cells[one] for at, (one,) in grid.groups(rows).items()}


def _column(column: Column, rows: Sequence[str], evaluate: Evaluator) -> dict[str, str]:
    """Return each row's text: its verdict, its value if that differs, and the paper's figure."""
    names = {"value": evaluate(column.value)} if column.value else {}
    values = _by_row(names["value"], rows) if names else {}
    verdicts = _by_row(evaluate(column.verdict, **names), rows) if column.verdict else {}
    texts = {}
    for row in values | verdicts:
        parts = [cell_text(cells[row], column.unit) for cells in (verdicts, values) if row in cells]
        published = f" (published: {column.published[row]})" if row in column.published else ""
        texts[row] = ", ".join(dict.fromkeys(parts)) + published
    return texts


def _dashes(column: Column, evaluate: Evaluator, explain: Explainer) -> Iterator[str]:
    """Yield the reason why a column has unknown cells, if it has any."""
    names = {"value": column.value} if column.value else {}
    grids = {name: evaluate(text) for name, text in names.items()}
    for text in filter(None, (column.value and "value", column.verdict)):
        if None in evaluate(text, **grids).cells.values() and (why := explain.why(text, **names)):
            yield f'Not measured under "{column.title}": {why}.'
            return


def _table(table: RowTable, evaluate: Evaluator, explain: Explainer) -> TableResult:
    columns = {column.title: _column(column, table.rows, evaluate) for column in table.columns}
    notes = [note for column in table.columns for note in _dashes(column, evaluate, explain)]
    return TableResult(
        title=table.title,
        caption=" ".join([fill(table.caption, evaluate), *notes]).strip(),
        row_title=", ".join(table.rows),
        columns=columns,
    )


def _verdict(readings: Sequence[Reading]) -> Verdict:
    """Judge a point by its scenario's [expect], given the reading of each replicate."""
    results = [reading.result for reading in readings]
    if len(results) > 1 and results[0].scenario.get("expect"):
        return judge_replicates(replicates.summarise(results))
    return judge(results[0])


def summarise(
    experiment: Experiment,
    form: Form,
    points: Sequence[Point],
    readings: Mapping[str, Reading],
    errors: Mapping[str, str],
    evaluate: Evaluator,
    explain: Explainer | None = None,
    others: Sequence[Mapping[str, Reading]] = (),
) -> Summary:
    """Evaluate the experiment's values, claims and tables, and record each point's status.

    `others` has the readings of each replicate after the first.
    """
    for name in experiment.values:
        with errors_at_key(experiment, f"values.{name}"):
            evaluate(name)
    claims, tables = [], []
    explain = explain or Explainer(evaluate, points, readings, errors)
    for number, claim in enumerate(experiment.claims):
        with errors_at_key(experiment, f"claims.{number}"):
            claims.append(_claim(claim, evaluate, explain, 1 + len(others)))
        with errors_at_key(experiment, f"claims.{number}.direction"):
            claims[-1].direction = direction_of(claim, evaluate)
        with errors_at_key(experiment, f"claims.{number}.size"):
            claims[-1].size = size_of(claim, evaluate)
    for number, table in enumerate(experiment.tables):
        with errors_at_key(experiment, f"tables.{number}"):
            tables.append(_table(table, evaluate, explain))
    verdicts = {name: _verdict([each[name] for each in (readings, *others)]) for name in readings}
    builds = {repr(reading.result.build): reading.result.build for reading in readings.values()}
    scenarios = [point.scenario for point in points]
    return Summary(
        experiment=experiment.name,
        title=experiment.title or experiment.name,
        paper=experiment.paper,
        description=" ".join(experiment.description.split()),
        command=form.command(experiment),
        whole=not (form.quick or form.settings or form.only or form.simulate),
        guest=not form.simulate,
        seeds=1 + len(others),
        claims_only=form.claims_only,
        seed_set=form.seed_set,
        drives=sorted({drive.profile for each in scenarios for drive in each.each_drive()}),
        hosts=sorted({scenario.machine.profile for scenario in scenarios}),
        builds=list(builds.values()),
        claims=claims,
        tables=tables,
        points=[
            PointResult(
                name=point.name,
                labels=point.labels,
                folder=point.folder,
                error=errors.get(point.name),
                misses=list(map(str, verdicts.get(point.name, Verdict()).misses)),
                undecided=list(map(str, verdicts.get(point.name, Verdict()).undecided)),
            )
            for point in points
        ],
    )
