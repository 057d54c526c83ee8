# SPDX-License-Identifier: GPL-2.0-or-later
"""Confidence intervals of means over seeds, and what they say about a bound.

A bound is met if the whole interval satisfies it, and missed if none of the interval does. For
example, 9, 10 and 11 have the interval 10 ± 2.48. That meets "< 13", misses "< 7", and leaves
"< 12" undecided. With the same mean and spread, four seeds would give 10 ± 1.59 and settle it.
"""

import math
import statistics
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Self

from nqlab import analysis
from nqlab.result.replicates import CONFIDENCE, MAX_SEEDS, Estimate
from nqlab.scenario.expect import Bound

RISK = 1 - CONFIDENCE


@dataclass(frozen=True)
class Sample:
    """The mean and standard deviation of a figure over `count` seeds."""

    mean: float
    deviation: float
    count: int

    @classmethod
    def of(cls, values: Sequence[float]) -> Self:
        if len(set(values)) == 1:  # rounding must not move an exact figure
            return cls(values[0], 0, len(values))
        return cls(statistics.fmean(values), statistics.stdev(values), len(values))

    def scaled(self, factor: float) -> Self:
        return replace(self, mean=self.mean * factor, deviation=self.deviation * abs(factor))


def margin(samples: Sequence[Sample], risk: float = RISK) -> float:
    """Return half the width of the interval of one mean, or of the difference of two (Welch's).

    A sample of one seed must have been given the other sample's deviation.
    """
    error = math.hypot(*(sample.deviation / math.sqrt(sample.count) for sample in samples))
    if not error:
        return 0
    if any(sample.count == 1 for sample in samples):
        freedom = float(sum(sample.count - 1 for sample in samples))
    else:
        freedom = 1 / sum((s.deviation / error) ** 4 / s.count**2 / (s.count - 1) for s in samples)
    return analysis.student.critical_value(freedom, risk) * error


def estimate(values: Sequence[float | None]) -> Estimate:
    """Return the mean of a figure's values and its interval, or no mean if a value is missing."""
    found = Estimate(mean=None, low=None, high=None, values=list(values))
    if len(found.known) == len(values):
        sample = Sample.of(found.known)
        found.mean = sample.mean
        if sample.count > 1:
            half = margin([sample])
            found.low, found.high = sample.mean - half, sample.mean + half
    return found


@dataclass(frozen=True)
class Decision:
    met: bool | None
    """None if undecided."""
    seeds: float = 0
    """If undecided, about how many seeds in all would settle it. Infinite above MAX_SEEDS."""

    def negated(self) -> "Decision":
        return self if self.met is None else Decision(not self.met)

    def more_seeds(self, count: int) -> int | None:
        """Return how many seeds to add to `count`, or None if it is decided or too many."""
        return int(self.seeds) - count if self.met is None and self.seeds <= MAX_SEEDS else None

    def advice(self, count: int) -> str:
        """Say how many seeds, beyond the `count` that were run, would settle the question."""
        if (more := self.more_seeds(count)) is None:
            return f"even {MAX_SEEDS:,} seeds are unlikely to settle it"
        return f"about {more:,} more seed{'s' if more > 1 else ''} would settle it"


def all_met(decisions: Iterable[Decision]) -> Decision:
    """Combine decisions that must all be met. One miss is enough to miss."""
    others = [decision for decision in decisions if not decision.met]
    if any(decision.met is False for decision in others):
        return Decision(False)
    return max(others, key=lambda decision: decision.seeds, default=Decision(True))


def decide(bound: Bound, samples: Sequence[Sample], checks: int = 1) -> Decision:
    """Judge the mean of `samples[0]` by an inequality. A second sample is that of the limit.

    The risk of a false miss is shared among `checks` such decisions (Bonferroni's correction).
    """
    mean = samples[0].mean
    met = bound.admits(mean)

    def is_settled(seeds: int) -> bool:
        grown = [replace(sample, count=max(sample.count, seeds)) for sample in samples]
        half = margin(grown, RISK if met else RISK / checks)
        return bound.admits(mean - half) == bound.admits(mean + half)

    if is_settled(1):
        return Decision(met)
    seeds = bisect_left(range(MAX_SEEDS + 1), True, lo=2, key=is_settled)
    return Decision(None, seeds if seeds <= MAX_SEEDS else math.inf)
