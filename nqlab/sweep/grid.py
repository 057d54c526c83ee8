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
"""None means unknown, as when a point failed or had too few samples. It propagates like NaN."""


def as_label(value: object) -> Label:
    """Normalise a value to a label, so that 8 and "8" are equal: variant names are strings."""
    text = str(value).lower() if isinstance(value, bool) else str(value)
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,17})", text):
        return int(text)
    return float(text) if re.fullmatch(r"-?[0-9]{1,18}\.[0-9]+", text) else text


def _apply(function: Callable[..., Cell], cells: Sequence[Any]) -> Cell:
    """Return function(*cells), or None if a cell is unknown or the arithmetic fails."""
    try:
        return None if None in cells else function(*cells)
    except ArithmeticError:
        return None


@dataclass(frozen=True)
class Grid:
    """A sparse array with named axes. A cell's place is the tuple of its labels, one per axis."""

    axes: tuple[str, ...]
    cells: dict[tuple[Label, ...], Any]
    """A combination that the experiment leaves out has no cell."""
    kind: Kind = field(default=Kind.ANY, compare=False)

    @classmethod
    def single(cls, cell: Cell) -> Self:
        """Return a scalar: a grid with no axes and one cell."""
        return cls((), {(): cell}, kind_of([cell]))

    def groups(self, axes: Iterable[str]) -> dict[tuple[Label, ...], list[tuple[Label, ...]]]:
        """Group the places of the cells by their labels on `axes`."""
        numbers, groups = [self.axes.index(axis) for axis in axes], defaultdict(list)
        for place in self.cells:
            groups[tuple(place[number] for number in numbers)].append(place)
        return dict(groups)

    def where(self, axis: str, wanted: Callable[[Label], bool]) -> "Grid":
        """Return the cells whose label on `axis` satisfies `wanted`, keeping the axis."""
        number = self.axes.index(axis)
        return Grid(self.axes, {at: cell for at, cell in self.cells.items() if wanted(at[number])})

    def reduce(self, axes: Iterable[str], function: Callable[[list[Any]], Cell]) -> "Grid":
        """Remove `axes`, applying `function` to each group of cells that differ only on them."""
        kept = tuple(axis for axis in self.axes if axis not in axes)
        return Grid(
            kept,
            {
                at: _apply(lambda *cells: function(list(cells)), [self.cells[p] for p in places])
                for at, places in self.groups(kept).items()
            },
        )


def join(*grids: Grid) -> Grid:
    """Inner-join `grids` on their shared axes. Each cell is a tuple of one cell from each grid."""
    joined = Grid((), {(): ()})
    for grid in grids:
        shared = [axis for axis in grid.axes if axis in joined.axes]
        added = [number for number, axis in enumerate(grid.axes) if axis not in shared]
        matches = grid.groups(shared)
        numbers = [joined.axes.index(axis) for axis in shared]
        joined = Grid(
            (*joined.axes, *(grid.axes[number] for number in added)),
            {
                (*at, *(place[number] for number in added)): (*cells, grid.cells[place])
                for at, cells in joined.cells.items()
                for place in matches.get(tuple(at[number] for number in numbers), ())
            },
        )
    return joined


def outer_join(*grids: Grid) -> Grid:
    """Join like `join`, but keep unmatched cells, with None for the grids that have no match."""
    joined = join(*grids)
    labels = {
        axis: dict.fromkeys(at for g in grids if axis in g.axes for (at,) in g.groups([axis]))
        for axis in joined.axes
    }
    for grid in sorted(grids, key=lambda grid: -len(grid.axes)):
        kept = joined.groups(grid.axes)
        for unmatched in (place for place in grid.cells if place not in kept):
            choices = labels | {axis: [at] for axis, at in zip(grid.axes, unmatched, strict=True)}
            for place in itertools.product(*choices.values()):
                on = dict(zip(joined.axes, place, strict=True))
                joined.cells[place] = tuple(
                    each.cells.get(tuple(on[axis] for axis in each.axes)) for each in grids
                )
    return joined


def combine(function: Callable[..., Cell], *grids: Grid) -> Grid:
    """Join `grids` and apply `function` cell by cell."""
    joined = join(*grids)
    return Grid(joined.axes, {at: _apply(function, cells) for at, cells in joined.cells.items()})
