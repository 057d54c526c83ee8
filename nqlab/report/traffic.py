# SPDX-License-Identifier: GPL-2.0-or-later
"""Which SQs carried small commands, which bulky ones, and which both.

The device counts an SQ's reads, writes and bytes, and the run's commands by operation and size.
Say that the sizes were 4 KiB and 128 KiB, and that an SQ carried 10 reads. With 1,280 KiB there is
no room among them for a small one, and with fewer bytes there must be one. Where sizes vary,
neither may follow, and the SQ is only said to have carried mostly the one or the other.
"""

from collections.abc import Iterator
from enum import Enum
from typing import NamedTuple

from nqlab.result import QueueResult, Result, TenantResult
from nqlab.scenario.units import GIB, KIB

SMALL = 16 * KIB
SECTOR = 512

OPERATIONS = "read", "write"


class Traffic(Enum):
    SMALL = "small commands only"
    MOSTLY_SMALL = "mostly small commands"
    MIXED = "small and bulky mixed"
    MOSTLY_BULKY = "mostly bulky commands"
    BULKY = "bulky commands only"
    NONE = "no measured reads or writes"


class Sizes(NamedTuple):
    """Those that the commands of one kind may have had."""

    operation: str
    least: int
    most: int


def _one_size(tenant: TenantResult | None) -> int | None:
    """A mean of whole sectors does not come about by chance."""
    if not tenant or not tenant.iops:
        return None
    size = round(tenant.bytes_per_s / tenant.iops / SECTOR) * SECTOR
    # IOPS are rounded to three decimals.
    return size if size and abs(tenant.bytes_per_s / size - tenant.iops) <= 0.001 else None


def _sizes(result: Result) -> Iterator[Sizes]:
    for kind in result.breakdown:
        rounded = range(kind.size // 2 + 1, kind.size + 1)
        own = [_one_size(result.tenants.get(name)) or 0 for name in kind.tenants]
        sizes = own if own and all(size in rounded for size in own) else [rounded.start, kind.size]
        yield Sizes(kind.operation, min(sizes), max(sizes))
    # An older result has only its tenants' figures.
    for tenant in () if result.breakdown else result.tenants.values():
        size = _one_size(tenant)
        ranges = [(size, size)] if size else [(SECTOR, SMALL), (SMALL + 1, GIB)] * bool(tenant.ios)
        yield from (Sizes(operation, *pair) for operation in OPERATIONS for pair in ranges)


def _traffic(queue: QueueResult, sizes: list[Sizes]) -> Traffic:
    used = [op for op, count in zip(OPERATIONS, (queue.reads, queue.writes), strict=True) if count]
    if not used:
        return Traffic.NONE
    commands = queue.reads + queue.writes
    small = [kind for kind in sizes if kind.operation in used and kind.most <= SMALL]
    bulky = [kind for kind in sizes if kind.operation in used and kind.most > SMALL]
    if not small or not bulky:
        return Traffic.BULKY if queue.bytes > commands * SMALL else Traffic.SMALL

    least_small, least_bulky = (min(kind.least for kind in kinds) for kinds in (small, bulky))
    most_small, most_bulky = (max(kind.most for kind in kinds) for kinds in (small, bulky))
    if queue.bytes < (commands - 1) * least_small + least_bulky:
        return Traffic.SMALL
    if queue.bytes > (commands - 1) * most_bulky + most_small:
        return Traffic.BULKY

    def all_were(kinds: list[Sizes], others: list[Sizes]) -> bool:
        """Whether some operation of this SQ's is among `kinds` alone."""
        return bool({kind.operation for kind in kinds} - {kind.operation for kind in others})

    has_small = queue.bytes < commands * least_bulky or all_were(small, bulky)
    has_bulky = queue.bytes > commands * most_small or all_were(bulky, small)
    if has_small and has_bulky:
        return Traffic.MIXED
    return Traffic.MOSTLY_BULKY if has_bulky else Traffic.MOSTLY_SMALL


def traffic_by_queue(result: Result) -> dict[tuple[int, int], Traffic]:
    """By drive and SQ."""
    sizes = list(_sizes(result))
    traffic = {(queue.drive, queue.sq): _traffic(queue, sizes) for queue in result.queues}
    # If every small command is accounted for, the SQs in doubt had none.
    placed = sum(
        q.reads + q.writes for q in result.queues if traffic[q.drive, q.sq] is Traffic.SMALL
    )
    small = [k.commands for k in result.breakdown if k.size <= SMALL and k.operation in OPERATIONS]
    if small and placed == sum(small):
        traffic |= {sq: Traffic.BULKY for sq in traffic if traffic[sq] is Traffic.MOSTLY_BULKY}
    return traffic
