# SPDX-License-Identifier: GPL-2.0-or-later
"""From the commands that nqlab measure prints to a validation, with a guest as the real machine."""

import csv
import re

from labtest import LabTest

from nqlab.measured.checks import require_enough, require_one_drive
from nqlab.measured.read import read_runs

PROFILE = "pm1735-datasheet"


class Validate(LabTest):
    def measured(self, *options, runtime, first_jobs=None):
        """Run what `nqlab measure` prints in a guest, with short jobs, and return fio's reports."""
        jobs, out = self.new_folder(), self.new_folder()
        script = self.nqlab("measure", f"--copy={jobs}", *options, status=0).stdout
        (jobs / "go.sh").write_text(script.replace("/dev/YOUR-DRIVE", "/dev/nvme0n1"))
        for file in jobs.glob("*.fio"):
            text = re.sub(r"(?m)^runtime=.*", f"runtime={runtime}", file.read_text())
            text = re.sub(r"(?m)^ramp_time=[1-9].*", "ramp_time=1ms", text)
            if "precondition" in file.name:
                text = text.replace("[global]", "[global]\nsize=4m")
            file.write_text("\n[".join(text.split("\n[")[: first_jobs and first_jobs + 2]))
        settings = "stack=vanilla", f"device.profile={PROFILE}", "device.precondition=full"
        self.nqlab(
            *("exec", *(f"--set={setting}" for setting in settings)),
            *('--set=namespaces=[{size="32GiB", data="discard"}]', f"--copy={jobs}:{jobs}"),
            *(f"--copy-out=/root/measured:{out}", "--", "bash", f"{jobs}/go.sh"),
            status=0,
        )
        return out

    def test_a_drive_is_like_itself_and_unlike_another(self):
        measured = self.measured(runtime="100ms", first_jobs=2)
        for profile, options, met in (
            (PROFILE, [], "1"),
            (PROFILE, ["--simulate"], "1"),
            ("optane-datasheet", ["--simulate"], "0"),
        ):
            out = self.new_folder()
            self.nqlab(
                "validate", profile, measured, "--effort=0.3", f"--out={out}", *options, status=0
            )
            rows = list(csv.DictReader((out / "validation.csv").read_text().splitlines()))
            self.assertEqual(
                [(row["iodepth"], row["met"]) for row in rows], [("1", met), ("2", met)]
            )

    def test_every_job_file_runs_and_is_read(self):
        """:avocado: tags=slow"""
        runs = read_runs([self.measured("--destructive", runtime="10ms")])
        self.assertEqual(require_one_drive(runs), "QEMU NVMe Ctrl")
        require_enough(runs)
        self.assertEqual(len({run.set_up for run in runs}), 47)
        self.assertEqual(sum(len(run.rows) == 2 for run in runs), 9)
        self.assertEqual(sum(row.sync for run in runs for row in run.rows), 3)
        self.assertEqual({run.state for run in runs}, {"empty", "steady"})
