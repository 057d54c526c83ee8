# SPDX-License-Identifier: GPL-2.0-or-later
"""The points of the charts over time, and the ticks and labels of axes."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nqlab.report.axes import MAX_TICKS, log_axis, wrapped
from nqlab.report.series import Line, tenant_charts
from nqlab.result.timeline import TenantSeries, Timeline
from nqlab.tests.made_up import tenant


def drawn(counts, latency_us):
    """Return the times and IOPS that are drawn for these counts in intervals of 1 ms."""
    latencies = [latency_us if count else None for count in counts]
    series = TenantSeries(
        ios=counts, bytes=counts, mean_us=latencies, max_us=latencies, histogram=[]
    )
    edges = [n * 10**6 for n in range(len(counts) + 1)]
    timeline = Timeline(edges_ns=edges, warmup_ns=0, tenants={"L": series}, queues=[])
    (trace,) = tenant_charts([Line("L", tenant(), timeline, "L")])[-1].figure["data"]
    return dict(zip(trace["x"], trace["y"], strict=True))


@pytest.mark.parametrize(
    ("period", "latency_us"),
    [
        ([0, 0, 0, 0, 3, 0, 1], 7000),  # four threads behind a full queue
        ([0] * 8 + [32], 9000),  # one deep queue that completes all at once
        ([0] * 16 + [1], 80),  # a paced thread
    ],
)
def test_a_steady_slow_tenant_has_a_level_line(period, latency_us):
    rates = list(drawn((period * 30)[:200], latency_us).values())
    assert len(rates) >= 10
    assert rates == [pytest.approx(1000 * sum(period) / len(period), rel=0.01)] * len(rates)


def test_a_tenant_that_is_starved_halfway_has_two_levels():
    rates = drawn([100] * 100 + ([0] * 9 + [4]) * 10, 10_000)
    assert {rate for time, rate in rates.items() if time < 100} == {100_000}
    assert {rate for time, rate in rates.items() if time > 110} == {400}


def test_pauses_are_not_smoothed_away():
    assert list(drawn([500, 500, 0, 0, 0] * 8, 80).values()) == [500_000, 500_000, 0, 0, 0] * 8
    rates = drawn([1] * 50 + [0] * 50 + [1] * 50 + [0] * 50, 80)
    assert all(rate == (0 if time // 50 % 2 else 1000) for time, rate in rates.items())
    assert max(rates) == 199.5


@given(st.lists(st.integers(0, 3) | st.integers(0, 200), min_size=1).filter(any))
def test_every_request_is_drawn_once(counts):
    start, total = 0, 0
    for middle, rate in drawn(counts, 1500).items():
        assert middle > start
        total += rate * 2 * (middle - start) / 1000
        start += 2 * (middle - start)
    assert total == pytest.approx(sum(counts), abs=0.01)


@given(st.lists(st.none() | st.just(0) | st.floats(1e-9, 1e15)))
def test_a_logarithmic_axis_has_labels_and_holds_its_values(values):
    axis = log_axis("", values)
    low, high = (10**power for power in axis["range"])
    assert 2 <= len(set(axis["ticktext"])) <= MAX_TICKS
    assert all(low < value < high for value in (*axis["tickvals"], *filter(None, values)))


def test_a_label_is_wrapped_between_words():
    assert wrapped("stack=vanilla,T=32 reads", 14) == "stack=vanilla,\nT=32 reads"


@given(st.text().filter(lambda text: "\n" not in text))
def test_wrapping_loses_nothing(label):
    lines = wrapped(label, 5).split("\n")
    assert ("".join(lines), max(map(len, lines)) <= 5) == (label, True)
