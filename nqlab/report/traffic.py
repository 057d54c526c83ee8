# SPDX-License-Identifier: GPL-2.0-or-later
"""Which SQs carried small commands, which bulky ones, and which both.

The device counts an SQ's reads, writes and bytes, and not each size. Together with the kinds of
command that the run had, that proves an SQ to be shared in two ways: it carried an operation of
which all were small, or fewer bytes than its commands would make if all were bulky.
"""

from collections.abc import Iterator
from enum import Enum

from nqlab.result import QueueResult, Result
from nqlab.scenario.units import KIB

SMALL = 16 * KIB
SECTOR = 512

OPERATIONS = "read", "write"


class Traffic(Enum):
    SMALL = "small commands only"
    MIXED = "both small and bulky commands"
    BULKY = "bulky commands only"
    NONE = "no reads or writes in the measured time"


def _kinds(result: Result) -> Iterator[tuple[str, int, int]]:
    """Each kind's operation, and the least and the most that its commands' size may be."""
    means = {round(t.bytes_per_s / t.iops) for t in result.tenants.values() if t.iops}
    for kind in result.breakdown:
        if kind.operation in OPERATIONS:
            # The kind's size is rounded up. A mean of whole sectors is a tenant's one size.
            exact = [m for m in means if kind.size // 2 < m <= kind.size and m % SECTOR == 0]
            yield kind.operation, min(exact, default=kind.size // 2 + 1), kind.size
    if not result.breakdown:
        yield from ((operation, mean, mean) for operation in OPERATIONS for mean in means)


def traffic_by_queue(result: Result) -> dict[tuple[int, int], Traffic]:
    """By drive and SQ."""
    kinds = list(_kinds(result))
    largest_small = max((most for _, _, most in kinds if most <= SMALL), default=SMALL)
    least_bulky = min((least for _, least, most in kinds if most > SMALL), default=SMALL + 1)
    smallness = {op: {most <= SMALL for own, _, most in kinds if own == op} for op in OPERATIONS}

    def traffic(queue: QueueResult) -> Traffic:
        commands = queue.reads + queue.writes
        counts = zip(OPERATIONS, (queue.reads, queue.writes), strict=True)
        used = [smallness[operation] for operation, count in counts if count]
        small = {True} in used or queue.bytes < commands * least_bulky
        bulky = {False} in used or queue.bytes > commands * largest_small
        if small:
            return Traffic.MIXED if bulky else Traffic.SMALL
        return Traffic.BULKY if bulky else Traffic.NONE

    return {(queue.drive, queue.sq): traffic(queue) for queue in result.queues}
