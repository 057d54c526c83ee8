# SPDX-License-Identifier: GPL-2.0-or-later
"""Group a timeline's intervals, so that a tenant's rate over each group is not noise.

A slow tenant completes requests in bunches, with empty intervals between them. Its rate in each
interval is a zigzag, and so is its rate in longer intervals of a fixed length, which hold now two
bunches and now three. A group therefore runs from the end of one bunch to the end of another.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from nqlab.base.units import US
from nqlab.result.timeline import TenantSeries

# A group has this many requests, or fewer if the tenant would not have LEAST_RATES groups.
REQUESTS_PER_RATE = 64
LEAST_RATES = 16

# A gap is the distance from one interval with completions to the next. It is compared with this
# many gaps on either side, and is a pause if it is PAUSE times as long as any of them.
NEIGHBOURS = 4
PAUSE = 4
# A tenant that completes this many requests at the edges of a gap could have filled the gap.
BUSY_EDGES = 16

Span = tuple[int, int]


def _stretches(series: TenantSeries, spans: Sequence[Span]) -> Iterator[list[int]]:
    """Yield the indices of the intervals that have completions, split at the tenant's pauses."""
    busy = [index for index, count in enumerate(series.ios) if count]
    gaps = [after - before for before, after in pairwise(busy)]
    first = 0
    for n, (before, after) in enumerate(pairwise(busy)):
        others = gaps[max(n - NEIGHBOURS, 0) : n] + gaps[n + 1 : n + 1 + NEIGHBOURS]
        was_idle = (series.max_us[after] or 0) * US < spans[after][0] - spans[before][1]
        is_fast = series.ios[before] + series.ios[after] >= BUSY_EDGES
        if gaps[n] > PAUSE * max(others, default=gaps[n]) or (was_idle and is_fast):
            yield busy[first : n + 1]
            first = n + 1
    if busy:
        yield busy[first:]


def _ends(counts: Sequence[int], busy: list[int], wanted: int) -> list[int]:
    """Divide a stretch into groups of `wanted` requests. Return the index after each group."""
    gaps = [after - before for before, after in pairwise(busy)]
    ends, count = [], 0
    for n, index in enumerate(busy[:-1]):
        count += counts[index]
        ends_a_bunch = 2 * gaps[n] > max(gaps[n : n + NEIGHBOURS])
        if count >= wanted and ends_a_bunch:
            ends.append(index + 1)
            count = 0
    has_short_rest = 2 * (count + counts[busy[-1]]) < wanted
    return [*(ends[:-1] if has_short_rest else ends), busy[-1] + 1]


def _usual_gap(busy: list[int]) -> int:
    return max((after - before for before, after in pairwise(busy)), default=1)


def group_intervals(series: TenantSeries, spans: Sequence[Span]) -> list[slice]:
    """Return the groups in order. Each interval of a pause is a group of its own.

    Empty intervals at the end are left out if the tenant's next requests were not yet due.
    """
    wanted = min(REQUESTS_PER_RATE, sum(series.ios) // LEAST_RATES)
    edges, usual = [0], 1
    for busy in _stretches(series, spans):
        # The first bunch took about as long as the next ones.
        start = busy[0] + 1 - _usual_gap(busy[: NEIGHBOURS + 1])
        edges += [*range(edges[-1] + 1, start + 1), *_ends(series.ios, busy, wanted)]
        usual = _usual_gap(busy[-NEIGHBOURS - 1 :])
    if len(spans) - edges[-1] > PAUSE * (usual - 1):
        edges += range(edges[-1] + 1, len(spans) + 1)
    return [slice(*pair) for pair in pairwise(edges)]
