# SPDX-License-Identifier: GPL-2.0-or-later
"""[expect]: bounds on the figures of a result, each named by its dotted key in result.json."""

import math
import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BaseModel, BeforeValidator

from nqlab.base.units import BANDWIDTH, SECOND, SIZE, TIME, US, Unit
from nqlab.result import (
    CPU_USES,
    LAYER_NAMES,
    TENANT_OPERATIONS,
    Breakdown,
    DriveResult,
    FtlResult,
    MemoryResult,
    OperationResult,
    QueueResult,
    Result,
    TenantResult,
)
from nqlab.result import STAGES as STAGES
from nqlab.scenario.table import KeyProblem, suggest

if TYPE_CHECKING:
    from nqlab.scenario.model import Scenario

MAX_BOUNDS = 10_000

LATENCIES = "mean", "p50", "p99", "p99.9", "max"
DRIVE_COUNTS = (
    *("bytes_moved", "cache_read_hits", "cache_read_misses", "cache_write_hits", "collections"),
    *("erases", "flash_bytes_read", "flash_bytes_written", "host_bytes_written", "interrupts"),
    *("map_hits", "map_misses", "media_errors", "read_modify_writes", "suspensions", "wear_moves"),
)


def _numeric_keys(model: type[BaseModel], **tables: Iterable[str]) -> tuple[str, ...]:
    """Return the names of the model's numeric fields, then TABLE.KEY for each key in `tables`."""
    kinds = int, float, int | None, float | None
    fields = (name for name, field in model.model_fields.items() if field.annotation in kinds)
    return *fields, *(f"{table}.{key}" for table, keys in tables.items() for key in keys)


_OPERATION_KEYS = _numeric_keys(OperationResult, latency_us=LATENCIES)
MEMORY_FIGURES = _numeric_keys(MemoryResult)

# The figures of each tenant, drive, queue and kind of command.
FIGURES = {
    "tenants": _numeric_keys(
        TenantResult,
        latency_us=LATENCIES,
        **dict.fromkeys(TENANT_OPERATIONS, _OPERATION_KEYS),
        cpu_ns=CPU_USES,
        memory=MEMORY_FIGURES,
    ),
    "drives": _numeric_keys(DriveResult, counts=DRIVE_COUNTS),
    "queues": tuple(k for k in _numeric_keys(QueueResult, stage_ns=STAGES) if k != "controller"),
    "breakdown": _numeric_keys(Breakdown, stage_us=STAGES),
}
# The figures that a drive has only with some layouts.
ZONE_FIGURES = "counts.zone_appends", "counts.zone_finishes", "counts.zone_resets"
FTL_FIGURES = _numeric_keys(FtlResult)
_NUMBER = "(0|[1-9][0-9]{0,2})"
_OF_FTL = re.compile(rf"ftls\.{_NUMBER}\.({'|'.join(FTL_FIGURES)})")
_OF_HANDLE = re.compile(rf"handle_bytes\.{_NUMBER}")
# The figures of the run as a whole.
LONE_FIGURES = _numeric_keys(
    Result, layer_instructions=LAYER_NAMES, other_cpu_ns=CPU_USES, memory=MEMORY_FIGURES
)
# A command tenant chooses the names of its metrics, so they cannot be checked in advance.
METRICS = "metrics."

_COMPARISONS = {
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
}
_ALIASES = {"≤": "<=", "≥": ">=", "=": "=="}


def split_key(key: str) -> tuple[str, str, str]:
    """Split a dotted key into (group, member, figure), with "" for missing parts.

    For example, tenants.L.latency_us.p99.9 gives ("tenants", "L", "latency_us.p99.9").
    """
    group, member, name = [*key.split(".", 2), "", ""][:3]
    return group, member, name


def is_metric(key: str) -> bool:
    """Return whether a dotted key names a metric that a command reported."""
    return split_key(key)[2].startswith(METRICS)


def _suggest_figure(group: str, member: str, name: str) -> str:
    """Return a hint that names the valid keys closest to the unknown figure `name`."""
    keys = {known: f"{group}.{member}.{known}" for known in FIGURES[group]}
    # People leave out the middle of a key, or its end, as often as they misspell it.
    if whole := [keys[known] for known in keys if known.endswith(f".{name}")]:
        return f"did you mean {whole[0]}?"
    if below := [keys[known] for known in keys if known.startswith(f"{name}.")]:
        return f"choose from {', '.join(below)}"
    advice = suggest(name, keys)
    return advice.replace("did you mean ", f"did you mean {group}.{member}.")


def _is_of_layout(name: str, drive: int, scenario: "Scenario | None") -> bool:
    """Return whether `name` is a figure of some layout. Raise ValueError if the drive lacks it."""
    ftl, handle = _OF_FTL.fullmatch(name), _OF_HANDLE.fullmatch(name)
    if name.startswith("ftls") and not ftl:
        advice = suggest(name.rpartition(".")[2], FTL_FIGURES)
        raise ValueError(f"write ftls.NSID.FIGURE, as in ftls.1.write_amplification; {advice}")
    if name.startswith("handle_bytes") and not handle:
        raise ValueError("write the handle's number too, as in handle_bytes.0")
    if not (ftl or handle or name in ZONE_FIGURES):
        return False
    if not scenario:
        return True
    device, namespaces = scenario.drive(drive), list(scenario.each_namespace(drive))
    is_own = [namespace.zoned or device.isolation == "zoned-ftl" for namespace in namespaces]
    ftls = sorted({nsid * own for nsid, own in enumerate(is_own, start=1)} if any(is_own) else ())
    if ftl and int(ftl[1]) not in ftls:
        raise ValueError(
            f"the drive's FTLs are {', '.join(map(str, ftls))}"
            if ftls
            else 'needs device.isolation = "zoned-ftl" or namespaces.zoned'
        )
    if handle and not (device.fdp and int(handle[1]) < device.placement_handles):
        raise ValueError("needs device.fdp, and a handle below device.placement_handles")
    if name in ZONE_FIGURES and not any(namespace.zoned for namespace in namespaces):
        raise ValueError("needs namespaces.zoned")
    return True


def check_key(key: str, scenario: "Scenario | None" = None) -> None:
    """Raise ValueError, with a suggestion, unless `key` names a figure that a result can hold.

    With a `scenario`, also check that the tenant, drive or queue exists in it.
    """
    if key in LONE_FIGURES:
        return
    group, member, name = split_key(key)
    if group not in FIGURES and key.partition(".")[2] in FIGURES["tenants"]:
        raise ValueError(f"there is no such figure; did you mean tenants.{key}?")
    if any(lone.startswith(f"{group}.") for lone in LONE_FIGURES):
        raise ValueError(f"there is no such figure; {suggest(key, LONE_FIGURES)}")
    if group not in FIGURES:
        raise ValueError(f"a result has no {group}; {suggest(group, [*FIGURES, *LONE_FIGURES])}")

    if group != "tenants":
        if not re.fullmatch("0|[1-9][0-9]{0,5}", member):
            example = key.removeprefix(f"{group}.")
            example = example if example in FIGURES[group] else FIGURES[group][0]
            raise ValueError(f"{group} is a list; count from 0, as in {group}.0.{example}")
        if scenario and group != "breakdown":
            each = (d.submission_queues if group == "queues" else 1 for d in scenario.each_drive())
            if int(member) > (last := sum(each) - 1):
                raise ValueError(f"{group} are counted from 0, and the last is {last}")
    elif scenario and member not in scenario.tenants:
        by_case = [known for known in scenario.tenants if known.lower() == member.lower()]
        hint = f"did you mean {by_case[0]}?" if by_case else suggest(member, scenario.tenants)
        raise ValueError(f"there is no tenant {member}{f'; {hint}' if scenario.tenants else ''}")

    if group == "drives" and _is_of_layout(name, int(member), scenario):
        return
    names_metric = group == "tenants" and name.startswith(METRICS) and name != METRICS
    if name not in FIGURES[group] and not names_metric:
        raise ValueError(f"there is no such figure; {_suggest_figure(group, member, name)}")


def unit_of(key: str) -> tuple[Unit, int] | None:
    """Return the figure's unit and scale, or None if the figure is a plain number.

    The scale converts the figure to the unit's base: 1000 for microseconds, as times are in ns.
    """
    name = split_key(key)[2] or key
    if name.startswith(METRICS):
        return None
    if "_us" in name:
        return TIME, US
    if "_ns" in name:
        return TIME, 1
    if name.endswith("bytes_per_s"):
        return BANDWIDTH, 1
    if name.endswith("_s"):
        return TIME, SECOND
    return (SIZE, 1) if "bytes" in name or name == "size" else None


@dataclass(frozen=True)
class Bound:
    """A comparison of a figure with a limit, such as "< 2ms"."""

    comparison: str
    limit: float
    """In the unit of the figure, such as microseconds for latency_us."""

    @classmethod
    def parse(cls, key: str, text: object) -> "Bound":
        match = re.fullmatch(r"([<>=!]=|[<>=≤≥])\s*(.+)", str(text).strip())
        if not isinstance(text, str) or not match:
            raise ValueError(
                f'must be <, <=, >, >=, == or != and a number, such as "< 2000"; got {text!r}'
            )
        limit = _parse_limit(key, match[2])
        if not math.isfinite(limit):
            raise ValueError(f"the limit must be finite; got {text!r}")
        return cls(_ALIASES.get(match[1], match[1]), limit)

    def admits(self, value: float) -> bool:
        """Return whether `value` satisfies the bound."""
        return bool(_COMPARISONS[self.comparison](value, self.limit))


def _parse_limit(key: str, text: str) -> float:
    """Parse a bound's limit, which may have a unit, into the unit of the figure `key`."""
    try:
        if key.endswith("die_utilisation") and text.endswith("%"):
            return float(f"{text[:-1].strip()}e-2")  # dividing by 100 would round twice
        return float(text)
    except ValueError:
        if not (measure := unit_of(key)):
            raise ValueError(f"this figure takes a plain number; got {text!r}") from None
    unit, factor = measure
    return unit.parse(text) / factor


def bounds(key: str, given: object) -> list[Bound]:
    """Parse one bound, or a list of bounds, on the figure `key`."""
    texts = given if isinstance(given, list) and given else [given]
    return [Bound.parse(key, text) for text in texts]


def leaves(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield (dotted key, value) for each leaf of nested tables.

    TOML parses an unquoted dotted key into nested tables; this undoes that.
    """
    for key, value in table.items():
        if isinstance(value, dict) and value:
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _flatten(given: Any) -> Any:
    """Flatten the [expect] table to dotted keys, and validate each key and its bounds."""
    if not isinstance(given, dict):
        return given
    flat = {}
    for key, value in leaves(given):
        if key in flat:
            raise KeyProblem(key, 'is given twice; for a range, write ["> 1", "< 2"]')
        try:
            check_key(key)
            bounds(key, value)
        except ValueError as problem:
            raise KeyProblem(key, str(problem)) from None
        flat[key] = value
    if len(flat) > MAX_BOUNDS:
        raise ValueError(f"must have at most {MAX_BOUNDS:,} keys; got {len(flat):,}")
    return flat


Expect = Annotated[
    dict[str, str | list[str]], BeforeValidator(_flatten, json_schema_input_type=dict[str, Any])
]


def needs_timing(name: str) -> bool:
    """Return whether a tenant's figure needs each request to be timed."""
    return not name.startswith(METRICS) and ("latency_us." in name or name.startswith("in_flight"))


def is_cpu_time(key: str) -> bool:
    """Return whether a dotted key names a tenant's CPU time, or that of other work."""
    group, _, name = split_key(key)
    return group == "other_cpu_ns" or name.startswith("cpu_ns.")


def check_expect(scenario: "Scenario") -> None:
    """Check that each bound names a tenant, drive or queue that exists and has that figure."""
    for key in scenario.expect:
        try:
            check_key(key, scenario)
        except ValueError as problem:
            raise KeyProblem(f"expect.{key}", str(problem)) from None
        group, member, name = split_key(key)
        is_command = group == "tenants" and scenario.tenants[member].command is not None
        if name.startswith(METRICS) and not is_command:
            raise KeyProblem(f"expect.{key}", f"only a command has metrics, and {member} runs fio")
        if is_command and is_cpu_time(key):
            raise KeyProblem(
                f"expect.{key}", f"{member} is a command, whose CPU time is cgroup_cpu_ns"
            )
        if name == "cgroup_cpu_ns" and not is_command:
            raise KeyProblem(f"expect.{key}", f"{member} runs fio, whose CPU time is in cpu_ns")


def set_bound(table: dict[str, Any], key: str, value: Any) -> dict[str, Any]:
    """Return `table`, flattened, with the bound on `key` set to `value`. Used for --set.

    Flattening lets the new bound replace an old one whether or not its key was quoted, and lets p99
    and p99.9 coexist: nested, p99 would have to be both a bound and a table.
    """
    return dict(leaves(table)) | dict(leaves({re.sub("[\"']", "", key): value}))
