# SPDX-License-Identifier: GPL-2.0-or-later
"""Which drives a scenario gives to SPDK, and what it may not ask of them."""

import re

import pytest

from nqlab.base.errors import InputError
from nqlab.guest.fio import job_file
from nqlab.guest.spdk import spdk_notices
from nqlab.scenario import load_scenario
from nqlab.scenario.spdk import spdk_disks
from nqlab.simulate.limits import require_no_guest

ALONE = "tenants.io_uring.count=0"
PERF = "command='spdk_nvme_perf -t 1'"


def load(*settings):
    return load_scenario("spdk", settings)


def test_the_engine_brings_the_addon_and_the_full_kernel():
    assert load().build_needs()[:2] == ("full", ("spdk",))
    assert load("tenants.spdk.fio.ioengine=psync").build_needs()[:2] == ("lab", ())


@pytest.mark.parametrize(
    ("script", "needs"),
    [
        ("spdk_nvme_perf -q 1", ("full", ("spdk",))),
        ("fio --ioengine=spdk", ("full", ("spdk",))),
        ("/usr/bin/iceclave run", ("lab", ("iceclave",))),
        ("# spdk-setup\nls /tmp/iceclave", ("lab", ())),
    ],
)
def test_a_script_brings_the_addon_that_it_names(script, needs):
    assert load_scenario(None, ()).for_script(script).build_needs()[:2] == needs


def test_only_the_drives_that_it_uses_are_spdks():
    assert spdk_disks(load()) == [(0, 1)]
    assert spdk_disks(load("tenants.spdk.count=0")) == []
    assert spdk_disks(load("device.count=3", "tenants.spdk.fio.filename=/dev/nvme2n1")) == [(2, 1)]


def test_a_kernel_tenants_cgroup_leaves_spdk_a_thread():
    sections = job_file(load("tenants.io_uring.io.max.riops=100")).split("\n\n")
    assert ["thread=0" in section for section in sections] == [False, False, True]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["tenants.io_uring.drives=[0]"], "tenants.io_uring: uses drive 0 through the kernel"),
        (["tenants.io_uring.fio.filename=/dev/nvme0n1"], "either SPDK's or the kernel's"),
        (["tenants.io_uring={command='ls'}"], "either SPDK's or the kernel's"),
        (
            [
                *("namespaces=[{count=2}]", "tenants.spdk.namespaces=[1]"),
                *("tenants.io_uring.drives=[0]", "tenants.io_uring.namespaces=[2]"),
            ],
            "either SPDK's or the kernel's",
        ),
        (["namespaces=[{}, {filesystem='ext4'}]"], "namespaces.1.filesystem: needs the kernel's"),
        (["namespaces=[{}, {function=1}]"], "namespaces.1.function: needs the kernel's"),
        (["device.profile=pm1735", "namespaces=[{zoned=true}]"], "which is zoned"),
        (["namespaces=[{metadata_size=8}]"], "which has metadata"),
        (["device.paths=2"], "device.paths: must be 1"),
        (["faults=[{kind='lost-completion'}]"], "faults.0.kind: tenant spdk gives drive 0"),
        (["tenants.spdk.count=33"], "which makes 33 with tenant spdk"),
        (["tenants.spdk.io.max.riops=100"], "tenants.spdk.io: does nothing"),
        (["tenants.spdk.ionice_changes=[{at=0, to='idle'}]"], "ionice_changes: does nothing"),
        ([ALONE, "io.scheduler=bfq"], "io.scheduler: does nothing"),
        ([ALONE, "io.cost={}"], "io.cost: does nothing"),
        (["tenants.spdk.fio.direct=0"], "fio.direct: must be 1"),
        (["tenants.spdk.fio.thread=0"], "fio.thread: must be 1"),
        (["tenants.spdk.fio.fsync=8"], "fio.fsync: cannot be set"),
        (["tenants.spdk.fio.filename=/tmp/x"], "fio.filename: must name namespaces"),
        (["tenants.spdk.fio.bs=1m", "tenants.spdk.fio.iodepth=800"], "SPDK's huge pages"),
        ([f"tenants.spdk={{{PERF}, count=2, drives=[0]}}"], "a second SPDK process"),
        ([f"tenants.P={{{PERF}, drives=[0]}}"], "a second SPDK process"),
        (["machine.kernel=lab"], "tenants.spdk.fio.ioengine needs"),
    ],
)
def test_refusals(settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(*settings)


def test_it_cannot_be_simulated():
    with pytest.raises(InputError, match="ioengine: SPDK needs a guest"):
        require_no_guest(load())


def test_the_kernels_drive_keeps_its_features():
    load(
        "io.scheduler=bfq",
        "namespaces=[{drives=[0]}, {drives=[1], filesystem='ext4'}]",
        "faults=[{kind='lost-completion', drive=1}]",
    )


@pytest.mark.parametrize(
    ("settings", "keys"),
    [
        ([], []),
        (["stack=daredevil"], []),
        (["stack=daredevil", ALONE], ["stack"]),
        (["tenants.spdk.ionice=realtime"], ["tenants.spdk.ionice"]),
        (["tenants.io_uring.cpus=[0]"], ["tenants.spdk"]),
    ],
)
def test_notices(settings, keys):
    assert [notice.partition(":")[0] for notice in spdk_notices(load(*settings))] == keys
