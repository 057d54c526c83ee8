# SPDX-License-Identifier: GPL-2.0-or-later
"""The interpreter for expressions. User input never reaches Python's eval.

A value is a Grid: a sparse array whose axes are the experiment's, with a cell for each combination
of their labels. A cell is None while it is unknown. A * in a result's key, as in tenants.*.iops,
adds an axis of the names that it matches. A grid's Kind is the set of types that its cells may
have, which is known before any point has run.
"""

import operator
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from nqlab.run.measure import jain
from nqlab.scenario.table import suggest
from nqlab.sweep.grid import Cell, Grid, Label, as_label, combine, join, outer_join
from nqlab.sweep.kinds import Kind, either, kind_of
from nqlab.sweep.syntax import Call, Constant, ExpressionError, Name, Node, Selection, parse

COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
# Functions applied cell by cell, as (number of arguments, implementation).
CELLWISE: dict[str, tuple[int, Callable[..., Cell]]] = {
    **{sign: (2, function) for sign, function in COMPARISONS.items()},
    "+": (2, lambda a, b: float(a) + float(b)),
    "-": (2, lambda a, b: float(a) - float(b)),
    "*": (2, lambda a, b: float(a) * float(b)),
    "/": (2, lambda a, b: float(a) / float(b)),
    "and": (2, lambda a, b: bool(a and b)),
    "or": (2, lambda a, b: bool(a or b)),
    "not": (1, operator.not_),
    "abs": (1, abs),
    "if": (3, lambda condition, then, otherwise: then if condition else otherwise),
    "near": (3, lambda value, target, share: abs(value - target) <= abs(target) * share),
}
REDUCTIONS: dict[str, Callable[[list[Any]], Cell]] = {
    "max": max,
    "min": min,
    "sum": sum,
    "mean": statistics.fmean,
    "median": statistics.median,
    "count": len,
    "all": all,
    "any": any,
    "jain": jain,
}
# Functions that pick a label. Each receives the (label, cell) pairs along one axis, in order.
ALONG: dict[str, Callable[[list[tuple[Label, Any]]], Cell]] = {
    "argmax": lambda pairs: max(pairs, key=lambda pair: pair[1])[0],
    "argmin": lambda pairs: min(pairs, key=lambda pair: pair[1])[0],
    "first": lambda pairs: next((label for label, cell in pairs if cell), None),
}
FUNCTIONS = "abs", "if", "near", *REDUCTIONS, *ALONG, "weighted_jain", "pareto", "by"

# Functions of several operands: ARITHMETIC takes only numbers, and ORDERINGS compare by order.
ARITHMETIC = "+", "-", "*", "/", "near", "weighted_jain"
ORDERINGS = "<", "<=", ">", ">="
NOT_A_NUMBER = "expected a number, got text"

# TESTS return a boolean. STRICT functions fail on any string, even a numeric one such as "2".
TESTS = *COMPARISONS, "and", "or", "not", "near", "all", "any", "pareto"
STRICT = "abs", "near", "sum", "mean", "jain", "weighted_jain", "pareto"


def _refuse_text(name: str, grids: Sequence[Grid]) -> None:
    """Reject operands that are non-numeric strings, even before results exist.

    The operation itself would not fail then, since it is skipped when any operand is unknown. Two
    strings can be ordered, so an ordering is rejected only beside an unknown operand.
    """
    rows = join(*grids).cells.values()
    if name in ORDERINGS:
        cells = [cell for row in rows if None in row for cell in row]
    else:
        cells = [cell for row in rows for cell in row]
    if not rows:  # a key with a * has no cells until the points have run
        texts = (g for g in grids if all(isinstance(cell, str) for cell in g.cells.values()))
        cells = [cell for grid in texts for cell in grid.cells.values()]
    for text in (cell for cell in cells if isinstance(cell, str)):
        try:
            float(text)
        except ValueError:
            raise ExpressionError(f"{NOT_A_NUMBER}: {text!r}") from None


def _refuse_kinds(name: str, grids: Sequence[Grid]) -> None:
    """Reject operands whose kind shows that they will be strings once results exist.

    Kind.TEXT is any string. Kind.WORD is one that arithmetic cannot convert to a number.
    """
    texts = [grid.kind in Kind.TEXT for grid in grids]
    if (
        (name in ARITHMETIC and any(grid.kind is Kind.WORD for grid in grids))
        or (name in STRICT and any(texts))
        or (name in ORDERINGS and any(texts) and any(not g.kind & Kind.TEXT for g in grids))
    ):
        raise ExpressionError(NOT_A_NUMBER)


def _result_kind(name: str, grids: Sequence[Grid]) -> Kind:
    """Return the kind of value that the function `name` produces from `grids`."""
    if name == "if":
        return grids[1].kind | grids[2].kind
    if name in ("max", "min"):
        return grids[0].kind
    if name == "median":  # the median is one of the cells, or the mean of two
        return grids[0].kind | Kind.NUMBER
    return Kind.TRUTH if name in TESTS else Kind.NUMBER


def _labels_of(grid: Grid, axis: str) -> Grid:
    """Return a grid along `axis` whose cells are the labels of that axis."""
    return Grid((axis,), {at: at[0] for at in grid.groups([axis])})


def _pareto(first: Grid, second: Grid, axes: list[str]) -> Grid:
    """Mark the cells that no other cell along `axes` dominates. Higher is better in both grids."""
    pairs = join(first, second)
    cells = {}
    for places in pairs.groups(axis for axis in pairs.axes if axis not in axes).values():
        rivals = [pairs.cells[place] for place in places if None not in pairs.cells[place]]
        for place in places:
            own = pairs.cells[place]
            dominated = (r != own and r[0] >= own[0] and r[1] >= own[1] for r in rivals)
            cells[place] = None if None in own else not any(dominated)
    return Grid(pairs.axes, cells)


@dataclass
class Evaluator:
    """A callable that evaluates an expression to a Grid. Keyword arguments bind extra names."""

    read: Callable[[str], Grid]
    """Returns the value of a dotted result key at each point."""
    axes: Mapping[str, Sequence[Label]]
    """The labels of each axis, from both the full and the --quick form."""
    values: Mapping[str, str]
    """The named expressions of the experiment's [values] table."""
    _known: dict[str, Grid | None] = field(default_factory=dict)

    def __call__(self, text: str, **names: Grid) -> Grid:
        try:
            return self._value(parse(text), names)
        except ExpressionError:
            raise
        except (TypeError, ValueError):
            raise ExpressionError(NOT_A_NUMBER) from None
        except RecursionError:
            raise ExpressionError("is nested too deeply") from None

    def _value(self, node: Node, names: dict[str, Grid]) -> Grid:
        match node:
            case Constant(value):
                return Grid.single(value)
            case Name(text):
                return names.get(text) or self._resolve(text)
            case Selection():
                grid = self._value(node.of, names)
                return replace(self._select(grid, node), kind=grid.kind)
            case Call():
                return self._call(node, names)

    def _resolve(self, name: str) -> Grid:
        """Resolve `name` as an axis, else an entry of [values], else a result key."""
        if name in self.axes:
            labels = self.axes[name]
            return Grid((name,), {(label,): label for label in labels}, kind_of(labels))
        if name not in self._known:
            self._known[name] = None  # marks the name as in progress, to detect a cycle
            try:
                self._known[name] = self(self.values[name]) if name in self.values else None
                self._known[name] = self._known[name] or self._read(name)
            except ExpressionError:
                del self._known[name]
                raise
        if (grid := self._known[name]) is None:
            raise ExpressionError(f"{name} is defined in terms of itself")
        return grid

    def _read(self, key: str) -> Grid:
        try:
            return self.read(key)
        except ExpressionError:
            if "." in key:
                raise
            known = [*self.values, *self.axes, "guest_instructions"]
            raise ExpressionError(f"unknown name {key}; {suggest(key, known)}") from None

    def _axis(self, node: Node, grid: Grid) -> str:
        if not isinstance(node, Name):
            raise ExpressionError("expected an axis name after the value, as in max(x, stack)")
        if node.text not in grid.axes:
            advice = suggest(node.text, grid.axes) if grid.axes else "it is a single figure"
            raise ExpressionError(f"the value has no axis {node.text}; {advice}")
        return node.text

    def _select(self, grid: Grid, node: Selection) -> Grid:
        """Evaluate x[AXIS OPERATOR LABELS]. Selecting one label with = also removes the axis."""
        axis, labels = self._axis(Name(node.axis), grid), list(map(as_label, node.labels))
        if node.operator not in ("=", "!="):
            if len(labels) > 1:
                raise ExpressionError(
                    f"[{axis}{node.operator}{'|'.join(node.labels)}]: {node.operator} takes one "
                    "value; only = and != take several"
                )
            return grid.where(axis, lambda label: COMPARISONS[node.operator](label, labels[0]))
        for label in labels:
            if axis in self.axes and label not in self.axes[axis]:
                advice = suggest(str(label), map(str, self.axes[axis]))
                raise ExpressionError(f"the axis {axis} has no value {label}; {advice}")
        chosen = grid.where(axis, lambda label: (label in labels) == (node.operator == "="))
        is_one = node.operator == "=" and len(labels) == 1
        return chosen.reduce([axis], operator.itemgetter(0)) if is_one else chosen

    def _by(self, call: Call, names: dict[str, Grid]) -> Grid:
        """Evaluate by(AXIS, LABEL=VALUE, ...), which stacks the values along a new axis."""
        if not call.named or [type(argument) for argument in call.arguments] != [Name]:
            raise ExpressionError("write by(AXIS, LABEL=VALUE, ...), as in by(tenants, A=1, B=2)")
        assert isinstance(call.arguments[0], Name)
        axis = call.arguments[0].text
        grids = [self._value(node, names) for _, node in call.named]
        parts = outer_join(*grids)
        if axis in parts.axes:
            raise ExpressionError(f"by: the values already have an axis {axis}")
        cells = {
            (*at, as_label(label)): cell
            for at, row in parts.cells.items()
            for (label, _), cell in zip(call.named, row, strict=True)
        }
        return Grid((*parts.axes, axis), cells, either(grid.kind for grid in grids))

    def _call(self, call: Call, names: dict[str, Grid]) -> Grid:
        name = call.function
        if name == "by":
            return self._by(call, names)
        if name not in (*CELLWISE, *FUNCTIONS):
            raise ExpressionError(f"there is no function {name}; {suggest(name, FUNCTIONS)}")
        if call.named:
            raise ExpressionError(f"{name}: only by() takes LABEL=VALUE; to compare, write ==")

        arity = CELLWISE[name][0] if name in CELLWISE else 1 + (name in ("weighted_jain", "pareto"))
        given, rest = call.arguments[:arity], call.arguments[arity:]
        if len(given) < arity or (rest and name in CELLWISE):
            raise ExpressionError(f"{name} takes {arity} values")
        grids = [self._value(node, names) for node in given]
        if name in ARITHMETIC + ORDERINGS:
            _refuse_text(name, grids)
        _refuse_kinds(name, grids)
        kind = _result_kind(name, grids)
        if name in CELLWISE:
            return replace(combine(CELLWISE[name][1], *grids), kind=kind)

        # weighted_jain is Jain's index of value / weight. pareto uses only this grid's axes.
        grid = combine(operator.truediv, *grids) if arity == 2 else grids[0]
        axes = [self._axis(node, grid) for node in rest] or list(grid.axes)
        if name == "pareto":
            return replace(_pareto(grids[0], grids[1], axes), kind=kind)
        if name in ALONG:
            if len(axes) != 1:
                raise ExpressionError(f"{name} needs exactly one axis, as in {name}(x, stack)")
            pairs = combine(lambda *pair: pair, _labels_of(grid, axes[0]), grid)  # type: ignore[arg-type]
            return replace(pairs.reduce(axes, ALONG[name]), kind=self._label_kind(grid, axes[0]))
        return replace(grid.reduce(axes, REDUCTIONS[name.removeprefix("weighted_")]), kind=kind)

    def _label_kind(self, grid: Grid, axis: str) -> Kind:
        if axis not in self.axes:  # an axis made by a * has no labels until the points have run
            return Kind.NUMBER | Kind.TEXT
        return kind_of([*self.axes[axis], *_labels_of(grid, axis).cells.values()])
