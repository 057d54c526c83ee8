# SPDX-License-Identifier: GPL-2.0-or-later
"""Static types (kinds) of expressions, which are known before any point has run.

A kind may include types that never occur, so only an expression that cannot work is rejected.
"""

import functools
import operator
from collections.abc import Iterable, Sequence
from enum import Flag, auto
from fnmatch import fnmatchcase
from typing import Any

from nqlab.result import Result


class Kind(Flag):
    """The set of types that the cells of a grid may have."""

    NUMBER = auto()
    TRUTH = auto()
    NUMERAL = auto()
    """A string, such as "2", that + - * and / convert to a number."""
    WORD = auto()
    """Any other string."""

    TEXT = NUMERAL | WORD
    ANY = NUMBER | TRUTH | TEXT


JSON_TYPES = {
    "number": Kind.NUMBER,
    "integer": Kind.NUMBER,
    "boolean": Kind.TRUTH,
    "string": Kind.WORD,
    "null": Kind(0),
}


def either(kinds: Iterable[Kind]) -> Kind:
    """Return the union of `kinds`, or Kind.ANY if the union is empty."""
    return functools.reduce(operator.or_, kinds, Kind(0)) or Kind.ANY


def _kind(cell: object) -> Kind:
    if not isinstance(cell, str):
        return Kind.TRUTH if isinstance(cell, bool) else Kind.NUMBER
    try:
        float(cell)
    except ValueError:
        return Kind.WORD
    return Kind.NUMERAL


def kind_of(cells: Iterable[object]) -> Kind:
    """Return the union of the kinds of `cells`, ignoring unknown ones."""
    return either(_kind(cell) for cell in cells if cell is not None)


@functools.cache
def _result_schema() -> dict[str, Any]:
    return Result.model_json_schema(mode="serialization")


def _declared(node: dict[str, Any], path: Sequence[str]) -> list[Kind]:
    """Return the kinds that the JSON Schema `node` declares for the keys that match `path`."""
    if "$ref" in node:
        node = _result_schema()["$defs"][node["$ref"].rpartition("/")[2]]
    if "anyOf" in node:
        return [kind for choice in node["anyOf"] for kind in _declared(choice, path)]
    if not path:
        return [JSON_TYPES.get(node.get("type", ""), Kind.ANY)]
    if fields := node.get("properties"):
        if (dotted := ".".join(path[:2])) in fields:  # a key with a dot in it, such as p99.9
            return _declared(fields[dotted], path[2:])
        named = (fields[name] for name in fields if fnmatchcase(name, path[0]))
        return [kind for field in named for kind in _declared(field, path[1:])]
    entry = node.get("items") or node.get("additionalProperties")
    return _declared(entry, path[1:]) if isinstance(entry, dict) else []


def kind_in_result(path: Sequence[str]) -> Kind:
    """Return the kind of a key of result.json, from its schema. The key may contain a *."""
    return either(_declared(_result_schema(), path))
