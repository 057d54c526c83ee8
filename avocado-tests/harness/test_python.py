# SPDX-License-Identifier: GPL-2.0-or-later
"""The example in docs/python.md, run as written in a directory outside the checkout."""

import csv
import re
import subprocess
import sys

from labtest import LabTest

from nqlab.base.paths import PROJECT

MANUAL = PROJECT / "docs/python.md"


def without_figures(text):
    """Return the words of `text`, masking the numbers, which depend on the compiler."""
    return re.sub(r"\d[\d.]*", "N", text).split()


class PythonInterface(LabTest):
    def test_the_example_ends_in_a_table_of_its_sweep(self):
        folder, manual = self.new_folder(), MANUAL.read_text()
        for text, name in re.findall(r"```\w+\n(# (\S+)\n.*?)```", manual, re.DOTALL):
            (folder / name).write_text(text)
        command = "env", "--unset=PYTHONPATH", sys.executable, "example.py"
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        self.assert_exits(done, 0)

        (shown,) = re.findall(r"```text\n(.*?)```", manual, re.DOTALL)
        self.assertEqual(without_figures(done.stdout), without_figures(shown))

        with (folder / "results/pressure/points.csv").open() as file:
            means = {
                (point["stack"], point["T"]): round(float(point["tenants.L.latency_us.mean"]))
                for point in csv.DictReader(file)
            }
        self.assertEqual(
            [[float(cell) for cell in row.split()] for row in done.stdout.splitlines()[-2:]],
            [[int(t), means["daredevil", t], means["vanilla", t]] for t in ("4", "16")],
        )
