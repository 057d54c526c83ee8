# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab sweep on cores and on a cluster: the same bytes, and nothing lost or left behind."""

import json
import shutil
import signal
import subprocess
import sys

from labtest import NQLAB, LabTest, emulators_of, is_emulator, wait_for

from nqlab.base.paths import PROJECT

SMALL = """
[set]
warmup = "0"
duration = "20ms"
machine.cpus = 1
namespaces.file = "disk.img"
tenants.L = {}
"""
TWO_DEPTHS = f"""{SMALL}
[axes]
depth = {{ key = "tenants.L.fio.iodepth", values = [1, 2] }}
[[figures]]
title = "IOPS"
x = "depth"
y = "tenants.L.iops"
[[claims]]
statement = "Two requests at once are faster than one."
ours = "tenants.L.iops[depth=2] / tenants.L.iops[depth=1]"
rule = "ours > 1.5"
"""
SHORT_THEN_ENDLESS = f"{SMALL}\n[axes]\nduration = ['20ms', '1h']"


def files_of(out):
    files = (file for file in out.rglob("*") if file.is_file() and file.name != "host.json")
    return {str(file.relative_to(out)): file.read_bytes() for file in files}


class Sweep(LabTest):
    def experiment(self, text):
        folder = self.new_folder() / "my sweeps, é"
        folder.mkdir()
        (folder / "disk.img").write_bytes(bytes(2**20))
        (folder / "mine.toml").write_text(text)
        return folder / "mine.toml"

    def sweep(self, file, out, *options, status=0):
        return self.nqlab("sweep", file, "--out", out, *options, status=status)

    def start_scheduler(self):
        self.dask, file = [sys.executable, "-m", "dask"], self.new_folder() / "scheduler.json"
        self.loopback = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        self.spawn(*self.dask, "scheduler", *self.loopback, "--port=0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        return json.loads(file.read_text())["address"]

    def start_worker(self, address, folder=None):
        """It imports nqlab from `folder`, if that has one."""
        options = [*self.loopback, "--no-nanny", "--nthreads=1", "--memory-limit=0"]
        return self.spawn(*self.dask, "worker", address, *options, cwd=folder or self.new_folder())

    def test_one_job_two_jobs_and_dask_give_the_same_bytes(self):
        file, outs = self.experiment(TWO_DEPTHS), [self.new_folder() / "out" for _ in range(3)]
        address = self.start_scheduler()
        for _ in range(2):
            self.start_worker(address)
        for out, way in zip(outs, ("--jobs=1", "--jobs=2", f"--scheduler={address}"), strict=True):
            done = self.sweep(file, out, way)
            self.assertIn("2 to run", done.stderr)
            self.assertIn("[holds] Two requests", done.stdout)
        first, *others = map(files_of, outs)
        self.assertLessEqual({"report.html", "points.csv", "points/depth=2/result.json"}, {*first})
        for other in others:
            self.assertEqual([n for n in first | other if first.get(n) != other.get(n)], [])

    def test_a_failure_and_a_miss_lose_nothing_else(self):
        file = self.experiment(f"""{SMALL}
            [axes.case.variants]
            fails = {{ tenants.L.fio.max_latency = "1us" }}
            misses = {{ expect."tenants.L.iops" = "< 1" }}
        """)
        out = self.new_folder()
        self.assertIn("exceeds specified max", self.sweep(file, out, status=3).stderr)
        self.assertTrue((out / "failed/case=fails/console.log").exists())
        failed, missed = json.loads((out / "summary.json").read_text())["points"]
        self.assertEqual((bool(failed["error"]), missed["error"]), (True, None))

        done = self.sweep(file, out, "--only=case=misses", status=1)
        self.assertIn("1 already there, 0 to run", done.stderr)
        self.assertIn("case=misses: tenants.L.iops is", done.stderr)

    def test_a_bad_last_point_starts_no_vm(self):
        file = self.experiment(f"{SMALL}\n[axes.x.variants]\na = {{}}\nb.tenants.L.fio.iodeph = 2")
        out = self.new_folder()
        self.assertIn("point x=b: tenants.L.fio.iodeph", self.sweep(file, out, status=2).stderr)
        self.assertEqual(list(out.rglob("*.json")), [])

    def test_an_interrupted_sweep_leaves_no_vm_and_resumes(self):
        file, out = self.experiment(SHORT_THEN_ENDLESS), self.new_folder()
        first, kept = out / "points/duration=20ms", []
        for number, had in (signal.SIGINT, 0), (signal.SIGKILL, 1):
            command = NQLAB, "sweep", file, "--out", out, "--jobs=1"
            client = self.spawn(*command, stderr=subprocess.PIPE, text=True)
            (qemu,) = wait_for(lambda c=client: first.exists() and emulators_of(c))
            client.send_signal(number)
            errors = client.communicate()[1]
            self.assertIn(f"{had} already there", errors)
            self.assertNotIn("Traceback", errors)
            wait_for(lambda pid=qemu: not is_emulator(pid))
            self.assertEqual(sorted(out.glob("*/*")), [first, out / "points/lock"])
            kept.append((first / "result.json").stat().st_ino)
        self.assertEqual(kept[0], kept[1])

    def test_a_worker_stops_its_vm_when_the_client_is_killed(self):
        address = self.start_scheduler()
        worker, file = self.start_worker(address), self.experiment(SHORT_THEN_ENDLESS)
        options = "--out", self.new_folder(), "--only=duration=1h", f"--scheduler={address}"
        client = self.spawn(NQLAB, "sweep", file, *options)
        (qemu,) = wait_for(lambda: emulators_of(worker))
        client.kill()
        wait_for(lambda: not is_emulator(qemu))
        self.assertIsNone(worker.poll())

    def test_a_worker_with_another_build_is_an_error(self):
        other, out = self.new_folder(), self.new_folder()
        shutil.copytree(PROJECT / "nqlab", other / "nqlab")
        with (other / "nqlab/run/measure.py").open("a") as source:
            source.write("# Another version.\n")
        address = self.start_scheduler()
        self.start_worker(address, other)
        done = self.sweep(self.experiment(TWO_DEPTHS), out, f"--scheduler={address}", status=3)
        self.assertIn("has another build", done.stderr)
        self.assertEqual(list(out.rglob("*.json")), [])
