# SPDX-License-Identifier: GPL-2.0-or-later
"""What would make a point's label untrue, or an expression mean less than it says, is refused."""

import pytest

from nqlab.base.errors import InputError
from nqlab.sweep.experiment import load_experiment
from nqlab.sweep.points import Form
from nqlab.sweep.sweep import plan

TWO_KINDS = "set.namespaces = [{}, {}]\n"
SIZES = TWO_KINDS + "axes.x = { key = 'namespaces.size', values = ['1GiB', '2GiB'] }"
FIRST_SIZE = SIZES.replace("namespaces.size", "namespaces.0.size")
TABLES = "axes.x.variants.a.namespaces = [{ size = '1GiB' }, { size = '2GiB' }]"
CPUS = "axes.x.variants.a.tenants.L.cpus = [0, 1]"
OPTIONS = "axes.x.variants.a.tenants.L.fio = { bs = '8k' }"


@pytest.fixture
def points(tmp_path):
    def points(text, *settings):
        (file := tmp_path / "mine.toml").write_text(f"scenario = 'hol'\n{text}")
        return plan(load_experiment(file), Form(settings=settings))

    return points


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        (SIZES, "namespaces.1.size=3GiB"),
        (SIZES, "namespaces.0={}"),
        (FIRST_SIZE, "namespaces.size=3GiB"),
        (FIRST_SIZE, "namespaces.00.size=3GiB"),
        (TABLES, "namespaces.size=3GiB"),
        (TABLES, "namespaces.1.size=3GiB"),
        (CPUS, "tenants.L.cpus.0=2"),
        (OPTIONS, "tenants.L={}"),
    ],
)
def test_a_setting_may_not_override_an_axis(points, text, setting):
    with pytest.raises(InputError, match="the axis x sets this"):
        points(text, setting)


@pytest.mark.parametrize(
    ("text", "setting"),
    [
        (SIZES, "namespaces.0.block_size=4096"),
        (FIRST_SIZE, "namespaces.1.size=3GiB"),
        (TABLES, "namespaces.data=discard"),
        (CPUS, "tenants.T.cpus=[2]"),
        (OPTIONS, "tenants.L.fio.iodepth=2"),
    ],
)
def test_a_setting_may_be_next_to_an_axis(points, text, setting):
    assert points(text, setting)


def test_an_ordering_selects_by_one_label(points):
    with pytest.raises(InputError, match="> takes one value"):
        points("axes.seed = [4, 8, 9]\nvalues.x = 'tenants.L.iops[seed>4|8]'")


def test_a_point_that_would_fall_back_is_refused(points):
    with pytest.raises(InputError, match=r"point x=1: .* would fall back"):
        points("axes.x = { key = 'device.completion_queues', values = [2, 1] }")
