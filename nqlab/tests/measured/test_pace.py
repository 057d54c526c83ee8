# SPDX-License-Identifier: GPL-2.0-or-later
"""Whether the host's CPU set the pace of a run."""

import pytest

from nqlab.measured.pace import is_host_bound
from nqlab.tests.measured.made_up_runs import row, run


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([row()], False),
        ([row(cpu_percent=89)], False),
        ([row(cpu_percent=5), row(cpu_percent=90)], True),
        ([row(jobs=4, cpu_percent=25)], False),
        ([row(jobs=4, cpu_percent=25, cpus=(3,))], True),
        ([row(jobs=8, cpu_percent=45)], True),
        ([row(jobs=4, cpu_percent=45), row(jobs=4, cpu_percent=45)], True),
    ],
)
def test_busy_cpus_of_four(rows, expected):
    assert is_host_bound(run(*rows), [], 4) == expected


def polling(jobs, iops, **fields):
    return run(row(jobs=jobs, iops=iops, cpu_percent=100), **{"engine": "spdk"} | fields)


def test_a_polling_job_is_at_its_limit_if_more_jobs_get_more():
    runs = [polling(1, 500), polling(2, 1000), polling(3, 1100), polling(1, 100)]
    assert [is_host_bound(each, runs, 4) for each in runs] == [True, False, False, False]


def test_only_runs_of_one_kind_are_compared():
    runs = [polling(1, 500), polling(2, 1000, drives=2)]
    assert not is_host_bound(runs[0], runs, 4)


def test_polling_threads_that_outnumber_the_cpus():
    kernel = polling(3, 1000, engine="io_uring", engine_options=("sqthread_poll",))
    assert [is_host_bound(kernel, [kernel], cpus) for cpus in (5, 6)] == [True, False]
