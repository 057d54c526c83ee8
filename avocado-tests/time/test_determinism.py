# SPDX-License-Identifier: GPL-2.0-or-later
"""A result depends on the scenario, and on nothing else."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

from labtest import SHORT, LabTest, lock_bound, mean

from nqlab.base.hashing import files_under
from nqlab.base.paths import PROJECT, cache
from nqlab.build import ensure_all
from nqlab.run.runner import tenants_job
from nqlab.scenario import load_scenario
from nqlab.vm.boot import prepare
from nqlab.vm.qemu import command_line

# Data goes to a real file, so the host's disk and thread pool are in play too.
MIXED = (*SHORT, "tenants.T.count=4", "tenants.T.fio.bs=16k", "tenants.T.fio.rate_iops=2000")


@contextmanager
def overloaded_host():
    spin = [sys.executable, "-c", "import time\nt = time.time()\nwhile time.time() < t + 600: pass"]
    hogs = [subprocess.Popen(spin) for _ in range(2 * len(os.sched_getaffinity(0)))]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


class Determinism(LabTest):
    def test_five_runs(self):
        settings = *MIXED, "namespaces.data=keep"
        results = [self.result_bytes(*settings) for _ in range(3)]
        with overloaded_host():
            results += [self.result_bytes(*settings) for _ in range(2)]
        self.assertEqual(len(set(results)), 1)
        self.assertNotIn(self.outputdir.encode(), results[0])

    def traced(self, pausing, *settings):
        """The device's trace of a short run, which QMP may stop and continue all along."""
        scenario = load_scenario("hol", ["warmup=0", "duration=5ms", *settings])
        folder = self.new_folder()
        command = command_line(prepare(scenario, ensure_all(), tenants_job(scenario), folder))
        command += ["-qmp", "stdio", "-trace", "pci_nvme_timing_*", "-D", folder / "trace"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.DEVNULL, "bufsize": 0}
        with subprocess.Popen(command, **pipes) as qemu, suppress(BrokenPipeError):
            qemu.stdin.write(b'{"execute": "qmp_capabilities"}')
            while pausing and qemu.poll() is None:
                qemu.stdin.write(b'{"execute": "stop"}{"execute": "cont"}')
                time.sleep(0.005)
            qemu.wait()
        return (folder / "trace").read_text()

    def test_pausing_goes_unnoticed(self):
        settings = "tenants.T.count=2", "machine.profile=ideal"
        trace = self.traced(False, *settings)
        self.assertRegex(trace, r"timing_fetch ns \d+ sqid \d+ cid \d+ opc 0x1 bytes 131072")
        self.assertRegex(trace, r"timing_post sqid \d+ cid \d+ queue \d+ fetch 650 ")
        self.assertTrue(self.traced(True, *settings) == trace)

    def test_pausing_goes_unnoticed_by_vcpus_that_fight_for_a_lock(self):
        trace = self.traced(False, *lock_bound("bfq", 4))
        self.assertGreater(trace.count("timing_post"), 1000)
        with overloaded_host():
            self.assertTrue(self.traced(True, *lock_bound("bfq", 4)) == trace)

    def test_seed_matters(self):
        first, second = (self.measure(*MIXED, f"seed={seed}") for seed in (1, 2))
        self.assertNotEqual(mean(first), mean(second))

    def test_quantum_hardly_matters(self):
        """:avocado: tags=slow"""
        usual, halved = (self.measure(*SHORT, f"machine.quantum={n}") for n in (8000, 4000))
        self.assertNotEqual(usual.guest_instructions, halved.guest_instructions)
        self.assert_near(mean(halved), mean(usual), 0.02)

    def test_no_build_names_the_folder_that_it_was_made_in(self):
        build = ensure_all()
        for artifact in build.qemu, build.kernel, build.fio, build.image:
            for file in files_under(artifact.folder):
                content = file.read_bytes()
                for folder in cache() / "work", PROJECT / "images":
                    self.assertFalse(bytes(folder) in content, f"{file} names {folder}")
