# SPDX-License-Identifier: GPL-2.0-or-later
"""What the tests under libvirt have in common."""

import json
import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from labtest import NQLAB, LabTest, as_options, names_in, wait_for

from nqlab.base.paths import cache
from nqlab.build import ensure_all

# Longer than a socket's path may be, with characters that are special in QEMU's options and XML.
AWKWARD = "café, <b> & " + "long" * 30

BRIEF = "warmup=10ms", "duration=50ms"
RUN = "run", "hol", *as_options(BRIEF)
LIBVIRT = "--backend=libvirt"


class VirtTest(LabTest):
    """Gives each test its own cache, which shares the builds but hides other tests' VMs."""

    def setUp(self):
        ensure_all()
        (cache() / "libvirt").mkdir(exist_ok=True)
        self.place = Path(tempfile.mkdtemp(prefix="nqlab-"))
        self.cache = self.place / AWKWARD
        self.cache.mkdir()
        for shared in cache().iterdir():
            if shared.name not in ("live", "vms"):
                (self.cache / shared.name).symlink_to(shared)
        self.env = os.environ | {"NQLAB_CACHE": str(self.cache)}

    def tearDown(self):
        super().tearDown()
        self.nqlab("vm", "stop", "--all", "--force")
        shutil.rmtree(self.place)

    def nqlab(self, *arguments, **options):
        return super().nqlab(*arguments, env=self.env, **options)

    def spawn(self, *command, **options):
        return super().spawn(*command, **{"env": self.env, **options})

    def background(self, *arguments):
        return self.spawn(
            NQLAB, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        )

    def vm(self, *arguments, **options):
        """Run a vm command that must succeed, and return its output."""
        return self.nqlab("vm", *arguments, status=0, **options).stdout

    def vms(self):
        return {vm["name"]: vm for vm in json.loads(self.vm("list", "--json"))}

    def processes(self):
        """Return the processes in this test's cache, oldest first: reaper, supervisor and QEMU."""
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if str(self.cache) in " ".join([process.cwd(), *process.cmdline()]):
                    found.append(process)
        return sorted(found, key=lambda process: process.create_time())

    def emulator(self):
        """Wait until the guest has printed something, and return QEMU's process."""
        wait_for(lambda: any(log.stat().st_size for log in self.cache.glob("*/vm-*/console.log")))
        (qemu,) = (p for p in self.processes() if "-append" in p.cmdline())
        return qemu

    def assert_nothing_left(self):
        self.assertEqual(self.processes(), [])
        self.assertEqual(list(self.cache.glob("*/vm-*")), [])

    def result(self, *options):
        result = self.result_bytes(*BRIEF, options=options)
        self.assert_nothing_left()
        return result

    def interrupt(self, act, *options):
        """Start a run, call `act` on its processes, and return nqlab's exit status and stderr.

        `act` is given nqlab, the reaper, the supervisor and QEMU.
        """
        out = self.earlier_result()
        harness = self.background(*RUN, LIBVIRT, "--set=duration=1h", "--out", out, *options)
        qemu = self.emulator()
        (supervisor,) = (p for p in self.processes() if p != qemu and p.ppid() != harness.pid)
        act(harness, supervisor.parent(), supervisor, qemu)
        errors = harness.communicate()[1]
        if harness.returncode == -signal.SIGKILL or options:  # the cleanup outlasts nqlab
            wait_for(lambda: not self.processes())
        self.assert_nothing_left()
        self.assertNotIn("Traceback", errors)
        self.assertEqual({*names_in(out)} - {"failed"}, {".written", "result.json"})
        self.assertEqual((out / "result.json").read_text(), "earlier")
        return harness.returncode, errors
