# SPDX-License-Identifier: GPL-2.0-or-later
"""The emulator's shortcuts between blocks never lead to stale code, nor show in a result."""

import subprocess
from pathlib import Path
from unittest.mock import patch

from labtest import LabTest

from nqlab.build import ensure_all
from nqlab.run import tenants_job
from nqlab.scenario import load_scenario
from nqlab.vm.boot import prepare
from nqlab.vm.machine import CONSOLE, METER
from nqlab.vm.qemu import command_line

# Booting alone fills it several times.
SMALL_CODE_CACHE = patch("nqlab.vm.qemu.CODE_CACHE_MIB", 16)


class Shortcuts(LabTest):
    def lines_of(self, name):
        program = self.new_folder() / name
        source = Path(__file__).with_name(f"{name}.c")
        subprocess.run(["gcc", "-O2", "-static", "-o", program, source], check=True)
        return set(self.guest("/tmp/program", copies=[f"{program}:/tmp/program"]).splitlines())

    def test_code_that_changes(self):
        self.assertEqual(
            self.lines_of("remap"),
            {"first 1 1", "rewritten 2 2", "forbidden -1 -1", "remapped 3 3"},
        )

    def test_targets_that_change(self):
        self.assertEqual(self.lines_of("retarget"), {"parent 0", "together 0", "apart 0"})

    def test_more_code_than_there_is_room_for(self):
        with SMALL_CODE_CACHE:
            self.assertEqual(self.lines_of("sprawl"), {"lost 0"})

    def seen_by_guest(self, *options):
        scenario = load_scenario("hol", ["warmup=0", "duration=20ms", "tenants.T.count=4"])
        folder = self.new_folder()
        command = command_line(prepare(scenario, ensure_all(), tenants_job(scenario), folder))
        subprocess.run([*command, *options], check=True)
        return [(folder / name).read_text() for name in (METER, CONSOLE)]

    def test_the_guest_cannot_tell(self):
        usual = self.seen_by_guest()
        self.assertIn('"instructions"', usual[0])
        self.assertEqual(self.seen_by_guest("-d", "nochain"), usual)
        with SMALL_CODE_CACHE:
            self.assertEqual(self.seen_by_guest(), usual)
