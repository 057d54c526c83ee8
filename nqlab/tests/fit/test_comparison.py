# SPDX-License-Identifier: GPL-2.0-or-later
"""When a row is met, and the summary of rows."""

import pytest

from nqlab.fit.comparison import Summary, compare, failed, summarise
from nqlab.tests import made_up
from nqlab.tests.measured.made_up_runs import row, run


def compared(iops, p99, real_p99=200):
    """Compare with a row of 10,000 IOPS."""
    tenant = made_up.tenant(ios=iops)
    tenant.latency_us.p99 = p99
    (comparison,) = compare(run(row(p99_us=real_p99)), made_up.result(row0=tenant))
    return comparison


@pytest.mark.parametrize(
    ("iops", "p99", "verdicts"),
    [
        (8500, 300, (True, True, True)),
        (11_500, 134, (True, True, True)),
        (8499, 200, (False, True, False)),
        (11_501, 200, (False, True, False)),
        (10_000, 301, (True, False, False)),
        (10_000, 133, (True, False, False)),
        (0, None, (False, False, False)),
    ],
)
def test_the_bounds(iops, p99, verdicts):
    each = compared(iops, p99)
    assert (each.iops_met, each.p99_met, each.met) == verdicts


def test_each_row_has_its_own_tenant():
    result = made_up.result(row1=made_up.tenant(5000, mean=300), row0=made_up.tenant(20_000))
    first, second = compare(run(row(), row()), result)
    assert (first.iops.ratio, second.iops.ratio) == (2, 0.5)
    assert (second.mean_us.ratio, second.p50_us.modelled, second.p99_us.ratio) == (3, 300, 3)


def test_a_summary_judges_on_iops_without_a_real_p99_and_counts_a_failure_as_a_miss():
    rows = [compared(10_100, 9999, None), compared(10_500, 999), compared(5000, 200)]
    assert summarise(rows) == Summary(3, 1, 2, 2, 1, pytest.approx(0.05))
    assert summarise(rows + failed(run(row(), row()), "hung")) == Summary(5, 1, 2, 4, 1, 0.5)
