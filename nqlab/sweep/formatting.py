# SPDX-License-Identifier: GPL-2.0-or-later
"""Values as text, alone or within a sentence."""

import re
from collections.abc import Iterable

from nqlab.report.tables import latency_text, throughput_text
from nqlab.sweep.evaluate import Evaluator
from nqlab.sweep.grid import Cell, Grid, Label

UNKNOWN = "-"


def _number_text(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def cell_text(cell: Cell, unit: str = "") -> str:
    if cell is None or isinstance(cell, bool | str):
        return {None: UNKNOWN, True: "yes", False: "no"}.get(cell, str(cell))  # type: ignore[arg-type]
    match unit:
        case "us" | "µs" | "μs":
            return latency_text(cell)
        case "B/s":
            return throughput_text(cell)
        case "%":
            return f"{_number_text(100 * cell)}%"
        case "x" | "×":
            return f"{_number_text(cell)}×"
    return f"{_number_text(cell)} {unit}".strip()


def place_text(axes: Iterable[str], place: Iterable[Label]) -> str:
    """A word explains itself, but a number needs its axis."""
    pairs = zip(axes, place, strict=True)
    return ", ".join(label if isinstance(label, str) else f"{a}={label}" for a, label in pairs)


def grid_text(grid: Grid, unit: str = "") -> str:
    if all(cell is None for cell in grid.cells.values()):
        return UNKNOWN
    return "; ".join(
        f"{place_text(grid.axes, place)}: " * bool(place) + cell_text(cell, unit)
        for place, cell in grid.cells.items()
    )


def fill(template: str, evaluate: Evaluator, **names: Grid) -> str:
    """Put its value in the place of each {EXPRESSION} or {EXPRESSION:UNIT}."""

    def value(match: re.Match[str]) -> str:
        return grid_text(evaluate(match[1], **names), (match[2] or "").strip())

    return re.sub(r"\{([^{}]+?)(?::([^{}:\[\]()\"']*))?\}", value, " ".join(template.split()))
