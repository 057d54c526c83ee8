# SPDX-License-Identifier: GPL-2.0-or-later
"""The value of an expression: a cell for each combination of labels on some named axes."""

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from nqlab.sweep.kinds import Kind, kind_of

Label = str | int | float
Cell = float | bool | str | None
"""None where a point failed or had too few samples. It spoils all that is computed from it."""


def as_label(value: object) -> Label:
    """The same label for 8 and "8", since the names of variants can only be text."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?[0-9]{1,18}\.[0-9]+", text) else text


def _guarded(function: Callable[..., Cell], cells: Sequence[Any]) -> Cell:
    try:
        return None if None in cells else function(*cells)
    except ArithmeticError:
        return None


@dataclass(frozen=True)
class Grid:
    axes: tuple[str, ...]
    cells: dict[tuple[Label, ...], Any]
    """A combination that the experiment leaves out has no cell."""
    kind: Kind = field(default=Kind.ANY, compare=False)

    @classmethod
    def single(cls, cell: Cell) -> Self:
        return cls((), {(): cell}, kind_of([cell]))

    def groups(self, axes: Iterable[str]) -> dict[tuple[Label, ...], list[tuple[Label, ...]]]:
        """The cells' places, by their labels on `axes`."""
        numbers, groups = [self.axes.index(axis) for axis in axes], defaultdict(list)
        for place in self.cells:
            groups[tuple(place[number] for number in numbers)].append(place)
        return dict(groups)

    def where(self, axis: str, wanted: Callable[[Label], bool]) -> "Grid":
        number = self.axes.index(axis)
        return Grid(self.axes, {at: cell for at, cell in self.cells.items() if wanted(at[number])})

    def reduce(self, axes: Iterable[str], function: Callable[[list[Any]], Cell]) -> "Grid":
        """Make one cell of those that differ only on `axes`."""
        kept = tuple(axis for axis in self.axes if axis not in axes)
        return Grid(
            kept,
            {
                at: _guarded(lambda *cells: function(list(cells)), [self.cells[p] for p in places])
                for at, places in self.groups(kept).items()
            },
        )


def join(*grids: Grid) -> Grid:
    """Each cell is a tuple: the cells of `grids` that agree on the axes that they share."""
    joined = Grid((), {(): ()})
    for grid in grids:
        shared = [axis for axis in grid.axes if axis in joined.axes]
        added = [number for number, axis in enumerate(grid.axes) if axis not in shared]
        theirs = grid.groups(shared)
        numbers = [joined.axes.index(axis) for axis in shared]
        joined = Grid(
            (*joined.axes, *(grid.axes[number] for number in added)),
            {
                (*at, *(place[number] for number in added)): (*cells, grid.cells[place])
                for at, cells in joined.cells.items()
                for place in theirs.get(tuple(at[number] for number in numbers), ())
            },
        )
    return joined


def outer_join(*grids: Grid) -> Grid:
    """As `join`, but a cell that lacks a partner is kept, with None in the partner's stead."""
    joined = join(*grids)
    labels = {
        axis: dict.fromkeys(at for g in grids if axis in g.axes for (at,) in g.groups([axis]))
        for axis in joined.axes
    }
    for grid in sorted(grids, key=lambda grid: -len(grid.axes)):
        kept = joined.groups(grid.axes)
        for lone in (place for place in grid.cells if place not in kept):
            choices = labels | {axis: [at] for axis, at in zip(grid.axes, lone, strict=True)}
            for place in itertools.product(*choices.values()):
                on = dict(zip(joined.axes, place, strict=True))
                joined.cells[place] = tuple(
                    each.cells.get(tuple(on[axis] for axis in each.axes)) for each in grids
                )
    return joined


def combine(function: Callable[..., Cell], *grids: Grid) -> Grid:
    joined = join(*grids)
    return Grid(joined.axes, {at: _guarded(function, cells) for at, cells in joined.cells.items()})
