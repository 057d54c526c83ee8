# SPDX-License-Identifier: GPL-2.0-or-later
"""Differences between the scenarios, builds and figures of several results."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from nqlab.base.hashing import digest_of
from nqlab.result import Result

ABSENT = "-"


def value_text(value: Any) -> str:
    """Format a scenario value for display. A non-empty table is shown as "present"."""
    if value is None:
        return ABSENT
    if isinstance(value, dict) and value:
        return "present"
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def _as_table(value: Any) -> Any:
    """Convert a list of tables to a table keyed by index. Return other values unchanged."""
    is_tables = isinstance(value, list) and all(isinstance(entry, dict) for entry in value)
    return {str(number): entry for number, entry in enumerate(value)} if is_tables else value


def _differences(values: list[Any], key: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each dotted key at or below `key` whose value differs, with its value in each run.

    A table that only some runs have is reported itself. Its keys are compared if two have it.
    """
    # Treat absent and empty as equal: an older result lacks a key that a newer one leaves empty.
    if all(value == values[0] for value in values) or all(v in (None, [], {}) for v in values):
        return
    tables = [_as_table(value) for value in values]
    if not all(isinstance(table, dict) for table in tables):
        yield key, [value_text(value) for value in values]
        if sum(isinstance(table, dict) for table in tables) < 2:
            return
        tables = [table if isinstance(table, dict) else None for table in tables]
    present = [table for table in tables if table is not None]
    for name in dict.fromkeys(name for table in present for name in table):
        if any(table.get(name) != present[0].get(name) for table in present):
            below = [table.get(name) if table else None for table in tables]
            yield from _differences(below, f"{key}.{name}".removeprefix("."))


def scenario_differences(results: Sequence[Result]) -> dict[str, list[str]]:
    """Map each scenario key that differs to its value in each result.

    [expect] is ignored, because bounds do not affect a run.
    """
    scenarios = [{k: v for k, v in r.scenario.items() if k != "expect"} for r in results]
    return dict(_differences(scenarios, "")) if results else {}


def build_differences(results: Sequence[Result]) -> list[str]:
    """Return the parts of the build that differ: emulator, kernel or image."""
    parts = "emulator", "kernel", "image"
    return [part for part in parts if len({getattr(r.build, part) for r in results}) > 1]


def _flatten(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if (table := _as_table(value)) and isinstance(table, dict):
        for name, entry in table.items():
            yield from _flatten(entry, f"{key}.{name}".removeprefix("."))
    elif value not in (None, [], {}):
        yield key, value_text(value)


def dotted_keys(scenario: dict[str, Any]) -> dict[str, str]:
    """Flatten a scenario to the dotted keys that --set takes, skipping empty values."""
    return dict(_flatten(scenario, ""))


def scenario_keys(result: Result) -> dict[str, str]:
    return dotted_keys(result.scenario)


def scenario_id(result: Result) -> str:
    """Return a short hash that tells scenarios apart, since a result has no name for its own."""
    return digest_of([json.dumps(scenario_keys(result), sort_keys=True)])[:6]


def change_text(ratio: float | None) -> str:
    """Format a ratio as a factor and a direction: 0.0311 is "32× lower"."""
    if ratio is None:
        return ABSENT
    if ratio <= 0:
        return "fell to 0"
    factor = max(ratio, 1 / ratio)
    text = f"{factor:,.0f}" if factor >= 10 else f"{factor:.3g}"
    return "the same" if text == "1" else f"{text}× {'higher' if ratio > 1 else 'lower'}"
