# SPDX-License-Identifier: GPL-2.0-or-later
"""The scripts in stacks/events, each of which disturbs a guest that is under load."""

import shlex
from pathlib import Path

from labtest import LabTest

FOLDER = Path(__file__).resolve().parent / "stacks" / "events"

# A slow drive with few slots: events take guest time, and commands should be in the device
# and in the SQs all through it. Four CQs have interrupts and four SQs each; one is polled.
MACHINE = (
    "device.submission_queues=17",
    "device.completion_queues=5",
    "device.queue_depth=32",
    "device.command_slots=16",
    "device.read_firmware_time=4ms",
    "device.write_firmware_time=4ms",
    "namespaces=[{count=2, size='64MiB'}]",
    "machine.kernel_args=nvme.poll_queues=1",
)


class EventTest(LabTest):
    """Subclasses say in `variants` under which settings each event is tried."""

    variants = ((),)

    def survive(self, event):
        for variant in self.variants:
            arguments = ["exec", *(f"--set={setting}" for setting in (*MACHINE, *variant))]
            arguments += [f"--copy={FOLDER}:/events", "--", "bash", "/events/run.sh", event]
            done = self.nqlab(*arguments)
            self.assertTrue(
                done.returncode == 0 and done.stdout.endswith("survived\n"),
                f"{done.stdout[-2000:]}{done.stderr[-6000:]}\n"
                f"To replay it exactly:\n{shlex.join(['nqlab', *arguments])}",
            )

    def test_reset(self):
        self.survive("reset")

    def test_remove(self):
        self.survive("remove")

    def test_timeout(self):
        self.survive("timeout")

    def test_hotplug(self):
        self.survive("hotplug")

    def test_detach(self):
        self.survive("detach")

    def test_tags(self):
        self.survive("tags")

    def test_flush(self):
        self.survive("flush")

    def test_discard(self):
        self.survive("discard")

    def test_passthrough(self):
        self.survive("passthrough")

    def test_poll(self):
        self.survive("poll")

    def test_elevator(self):
        self.survive("elevator")

    def test_ext4(self):
        self.survive("ext4")

    def test_ionice(self):
        self.survive("ionice")

    def test_tenants(self):
        self.survive("tenants")
