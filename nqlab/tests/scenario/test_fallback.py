# SPDX-License-Identifier: GPL-2.0-or-later
"""A run whose stack the kernel would not use is refused. No VM runs here."""

import pytest

from nqlab.base.errors import InputError
from nqlab.live.start import start
from nqlab.live.vm import Vm
from nqlab.run.runner import run_scenario, tenants_job
from nqlab.scenario import STACKS, load_scenario
from nqlab.studies.policy_skeleton import SKELETON

ARGS, CQS, SQS = "machine.kernel_args", "device.completion_queues", "device.submission_queues"


@pytest.mark.parametrize("stack", [*STACKS[1:], SKELETON])
def test_one_cq_is_refused_before_a_vm_starts(guests, tmp_path, stack):
    with pytest.raises(InputError, match=CQS):
        run_scenario(load_scenario("hol", [f"stack={stack}", f"{CQS}=1"]), tmp_path / "out")
    assert (guests.booted, (tmp_path / "out").exists()) == ([], False)


@pytest.mark.parametrize(
    ("settings", "key"),
    [
        ([f"{SQS}=1"], SQS),
        ([f"{CQS}=2", f"{ARGS}=nvme.poll_queues=1"], ARGS),
        ([f"{CQS}=4", f'{ARGS}=nvme.poll_queues=1 nvme.poll-queues="4"'], ARGS),
        ([f"{CQS}=2", f"{ARGS}=nvme.poll_queues=1", "stack=split-rw"], ARGS),
        ([f"{ARGS}=nvme.write_queues=0", "stack=split-rw"], ARGS),
        ([f"{ARGS}=pci=noaer,nomsi"], ARGS),
        ([f"{ARGS}=blex.stack=vanilla"], ARGS),
        ([f"{ARGS}=blex.stack=dare-base", "stack=vanilla"], ARGS),
        ([f"{SQS}=3", f"{ARGS}=nvme.poll_queues=1", "stack=d2fq"], SQS),
        ([f"{SQS}=5", f"{CQS}=3", f"{ARGS}=nvme.poll_queues=1", "stack=d2fq"], SQS),
        (["machine.cpus=1", "device.count=3", f"{SQS}=98"], CQS),
        (["tenants.L.fio.ioscheduler=kyber"], "tenants.L.fio.ioscheduler"),
    ],
)
def test_each_way_to_lose_the_stack_names_its_key(settings, key):
    with pytest.raises(InputError, match=f"hol.toml: {key}: "):
        tenants_job(load_scenario("hol", settings))


@pytest.mark.parametrize(
    "settings",
    [
        [f"{CQS}=1", "stack=vanilla"],
        [f"{CQS}=3", f"{ARGS}=nvme.poll_queues=1"],
        [f"{CQS}=2", f"{ARGS}=nvme.poll_queues=5"],  # more than the vCPUs, so Linux ignores it
        [f"{ARGS}=blex.stack=vanilla blex.stack=daredevil"],
        [f"{SQS}=6", f"{CQS}=3", f"{ARGS}=nvme.poll_queues=1", "stack=d2fq"],
        ["machine.cpus=1", "device.count=3", f"{SQS}=97"],
    ],
)
def test_just_enough_queues_are_accepted(settings):
    assert tenants_job(load_scenario("hol", settings)).needs_stack


def test_a_long_lived_vm_is_refused_too(guests):
    with pytest.raises(InputError, match="would fall back"):
        start(Vm(), settings=[f"{CQS}=1"])


def test_a_policy_that_sets_weights_needs_weighted_round_robin(tmp_path):
    file = tmp_path / "mine.c"
    file.write_text("/* .sets_weights = true */")
    tenants_job(load_scenario("hol", [f"stack={file}"]))
    file.write_text(".sets_weights\t= true,")
    with pytest.raises(InputError, match=r"device\.arbitration"):
        tenants_job(load_scenario("hol", [f"stack={file}"]))


def test_until_without_tenants_says_what_to_add():
    with pytest.raises(InputError, match=r"there is no tenant x; add \[tenants\.x\]$"):
        load_scenario(None, ["until=['x']"])
