# SPDX-License-Identifier: GPL-2.0-or-later
"""The key reference in docs/scenarios.md, generated from the models' JSON Schema."""

import json
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from nqlab.base.paths import CONFIGS, PROJECT
from nqlab.scenario.schema import json_schema

SCHEMA_FILE = CONFIGS / "scenario.schema.json"
PAGE = PROJECT / "docs" / "scenarios.md"
MARKER = "<!-- The rest is made from nqlab/scenario/ by `nqlab schema --update`. -->"

WIDTH = 110
PLURALS = {"a string": "strings", "a table": "tables"}

Schema = dict[str, Any]


def _inlined(node: Any, models: Schema) -> Any:
    """Return `node` with each $ref replaced by its model, and without null, which TOML lacks."""
    if isinstance(node, list):
        return [_inlined(entry, models) for entry in node if entry != {"type": "null"}]
    if not isinstance(node, dict):
        return node
    node = {key: _inlined(value, models) for key, value in node.items()}
    if name := node.pop("$ref", "").rpartition("/")[2]:
        return _inlined(models[name], models) | node
    return node.pop("anyOf")[0] | node if len(node.get("anyOf", ())) == 1 else node


def _number(number: float) -> str:
    if isinstance(number, int) and number > 2**20 and number.bit_count() == 1:
        return f"2^{number.bit_length() - 1}"
    return f"{number:,}"


def _range(key: Schema) -> str:
    if "minimum" not in key:
        return "numbers"
    least = _number(key["minimum"])
    if "exclusiveMaximum" in key:
        return f"{least} to {_number(key['exclusiveMaximum'])} - 1"
    return f"{least} to {_number(key['maximum'])}" if "maximum" in key else f"{least} or more"


def _values(key: Schema) -> str:
    """Describe the values that a key accepts."""
    if "x-least" in key:
        step = f", in steps of {key['x-step']}" if "x-step" in key else ""
        return f"{key['x-least']} to {key['x-most']}{step}"
    if "anyOf" in key:
        return "; or ".join(map(_values, key["anyOf"]))
    if "const" in key:
        return f"`{key['const']}`"
    if "enum" in key:
        return ", ".join(f"`{choice}`" for choice in key["enum"])
    match key["type"]:
        case "integer" | "number":
            return _range(key)
        case "boolean":
            return "`true`, `false`"
        case "string":
            return f"up to {key['maxLength']:,} characters" if "maxLength" in key else "a string"
        case "array":
            most = f"up to {key['maxItems']:,} " if "maxItems" in key else ""
            each = _values(key["items"])
            return f"a list of {most}{PLURALS.get(each, each)}"
    return "a table"


def _default(key: Schema, unset: str) -> str:
    if "default" not in key:
        return unset
    return "unset" if key["default"] is None else f"`{json.dumps(key['default'])}`"


def _rows(keys: Schema, prefix: str, unset: str) -> Iterator[str]:
    for name, key in keys.items():
        assert "description" in key, f"the key {prefix}{name} needs a docstring"
        meaning = " ".join(key["description"].split()).removesuffix(".")
        yield f"| `{prefix}{name}` | {_default(key, unset)} | {_values(key)} | {meaning} |"
        inner = key.get("items", key).get("properties", {})
        yield from _rows(inner, f"{prefix}{name}.", unset)


def _table(keys: Schema, unset: str = "required") -> Iterator[str]:
    if keys:
        head = "| key | default | values | meaning |", "| --- | --- | --- | --- |"
        yield "\n".join([*head, *_rows(keys, "", unset)])


def _prose(model: Schema) -> Iterator[str]:
    for paragraph in model["description"].split("\n\n"):
        yield textwrap.fill(paragraph, WIDTH, break_long_words=False, break_on_hyphens=False)


def _kind_sections(models: list[Schema]) -> Iterator[str]:
    """Yield a table of the keys that the models share, then a subsection for each model."""
    tables = [model["properties"] for model in models]
    shared = {k: key for k, key in tables[0].items() if all(t.get(k) == key for t in tables)}
    yield from _table(shared)
    for model, keys in zip(models, tables, strict=True):
        yield f"### {keys['kind']['const']}"
        yield from _prose(model)
        yield from _table({k: key for k, key in keys.items() if k not in {*shared, "kind"}})


def _section(name: str, key: Schema) -> list[str]:
    """Return the Markdown blocks for a top-level table, or [] if `key` has no fixed subkeys."""
    title, model = f"[{name}]", key
    if "items" in key:
        title, model = f"[[{name}]]", key["items"]
    elif isinstance(key.get("additionalProperties"), dict):
        title, model = f"[{name}.NAME]", key["additionalProperties"]
    if name == "drives":  # it has the keys of [device]
        return [f"## {title}", *_prose(key)]
    if "oneOf" in model:
        return [f"## {title}", *_prose(key), *_kind_sections(model["oneOf"])]
    if "properties" not in model:
        return []
    unset = "the profile's" if name == "device" else "required"
    return [f"## {title}", *_prose(model), *_table(model["properties"], unset)]


def key_reference() -> str:
    """Return the Markdown reference of every scenario key."""
    schema = json.loads(json_schema())
    keys = _inlined(schema["properties"], schema["$defs"])
    sections = {name: _section(name, key) for name, key in keys.items()}
    top = {name: key for name, key in keys.items() if not sections[name]}
    blocks = "## Top level", *_table(top), *(b for section in sections.values() for b in section)
    return "\n\n".join(blocks) + "\n"


def generated_files() -> dict[Path, str]:
    """Return the up-to-date content of each file that is generated from the models, by path."""
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return {SCHEMA_FILE: json_schema(), PAGE: f"{introduction}{MARKER}\n\n{key_reference()}"}
