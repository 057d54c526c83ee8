# SPDX-License-Identifier: GPL-2.0-or-later
"""Formatting of expression values, alone or within a text template."""

import re
from collections.abc import Iterable, Mapping

from nqlab.analysis.differences import change_text
from nqlab.report.replicates import per_cent_text
from nqlab.report.tables import latency_text, throughput_text
from nqlab.sweep.evaluate import Evaluator
from nqlab.sweep.grid import Cell, Grid, Label
from nqlab.sweep.means import Mean

UNKNOWN = "-"

# A factor below this is easier to read as its inverse.
LEAST_FACTOR = 0.5


def _number_text(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def _mean_text(mean: Mean, unit: str) -> str:
    """Format a mean with its interval: ± a percentage for a time or a rate, or else both ends."""
    text, low, high = (cell_text(value, unit) for value in (float(mean), mean.low, mean.high))
    if mean and unit in ("us", "µs", "μs", "B/s"):
        return f"{text} ±{per_cent_text((mean.high - mean) / abs(mean))}"
    return f"{text} ({low} to {high})"


def cell_text(cell: Cell, unit: str = "") -> str:
    """Format a cell in `unit`. Booleans become "yes" or "no", and an unknown value "-"."""
    if isinstance(cell, Mean):
        return _mean_text(cell, unit)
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
            return change_text(cell) if 0 < cell < LEAST_FACTOR else f"{_number_text(cell)}×"
    return f"{_number_text(cell)} {unit}".strip()


def place_text(axes: Iterable[str], place: Iterable[Label]) -> str:
    """Format the labels of a cell: a string as it is, and a number as AXIS=NUMBER."""
    pairs = zip(axes, place, strict=True)
    return ", ".join(label if isinstance(label, str) else f"{a}={label}" for a, label in pairs)


def point_text(labels: Mapping[str, Label]) -> str:
    """Name a point in a sentence, with spaces at which a line can break."""
    return ", ".join(f"{axis}={label}" for axis, label in labels.items())


def grid_text(grid: Grid, unit: str = "") -> str:
    """Format every cell as "LABELS: VALUE", or return "-" if all are unknown."""
    if all(cell is None for cell in grid.cells.values()):
        return UNKNOWN
    return "; ".join(
        (f"{place_text(grid.axes, place)}: " if place else "") + cell_text(cell, unit)
        for place, cell in grid.cells.items()
    )


def fill(template: str, evaluate: Evaluator, **names: Grid) -> str:
    """Replace each {EXPRESSION} or {EXPRESSION:UNIT} with its value, and collapse white space."""

    def value(match: re.Match[str]) -> str:
        return grid_text(evaluate(match[1], **names), (match[2] or "").strip())

    return re.sub(r"\{([^{}]+?)(?::([^{}:\[\]()\"']*))?\}", value, " ".join(template.split()))
