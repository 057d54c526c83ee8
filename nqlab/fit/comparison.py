# SPDX-License-Identifier: GPL-2.0-or-later
"""A measured run beside the result of its replay, row by row."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from nqlab.measured.model import Row, Run
from nqlab.measured.replay import tenant_name
from nqlab.result import Result, TenantResult


@dataclass(frozen=True)
class Bounds:
    """When a row is met."""

    iops: float
    """The modelled IOPS are within this share of the real ones,"""
    p99: float | None
    """and the modelled p99 is within this factor of the real one, unless it is not judged."""


DRIVE_BOUNDS = Bounds(0.15, 1.5)
# Where the CPU sets the pace, a latency is only the queue depth over the IOPS.
HOST_BOUNDS = Bounds(0.2, None)


@dataclass(frozen=True)
class Pair:
    """One figure, as measured and as modelled. None stands for a figure that is missing."""

    real: float | None
    modelled: float | None

    @property
    def ratio(self) -> float | None:
        """The modelled figure over the real one."""
        return self.modelled / self.real if self.real and self.modelled is not None else None


@dataclass(frozen=True)
class Comparison:
    """A row of a run beside the tenant that replayed it.

    Real percentiles are fio's clat. A result has those of lat, which adds the time to submit.
    """

    run: Run
    row: Row
    iops: Pair
    mean_us: Pair
    p50_us: Pair
    p99_us: Pair
    p999_us: Pair
    failure: str = ""
    """Why the replay gave no figures."""
    bounds: Bounds = DRIVE_BOUNDS

    @property
    def iops_error(self) -> float:
        """The size of the IOPS' relative error, which is infinite if the replay failed."""
        return math.inf if self.iops.ratio is None else abs(self.iops.ratio - 1)

    @property
    def iops_met(self) -> bool:
        return round(self.iops_error, 9) <= self.bounds.iops

    @property
    def p99_met(self) -> bool | None:
        """Whether p99 is within its bound. None if there is no bound, or no real p99."""
        if not self.p99_us.real or not self.bounds.p99:
            return None
        return 1 / self.bounds.p99 <= (self.p99_us.ratio or 0) <= self.bounds.p99

    @property
    def met(self) -> bool:
        return self.iops_met and self.p99_met is not False


def _compare_row(run: Run, row: Row, tenant: TenantResult | None, failure: str = "") -> Comparison:
    latency = tenant.latency_us if tenant else None
    return Comparison(
        run,
        row,
        iops=Pair(row.iops, tenant.iops if tenant else None),
        mean_us=Pair(row.mean_us, latency.mean if latency else None),
        p50_us=Pair(row.p50_us, latency.p50 if latency else None),
        p99_us=Pair(row.p99_us, latency.p99 if latency else None),
        p999_us=Pair(row.p999_us, latency.p99_9 if latency else None),
        failure=failure,
    )


def compare(run: Run, result: Result) -> list[Comparison]:
    """Compare each row of `run` with its tenant in the result of `scenario_for(run, ...)`."""
    return [
        _compare_row(run, row, result.tenants[tenant_name(number)])
        for number, row in enumerate(run.rows)
    ]


def failed(run: Run, cause: str) -> list[Comparison]:
    """Return the rows of a run whose replay failed. Each is a miss."""
    return [_compare_row(run, row, None, cause) for row in run.rows]


@dataclass(frozen=True)
class Summary:
    """Counts of rows, and the median of their IOPS errors."""

    rows: int
    met: int
    iops_met: int
    with_p99: int
    p99_met: int
    median_iops_error: float


def summarise(comparisons: Sequence[Comparison]) -> Summary:
    """Summarise one or more rows."""
    return Summary(
        rows=len(comparisons),
        met=sum(each.met for each in comparisons),
        iops_met=sum(each.iops_met for each in comparisons),
        with_p99=sum(each.p99_met is not None for each in comparisons),
        p99_met=sum(each.p99_met is True for each in comparisons),
        median_iops_error=median(each.iops_error for each in comparisons),
    )
