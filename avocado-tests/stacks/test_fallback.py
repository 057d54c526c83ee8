# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab foresees when blex falls back to plain blk-mq, and stores no run in which it did."""

from labtest import LabTest, as_options

from nqlab.base.errors import InputError
from nqlab.scenario import load_scenario
from nqlab.scenario.fallback import require_stack

ONE_POLLED = "machine.kernel_args=nvme.poll_queues=1"


class Fallback(LabTest):
    def assert_foreseen(self, falls_back, *settings):
        """exec is not refused, so it shows what the kernel does."""
        settings = "machine.cpus=1", "namespaces.data=discard", *settings
        done = self.nqlab("exec", *as_options(settings), "true", status=0)
        self.assertEqual("falling back to vanilla" in done.stderr, falls_back, settings)
        try:
            require_stack(load_scenario(None, settings))
            is_refused = False
        except InputError:
            is_refused = True
        self.assertEqual(is_refused, falls_back, settings)

    def test_one_cq(self):
        self.assert_foreseen(True, "device.completion_queues=1")

    def test_the_kernel_agrees_on_both_sides_of_each_limit(self):
        """:avocado: tags=slow"""
        self.assert_foreseen(True, "machine.kernel_args=pci=nomsi")
        for more in 0, 1:
            self.assert_foreseen(not more, f"device.completion_queues={2 + more}", ONE_POLLED)
            queues = f"device={{submission_queues={5 + more}, completion_queues=3}}"
            self.assert_foreseen(not more, "stack=d2fq", queues, ONE_POLLED)
            drives = ", ".join(f"{{submission_queues={count}}}" for count in (97, 97 + more, 97))
            self.assert_foreseen(more, f"drives=[{drives}]")

    def test_a_fallback_that_the_set_up_causes_is_not_stored(self):
        setup = "echo 1 >/sys/module/nvme/parameters/poll_queues; nvme reset /dev/nvme0"
        for arguments in "", "quiet":
            out = self.new_folder()
            settings = "warmup=0", "duration=1ms", "tenants={A={}}", "device.submission_queues=2"
            settings += f"guest.setup={setup}", f"machine={{cpus=1, kernel_args='{arguments}'}}"
            done = self.nqlab("run", "hol", "--out", out, *as_options(settings))
            self.assert_exits(done, 3, "did not run the scenario's stack", "two CQs")
            self.assertFalse((out / "result.json").exists())
