# SPDX-License-Identifier: GPL-2.0-or-later
"""Page-cache control and Linux's memory limits: the [memory] table and each tenant's.

Keys are named after the kernel's files.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from nqlab.base.units import GIB, KIB, SIZE, Quantity
from nqlab.scenario.table import KeyProblem, Table

if TYPE_CHECKING:
    from nqlab.scenario.model import Scenario
    from nqlab.scenario.tenant import Tenant

# The kernel would treat a lower limit on the page cache as this one.
_Size = Annotated[int, Quantity(SIZE, 256 * KIB, 256 * GIB)]


def _max_as_none(given: Any) -> Any:
    return None if given == "max" else given


Limit = Annotated[
    _Size | None,
    BeforeValidator(_max_as_none, json_schema_input_type=_Size | Literal["max"] | None),
]

PAGE_CACHE_KEYS = "pagecache_limit", "pagecache_weight"

# fio's engines that never use the page cache.
UNCACHED_ENGINES = "cpuio", "io_uring_cmd", "null", "spdk"


class TenantMemory(Table):
    pagecache_limit: Limit = None
    """The most page cache that the tenant may have. Setting it selects the `full` kernel."""
    pagecache_weight: int | None = Field(None, ge=1, le=10_000)
    """The tenant's share of buffered writes, and of a `memory.pagecache_limit` for all. Setting it
    selects the `full` kernel. A tenant without one has its `io.weight` or `io.bfq.weight`, or 100.
    """
    high: Limit = None
    """Above this much memory of any kind, Linux reclaims from the tenant and slows it down."""
    max: Limit = None
    """At this much memory of any kind, Linux reclaims from the tenant, or else kills it."""

    @model_validator(mode="after")
    def _check_high(self) -> Self:
        if self.high and self.max and self.high >= self.max:
            raise KeyProblem(
                "high", f"does nothing unless it is below max, {SIZE.format(self.max)}"
            )
        return self


class Memory(Table):
    """[Page-cache control](page-cache.md) for the whole guest."""

    pagecache_limit: Limit = None
    """The most page cache that all tenants and the guest's own programs may have together. The
    tenants share it by weight. Setting it selects the `full` kernel.
    """


def controls_memory(scenario: "Scenario") -> bool:
    """Return whether the tenants need cgroups that show the memory controller's files."""
    return bool(scenario.memory.pagecache_limit or any(t.memory for t in scenario.tenants.values()))


def page_cache_keys(scenario: "Scenario") -> Iterator[str]:
    """Yield the keys that need a kernel with page-cache control."""
    if scenario.memory.pagecache_limit:
        yield "memory.pagecache_limit"
    for name, tenant in scenario.tenants.items():
        for knob in PAGE_CACHE_KEYS:
            if getattr(tenant.memory, knob, None):
                yield f"tenants.{name}.memory.{knob}"


def _is_on(value: object) -> bool:
    return str(value).strip() not in ("0", "False")


def _may_cache(tenant: "Tenant") -> bool:
    """Return whether a tenant's I/O may go through the page cache, as a command's may."""
    options, engine = tenant.fio, str(tenant.fio.get("ioengine")).strip()
    is_buffered = _is_on(options.get("buffered", not _is_on(options.get("direct", 0))))
    return engine not in UNCACHED_ENGINES and (is_buffered or engine == "mmap")


def _check_weight(scenario: "Scenario", key: str, tenant: "Tenant") -> None:
    """Reject a weight that has no rival, unless its tenant is alone, as in a baseline."""
    others = [other for other in scenario.tenants.values() if other is not tenant]
    rivals = [other for other in others if _may_cache(other)]
    if tenant.io and tenant.io.cgroup == "thread" and tenant.count > 1:
        rivals.append(tenant)
    if others and not rivals:
        raise KeyProblem(key, "acts only among tenants that use the page cache, and no other does")
    only_reads = rivals and all(each.only_reads for each in (tenant, *rivals))
    if only_reads and not scenario.memory.pagecache_limit:
        raise KeyProblem(
            key,
            "does nothing among readers alone; set memory.pagecache_limit to share the cache by "
            "weight, or use io.weight to share the drive",
        )


def _sizes(scenario: "Scenario") -> Iterator[tuple[str, int | None]]:
    yield "memory.pagecache_limit", scenario.memory.pagecache_limit
    for name, tenant in scenario.tenants.items():
        for knob in "pagecache_limit", "high", "max":
            yield f"tenants.{name}.memory.{knob}", getattr(tenant.memory, knob, None)


def check_memory(scenario: "Scenario") -> None:
    """Reject memory keys that would have no effect."""
    for key, size in _sizes(scenario):
        if size and size >= scenario.machine.memory:
            memory = SIZE.format(scenario.machine.memory)
            raise KeyProblem(key, f"does nothing unless it is below machine.memory, {memory}")
    for name, tenant in scenario.tenants.items():
        for knob in PAGE_CACHE_KEYS:
            if getattr(tenant.memory, knob, None) and not _may_cache(tenant):
                raise KeyProblem(
                    f"tenants.{name}.memory.{knob}",
                    f"does nothing, since {name}'s I/O bypasses the page cache; "
                    "set fio.direct = 0, with an engine that uses files",
                )
        if tenant.memory and tenant.memory.pagecache_weight:
            _check_weight(scenario, f"tenants.{name}.memory.pagecache_weight", tenant)
