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
from nqlab.scenario.expect import Bound, bounds, leaves

VERDICT_FILE = "verdict.json"

# The exit status of a run that was measured and missed.
MISSED = 1

DEFAULT_TOLERANCE = 5.0
MAX_DIFFERENCES_NAMED = 8

# The maximum is left out: it is one request, which any change to a build may move.
HIGHER_IS_BETTER = "iops", "bytes_per_s"
LOWER_IS_BETTER = "errors", *(f"latency_us.{s}" for s in ("mean", "p50", "p99", "p99.9"))


class Check(BaseModel):
    source: Literal["expect", "baseline"]
    key: str
    wanted: str
    value: float | None
    met: bool
    finding: str
    """By how much it missed, or why there is no figure. For a baseline, also any other change."""

    def __str__(self) -> str:
        found = "has no value" if self.value is None else f"is {figure_text(self.key, self.value)}"
        return f"{self.key} {found}, wanted {self.wanted}" + f": {self.finding}" * bool(
            self.finding
        )


class Verdict(BaseModel):
    format: Literal[1] = 1
    checks: list[Check] = []
    notes: list[str] = []

    @property
    def misses(self) -> list[Check]:
        return [check for check in self.checks if not check.met]

    @property
    def summary(self) -> str:
        total = f"{len(self.checks):,} check{'s' * (len(self.checks) != 1)}"
        return f"{len(self.misses):,} of {total} missed" if self.misses else f"{total} met"


@dataclass(frozen=True)
class Baseline:
    """Held in memory, since the run that it judges may replace its files."""

    name: str
    result: Result
    tolerance: float = DEFAULT_TOLERANCE
    """In per cent of the baseline's figure."""

    def check_usable(self, tenants: Iterable[str]) -> None:
        """Refuse a baseline by which a run of these tenants would pass unjudged."""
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
    gap = abs(value - reference)
    if not reference:
        return figure_text(key, gap)
    share = 100 * gap / abs(reference)
    return f"{figure_text(key, gap)} ({f'{share:,.1f}' if share >= 1 else f'{share:.2g}'}%)"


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
        finding = f"{_distance(key, value, bound.limit)} {side}"
    wanted = f"{bound.comparison} {figure_text(key, bound.limit)}"
    return Check(source="expect", key=key, wanted=wanted, value=value, met=met, finding=finding)


def check_bounds(result: Result, expect: Mapping[str, object]) -> Iterator[Check]:
    """`expect` is as in a scenario."""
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
    ours = result.scenario.get("tenants", {}) if result.power_cut else result.tenants
    for tenant in filter(ours.__contains__, baseline.result.tenants):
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
    if not result.power_cut and (lone := baseline.result.tenants.keys() ^ result.tenants.keys()):
        yield f"Not judged, as only one of the two has them: tenants {', '.join(sorted(lone))}."
    if any(tenant.metrics for tenant in result.tenants.values()):
        yield "Metrics are not compared, as only you know which way is worse; use [expect]."


def judge(result: Result, baseline: Baseline | None = None) -> Verdict:
    expect = result.scenario.get("expect", {})
    if not isinstance(expect, dict):
        raise InputError(f"not a result that we can read: scenario.expect is {expect!r}")
    verdict = Verdict(checks=list(check_bounds(result, expect)))
    if baseline:
        verdict.checks += check_baseline(result, baseline)
        verdict.notes += _baseline_notes(result, baseline)
    return verdict


def load_verdict(folder: Path, result: Result) -> Verdict:
    """As the run was judged, since its baseline may be gone."""
    file = folder / VERDICT_FILE
    return read_model(Verdict, file) if file.exists() else judge(result)
