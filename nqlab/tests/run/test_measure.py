# SPDX-License-Identifier: GPL-2.0-or-later
"""The figures that are made from fio's report and a guest's samples."""

import pytest

from nqlab.base.errors import GuestError
from nqlab.result import CPU_USES
from nqlab.run.measure import command_metrics, cpu_time, fio_report, jain, latency
from nqlab.run.samples import MeterSamples, TenantSamples, Totals
from nqlab.run.time_series import spans


def test_samples_are_thinned_to_the_last_interval():
    times = [0, 10, 20, 30, 40, 60, 80, 83]
    assert [(times[a], times[b]) for a, b in spans(times, 0)] == [
        *((0, 20), (20, 40), (40, 60), (60, 83))
    ]


@pytest.mark.parametrize(
    ("times", "edges"),
    [
        ([0, 10, 20, 30, 47], [10, 20, 30, 47]),  # the run ended just after a doubling
        ([0, 10, 20, 30, 30], [10, 20, 30]),
        ([0, 10, 20, 30, 29], [10, 20, 29]),
        ([0, 7], [7]),
    ],
)
def test_the_end_may_fall_anywhere_among_the_samples(times, edges):
    assert [times[b] for _, b in spans(times, 0)] == edges


@pytest.mark.parametrize(
    ("output", "metrics"),
    [
        ('x\n{"a": 1, "b": "text", "c": NaN}\n\n', {"a": 1}),
        ('{"a": 1}\nbye', {}),
        ("[1]", {}),
        ("", {}),
    ],
)
def test_metrics(output, metrics):
    assert command_metrics(output) == metrics


def test_the_meters_samples_come_before_the_conductors():
    last = TenantSamples([20], {"A": [Totals(5, 6, 7, 8)]}, 20, {})
    gauges = [{"ns": 0, "tenants": [[1, 2, 3, 4]]}, {}]
    run = last.preceded_by(MeterSamples({}, {}, gauges))
    assert (run.times, run.totals) == ([0, 20], {"A": [(1, 2, 3, 4), (5, 6, 7, 8)]})
    assert last.preceded_by(MeterSamples({}, {}, [{}])) == last
    with pytest.raises(GuestError, match="lack a tenant"):
        last.preceded_by(MeterSamples({}, {}, [{"ns": 0, "tenants": []}]))


def test_cpu_time_is_that_of_the_window():
    def sample(*times):
        keys = [use.replace("_", "-") for use in CPU_USES]
        return {"/vtime": {"accounts": [dict.fromkeys(keys, ns) for ns in times]}}

    meter = MeterSamples(sample(10, 20), sample(11, 25, 7), [])
    assert [cpu_time(meter, account) for account in range(4)] == [
        *(dict.fromkeys(CPU_USES, ns) for ns in (1, 5, 7)),
        None,
    ]


def test_fairness():
    assert [jain(shares) for shares in ([5, 5], [1, 3], [0, 0, 0, 8], [0])] == [1, 0.8, 0.25, None]


def test_a_percentile_needs_samples():
    percentiles = {"50.000000": 1500, "99.000000": 2100, "99.900000": 2100}
    stats = {"min": 1000, "max": 2000, "mean": 1400.4, "percentile": percentiles}
    assert [list(latency(stats | {"N": n}).model_dump().values()) for n in (0, 99, 100, 1000)] == [
        [None, None, None, None, None],
        [1.4, 1.5, None, None, 2.0],
        [1.4, 1.5, 2.0, None, 2.0],
        [1.4, 1.5, 2.0, 2.0, 2.0],
    ]


def test_notes_before_the_report():
    assert fio_report('note: {odd}\n{\n"jobs": []}\n') == {"jobs": []}
