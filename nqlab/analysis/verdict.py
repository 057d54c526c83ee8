# SPDX-License-Identifier: GPL-2.0-or-later
"""Judge a result by its scenario's [expect], and against a baseline."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from nqlab.analysis.differences import build_differences, scenario_differences
from nqlab.analysis.figures import check_key, figure, figure_text, why_missing
from nqlab.base.errors import InputError
from nqlab.base.text import printable
from nqlab.result import Result, load_result, read_model
from nqlab.scenario import Scenario
from nqlab.scenario.expect import METRICS, Bound, bounds, is_metric, leaves, split_key

VERDICT_FILE = "verdict.json"

# The exit status of a run that completed but failed a check.
MISSED = 1

DEFAULT_TOLERANCE = 5.0
MAX_DIFFERENCES_NAMED = 8

# The figures compared with a baseline. The maximum latency is left out: it depends on a single
# request, so any change to the build may move it.
HIGHER_IS_BETTER = "iops", "bytes_per_s"
LOWER_IS_BETTER = "errors", *(f"latency_us.{s}" for s in ("mean", "p50", "p99", "p99.9"))


class Check(BaseModel):
    """The outcome of comparing one figure with one bound."""

    source: Literal["expect", "baseline"]
    key: str
    wanted: str
    value: float | None
    met: bool
    finding: str
    """The size of the miss, or why there is no figure. For a baseline, any change from it."""

    interval: tuple[float, float] | None = Field(None, exclude_if=lambda given: not given)
    """The confidence interval of `value`, if that is a mean over replicates."""
    undecided: bool = Field(False, exclude_if=lambda undecided: not undecided)
    """Whether the replicates show neither that it is met nor that it is missed."""
    more_seeds: int | None = Field(None, exclude_if=lambda more: more is None)
    """About how many more seeds would settle an undecided check, if an allowed number would."""

    @property
    def outcome(self) -> Literal["met", "missed", "undecided"]:
        return "met" if self.met else "undecided" if self.undecided else "missed"

    @property
    def label(self) -> str:
        """The outcome as it is shown, so that a miss stands out."""
        return "MISSED" if self.outcome == "missed" else self.outcome

    @property
    def value_text(self) -> str:
        text = figure_text(self.key, self.value)
        if self.interval and (half := (self.interval[1] - self.interval[0]) / 2):
            return f"{text} ± {figure_text(self.key, half)}"
        return text

    def __str__(self) -> str:
        found = "has no value" if self.value is None else f"is {self.value_text}"
        finding = f": {self.finding}" if self.finding else ""
        return f"{self.key} {found}, wanted {self.wanted}{finding}"


class Verdict(BaseModel):
    """All the checks of a run, as stored in verdict.json."""

    format: Literal[1] = 1
    checks: list[Check] = []
    notes: list[str] = []

    @property
    def misses(self) -> list[Check]:
        return [check for check in self.checks if check.outcome == "missed"]

    @property
    def undecided(self) -> list[Check]:
        return [check for check in self.checks if check.undecided]

    @property
    def summary(self) -> str:
        total = "1 check" if len(self.checks) == 1 else f"{len(self.checks):,} checks"
        if self.undecided:
            missed = f"{len(self.misses):,} missed and " if self.misses else ""
            return f"{missed}{len(self.undecided):,} undecided of {total}"
        return f"{len(self.misses):,} of {total} missed" if self.misses else f"{total} met"


@dataclass(frozen=True)
class Baseline:
    """An earlier result to compare a run with.

    It is held in memory because the new run may overwrite its files.
    """

    name: str
    result: Result
    tolerance: float = DEFAULT_TOLERANCE
    """How much worse a figure may be, as a percentage of the baseline's."""

    @property
    def tenants(self) -> Iterable[str]:
        return self.result.tenants

    def compare(self, result: Result) -> Verdict:
        """Return the checks of `result` against this baseline, and the notes on them."""
        notes = baseline_notes(result, result.tenants, self)
        return Verdict(checks=list(check_baseline(result, self)), notes=list(notes))

    def check_usable(self, tenants: Iterable[str]) -> None:
        """Raise InputError if the tolerance is invalid or no figure of `tenants` is comparable."""
        if not 0 <= self.tolerance < math.inf:
            raise InputError(f"the tolerance must be a percentage, 0 or more; got {self.tolerance}")
        if self.result.power_cut:
            raise InputError(f"the baseline {self.name} ended in a power cut, and has no figures")
        if set(self.tenants).isdisjoint(tenants):
            raise InputError(
                f"the baseline {self.name} has none of this scenario's tenants; "
                f"it has {', '.join(self.tenants) or 'none at all'}"
            )


def load_baseline(path: Path, scenario: Scenario, tolerance: float | None = None) -> Baseline:
    try:
        result = load_result(path)
    except InputError as error:
        raise InputError(f"--baseline: {error}") from None
    tolerance = DEFAULT_TOLERANCE if tolerance is None else tolerance
    baseline = Baseline(printable(str(path)), result, tolerance)
    baseline.check_usable(scenario.tenants)
    return baseline


def _distance(key: str, value: float, reference: float) -> str:
    """Format the gap from `reference`, also as a percentage unless `reference` is 0."""
    gap = abs(value - reference)
    if not reference:
        return figure_text(key, gap)
    share = 100 * gap / abs(reference)
    return f"{figure_text(key, gap)} ({f'{share:,.1f}' if share >= 1 else f'{share:.2g}'}%)"


def _in_flight_note(result: Result, key: str) -> str:
    """Return a remark if `key` is a tenant's maximum latency, and no completed request's."""
    group, member, name = split_key(key)
    if (group, name) == ("tenants", "latency_us.max") and result.tenants[member].max_is_in_flight:
        return ", by a request that was still in flight"
    return ""


def wanted_text(key: str, limits: Iterable[Bound]) -> str:
    return " and ".join(f"{bound.comparison} {figure_text(key, bound.limit)}" for bound in limits)


def miss_finding(key: str, value: float, bound: Bound) -> str:
    """Say by how much `value` misses `bound`."""
    if value == bound.limit:
        return "exactly at the limit"
    return f"{_distance(key, value, bound.limit)} {'over' if value > bound.limit else 'under'}"


def _check_bound(result: Result, key: str, bound: Bound) -> Check:
    value = figure(result, key)
    met = value is not None and bound.admits(value)
    if value is None:
        finding = why_missing(result, key)
    elif met:
        finding = ""
    else:
        remark = _in_flight_note(result, key) if value != bound.limit else ""
        finding = miss_finding(key, value, bound) + remark
    wanted = wanted_text(key, [bound])
    return Check(source="expect", key=key, wanted=wanted, value=value, met=met, finding=finding)


def expected_bounds(expect: object) -> Iterator[tuple[str, Bound]]:
    """Yield each key of a scenario's [expect] table with each of its bounds."""
    if not isinstance(expect, Mapping):
        raise InputError(f"not a result that we can read: scenario.expect is {expect!r}")
    for key, given in leaves(expect):
        check_key(key)
        try:
            parsed = bounds(key, given)
        except ValueError as problem:
            raise InputError(f"{key}: {problem}") from None
        yield from ((key, bound) for bound in parsed)


def check_bounds(result: Result, expect: Mapping[str, object]) -> Iterator[Check]:
    """Check `result` against each bound in `expect`, a scenario's [expect] table."""
    return (_check_bound(result, key, bound) for key, bound in expected_bounds(expect))


def compared_keys(tenant: str, metric_keys: Iterable[str]) -> list[str]:
    """Return the keys of a tenant's figures that are compared with a baseline."""
    names = *HIGHER_IS_BETTER, *LOWER_IS_BETTER
    return [*(f"tenants.{tenant}.{name}" for name in names), *metric_keys]


def baseline_bounds(
    key: str, before: float, tolerance: float, scenario: Mapping[str, Any]
) -> list[Bound]:
    """Return the bounds within which a figure is no worse than the baseline's, `before`.

    A metric may not move either way, unless the scenario's [expect] bounds it on one side only.
    That side is then the worse one.
    """
    slack = abs(before) * tolerance / 100
    floor, ceiling = Bound(">=", before - slack), Bound("<=", before + slack)
    if not is_metric(key):
        return [Bound(">=", max(floor.limit, 0)) if key.endswith(HIGHER_IS_BETTER) else ceiling]
    expected = expected_bounds(scenario.get("expect", {}))
    sides = {bound.comparison[0] for bounded, bound in expected if bounded == key}
    return [floor] if sides == {">"} else [ceiling] if sides == {"<"} else [floor, ceiling]


def change_finding(key: str, value: float, before: float, limits: list[Bound]) -> str:
    """Say how `value` differs from the baseline's, given its `baseline_bounds`."""
    if value == before:
        return "as in the baseline"
    if len(limits) > 1:
        change = "higher" if value > before else "lower"
    else:
        change = "better" if (value > before) == (limits[0].comparison == ">=") else "worse"
    return (
        f"{_distance(key, value, before)} {change} than the baseline's {figure_text(key, before)}"
    )


def _check_change(result: Result, key: str, before: float, tolerance: float) -> Check:
    limits, value = baseline_bounds(key, before, tolerance, result.scenario), figure(result, key)
    return Check(
        source="baseline",
        key=key,
        wanted=wanted_text(key, limits),
        value=value,
        met=value is not None and all(bound.admits(value) for bound in limits),
        finding=why_missing(result, key)
        if value is None
        else change_finding(key, value, before, limits),
    )


def check_baseline(result: Result, baseline: Baseline) -> Iterator[Check]:
    """Check the figures of each tenant that is in both `result` and the baseline."""
    tenants = result.scenario.get("tenants", {}) if result.power_cut else result.tenants
    for tenant in filter(tenants.__contains__, baseline.result.tenants):
        metrics = filter(None, baseline.result.tenants[tenant].metrics)
        for key in compared_keys(tenant, (f"tenants.{tenant}.{METRICS}{m}" for m in metrics)):
            if (before := figure(baseline.result, key)) is not None:
                yield _check_change(result, key, before, baseline.tolerance)


def baseline_notes(result: Result, tenants: Iterable[str], baseline: Baseline) -> Iterator[str]:
    """Yield sentences on how a run, which has `tenants`, and its baseline differ."""
    pair = baseline.result, result
    yield f"The baseline is {baseline.name}, and a figure may be {baseline.tolerance:g}% worse."
    if changes := [f"{k} was {a}, is {b}" for k, (a, b) in scenario_differences(pair).items()]:
        if (more := len(changes) - MAX_DIFFERENCES_NAMED) > 0:
            changes[MAX_DIFFERENCES_NAMED:] = [f"and {more:,} more"]
        yield f"The scenarios differ: {'; '.join(changes)}."
    if parts := build_differences(pair):
        yield f"The builds differ: {', '.join(parts)}."
    if not result.power_cut and (names := set(baseline.tenants) ^ set(tenants)):
        yield f"Not judged, as only one of the two has them: tenants {', '.join(sorted(names))}."


def judge(result: Result, baseline: Baseline | None = None) -> Verdict:
    """Check `result` against its scenario's [expect] and, if one is given, a baseline."""
    checks = list(check_bounds(result, result.scenario.get("expect", {})))
    compared = baseline.compare(result) if baseline else Verdict()
    return Verdict(checks=checks + compared.checks, notes=compared.notes)


def load_verdict(folder: Path, result: Result) -> Verdict:
    """Load a run's verdict.json, or judge `result` again if there is none.

    The stored verdict is preferred because the baseline that it used may no longer exist.
    """
    file = folder / VERDICT_FILE
    return read_model(Verdict, file) if file.exists() else judge(result)
