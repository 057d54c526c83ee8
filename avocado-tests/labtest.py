# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests that boot a guest have in common."""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from nqlab.base.destination import Destination
from nqlab.build.host import guest_tool
from nqlab.testing import NqlabTest

NQLAB = str(Path(sys.executable).with_name("nqlab"))

# Enough for figures that need not be the headline's, at a quarter of the host time.
SHORT = ("warmup=50ms", "duration=200ms")

LONE_TENANTS = (
    "{ionice='realtime'}",
    "{fio={rw='randwrite', bs='128k', iodepth=32}}",
    "{fio={ioengine='io_uring', iodepth=32, iodepth_batch=16, iodepth_batch_complete=16}}",
)

# For a guest's script: io OPTION... reads the first namespace.
IO_FUNCTION = """
io() {
    fio --thread --filename=/dev/nvme0n1 --direct=1 --ioengine=libaio --rw=randread \
        --norandommap --time_based --disk_util=0 "$@" >/dev/null
}
"""


class LabTest(NqlabTest):
    def instructions_per_io(self, tenant, *settings):
        result = self.measure("warmup=10ms", "duration=100ms", f"tenants={{A={tenant}}}", *settings)
        return result.guest_instructions / result.tenants["A"].ios

    def compiled(self, name):
        """Compile NAME.c, which lies beside the test, for the guest."""
        program, source = self.new_folder() / name, Path(self.basedir, f"{name}.c")
        options = "-O2", "-g", "-static", "-o", program
        subprocess.run([guest_tool("gcc"), *options, source], check=True)
        return program

    def nqlab(self, *arguments, status=None, **options):
        """Run the command and, if `status` is given, assert that it exits with that."""
        done = subprocess.run([NQLAB, *arguments], capture_output=True, text=True, **options)
        if status is not None:
            self.assert_exits(done, status)
        return done

    def run_hol(self, *settings, options=()):
        """Run hol through the command line, and return the result's directory."""
        out = self.new_folder()
        self.nqlab("run", "hol", "--out", out, *options, *as_options(settings), status=0)
        return out

    def earlier_result(self):
        """Return a directory in which nqlab has written "earlier" to result.json."""
        out = self.new_folder()
        Destination(out).write({"result.json": "earlier"})
        return out

    def result_bytes(self, *settings, options=()):
        return (self.run_hol(*settings, options=options) / "result.json").read_bytes()

    def spawn(self, *command, **options):
        """Start a process that is ended with the test."""
        # A shell starts its background jobs, which may be us, with SIGINT ignored.
        process = subprocess.Popen(["env", "--default-signal=INT", *command], **options)
        self.addCleanup(process.wait)
        self.addCleanup(process.terminate)
        return process

    def assert_exits(self, done, status, *causes):
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        for cause in causes:
            self.assertIn(cause, done.stderr)


def toml(value):
    """Format a value as inline TOML."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{key}={toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(toml, value))}]"
    return json.dumps(value)


def as_options(settings):
    return [f"--set={setting}" for setting in settings]


def lock_bound(scheduler, jobs):
    """Return settings for deep readers, a vCPU each, of a drive that is faster than they are."""
    tenant = f"A={{count={jobs}, fio={{ioengine='io_uring', iodepth=128}}}}"
    return "stack=vanilla", f"io.scheduler={scheduler}", f"tenants={{{tenant}}}"


def names_in(folder):
    return sorted(path.name for path in folder.iterdir())


def emulators_of(process):
    """Return the ids of the process's children that are running QEMU."""
    found = []
    for children in Path(f"/proc/{process.pid}/task").glob("*/children"):
        with suppress(OSError):
            found += [int(pid) for pid in children.read_text().split() if is_emulator(pid)]
    return found


def is_emulator(pid):
    with suppress(OSError):
        state = Path(f"/proc/{pid}/stat").read_text()
        return "qemu-system" in state and ") Z " not in state
    return False


def wait_for(condition):
    """The test's own timeout bounds this."""
    while not (found := condition()):
        time.sleep(0.05)
    return found


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        seen += os.read(terminal, 4096)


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
