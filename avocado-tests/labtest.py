# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests that boot a guest have in common."""

import subprocess
import sys
from pathlib import Path

from nqlab.testing import NqlabTest

NQLAB = str(Path(sys.executable).with_name("nqlab"))

# Enough for figures that need not be the headline's, at a quarter of the host time.
SHORT = ("warmup=50ms", "duration=200ms")

LONE_TENANTS = (
    "{ionice='realtime'}",
    "{fio={rw='randwrite', bs='128k', iodepth=32}}",
    "{fio={ioengine='io_uring', iodepth=32, iodepth_batch=16, iodepth_batch_complete=16}}",
)


class LabTest(NqlabTest):
    def instructions_per_io(self, tenant, *settings):
        result = self.measure("warmup=10ms", "duration=100ms", f"tenants={{A={tenant}}}", *settings)
        return result.guest_instructions / result.tenants["A"].ios

    def nqlab(self, *arguments, **options):
        return subprocess.run([NQLAB, *arguments], capture_output=True, text=True, **options)


def mean(result, tenant="L"):
    return result.tenants[tenant].latency_us.mean


def throughput(result, tenant="T"):
    return result.tenants[tenant].bytes_per_s


def classes(result):
    """The SQs that carried small commands, and those that carried bulky ones."""
    return (
        {q.sq for q in result.queues if q.small},
        {q.sq for q in result.queues if q.small < q.reads + q.writes},
    )
