# SPDX-License-Identifier: GPL-2.0-or-later
"""Judge replicates by [expect] and against a baseline: a check is met, missed or undecided."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from nqlab.analysis.figures import figure_text
from nqlab.analysis.intervals import Decision, Sample, all_met, decide
from nqlab.analysis.replicates import as_replicates
from nqlab.analysis.verdict import (
    Baseline,
    Check,
    Verdict,
    baseline_bounds,
    baseline_notes,
    change_finding,
    compared_keys,
    expected_bounds,
    miss_finding,
    wanted_text,
)
from nqlab.result import Result
from nqlab.result.replicates import Estimate, Replicates
from nqlab.scenario.expect import Bound, is_metric

ABSENT = Estimate(mean=None, low=None, high=None, values=[], missing="no replicate has it")


def _is_exact(key: str, bound: Bound) -> bool:
    """Return whether `bound` applies to each replicate, and not to the mean.

    No interval could meet "==". And one error is enough to show that the mean is above 0.
    """
    allows_none = bound == Bound("<=", 0) and not is_metric(key)
    return allows_none or bound.comparison in ("==", "!=")


def _decided(check: Check, decision: Decision, count: int) -> Check:
    """Record `decision` in `check`. `count` is the number of seeds that its advice adds to."""
    check.met, check.undecided = bool(decision.met), decision.met is None
    if check.undecided:
        check.more_seeds = decision.more_seeds(count)
        check.finding = "; ".join(filter(None, [check.finding, decision.advice(count)]))
    return check


def _check(key: str, found: Estimate, bounds: list[Bound], is_baseline: bool = False) -> Check:
    """Return a check that is missed, with the reason if there is no figure."""
    return Check(
        source="baseline" if is_baseline else "expect",
        key=key,
        wanted=wanted_text(key, bounds),
        value=found.mean,
        interval=found.interval,
        met=False,
        finding=found.missing,
    )


def check_bound(key: str, bound: Bound, found: Estimate, seeds: list[int]) -> Check:
    """Check a figure's mean over `seeds` against a bound of [expect]."""
    check = _check(key, found, [bound])
    if found.mean is None:
        return check
    if _is_exact(key, bound):
        pairs = zip(seeds, found.known, strict=True)
        misses = [(seed, value) for seed, value in pairs if not bound.admits(value)]
        check.met = not misses
        if misses:
            check.finding = f"seed {misses[0][0]} gives {figure_text(key, misses[0][1])}"
        return check
    check.finding = "" if bound.admits(found.mean) else miss_finding(key, found.mean, bound)
    return _decided(check, decide(bound, [Sample.of(found.known)]), len(seeds))


def paired_samples(first: Estimate, second: Estimate) -> tuple[Sample, Sample]:
    """Return two figures' samples. A single run is taken to vary as the other's replicates do."""
    a, b = Sample.of(first.known), Sample.of(second.known)
    return (
        replace(a, deviation=b.deviation) if a.count == 1 else a,
        replace(b, deviation=a.deviation) if b.count == 1 else b,
    )


def _is_unchanged(run: Replicates, baseline: Replicates, keys: list[str]) -> bool:
    """Return whether the run's seeds are all among the baseline's, and gave the same figures."""

    def by_seed(side: Replicates) -> set[tuple[float | None, ...]]:
        columns = (side.figures.get(key, ABSENT).values for key in keys)
        return set(zip(side.seeds, *columns, strict=False))

    ours, theirs = by_seed(run), by_seed(baseline)
    return bool(ours) and ours <= theirs


def _check_changes(run: Replicates, baseline: Replicates, tolerance: float) -> Iterator[Check]:
    """Check the figures that every replicate of the baseline has, of the tenants of both sides."""
    tenants = run.scenario.get("tenants", {}) if run.power_cut else run.tenants
    limits = {}
    for tenant in filter(tenants.__contains__, baseline.tenants):
        own = (k for k in baseline.figures if k.startswith(f"tenants.{tenant}.") and is_metric(k))
        for key in compared_keys(tenant, own):
            if (before := baseline.figures.get(key, ABSENT).mean) is not None:
                limits[key] = baseline_bounds(key, before, tolerance, run.scenario)
    checks, is_unchanged = sum(map(len, limits.values())), _is_unchanged(run, baseline, [*limits])
    fewer = min(len(run.seeds), len(baseline.seeds))

    for key, bounds in limits.items():
        found = run.figures.get(key, ABSENT)
        check = _check(key, found, bounds, is_baseline=True)
        if found.mean is None:
            # A percentile that has barely enough requests comes and goes with the seed.
            check.undecided = bool(found.known)
            yield check
            continue
        now, then = paired_samples(found, baseline.figures[key])
        check.finding = change_finding(key, now.mean, then.mean, bounds)
        decision = all_met(
            Decision(bound.admits(now.mean))
            if _is_exact(key, bound)
            else decide(
                bound, [now, then.scaled(bound.limit / then.mean if then.mean else 1)], checks
            )
            for bound in bounds
        )
        _decided(check, Decision(True) if is_unchanged else decision, fewer)
        if check.more_seeds:
            check.finding += f" ({fewer + check.more_seeds:,} on each side)"
        yield check


def _seeds_text(count: int) -> str:
    return "1 seed" if count == 1 else f"{count:,} seeds"


@dataclass(frozen=True)
class ReplicatedBaseline(Baseline):
    """A baseline that is compared by confidence intervals. `result` is only its outline."""

    replicates: Replicates = field(kw_only=True)

    @classmethod
    def of(cls, name: str, run: Result | Replicates, tolerance: float) -> "ReplicatedBaseline":
        replicates = as_replicates(run)
        return cls(name, replicates.outline, tolerance, replicates=replicates)

    @property
    def tenants(self) -> Iterable[str]:
        return self.replicates.tenants

    def compare(self, result: Result | Replicates) -> Verdict:
        run = as_replicates(result)
        counts = len(run.seeds), len(self.replicates.seeds)
        note = f"This run has {_seeds_text(counts[0])}, and the baseline {_seeds_text(counts[1])}."
        if 1 in counts:
            note += " The single run is taken to vary with the seed as the replicates do."
        return Verdict(
            checks=list(_check_changes(run, self.replicates, self.tolerance)),
            notes=[*baseline_notes(run.outline, run.tenants, self), note],
        )


def judge_replicates(run: Replicates, baseline: Baseline | None = None) -> Verdict:
    """Check replicates against their scenario's [expect] and, if one is given, a baseline."""
    checks = [
        check_bound(key, bound, run.figures.get(key, ABSENT), run.seeds)
        for key, bound in expected_bounds(run.scenario.get("expect", {}))
    ]
    if not baseline:
        return Verdict(checks=checks)
    if not isinstance(baseline, ReplicatedBaseline):
        baseline = ReplicatedBaseline.of(baseline.name, baseline.result, baseline.tolerance)
    compared = baseline.compare(run)
    return Verdict(checks=checks + compared.checks, notes=compared.notes)


def baseline_of(name: str, run: Result | Replicates, tolerance: float) -> Baseline:
    """Return the kind of baseline that suits a single result, or replicates."""
    if isinstance(run, Replicates):
        return ReplicatedBaseline.of(name, run, tolerance)
    return Baseline(name, run, tolerance)
