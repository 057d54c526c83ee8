# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs that are of several drives, or too few."""

from dataclasses import replace

import pytest

from nqlab.base.errors import InputError
from nqlab.measured.checks import require_enough, require_one_drive
from nqlab.tests.measured.made_up_runs import row, run


def test_one_model_however_it_is_marked():
    names = "WD 1TB (inferred)", "wd 1 TB", "conventional NVMe (model unconfirmed)", ""
    assert require_one_drive([run(drive=name) for name in names]) == "WD 1TB"


def test_two_models():
    with pytest.raises(InputError, match=r"several drives: X 1TB \(a\), X 2TB \(b\).*measure"):
        require_one_drive([run(drive="X 1TB", source="a"), run(drive="X 2TB", source="b")])


@pytest.mark.parametrize("model", ["", "X"])
def test_devices_tell_unnamed_drives_apart(model):
    with pytest.raises(InputError, match=r"several drives: nvme0 .*, nvme1 .*drive=MODEL"):
        require_one_drive([run(devices=("nvme0",), drive=model), run(devices=("nvme1",))])


def test_devices_that_are_known_to_be_alike():
    first, second = run(devices=("nvme0",)), run(devices=("nvme1",))
    assert require_one_drive([replace(first, drive="X"), replace(second, drive="X")]) == "X"
    assert require_one_drive([first, second, run(devices=("nvme0", "nvme1"), drives=2)]) == ""


def test_repeated_reads_that_disagree():
    assert require_one_drive([run(), run(row(iops=19_000))]) == ""
    assert require_one_drive([run(row(rw="write")), run(row(rw="write", iops=1000))]) == ""
    with pytest.raises(InputError, match=r"10,000 IOPS .* 21,000 IOPS"):
        require_one_drive([run(row(iops=21_000)), run()])


def at_depths(*depths, rw="randread"):
    return [run(row(iodepth=depth, rw=rw)) for depth in depths]


@pytest.mark.parametrize("rw", ["randread", "write"])
def test_reads_or_writes_alone_are_enough(rw):
    assert require_enough(at_depths(1, 2, 3, 4, 5, 8, rw=rw)) is None


@pytest.mark.parametrize(
    ("runs", "message"),
    [
        ([], "these have 0"),
        (at_depths(1, 1, 1, 8, 8, 8), "at least 6 different workloads, where these have 2"),
        (at_depths(2, 3, 4, 5, 6, 8), "one job alone at queue depth 1"),
        (at_depths(1, 2, 3, 4, 5, 6), "a queue depth of 8 or more"),
        ([*at_depths(1, 2, 3, 4, 8), run(row(iodepth=9), excluded="hot")], "these have 5"),
    ],
)
def test_too_few(runs, message):
    with pytest.raises(InputError, match=message):
        require_enough(runs)
