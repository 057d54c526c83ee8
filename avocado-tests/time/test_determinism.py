# SPDX-License-Identifier: GPL-2.0-or-later
"""A result depends on the scenario, and on nothing else."""

import os
import subprocess
import sys
from contextlib import contextmanager

from labtest import SHORT, LabTest, mean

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
    def result_bytes(self, *settings):
        out = self.new_folder()
        done = self.nqlab("run", "hol", "--out", out, *(f"--set={s}" for s in settings))
        self.assertEqual(done.returncode, 0, done.stderr)
        return (out / "result.json").read_bytes()

    def test_five_runs(self):
        settings = *MIXED, "namespaces.data=keep"
        results = [self.result_bytes(*settings) for _ in range(3)]
        with overloaded_host():
            results += [self.result_bytes(*settings) for _ in range(2)]
        self.assertEqual(len(set(results)), 1)
        self.assertNotIn(self.outputdir.encode(), results[0])

    def test_seed_matters(self):
        first, second = (self.measure(*MIXED, f"seed={seed}") for seed in (1, 2))
        self.assertNotEqual(mean(first), mean(second))

    def test_quantum_hardly_matters(self):
        usual, halved = (self.measure(*SHORT, f"machine.quantum={n}") for n in (8000, 4000))
        self.assertNotEqual(usual.guest_instructions, halved.guest_instructions)
        self.assert_near(mean(halved), mean(usual), 0.02)
