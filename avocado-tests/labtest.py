# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests that boot a guest have in common."""

import subprocess
import sys
import tempfile
from pathlib import Path

from avocado import Test

from nqlab.execute import capture
from nqlab.run import run_scenario
from nqlab.scenario import load_scenario

NQLAB = str(Path(sys.executable).with_name("nqlab"))

# Enough for figures that need not be the headline's, at a quarter of the host time.
SHORT = ("warmup=50ms", "duration=200ms")

LONE_TENANTS = (
    "{ionice='realtime'}",
    "{fio={rw='randwrite', bs='128k', iodepth=32}}",
    "{fio={ioengine='io_uring', iodepth=32, iodepth_batch=16, iodepth_batch_complete=16}}",
)


class LabTest(Test):
    timeout = 1800

    def new_folder(self):
        return Path(tempfile.mkdtemp(dir=self.outputdir))

    def measure(self, *settings, scenario="hol"):
        return run_scenario(load_scenario(scenario, settings), self.new_folder(), report=False)

    def instructions_per_io(self, tenant, *settings):
        result = self.measure("warmup=10ms", "duration=100ms", f"tenants={{A={tenant}}}", *settings)
        return result.guest_instructions / result.tenants["A"].ios

    def guest(self, script, *settings, copies=()):
        """Run a bash script that must succeed, and return its output."""
        command = ["bash", "-euo", "pipefail", "-c", script]
        done = capture(load_scenario(None, settings), command, copies)
        self.assertEqual(done.status, 0, f"with {settings}:\n{done.stdout}{done.stderr}")
        return done.stdout

    def nqlab(self, *arguments, **options):
        return subprocess.run([NQLAB, *arguments], capture_output=True, text=True, **options)

    def assert_near(self, value, expected, tolerance):
        self.assertAlmostEqual(value, expected, delta=expected * tolerance)


def mean(result, tenant="L"):
    return result.tenants[tenant].latency_us.mean


def throughput(result, tenant="T"):
    return result.tenants[tenant].bytes_per_s


def classes(result):
    """The SQs that carried 4 KiB commands, and those that carried 128 KiB commands."""
    counts = [(q.sq, q.reads + q.writes, q.bytes) for q in result.queues]
    return (
        {sq for sq, commands, size in counts if size < commands * 131072},
        {sq for sq, commands, size in counts if size > commands * 4096},
    )
