# SPDX-License-Identifier: GPL-2.0-or-later
import pytest

from nqlab.base.errors import InputError
from nqlab.scenario import load_scenario
from nqlab.vm.machine import stack_args


@pytest.mark.parametrize(
    ("settings", "argument"),
    [
        ([], "blex.pack_loss_permille=50"),
        (["pack.loss=0.125"], "blex.pack_loss_permille=125"),
        (["pack.latency=1.5ms"], "blex.pack_latency_ns=1500000"),
        (["pack.window=1GiB"], "blex.pack_window=1073741824"),
    ],
)
def test_the_aim_reaches_the_kernel(settings, argument):
    scenario = load_scenario("hol", ["stack=dare-pack", *settings])
    assert [word for word in stack_args(scenario).split() if "pack_" in word] == [argument]


def test_other_stacks_boot_as_they_would_without_it():
    assert stack_args(load_scenario("hol", ["pack.loss=0.2"])) == stack_args(load_scenario("hol"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (["pack.loss=0.1", "pack.latency=1ms"], "pack.latency: cannot be set with loss"),
        (["pack.loss=5"], "pack.loss: must be less than or equal to 0.9"),
        (["pack.latency=300"], "pack.latency"),
    ],
)
def test_refused(settings, message):
    with pytest.raises(InputError, match=message):
        load_scenario("hol", settings)
