# SPDX-License-Identifier: GPL-2.0-or-later
"""docs/ci.md, with its own examples, in a folder outside the checkout."""

import json
import re
import subprocess
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from labtest import NQLAB, LabTest

from nqlab.base.paths import PROJECT
from nqlab.scenario.expect import DRIVE_COUNTS, STAGES

# A user does not have our tests on the import path.
USERS_ENVIRONMENT = "env", "--unset=PYTHONPATH"

FAILING = """
    def test_a_missed_expect(self):
        self.measure("warmup=0", "duration=5ms", "tenants.T.count=0", scenario="guard.toml")
"""


class Guarding(LabTest):
    def setUp(self):
        self.temporary = tempfile.TemporaryDirectory(prefix="my tésts, ")
        self.folder = Path(self.temporary.name)
        manual = (PROJECT / "docs/ci.md").read_text()
        for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", manual, re.DOTALL):
            (self.folder / name).write_text(text)

    def tearDown(self):
        self.temporary.cleanup()

    def guard(self, *options):
        done = self.nqlab("run", "guard.toml", "--out", "out", *options, cwd=self.folder)
        cases = ElementTree.parse(self.folder / "out/junit.xml").iterfind(".//testcase[failure]")
        return done, [case.get("name") for case in cases]

    def test_bounds_and_a_baseline_that_is_replaced(self):
        done, failures = self.guard()
        self.assertEqual((done.returncode, failures), (0, []), done.stdout + done.stderr)
        self.assertIn("4 checks met", done.stdout)

        done, failures = self.guard("--set", "stack=vanilla", "--baseline", "out", "--no-report")
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertRegex(done.stdout, r"MISSED tenants.L.latency_us.mean .* ms \(\S+%\) over")
        self.assertRegex(done.stdout, r"MISSED tenants.L.iops .*%\) worse than the baseline's")
        self.assertIn("stack was daredevil, is vanilla", done.stdout)
        self.assertIn("tenants.L.latency_us.mean < 2 ms", failures)
        self.assertIn("tenants.L.iops", failures)
        self.assertNotIn("tenants.T.iops", failures)

        stored = json.loads((self.folder / "out/result.json").read_text())
        self.assertEqual(stored["scenario"]["stack"], "vanilla")
        self.assertFalse((self.folder / "out/report.html").exists())
        # Every counter that the device has can be bounded.
        self.assertEqual(list(stored["drives"][0]["counts"]), list(DRIVE_COUNTS))
        self.assertEqual(set(stored["queues"][0]["stage_ns"]), set(STAGES))

    def test_a_users_avocado_test(self):
        """:avocado: tags=slow"""
        test = self.folder / "test_guard.py"
        test.write_text(test.read_text() + FAILING)
        avocado = [Path(NQLAB).with_name("avocado"), "run", "--max-parallel-tasks=1"]
        options = [f"--job-results-dir={self.outputdir}", "--json=-", "--disable-sysinfo"]
        done = subprocess.run(
            [*USERS_ENVIRONMENT, *avocado, *options, test], capture_output=True, cwd="/"
        )
        tests = json.loads(done.stdout)["tests"]
        self.assertEqual([t["status"] for t in tests], ["PASS", "PASS", "FAIL"], tests)
        self.assertIn("tenants.T.bytes_per_s is 0, wanted >= 3,000 MB/s", tests[2]["fail_reason"])
