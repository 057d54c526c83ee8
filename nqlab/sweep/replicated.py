# SPDX-License-Identifier: GPL-2.0-or-later
"""Evaluation of expressions over a sweep's replicates.

Replicate n of a sweep is all of its points with their nth seed. A number is worked out in each
replicate, and its cells become means. A comparison is decided by the confidence interval of the
difference of its two sides, and `and`, `or`, `not`, all() and any() combine those decisions.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from nqlab.analysis.intervals import Decision, Sample, all_met, decide
from nqlab.scenario.expect import Bound
from nqlab.sweep.evaluate import CELLWISE, ORDERINGS, Evaluator
from nqlab.sweep.grid import Grid, combine, join
from nqlab.sweep.means import Undecided, are_numbers, merged
from nqlab.sweep.reasons import ANYWHERE, Explainer
from nqlab.sweep.syntax import Call, Name, Node, Selection, parse

Names = dict[str, Grid]


@dataclass(frozen=True)
class MergedGrid(Grid):
    """A grid of means or decided truths, which keeps the grids of the replicates."""

    parts: Sequence[Grid] = field(default=(), compare=False)


def _across(parts: Sequence[Grid], function: Callable[[list[Any]], Any]) -> Grid:
    """Apply `function` to the replicates' cells at each place. It is unknown if any of them is."""
    places = dict.fromkeys(at for part in parts for at in part.cells)
    rows = {at: [part.cells.get(at) for part in parts] for at in places}
    return Grid(parts[0].axes, {at: None if None in r else function(r) for at, r in rows.items()})


def _sign(comparison: str, differences: Sequence[float]) -> Decision:
    return decide(Bound(comparison, 0), [Sample.of(differences)])


def _majority(cells: Sequence[Any]) -> Decision:
    """Decide whether a truth holds for more than half of all seeds."""
    return _sign(">", [0.5 if cell else -0.5 for cell in cells])


def _compared(name: str, rows: Sequence[tuple[Any, ...]]) -> Decision | None:
    """Decide an ordering or near(), given its operands in each replicate."""
    if any(None in row for row in rows):
        return None
    if not all(map(are_numbers, rows)):
        return _majority([CELLWISE[name][1](*row) for row in rows])
    if name in ORDERINGS:
        return _sign(name, [left - right for left, right in rows])
    return all_met(
        _sign(
            "<=", [side * (value - target) - abs(target) * share for value, target, share in rows]
        )
        for side in (1, -1)
    )


def _any_met(decisions: Iterable[Decision]) -> Decision:
    return all_met(decision.negated() for decision in decisions).negated()


def as_decision(cell: Any) -> Decision:
    return cell.decision if isinstance(cell, Undecided) else Decision(bool(cell))


# How each logical function combines decisions.
_LOGIC: dict[str, Callable[[Sequence[Decision]], Any]] = {
    "and": all_met,
    "all": all_met,
    "or": _any_met,
    "any": _any_met,
    "not": lambda decisions: decisions[0].negated(),
}


def _is_truth(parts: Sequence[Grid]) -> bool:
    return {type(cell) for part in parts for cell in part.cells.values()} - {type(None)} == {bool}


def _names_in(number: int, names: Names) -> Names:
    """Return what `names` stand for in one replicate."""
    return {n: g.parts[number] if isinstance(g, MergedGrid) else g for n, g in names.items()}


class ReplicatedEvaluator(Evaluator):
    """An evaluator whose cells may be a Mean, or Undecided."""

    def __init__(self, replicates: Sequence[Evaluator]) -> None:
        super().__init__(replicates[0].read, replicates[0].axes, replicates[0].values)
        self.replicates = replicates

    def __call__(self, text: str, **names: Grid) -> Grid:
        parts = [each(text, **_names_in(n, names)) for n, each in enumerate(self.replicates)]
        if _is_truth(parts):
            decided = self._decide(parse(text), names)
            whole = combine(lambda d: Undecided.of(d) if d.met is None else d.met, decided)
        else:
            whole = _across(parts, merged)
        return MergedGrid(whole.axes, whole.cells, parts[0].kind, parts)

    def _parts(self, node: Node, names: Names) -> list[Grid]:
        return [each._value(node, _names_in(n, names)) for n, each in enumerate(self.replicates)]

    def _decide(self, node: Node, names: Names) -> Grid:
        """Return a grid with a Decision on each cell of `node` that is known."""
        match node:
            case Name(text) if text in names and _is_truth(self._parts(node, names)):
                cells = names[text].cells.items()
                decided = {at: None if cell is None else as_decision(cell) for at, cell in cells}
                return Grid(names[text].axes, decided)
            case Name(text) if text in self.values and text not in (*names, *self.axes):
                return self._decide(parse(self.values[text]), {})
            case Selection():
                return self._select(self._decide(node.of, names), node)
            case Call("and" | "or" | "not" as name, operands):
                grids = (self._decide(operand, names) for operand in operands)
                return combine(lambda *decisions: _LOGIC[name](decisions), *grids)
            case Call("all" | "any" as name, (operand, *axes)):
                grid = self._decide(operand, names)
                return grid.reduce([self._axis(a, grid) for a in axes] or grid.axes, _LOGIC[name])
            case Call(name, operands) if name in (*ORDERINGS, "near"):
                sides = [self._parts(operand, names) for operand in operands]
                rows = [join(*grids) for grids in zip(*sides, strict=True)]
                return _across(rows, lambda cells: _compared(name, cells))
        return _across(self._parts(node, names), _majority)


class ReplicatedExplainer(Explainer):
    """An explainer that gives the reason of the first replicate that has one."""

    def __init__(self, replicates: Sequence[Explainer]) -> None:
        first = replicates[0]
        super().__init__(first.evaluate, [*first.points.values()], first.readings, first.errors)
        self.replicates = replicates

    def why(self, text: str, within: Grid = ANYWHERE, /, **names: str) -> str:
        return next(filter(None, (each.why(text, within, **names) for each in self.replicates)), "")
