# SPDX-License-Identifier: GPL-2.0-or-later
"""The names that nqlab itself exports. An Avocado test runs the manual's example."""

import re
import subprocess
import sys

import pytest

import nqlab
from nqlab.base.paths import PROJECT
from nqlab.tests import made_up

MEAN = "tenants.L.latency_us.mean"


def test_the_manual_describes_exactly_the_exported_names():
    described = re.findall(r"(?m)^\| `(\w+)", (PROJECT / "docs/python.md").read_text())
    assert sorted(described) == sorted(nqlab.__all__)
    assert all(callable(getattr(nqlab, name)) for name in described)


def test_help_imports_neither_the_interface_nor_a_command():
    program = "import sys, nqlab.cli; nqlab.cli.app(['--help'], standalone_mode=False)"
    program += "; print(*sorted(name for name in sys.modules if name.startswith('nqlab')))"
    shown = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert shown.splitlines()[-1] == "nqlab nqlab.cli nqlab.renamed"


def test_a_comparison_divides_the_second_result_by_the_first():
    first = made_up.result("stack=vanilla", L=made_up.tenant(2000, mean=800), T=made_up.tenant())
    second = made_up.result(L=made_up.tenant(500, mean=200))
    second.build.kernel = "c" * 64
    comparison = nqlab.compare_results(first, second)
    assert comparison.ratios[MEAN] == comparison.ratios["tenants.L.iops"] == 0.25
    assert "tenants.L.latency_us.p99.9" not in comparison.ratios  # too few requests in `second`
    assert "tenants.T.iops" not in comparison.ratios
    assert comparison.scenario == {"stack": ["vanilla", "daredevil"]}
    assert comparison.build == ["kernel"]


def test_a_figure_of_zero_has_no_ratio():
    idle = made_up.result(L=made_up.tenant(0))
    assert "tenants.L.iops" not in nqlab.compare_results(idle, made_up.result()).ratios


def test_judging_takes_bounds_and_a_result_as_the_baseline():
    before = made_up.result(L=made_up.tenant(mean=1000))
    after = made_up.result(f"expect.{MEAN}=< 1ms", L=made_up.tenant(mean=1100))

    def missed(*arguments):
        return [
            check.source for check in nqlab.judge(after, *arguments).misses if check.key == MEAN
        ]

    assert missed() == ["expect"]
    assert missed(before) == ["expect", "baseline"]
    assert missed(before, 11) == ["expect"]


def test_a_baseline_with_no_tenant_in_common_is_refused():
    with pytest.raises(nqlab.InputError, match="has none of this scenario's tenants"):
        nqlab.judge(made_up.result(), made_up.result(other=made_up.tenant()))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"jobs": 0}, "jobs: must be 1 or more"),
        ({"only": ["stak=vanilla"]}, "stak"),
        ({"settings": ["duraton=1s"]}, "duraton"),
    ],
)
def test_a_sweep_with_bad_options_writes_nothing(tmp_path, options, cause):
    with pytest.raises(nqlab.InputError, match=cause):
        nqlab.run_sweep("t-pressure", str(tmp_path / "out"), **options)
    assert list(tmp_path.iterdir()) == []
