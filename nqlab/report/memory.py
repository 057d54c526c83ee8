# SPDX-License-Identifier: GPL-2.0-or-later
"""The table of the tenants' page cache, for a run with a memory key."""

from collections.abc import Iterator, Mapping
from typing import Any

from nqlab.analysis.figures import time_text
from nqlab.base.units import MIB, SIZE, US
from nqlab.report.page import Table
from nqlab.result import MemoryResult, Result

# No tenant's name has a space.
WHOLE_GUEST = "whole guest"

HEADINGS = [
    *("page cache", "peak", "limit", "overruns", "reclaimed", "writeback wait", "token wait"),
    *("memory peak", "OOM kills"),
]

EXPLAINED = (
    "The page cache is that at the end, and the other figures count from boot. Its peak is known "
    "only under a limit. An overrun is a page that was let in over the limit, as nothing could be "
    "reclaimed. Waits are summed over threads. The memory peak includes the tenant's programs."
)


def _size(size: int | None) -> str:
    return "-" if size is None else f"{size / MIB:,.{1 if size >= MIB else 2}f} MiB"


def _count(count: int | None) -> str:
    return "-" if count is None else f"{count:,}"


def _wait(ns: int | None) -> str:
    return time_text(None if ns is None else ns / US)


def _cells(memory: MemoryResult, limit: int | None) -> list[str]:
    return [
        *map(_size, (memory.pagecache_bytes, memory.pagecache_peak_bytes, limit)),
        _count(memory.overruns),
        _size(memory.reclaimed_bytes),
        *map(_wait, (memory.writeback_wait_ns, memory.token_wait_ns)),
        _size(memory.peak_bytes),
        _count(memory.oom_kills),
    ]


def _limit(table: Mapping[str, Any]) -> int | None:
    """Return the sum of the limits of a stored tenant's cgroups, or a stored scenario's limit."""
    limit = (table.get("memory") or {}).get("pagecache_limit")
    is_per_thread = (table.get("io") or {}).get("cgroup") == "thread"
    return SIZE.parse(limit) * (table["count"] if is_per_thread else 1) if limit else None


def _rows(result: Result) -> Iterator[tuple[str, list[str]]]:
    stored = result.scenario.get("tenants", {})
    for name, tenant in result.tenants.items():
        if tenant.memory:
            yield name, _cells(tenant.memory, _limit(stored.get(name, {})))
    if result.memory:
        yield WHOLE_GUEST, _cells(result.memory, _limit(result.scenario))


def memory_table(results: Mapping[str, Result]) -> Table:
    """Return the table, without the columns that no row fills. A lone run's label is not shown."""
    names = ["tenant", "run"] if len(results) > 1 else ["tenant"]
    rows = [(name, label, cells) for label, r in results.items() for name, cells in _rows(r)]
    filled = [n for n in range(len(HEADINGS)) if any(cells[n] != "-" for *_, cells in rows)]
    return Table(
        "Page cache",
        EXPLAINED,
        [*names, *(HEADINGS[n] for n in filled)],
        [
            [*[name, label][: len(names)], *(cells[n] for n in filled)]
            for name, label, cells in rows
        ],
        names=len(names),
    )
