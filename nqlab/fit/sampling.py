# SPDX-License-Identifier: GPL-2.0-or-later
"""Keeping a fit affordable: for how long each run is simulated, and which runs a stage takes."""

import math
from collections.abc import Sequence

from nqlab.base.units import KIB, SECOND, US
from nqlab.measured.model import Run
from nqlab.measured.replay import duration_of

# The simulator's work is counted in small requests, of about a microsecond of host time each.
# This many bytes of a request are as much work again.
WORK_BYTES = 8 * KIB
RUN_WORK = 40_000
STAGE_WORK = 1_400_000
STAGE_RUNS = 32
# A stage with few runs simulates each for longer.
LEAST_STAGE_WORK = 300_000
# However much work it is, the slowest requests must come and go this many times. With fewer, the
# search would fit where in a burst of garbage collection the simulation happens to end.
MIN_TAILS = 15


def _work_rate(run: Run) -> float:
    """Return the work of a nanosecond of the run."""
    return sum(row.iops * (1 + row.block_size / WORK_BYTES) for row in run.rows) / SECOND


def _share(run: Run, work: float) -> float:
    """Return the share of a full replay that `work` pays for."""
    tail = max(row.p99_us or row.mean_us for row in run.rows) * US
    return min(1, max(work / _work_rate(run), MIN_TAILS * tail) / duration_of(run))


def _work(run: Run) -> float:
    return _work_rate(run) * duration_of(run) * _share(run, RUN_WORK)


def _place(run: Run) -> list[float]:
    """Return the logarithms of the run's depth, request size and IOPS, for reads and for writes."""
    place = [math.log(run.drives)]
    for writes in False, True:
        rows = [row for row in run.rows if row.writes == writes]
        place += [
            math.log1p(sum(row.jobs * row.iodepth for row in rows)),
            2 * math.log1p(max((row.block_size / KIB for row in rows), default=0)),
            math.log1p(sum(row.iops for row in rows)),
        ]
    return place


def _spread(runs: Sequence[Run]) -> list[Run]:
    """Return as many runs as a stage can afford, each as new as possible for its work."""
    left = sorted(runs, key=_work)
    chosen, work = left[:1], 0.0

    def novelty(run: Run) -> float:
        distance = min(math.dist(_place(run), _place(other)) for other in chosen)
        return distance / math.sqrt(max(_work(run), RUN_WORK))

    while chosen and len(chosen) < STAGE_RUNS:
        work += _work(chosen[-1])
        left = [run for run in left if run not in chosen and work + _work(run) <= STAGE_WORK]
        if not left:
            break
        chosen.append(max(left, key=novelty))
    return chosen


def sample(runs: Sequence[Run]) -> dict[Run, float]:
    """Return the runs that a stage takes, each with the share of its replay to simulate."""
    chosen = _spread(runs)
    return {run: _share(run, max(RUN_WORK, LEAST_STAGE_WORK / len(chosen))) for run in chosen}
