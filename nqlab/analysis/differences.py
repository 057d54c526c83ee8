# SPDX-License-Identifier: GPL-2.0-or-later
"""How the runs behind some results differ: in their scenarios, and in what they ran on."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from nqlab.result import Result

ABSENT = "-"


def value_text(value: Any) -> str:
    if value is None:
        return ABSENT
    if isinstance(value, dict) and value:
        return "present"
    return value if isinstance(value, str) and value else json.dumps(value, ensure_ascii=False)


def _as_table(value: Any) -> Any:
    is_tables = isinstance(value, list) and all(isinstance(entry, dict) for entry in value)
    return {str(number): entry for number, entry in enumerate(value)} if is_tables else value


def _differences(values: list[Any], key: str) -> Iterator[tuple[str, list[str]]]:
    # A key that is newer than a stored result is absent there, and empty where it is unused.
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
    """Each key that differs, with its value in each result. Bounds change nothing in a run."""
    scenarios = [{k: v for k, v in r.scenario.items() if k != "expect"} for r in results]
    return dict(_differences(scenarios, "")) if results else {}


def build_differences(results: Sequence[Result]) -> list[str]:
    parts = "emulator", "kernel", "image"
    return [part for part in parts if len({getattr(r.build, part) for r in results}) > 1]


def _flat(value: Any, key: str) -> Iterator[tuple[str, str]]:
    if (table := _as_table(value)) and isinstance(table, dict):
        for name, entry in table.items():
            yield from _flat(entry, f"{key}.{name}".removeprefix("."))
    elif value not in (None, [], {}):
        yield key, value_text(value)


def dotted_keys(scenario: dict[str, Any]) -> dict[str, str]:
    """Each key that has a value, as --set names it."""
    return dict(_flat(scenario, ""))


def scenario_keys(result: Result) -> dict[str, str]:
    return dotted_keys(result.scenario)
