# SPDX-License-Identifier: GPL-2.0-or-later
"""Why an expression has no value: follow its unknown cells back to the points that caused them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from nqlab.analysis.figures import check_key, why_missing
from nqlab.base.errors import InputError
from nqlab.report.notes import first_few
from nqlab.sweep.evaluate import Evaluator
from nqlab.sweep.formatting import point_text
from nqlab.sweep.grid import Grid, Label, as_label, join
from nqlab.sweep.points import Point
from nqlab.sweep.readings import Reading
from nqlab.sweep.syntax import Call, Name, Node, Selection, parse

NOT_RUN = "it needs a point that was not run"
ANYWHERE = Grid.single(None)

# Why a function gives no value although its operands have one.
UNDEFINED = {
    "/": "it divides by zero",
    "weighted_jain": "a weight is zero, or every share is",
    "jain": "every share is zero",
    "first": "the condition of first() is never true",
}

Names = Mapping[str, str]
"""The expressions that names such as `ours` stand for."""


def _unknown(grid: Grid, within: Grid) -> Grid:
    """Return the unknown cells of `grid` that agree with a cell of `within` on the shared axes."""
    shared = [axis for axis in grid.axes if axis in within.axes]
    matches = grid.groups(shared)
    places = (place for at in within.groups(shared) for place in matches.get(at, ()))
    return Grid(grid.axes, {place: None for place in places if grid.cells[place] is None})


class Explainer(Evaluator):
    """An evaluator that can also say why a value is unknown."""

    def __init__(
        self,
        evaluate: Evaluator,
        points: Sequence[Point],
        readings: Mapping[str, Reading],
        errors: Mapping[str, str],
    ) -> None:
        super().__init__(self._read_every_point, evaluate.axes, evaluate.values)
        self.evaluate, self.readings, self.errors = evaluate, readings, errors
        self.points = {tuple(point.labels.values()): point for point in points}

    def why(self, text: str, within: Grid = ANYWHERE, /, **names: str) -> str:
        """Say why `text` has no cell, or unknown ones at the places of `within`.

        Keywords name further expressions. Return "" if the only unknown cells are those that
        by() adds.
        """
        if not self.readings and not self.errors:
            return NOT_RUN
        return first_few(self._causes(parse(text), within, names), "; ")

    def _read_every_point(self, key: str) -> Grid:
        """Read a key as usual, but give an unknown cell to a point whose result lacks it."""
        grid = self.evaluate.read(key)
        has_more_axes = len(grid.axes) > len(self.axes)
        absent = {} if has_more_axes else dict.fromkeys(self.points)
        return replace(grid, cells=absent | grid.cells)

    def _grid(self, node: Node, names: Names) -> Grid:
        return self._value(node, {name: self(text) for name, text in names.items()})

    def _causes(self, node: Node, within: Grid, names: Names) -> Iterator[str]:
        """Yield the reasons why `node` has no cell, or unknown ones at the places of `within`."""
        grid = self._grid(node, names)
        unknown = _unknown(grid, within)
        if grid.cells and not unknown.cells:
            return
        match node:
            case Name(text) if meaning := names.get(text) or self.values.get(text):
                yield from self._causes(parse(meaning), unknown, {})
            case Name(text) if not grid.cells:
                yield f"no result has {text}"
            case Name(text):
                yield from (self._at_point(text, place) for place in unknown.cells)
            case Selection():
                yield from self._in_selection(node, unknown, names)
            case Call():
                yield from self._in_call(node, unknown, names)

    def _in_selection(self, node: Selection, unknown: Grid, names: Names) -> Iterator[str]:
        if unknown.cells or not self._grid(node.of, names).cells:
            if node.axis not in unknown.axes:  # selecting one label has removed its axis
                unknown = join(unknown, Grid((node.axis,), {(as_label(node.labels[0]),): None}))
            yield from self._causes(node.of, unknown, names)
            return
        conditions: list[str] = []
        inner: Node = node
        while isinstance(inner, Selection):
            conditions.insert(0, f"{inner.axis}{inner.operator}{'|'.join(inner.labels)}")
            inner = inner.of
        if node.axis in self.axes:
            yield f"it needs a point with {', '.join(conditions)} that was not run"
        else:
            yield f"no result has a figure with {', '.join(conditions)}"

    def _in_call(self, call: Call, unknown: Grid, names: Names) -> Iterator[str]:
        if call.named:
            operands = [operand for _, operand in call.named]
        else:  # the arguments that name an axis are no operands
            axes = {*self._grid(call.arguments[0], names).axes, *self.axes}
            operands = [a for a in call.arguments if not (isinstance(a, Name) and a.text in axes)]
        causes = [cause for operand in operands for cause in self._causes(operand, unknown, names)]
        if causes:
            yield from causes
        elif not unknown.cells:
            yield NOT_RUN
        elif call.function in UNDEFINED:
            yield UNDEFINED[call.function]

    def _at_point(self, key: str, place: tuple[Label, ...]) -> str:
        """Say why `key` is unknown at a place: a point's labels, then the name for each *."""
        point, matched = self.points[place[: len(self.axes)]], iter(place[len(self.axes) :])
        subject = f"the point {point_text(point.labels)}"
        if point.name not in self.readings:
            return f"{subject} failed"
        key = ".".join(str(next(matched)) if "*" in part else part for part in key.split("."))
        try:
            check_key(key)
        except InputError:  # a key of the stages, the timeline or fio.json
            return f"{subject} has no {key}"
        return f"{subject} has no {key} ({why_missing(self.readings[point.name].result, key)})"
