# SPDX-License-Identifier: GPL-2.0-or-later
"""What a run raises, and what it leaves in its folder. No VM runs here."""

import pickle

import pytest

from nqlab.errors import GuestError
from nqlab.run import cause_of, run_scenario
from nqlab.scenario import load_scenario
from nqlab.vm.machine import STDERR


def run(out, *settings):
    return run_scenario(load_scenario("hol", settings), out, report=False)


def test_a_cause_is_whole_whatever_the_guest_says(guests, tmp_path):
    def job(machine):
        (machine.folder / STDERR).write_text("The logs are in /var/log\nand here is why")
        return 1

    guests.job = job
    with pytest.raises(GuestError) as caught:
        run(tmp_path)
    cause = "fio failed:\nThe logs are in /var/log\nand here is why"
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert cause_of(error) == cause
        assert str(error) == f"{cause}\nThe logs are in {tmp_path / 'failed'}"
