# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests that compare two builds of QEMU have in common."""

from dataclasses import replace
from unittest.mock import patch

from labtest import LabTest

from nqlab.build import ensure_all

# Every fault after which a run still has figures. R alone reads the namespace that fails.
WITH_FAULTS = (
    "duration=2min",
    "namespaces=[{size='1GiB'}, {size='1GiB'}]",
    "tenants.L.namespaces=[1]",
    "tenants.T.namespaces=[1]",
    "tenants.R={namespaces=[2]}",
    "tenants.R.fio={io_size='2m', continue_on_error='read', ignore_error=61}",
    """faults=[
        {kind='latency-spike', at='5ms', duration='1ms', delay='2ms'},
        {kind='media-error', at='10ms', duration='1ms', namespace=2, blocks=2097152},
        {kind='lost-completion', at='15ms'},
        {kind='fatal-status', at='20ms'},
    ]""",
)

# A scenario and its settings, by name.
RUNS = {"hol": ("hol", ()), "verify": ("verify", ()), "faults": ("verify", WITH_FAULTS)}


def running_on(qemu):
    """Return a context in which guests boot on that build of QEMU."""
    return patch("nqlab.vm.launch.ensure_all", return_value=replace(ensure_all(), qemu=qemu))


class EmulatorTest(LabTest):
    def result_text(self, name, qemu):
        """Return the result.json of one of RUNS, without the emulator's hash."""
        scenario, settings = RUNS[name]
        with running_on(qemu):
            result = self.measure(*settings, scenario=scenario)
        self.assertEqual(result.build.emulator, qemu.sha256)
        return result.to_json().replace(qemu.sha256, "")

    def assert_same_result(self, name, first, second):
        self.assertEqual(self.result_text(name, first), self.result_text(name, second))
