# SPDX-License-Identifier: GPL-2.0-or-later
"""Judge a result by its scenario's [expect], and against a baseline."""

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from nqlab.analysis.differences import build_differences, scenario_differences
from nqlab.analysis.figures import check_key, figure, figure_text, why_missing
from nqlab.base.errors import InputError
from nqlab.base.text import printable
from nqlab.result import Result, load_result, read_model
from nqlab.scenario import Scenario
from nqlab.scenario.expect import Bound, bounds, leaves, split_key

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

    def __str__(self) -> str:
        found = "has no value" if self.value is None else f"is {figure_text(self.key, self.value)}"
        finding = f": {self.finding}" if self.finding else ""
        return f"{self.key} {found}, wanted {self.wanted}{finding}"


class Verdict(BaseModel):
    """All the checks of a run, as stored in verdict.json."""

    format: Literal[1] = 1
    checks: list[Check] = []
    notes: list[str] = []

    @property
    def misses(self) -> list[Check]:
        return [check for check in self.checks if not check.met]

    @property
    def summary(self) -> str:
        total = "1 check" if len(self.checks) == 1 else f"{len(self.checks):,} checks"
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

    def check_usable(self, tenants: Iterable[str]) -> None:
        """Raise InputError if the tolerance is invalid or no figure of `tenants` is comparable."""
        if not 0 <= self.tolerance < math.inf:
            raise InputError(f"the tolerance must be a percentage, 0 or more; got {self.tolerance}")
        if self.result.power_cut:
            raise InputError(f"the baseline {self.name} ended in a power cut, and has no figures")
        if self.result.tenants.keys().isdisjoint(tenants):
            raise InputError(
                f"the baseline {self.name} has none of this scenario's tenants; "
                f"it has {', '.join(self.result.tenants) or 'none at all'}"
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


def _check_bound(result: Result, key: str, bound: Bound) -> Check:
    value = figure(result, key)
    met = value is not None and bound.admits(value)
    if value is None:
        finding = why_missing(result, key)
    elif met:
        finding = ""
    elif value == bound.limit:
        finding = "exactly at the limit"
    else:
        side = "over" if value > bound.limit else "under"
        finding = f"{_distance(key, value, bound.limit)} {side}{_in_flight_note(result, key)}"
    wanted = f"{bound.comparison} {figure_text(key, bound.limit)}"
    return Check(source="expect", key=key, wanted=wanted, value=value, met=met, finding=finding)


def check_bounds(result: Result, expect: Mapping[str, object]) -> Iterator[Check]:
    """Check `result` against each bound in `expect`, a scenario's [expect] table."""
    for key, given in leaves(expect):
        check_key(key)
        try:
            parsed = bounds(key, given)
        except ValueError as problem:
            raise InputError(f"{key}: {problem}") from None
        yield from (_check_bound(result, key, bound) for bound in parsed)


def _check_change(result: Result, key: str, before: float, tolerance: float) -> Check:
    higher_is_better = key.endswith(HIGHER_IS_BETTER)
    slack = before * tolerance / 100
    bound = Bound(">=", max(before - slack, 0)) if higher_is_better else Bound("<=", before + slack)
    check = _check_bound(result, key, bound).model_copy(update={"source": "baseline"})
    if check.value == before:
        check.finding = "as in the baseline"
    elif check.value is not None:
        change = "better" if (check.value > before) == higher_is_better else "worse"
        check.finding = (
            f"{_distance(key, check.value, before)} {change} than "
            f"the baseline's {figure_text(key, before)}"
        )
    return check


def check_baseline(result: Result, baseline: Baseline) -> Iterator[Check]:
    """Check the figures of each tenant that is in both `result` and the baseline."""
    tenants = result.scenario.get("tenants", {}) if result.power_cut else result.tenants
    for tenant in filter(tenants.__contains__, baseline.result.tenants):
        for name in *HIGHER_IS_BETTER, *LOWER_IS_BETTER:
            key = f"tenants.{tenant}.{name}"
            if (before := figure(baseline.result, key)) is not None:
                yield _check_change(result, key, before, baseline.tolerance)


def _baseline_notes(result: Result, baseline: Baseline) -> Iterator[str]:
    pair = baseline.result, result
    yield f"The baseline is {baseline.name}, and a figure may be {baseline.tolerance:g}% worse."
    if changes := [f"{k} was {a}, is {b}" for k, (a, b) in scenario_differences(pair).items()]:
        if (more := len(changes) - MAX_DIFFERENCES_NAMED) > 0:
            changes[MAX_DIFFERENCES_NAMED:] = [f"and {more:,} more"]
        yield f"The scenarios differ: {'; '.join(changes)}."
    if parts := build_differences(pair):
        yield f"The builds differ: {', '.join(parts)}."
    if not result.power_cut and (names := baseline.result.tenants.keys() ^ result.tenants.keys()):
        yield f"Not judged, as only one of the two has them: tenants {', '.join(sorted(names))}."
    if any(tenant.metrics for tenant in result.tenants.values()):
        yield "Metrics are not compared, as only you know which way is worse; use [expect]."


def judge(result: Result, baseline: Baseline | None = None) -> Verdict:
    """Check `result` against its scenario's [expect] and, if one is given, a baseline."""
    expect = result.scenario.get("expect", {})
    if not isinstance(expect, dict):
        raise InputError(f"not a result that we can read: scenario.expect is {expect!r}")
    verdict = Verdict(checks=list(check_bounds(result, expect)))
    if baseline:
        verdict.checks += check_baseline(result, baseline)
        verdict.notes += _baseline_notes(result, baseline)
    return verdict


def load_verdict(folder: Path, result: Result) -> Verdict:
    """Load a run's verdict.json, or judge `result` again if there is none.

    The stored verdict is preferred because the baseline that it used may no longer exist.
    """
    file = folder / VERDICT_FILE
    return read_model(Verdict, file) if file.exists() else judge(result)
