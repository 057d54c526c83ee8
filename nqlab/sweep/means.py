# SPDX-License-Identifier: GPL-2.0-or-later
"""The cells of a sweep that has replicates: means with intervals, and truths that are undecided."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

from nqlab.analysis.intervals import Decision, estimate

VARIES = "varies with the seed"


class Mean(float):
    """A number that differs between replicates: its mean, and the ends of the interval."""

    low: float
    high: float

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        found = estimate(values)
        assert found.mean is not None and found.interval
        mean = cls(found.mean)
        mean.low, mean.high = found.interval
        return mean


class Undecided(str):
    """A truth that the replicates do not settle. It is shown as a word, and counts as false."""

    decision: Decision

    @classmethod
    def of(cls, decision: Decision) -> Self:
        cell = cls("undecided")
        cell.decision = decision
        return cell

    def __bool__(self) -> bool:
        return False


def are_numbers(cells: Sequence[Any]) -> bool:
    return all(isinstance(cell, int | float) and math.isfinite(cell) for cell in cells)


def merged(cells: Sequence[Any]) -> Any:
    """Return the one cell that stands for a cell of each replicate. It is unknown if any is."""
    if None in cells:
        return None
    if all(cell == cells[0] for cell in cells):
        return cells[0]
    return Mean.of(cells) if are_numbers(cells) else VARIES


def merged_record(records: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Merge the replicates' figures by key. A list, such as thread_ios, is merged by entry."""
    record = {}
    for key in dict.fromkeys(key for each in records for key in each):
        cells: list[Any] = [each.get(key) for each in records]
        if all(isinstance(cell, list) for cell in cells):
            record[key] = [merged(entries) for entries in zip(*cells, strict=False)]
        else:
            record[key] = merged(cells)
    return record


def with_intervals(records: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Add KEY.low and KEY.high after each key that is a Mean in any of the records."""
    varying = {key for each in records for key, cell in each.items() if isinstance(cell, Mean)}

    def columns(key: str, cell: Any) -> dict[str, Any]:
        ends = ("low", "high") if key in varying else ()
        return {key: cell} | {f"{key}.{end}": getattr(cell, end, cell) for end in ends}

    return [
        {name: value for item in each.items() for name, value in columns(*item).items()}
        for each in records
    ]
