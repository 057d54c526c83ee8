# SPDX-License-Identifier: GPL-2.0-or-later
"""Intervals, and verdicts on replicates. The expected figures are from a table of Student's t."""

import random
from xml.etree.ElementTree import fromstring

import pytest
from scipy.stats import ttest_ind

import nqlab
from nqlab.analysis.intervals import Sample, estimate, margin
from nqlab.analysis.replicates import summarise
from nqlab.report.junit import junit_xml
from nqlab.tests import made_up

MEAN, OPS = "tenants.L.latency_us.mean", "tenants.L.metrics.ops"
BASE = made_up.result()


def results(tenants, first_seed=1, expect=None):
    return [
        BASE.model_copy(
            update={
                "tenants": {"L": tenant},
                "scenario": BASE.scenario | {"seed": seed, "expect": expect or {}},
            }
        )
        for seed, tenant in enumerate(tenants, first_seed)
    ]


def latencies(*means, **options):
    return summarise(results([made_up.tenant(mean=mean) for mean in means], **options))


def with_fields(*fields, **options):
    return results([made_up.tenant().model_copy(update=each) for each in fields], **options)


def check_of(verdict, key=MEAN):
    return next(check for check in reversed(verdict.checks) if check.key == key)


def test_an_interval_is_student_s():
    found = estimate([9, 10, 11])
    assert (found.mean, found.high - 10) == (10, pytest.approx(4.303 / 3**0.5, rel=1e-3))
    assert estimate([0.1] * 3).interval == (0.1, 0.1)
    assert estimate([1, None]).mean is None


def test_the_interval_of_a_difference_is_welch_s():
    a, b = [9, 10, 11], [1, 5, 9, 20, 3]
    low, high = ttest_ind(a, b, equal_var=False).confidence_interval()
    assert margin([Sample.of(a), Sample.of(b)]) == pytest.approx((high - low) / 2)


@pytest.mark.parametrize(
    ("bound", "outcome", "more"),
    [
        ("< 13", "met", None),
        ("< 7", "missed", None),
        ("< 12", "undecided", 1),
        ("> 11", "undecided", 4),  # 2.447 / sqrt(7) < 1 < 2.571 / sqrt(6)
        ("< 10.001", "undecided", None),
        ("== 10", "missed", None),
        ("!= 12", "met", None),
    ],
)
def test_a_bound_on_replicates(bound, outcome, more):
    check = check_of(nqlab.judge(latencies(9, 10, 11, expect={MEAN: bound})))
    assert (check.outcome, check.more_seeds) == (outcome, more)
    assert ("settle it" in check.finding) == (outcome == "undecided")


def test_undecided_is_a_skipped_case_and_no_miss():
    verdict = nqlab.judge(latencies(9, 10, 11, expect={MEAN: ["< 12", "< 13"]}))
    suite = fromstring(junit_xml(verdict, "nqlab.x"))[0]
    assert (verdict.misses, suite.get("failures"), suite.get("skipped")) == ([], "0", "1")
    assert "about 1 more seed would" in suite.find("testcase/skipped").get("message")


def test_a_figure_that_one_seed_lacks():
    key, tenants = "tenants.L.latency_us.p99.9", [made_up.tenant(1000), made_up.tenant(999)]
    run = summarise(results(tenants, expect={key: "< 1s"}))
    (miss,) = nqlab.judge(run).misses
    assert "with seed 2, it takes 1,000 requests" in miss.finding
    assert check_of(nqlab.judge(run, latencies(1000, 1000)), key).outcome == "undecided"


@pytest.mark.parametrize(("shift", "outcome"), [(-50, "met"), (4, "undecided"), (50, "missed")])
def test_a_baseline_with_replicates_on_either_side(shift, outcome):
    before = latencies(99, 100, 101, 100, first_seed=10)
    after = latencies(*(mean + shift for mean in (99, 100, 101)))
    single_before = results([made_up.tenant(mean=100)], 10)[0]
    single_after = results([made_up.tenant(mean=100 + shift)])[0]
    for pair in (after, before), (after, single_before), (single_after, before):
        assert check_of(nqlab.judge(*pair)).outcome == outcome


def test_the_same_seeds_with_the_same_figures_are_met_however_they_spread():
    before = latencies(50, 100, 150)
    assert check_of(nqlab.judge(latencies(50, 100), before)).met
    assert check_of(nqlab.judge(latencies(50, 100, first_seed=4), before)).undecided


def test_one_error_misses_a_baseline_that_has_none():
    run = summarise(with_fields({}, {}, {"errors": 1}))
    assert [check.key for check in nqlab.judge(run, latencies(1000, 1000)).misses] == [
        "tenants.L.errors"
    ]


@pytest.mark.parametrize("seeds", [1, 3])
@pytest.mark.parametrize(
    ("bound", "missed"),
    [(None, [80, 120]), ("> 0", [80]), ("< 999", [120]), (["> 0", "< 999"], [80, 120])],
)
def test_a_metric_is_compared_in_the_direction_of_its_bound(seeds, bound, missed):
    def run(ops):
        fields = [{"metrics": {"ops": ops + n / 10}} for n in range(seeds)]
        each = with_fields(*fields, expect=bound and {OPS: bound})
        return summarise(each) if seeds > 1 else each[0]

    assert [ops for ops in (80, 98, 102, 120) if nqlab.judge(run(ops), run(100)).misses] == missed


def test_many_figures_do_not_make_false_regressions_common():
    """Sixteen independent figures and no tolerance: uncorrected, half would be called worse."""
    draw = random.Random(1)

    def run(first_seed):
        metrics = [{f"m{n}": draw.gauss(100, 10) for n in range(16)} for _ in range(5)]
        return summarise(with_fields(*({"metrics": m} for m in metrics), first_seed=first_seed))

    before, after = [run(1) for _ in range(20)], [run(6) for _ in range(20)]
    pairs = [(after[n], before[(n + shift) % 20]) for n in range(20) for shift in range(5)]
    assert sum(bool(nqlab.judge(*pair, tolerance=0).misses) for pair in pairs) <= 5
