# SPDX-License-Identifier: GPL-2.0-or-later
"""Look-up and formatting of a result's figures, by keys such as tenants.L.latency_us.p99.9."""

import re
from typing import Any

from nqlab.base.errors import InputError
from nqlab.base.units import BANDWIDTH, GIB, KIB, MB, MIB, MS, SECOND, SIZE, TIB, TIME, US, Unit
from nqlab.result import TENANT_OPERATIONS, Result, TenantResult
from nqlab.scenario import Scenario, expect
from nqlab.scenario.expect import METRICS, is_cpu_time, split_key, unit_of
from nqlab.scenario.table import suggest

SAMPLES_NEEDED = {"p50": 2, "p99": 100, "p99.9": 1000}

RATES = "iops", "bytes_per_s"

_SCALES = {
    TIME: {"s": SECOND, "ms": MS, "µs": US, "ns": 1},
    SIZE: {"TiB": TIB, "GiB": GIB, "MiB": MIB, "KiB": KIB, "B": 1},
    BANDWIDTH: {"MB/s": MB, "kB/s": 1000, "B/s": 1},
}


def check_key(key: str, scenario: Scenario | None = None) -> None:
    """Raise InputError for a key that no result, or no result of `scenario`, can contain."""
    try:
        expect.check_key(key, scenario)
    except ValueError as problem:
        raise InputError(f"{key}: {problem}") from None


def _member(result: Result, group: str, member: str) -> Any:
    members = getattr(result, group) or {}
    if isinstance(members, dict):
        return members.get(member)
    return members[int(member)] if int(member) < len(members) else None


def is_rate(name: str) -> bool:
    """Return whether a tenant's figure, such as read.iops, is one of its RATES."""
    return not name.startswith(METRICS) and name.rpartition(".")[2] in RATES


def _path(name: str) -> list[str]:
    """Split a figure's name at its dots, except for those in p99.9 and in a metric's name."""
    if name.startswith(METRICS):
        return name.split(".", 1)
    return re.split(r"(?<!p99)\.|\.(?!9$)", name) if name else []


def figure(result: Result, key: str) -> float | None:
    """Return the figure that `key` names, or None if this result lacks it.

    Raise InputError if the key is not valid for any result.
    """
    check_key(key)
    if result.power_cut:
        return None
    group, member, name = split_key(key)
    value: Any = _member(result, group, member) if member else getattr(result, group)
    if isinstance(value, TenantResult) and is_rate(name) and not value.rates_measured:
        return None
    for part in _path(name):
        if isinstance(value, dict):
            value = value.get(part)
        elif value is not None:
            value = getattr(value, part.replace(".", "_"))
    return None if value is None else float(value)


def _why_tenant_lacks(member: str, tenant: TenantResult, name: str) -> str:
    """Explain why the tenant called `member` has no figure `name`."""
    if name.startswith(METRICS) and tenant.metrics:
        wanted = name.removeprefix(METRICS)
        return f"{member} reported no {wanted}; {suggest(wanted, tenant.metrics)}"
    if name.startswith(METRICS):
        return f"{member} reported no metrics: a command's last line must be a JSON object"
    if name.startswith("cpu_ns."):
        return f"{member} is a command or has no threads, so it has no CPU time by use"
    if name.startswith("memory.") and not tenant.memory:
        return f"the scenario has no memory key; set tenants.{member}.memory = {{}}"
    if name.startswith("memory."):
        return f"it needs the full kernel and, for a peak, tenants.{member}.memory.pagecache_limit"
    if name == "cgroup_cpu_ns":
        return f"the result holds no CPU time of a cgroup for {member}"
    if is_rate(name) and not tenant.rates_measured:
        active = _scaled_text((tenant.active_s or 0) * SECOND, TIME)
        return f"{member} ran for {active} of the measured time, which is too short to give a rate"

    first, last = _path(name)[0], _path(name)[-1]
    kind, part = (
        (first, getattr(tenant, first)) if first in TENANT_OPERATIONS else ("request", tenant)
    )
    if part is None:
        return "the result does not hold it"
    if not part.ios:
        return f"{member} completed no {kind} in the measured time"
    if tenant.latency_us.mean is None:
        return f"{member} is a command, whose requests its kernel counted but did not time"
    if needed := SAMPLES_NEEDED.get(last):
        return f"it takes {needed:,} {kind}s and {member} completed {part.ios:,}; run for longer"
    if name == "in_flight_wait_us" and tenant.in_flight == 0:
        return f"{member} had no request in flight at the end"
    return "the result does not hold it"


def why_missing(result: Result, key: str) -> str:
    """Explain why figure() returns None for `key`."""
    group, member, name = split_key(key)
    if result.power_cut:
        return "the power was cut, so nothing was measured"
    if group == "layer_instructions":
        return "instructions are counted by layer only with machine.count_layers = true"
    if is_cpu_time(key) and not result.other_cpu_ns:
        return "the result holds no CPU time"
    if group == "memory":
        return "the whole guest's page cache is measured only with memory.pagecache_limit"
    if not member:
        return "the result does not hold it"
    if (owner := _member(result, group, member)) is None:
        return f"the result has no {group}.{member}"
    if group == "tenants":
        return _why_tenant_lacks(member, owner, name)
    return {
        "write_amplification": "nothing was written to the drive",
        "host_us": "requests and commands were not one to one",
    }.get(name.rpartition(".")[2], "the result does not hold it")


def number_text(value: float) -> str:
    """Format a number to four significant digits, or as an integer from 1,000 up."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e18 else f"{value:.4g}"


def _scaled_text(amount: float, unit: Unit) -> str:
    scales = _SCALES[unit]
    suffix = next((s for s, size in scales.items() if abs(amount) >= size), list(scales)[-1])
    return f"{number_text(amount / scales[suffix])} {suffix}" if amount else "0"


def time_text(microseconds: float | None) -> str:
    return "-" if microseconds is None else _scaled_text(microseconds * US, TIME)


def figure_text(key: str, value: float | None) -> str:
    """Format the value of the figure `key`, in a unit that suits its magnitude."""
    if value is None:
        return "-"
    measure = unit_of(key)
    return _scaled_text(value * measure[1], measure[0]) if measure else number_text(value)
