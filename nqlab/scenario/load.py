# SPDX-License-Identifier: GPL-2.0-or-later
"""Loading a scenario from its file, its profiles and --set, with readable errors."""

import os
import re
import tomllib
from collections.abc import Callable, Container, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from nqlab.base.errors import InputError
from nqlab.base.paths import CONFIGS
from nqlab.scenario import jobfile
from nqlab.scenario.device import DEFAULT_PROFILE as DEFAULT_PROFILE
from nqlab.scenario.expect import leaves, set_bound
from nqlab.scenario.machine import DEFAULT_HOST
from nqlab.scenario.model import Scenario
from nqlab.scenario.published import Published
from nqlab.scenario.stack import Policy, names_policy
from nqlab.scenario.table import KeyProblem, suggest
from nqlab.scenario.text import read_text

HOST_PATHS = (
    "namespaces.file",
    "tenants.*.iolog",
    "guest.copy_in",
    "guest.modules",
    "guest.iceclave_programs",
)

# The tables that take a profile.
DEFAULT_PROFILES = {"device": DEFAULT_PROFILE, "machine": DEFAULT_HOST}


def shipped(kind: str) -> dict[str, Path]:
    """Return the shipped files of one kind, such as "scenario" or "device", by name."""
    return {file.stem: file for file in sorted((CONFIGS / f"{kind}s").glob("*.toml"))}


def find(kind: str, name: str, folder: Path) -> Path:
    """Return the file `name` in `folder`, or else the shipped file of that kind and name.

    Use this for names that the user gave. Look up nqlab's own defaults with `shipped`, so that a
    user's file of the same name cannot shadow them.
    """
    file = folder / name
    if file.exists() and not file.is_dir():
        return file
    if name in shipped(kind):
        return shipped(kind)[name]
    raise InputError(f"{name}: no such file or shipped {kind}; {suggest(name, shipped(kind))}")


def read_toml(file: Path) -> dict[str, Any]:
    text = read_text(file)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        hint = "" if file.suffix == ".toml" else " (a fio job file's name must end in .fio)"
        if place := re.search(r"\(at line (\d+), column \d+\)$", str(error)):
            # Quote the line with repr(), so that a no-break space is visible.
            hint = ": " + repr(text.split("\n")[int(place[1]) - 1].strip(" ")[:80]) + hint
        raise InputError(f"{file}: not valid TOML: {error}{hint}") from None


def assign(node: Any, path: list[str], value: Any) -> None:
    """Set `value` at `path` in nested tables and lists, creating missing tables.

    In a list, a numeric key selects one entry, and any other key applies to every entry.
    """
    key, *rest = path
    if isinstance(node, list) and not key.isdecimal():
        for table in node:
            assign(table, path, value)
        return
    if isinstance(node, list) and int(key) >= len(node):
        raise ValueError(f"entries are counted from 0, and the last is {len(node) - 1}")
    if not isinstance(node, list | dict):
        raise ValueError(f"{node!r} is not a table, so it has no key {key}")
    slot: Any = int(key) if isinstance(node, list) else key
    if not rest:
        node[slot] = value
    else:
        assign(node.setdefault(key, {}) if isinstance(node, dict) else node[slot], rest, value)


def apply_setting(document: dict[str, Any], setting: str) -> str:
    """Apply KEY=VALUE to `document` and return KEY. A VALUE that is not TOML is a string."""
    key, equals, text = (part.strip() for part in setting.partition("="))
    if not equals or not all(key.split(".")):
        raise InputError(f"--set {setting}: write KEY=VALUE, as in --set tenants.T.count=8")
    try:
        (value,) = tomllib.loads(f"value = {text}").values()
    except ValueError:
        value = text
    path, tenants = key.split("."), document.get("tenants")
    if path[0] == "expect" and path[1:] and isinstance(document.setdefault("expect", {}), dict):
        document["expect"] = set_bound(document["expect"], ".".join(path[1:]), value)
        return key
    try:
        # A misspelt name would quietly add a tenant.
        if len(path) > 2 and path[0] == "tenants" and tenants and path[1] not in tenants:
            raise ValueError(
                f"there is no tenant {path[1]}; {suggest(path[1], tenants)} "
                f"(to add one, first --set 'tenants.{path[1]}={{}}')"
            )
        assign(document, path, value)
    except (ValueError, TypeError) as error:
        raise InputError(f"--set {key}: {error}") from None
    return key


def _overridden(base: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Return `base` with the keys of `own`. Their [iceclave] tables are merged key by key."""
    merged = base | own
    if all(isinstance(keys.get("iceclave"), dict) for keys in (base, own)):
        merged["iceclave"] = base["iceclave"] | own["iceclave"]
    return merged


def _read_profile(kind: str, profile: Path) -> dict[str, Any]:
    """Return a profile's keys, merged over those of the shipped profile it names, if any."""
    keys = read_toml(profile)
    keys.pop("published", None)
    keys.pop("origin", None)
    if (base := keys.get("profile")) is None:
        return keys
    if str(base) not in shipped(kind):
        advice = suggest(str(base), shipped(kind))
        raise InputError(f"{profile}: profile: must name a shipped profile; {advice}")
    return _overridden(_read_profile(kind, shipped(kind)[base]), keys)


def load_published(name: str) -> Published:
    """Return the [published] table of a device profile: its datasheet's or paper's figures."""
    profile = find("device", name, Path())
    try:
        return Published.model_validate(read_toml(profile).get("published", {}))
    except ValidationError as invalid:
        key, problem = explain(invalid.errors()[0])
        raise InputError(f"{profile}: published.{key}: {problem}") from None


def _find_profile(kind: str, table: dict[str, Any], folder: Path) -> Path:
    """Return the profile that a [device] or [machine] table names, or else the default one."""
    if "profile" in table:
        return find(kind, str(table["profile"]), folder)
    return shipped(kind)[DEFAULT_PROFILES[kind]]


def _complete_device(merged: dict[str, Any], own_keys: Container[str], stack: object) -> None:
    """Fill in the [device] keys whose defaults follow others, in place.

    Unless the scenario sets completion_queues, there are at most as many as submission queues.
    """
    sqs = merged.get("submission_queues")
    cqs = merged.setdefault("completion_queues", sqs)
    if "completion_queues" not in own_keys and isinstance(sqs, int) and isinstance(cqs, int):
        merged["completion_queues"] = min(sqs, cqs)
    if stack == "d2fq":  # it works through the drive's arbitration weights
        merged.setdefault("arbitration", "weighted-round-robin")


def _merge_drives(
    document: dict[str, Any], common: dict[str, Any], default: Path, find_own: Callable[[int], Path]
) -> None:
    """Complete each [[drives]] table in place, from the `common` keys of [device] and a profile.

    `default` is the profile of [device], and `find_own` returns that of a table that names one.
    """
    tables = document.get("drives")
    for number, table in enumerate(tables if isinstance(tables, list) else ()):
        if not isinstance(table, dict):
            continue
        profile = find_own(number) if "profile" in table else default
        own = _overridden({key: value for key, value in common.items() if key != "count"}, table)
        if all(isinstance(keys.get("properties"), dict) for keys in (common, table)):
            own["properties"] = dict([*leaves(common["properties"]), *leaves(table["properties"])])
        merged = _overridden(_read_profile("device", profile) | {"count": 1}, own)
        merged["profile"] = profile.stem
        _complete_device(merged, own, document.get("stack"))
        document["drives"][number] = merged


def _without_repeats(errors: list[ErrorDetails]) -> list[ErrorDetails]:
    """Drop the errors that a [[drives]] table has only inherited from [device]."""
    inherited = {(e["loc"][1:], e["msg"]) for e in errors if e["loc"][:1] == ("device",)}
    return [
        e
        for e in errors
        if e["loc"][:1] != ("drives",) or (e["loc"][2:], e["msg"]) not in inherited
    ]


def explain(error: ErrorDetails) -> tuple[str, str]:
    """Turn a pydantic error into the dotted key at fault and a message for the user."""
    path = [str(part) for part in error["loc"]]
    if path[:1] == ["faults"]:
        del path[2:3]  # pydantic inserts the fault's kind, which is not a key
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, KeyProblem):
        path.append(cause.key)
    if cause:
        return ".".join(path), str(cause)
    if error["type"] == "missing":
        return ".".join(path), "is not set"
    problem = {
        "model_type": "must be a table",
        "dict_type": "must be a table",
        "int_type": "must be a whole number, without quotes",
        "list_type": f"must be written [[{path[0]}]]" if len(path) == 1 else "must be a list",
        "union_tag_not_found": "must have a kind",
    }.get(error["type"], error["msg"].replace("Input should", "must"))
    return ".".join(path), f"{problem}; got {error['input']!r}"


def _anchor(node: Any, path: Sequence[str], folder: Path) -> Any:
    """Return `node` with the host paths at `path` joined to `folder`. In `path`, * is any key."""
    if isinstance(node, list):
        return [_anchor(entry, path, folder) for entry in node]
    if isinstance(node, dict) and path:
        return {
            key: _anchor(value, path[1:], folder) if path[0] in (key, "*") else value
            for key, value in node.items()
        }
    if isinstance(node, str) and not path:
        # Unlike pathlib, os.path keeps a trailing slash, which guest.copy_in needs.
        return os.path.join(folder, os.path.expanduser(node))  # noqa: PTH111, PTH118
    return node


def anchor_paths(document: dict[str, Any], folder: Path) -> None:
    """Resolve the document's relative host paths against `folder`, in place.

    `stack` is a path too if it names a user's policy, which is a C file.
    """
    for key in (*HOST_PATHS, "stack") if names_policy(document.get("stack")) else HOST_PATHS:
        document.update(_anchor(document, key.split("."), folder))


def _read_scenario(file: Path, settings: Sequence[str]) -> dict[str, Any]:
    """Read a TOML scenario, or convert a fio job file to one."""
    if file.suffix.lower() in jobfile.SUFFIXES:
        # A job file may use $ncpus, so find the number of vCPUs first.
        machine = [setting for setting in settings if setting.strip().startswith("machine")]
        document = jobfile.convert(file, load_scenario(None, machine).machine.cpus)
    else:
        document = read_toml(file)
    # Paths in the file are relative to the file. Those from --set are applied later, and stay
    # relative to the current directory.
    anchor_paths(document, file.parent)
    return document


def load_scenario(
    name: str | Path | None = None,
    settings: Sequence[str] = (),
    edit: Callable[[dict[str, Any]], None] = lambda _: None,
    policy: Policy | None = None,
) -> Scenario:
    """Load a file, a shipped scenario or the defaults, and apply KEY=VALUE settings.

    `edit` may change the document before the settings are applied. `policy`, a user's routing
    policy, overrides the storage stack that the file or the settings choose.
    """
    file = None if name is None else find("scenario", str(name), Path())
    origin = str(file or "the default scenario")
    document = _read_scenario(file, settings) if file else {}
    document.setdefault("namespaces", [{}])
    edit(document)
    keys_set = [apply_setting(document, setting) for setting in settings]
    if policy:
        document["stack"] = policy

    profiles, own_keys = {}, {kind: document.get(kind, {}) for kind in DEFAULT_PROFILES}
    for kind, table in own_keys.items():
        if isinstance(table, dict):
            folder = file.parent if file and f"{kind}.profile" not in keys_set else Path()
            try:
                profile = profiles[kind] = _find_profile(kind, table, folder)
            except InputError as error:
                raise InputError(f"{origin}: {kind}.profile: {error}") from None
            document[kind] = _overridden(_read_profile(kind, profile), table)
            document[kind]["profile"] = profile.stem

    def find_drives_profile(number: int) -> Path:
        key = f"drives.{number}.profile"
        was_set = {key, f"drives.{number}", "drives.profile", "drives"} & set(keys_set)
        folder = file.parent if file and not was_set else Path()
        try:
            return _find_profile("device", document["drives"][number], folder)
        except InputError as error:
            raise InputError(f"{origin}: {key}: {error}") from None

    if "device" in profiles:
        _merge_drives(document, own_keys["device"], profiles["device"], find_drives_profile)
        _complete_device(document["device"], own_keys["device"], document.get("stack"))

    def describe(error: ErrorDetails) -> str:
        key, problem = explain(error)
        table, _, field = key.partition(".")
        if any(f"{key}.".startswith(f"{key_set}.") for key_set in keys_set):
            return f"{origin}: --set {key}: {problem}"
        name = field.partition(".")[0]
        # A drive's profile is also to blame for what it lacks.
        is_profiles = table in profiles and (table == "device" or name in document[table])
        if is_profiles and name not in own_keys[table]:
            return f"{origin}: {key} (from {profiles[table]}): {problem}"
        return f"{origin}: {key}: {problem}"

    try:
        scenario = Scenario.model_validate(document)
    except ValidationError as invalid:
        errors = _without_repeats(invalid.errors())
        raise InputError("\n".join(map(describe, errors))) from None
    scenario._origin = origin
    return scenario
