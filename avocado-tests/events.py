# SPDX-License-Identifier: GPL-2.0-or-later
"""The scripts in stacks/events, each of which disturbs a guest that is under load."""

import shlex
from pathlib import Path

from labtest import LabTest, as_options

FOLDER = Path(__file__).resolve().parent / "stacks" / "events"
EVENTS = sorted(script.stem for script in FOLDER.glob("*.sh") if script.stem != "run")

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
    def survive(self, events, *settings):
        arguments = ["exec", *as_options((*MACHINE, *settings))]
        arguments += [f"--copy={FOLDER}:/events", "--", "bash", "/events/run.sh", *events]
        done = self.nqlab(*arguments)
        self.assertTrue(
            done.returncode == 0 and done.stdout.endswith("survived\n"),
            f"{done.stdout[-2000:]}{done.stderr[-6000:]}\n"
            f"To replay it exactly:\n{shlex.join(['nqlab', *arguments])}",
        )
