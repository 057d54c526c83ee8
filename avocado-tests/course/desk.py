# SPDX-License-Identifier: GPL-2.0-or-later
"""What a student has before them: the handout, the terminal's tables and the result folders."""

import csv
import re
import tomllib

COLUMNS = "iops", "throughput", "mean", "p50", "p99", "p99.9", "max"


def number(text):
    """Times come out in µs."""
    value = float(re.match(r"[\d,.]+", str(text))[0].replace(",", ""))
    return value * 1000 if str(text).endswith("ms") else value


class Desk:
    def __init__(self, terminal):
        self.terminal, self.folder, self.test = terminal, terminal.folder, terminal.test

    def handout(self, name):
        """Its [device], in µs and MB/s, and T's table."""
        scenario = tomllib.loads((self.folder / name).read_text())
        device = {k: number(v) for k, v in scenario["device"].items() if str(v)[0].isdigit()}
        return device, scenario.get("tenants", {}).get("T")

    def printed(self, run):
        return self.terminal.output_of(f"--out results/{run}")

    def cell(self, run, tenant, column):
        """As the terminal printed it, unit and all."""
        (row,) = re.findall(rf"^{tenant} +(.*)", self.printed(run), re.MULTILINE)
        cells = re.findall(r"[\d,.]+(?: MB/s| µs| ms)?|-", row)
        return dict(zip(COLUMNS, cells, strict=True))[column]

    def figure(self, run, tenant="L", column="mean"):
        return number(self.cell(run, tenant, column))

    def bulk(self, run):
        return self.figure(run, "T", "throughput")

    def amplification(self, run):
        return float(re.search(r"write amplification ([\d.]+)", self.printed(run))[1])

    def rows(self, run, sheet):
        with (self.folder / "results" / run / sheet).open() as file:
            return list(csv.DictReader(file))

    def stages(self, run):
        """L's row of the report's table 'Time in each step'."""
        (row,) = (row for row in self.rows(run, "breakdown.csv") if row["tenants"] == "L")
        return {k.removeprefix("stage_us."): float(v) for k, v in row.items() if "stage_us" in k}

    def longest_stage(self, run):
        return max(stages := self.stages(run), key=stages.get)

    def goal(self, pattern):
        heading = " ".join((self.folder / "mine.toml").read_text().replace("#", "").split())
        return float(re.search(pattern, heading)[1])

    def edit(self, name, pattern, replacement):
        text, changes = re.subn(pattern, replacement, (self.folder / name).read_text())
        self.test.assertEqual(changes, 1, f"{pattern} in {name}")
        (self.folder / name).write_text(text)

    def fill_in(self, answers):
        for name, answer in answers.items():
            self.edit("answers.txt", rf"(?m)^{name} =.*", f"{name} = {answer}")

    def predicted(self, measured, prediction, tolerance=0.03):
        """What a page or its notes say will happen."""
        self.test.log.info("Predicted %.5g, and measured %.5g", prediction, measured)
        self.test.assert_near(measured, prediction, tolerance)

    def between(self, least, measured, most):
        self.test.log.info("Predicted %.5g to %.5g, and measured %.5g", least, most, measured)
        self.test.assertTrue(least <= measured <= most, f"not {least} <= {measured} <= {most}")
