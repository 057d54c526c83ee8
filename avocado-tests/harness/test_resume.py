# SPDX-License-Identifier: GPL-2.0-or-later
"""make test-full resumes. These run its runner in a made-up checkout, whose tests are quick."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from labtest import LabTest, wait_for

from nqlab.base.paths import PROJECT

# Each made-up test notes that it ran, and then fails or hangs if a file in results/ says so.
STEP = """
import time
from pathlib import Path

def step(name):
    results = Path(__file__).parents[1] / "results"
    with (results / "ran").open("a") as ran:
        print(name, file=ran)
    assert not (results / f"fail-{name}").exists()
    if (results / f"hang-{name}").exists():
        (results / "hanging").touch()
        time.sleep(600)
"""
PYTEST = """
from step import step

def test_p(): step("p")
def test_q(): step("q")
"""
# One name begins with the other, and Avocado selects by regular expression.
AVOCADO = """
from avocado import Test
from step import step

class Steps(Test):
    def test_ab(self): step("ab")
    def test_a(self): step("a")
"""
FILES = {
    "avocado-tests/step.py": STEP,
    "avocado-tests/some/test_steps.py": AVOCADO,
    "unit/test_unit.py": PYTEST,
    "pytest.ini": "[pytest]\ntestpaths = unit",
}
EVERY = ["p", "q", "ab", "a"]

# One test at a time, so that their order is known, and a build that is only a hash.
RUNNER = """
import os, sys, runner
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
runner.build = lambda full: {"the kernel build": os.environ["KERNEL"]}
sys.exit(runner.main())
"""


class Resume(LabTest):
    def setUp(self):
        self.checkout = Path(self.workdir, "checkout")
        self.results = self.checkout / "results"
        self.results.mkdir(parents=True)
        for name, text in FILES.items():
            (self.checkout / name).parent.mkdir(parents=True, exist_ok=True)
            (self.checkout / name).write_text(text)
        for name in ".gitignore", "avocado-tests/runner.py", "avocado-tests/resume.py":
            shutil.copy(PROJECT / name, self.checkout / name)

    def start(self, *arguments, kernel="1"):
        (self.results / "ran").write_text("")
        env = os.environ | {"PYTHONPATH": str(self.checkout / "avocado-tests"), "KERNEL": kernel}
        return self.spawn(
            *(sys.executable, "-c", RUNNER, *arguments),
            **{"cwd": self.checkout, "env": env, "stdout": subprocess.PIPE, "text": True},
            process_group=0,
        )

    def ran(self):
        return (self.results / "ran").read_text().split()

    def check(self, *arguments, runs, failed=0, **options):
        process = self.start(*arguments, **options)
        printed = process.communicate()[0]
        self.assertEqual(self.ran(), runs, printed)
        self.assertEqual(printed.splitlines()[-1], f"{len(EVERY) - failed} passed, {failed} failed")
        self.assertEqual(process.returncode, int(failed > 0))
        return printed

    def interrupt(self, name, number, *arguments, **options):
        """Signal a full run, as a terminal would, while its test `name` runs."""
        (hang := self.results / f"hang-{name}").touch()
        process = self.start("--full", *arguments, **options)
        wait_for(lambda: (self.results / "hanging").exists() or process.poll() is not None)
        os.killpg(process.pid, number)
        printed = process.communicate()[0]
        hang.unlink()
        (self.results / "hanging").unlink()
        return printed

    def test_only_what_has_not_passed_runs_again(self):
        """:avocado: tags=slow"""
        failures = [self.results / "fail-q", self.results / "fail-a"]
        for file in failures:
            file.touch()
        self.check("--full", runs=EVERY, failed=2)
        for file in failures:
            file.unlink()
        (self.checkout / "full.log").write_text("the run's own output")
        self.assertIn("sources and builds: 2.", self.check("--full", runs=["q", "a"]))
        self.check(runs=EVERY)
        self.assertIn("in an earlier run: 4", self.check("--full", runs=[]))

    def test_an_interrupt_loses_only_the_running_test(self):
        """:avocado: tags=slow"""
        self.interrupt("q", signal.SIGKILL)
        self.assertIn("To resume", self.interrupt("a", signal.SIGINT))
        self.assertEqual(self.ran(), ["q", "ab", "a"])
        self.check("--full", runs=["a"])

    def test_an_edited_test_runs_again_with_the_linters(self):
        """:avocado: tags=slow"""
        tests = self.checkout / "avocado-tests"
        (tests / "lint").mkdir()
        one_test = AVOCADO.replace('    def test_ab(self): step("ab")\n', "")
        for file, name in ("lint/test_lint.py", "lint"), ("some/test_steps.py", "a"):
            (tests / file).write_text(one_test.replace('"a"', f'"{name}"'))
        (self.checkout / "unit/test_unit.py").write_text(PYTEST.replace("def test_q", "def q"))
        (edited := tests / "some/test_edited.py").write_text(one_test.replace('"a"', '"old"'))
        self.check("--full", runs=["p", "lint", "old", "a"])
        edited.write_text(edited.read_text().replace("old", "new"))
        self.check("--full", runs=["p", "lint", "new"])
        (tests / "step.py").write_text(STEP + "# changed")
        self.check("--full", runs=["p", "lint", "new", "a"])

    def test_a_change_starts_afresh(self):
        def rerun(*arguments, **options):
            printed = self.interrupt("q", signal.SIGINT, *arguments, **options)
            self.assertEqual(self.ran(), ["p", "q"])
            return printed

        rerun()
        rerun("--afresh")
        (self.checkout / "new.c").touch()
        self.assertIn("Changed: new.c", rerun())
        self.assertIn("Changed: the kernel build", rerun(kernel="2"))
        self.interrupt("q", signal.SIGINT, kernel="2")
        self.assertEqual(self.ran(), ["q"])
