# SPDX-License-Identifier: GPL-2.0-or-later
"""A real guest's files, among the user's."""

import signal
import subprocess

from labtest import NQLAB, LabTest, emulators_of, names_in, wait_for

from nqlab.run.output_dir import run_files


class UsersFiles(LabTest):
    def test_a_job_file_survives_its_own_run(self):
        folder, text = self.new_folder(), "[a]\nfilename=/dev/nvme0n1\ndirect=1\nsize=40k\n"
        (folder / "job.fio").write_text(text)
        done = self.nqlab("run", "job.fio", "--out", ".", cwd=folder)
        self.assert_exits(done, 2, "job.fio was not written by nqlab")
        self.assertEqual({f.name: f.read_text() for f in folder.iterdir()}, {"job.fio": text})

    def test_a_run_writes_just_the_files_that_it_checked_and_knows_them_unlisted(self):
        settings = "warmup=0", "duration=1ms", "machine.cpus=1", "tenants={A={}}"
        out = self.run_hol(*settings, options=["--trace"])
        (out / ".written").unlink()
        self.assertEqual(names_in(out), sorted(run_files(report=True, trace=True)))
        self.nqlab("run", "hol", "--out", out, *(f"--set={s}" for s in settings), status=0)

    def test_copy_out_replaces_only_its_own_unchanged_files(self):
        folder = self.new_folder()

        def fetch(text):
            script = f"mkdir d; echo {text} >d/a"
            return self.nqlab("exec", "--copy-out=d", "sh", "-c", script, cwd=folder)

        for text in "first", "second":
            self.assert_exits(fetch(text), 0)
        self.assertEqual((names_in(folder), (folder / "d/a").read_text()), (["d"], "second\n"))
        (folder / "d/a").write_text("edited")
        self.assert_exits(fetch("third"), 125, "d/a has changed since nqlab wrote it")

    def test_an_interrupted_run_leaves_no_new_image(self):
        image = self.new_folder() / "disk"
        table = f"namespaces=[{{file='{image}', size='16M', modify=true, filesystem='ext4'}}]"
        for number, hidden in (signal.SIGINT, 0), (signal.SIGKILL, 1):
            command = NQLAB, "run", "hol", "--set", table, "--out", self.new_folder()
            process = self.spawn(*command, stderr=subprocess.DEVNULL)
            wait_for(lambda p=process: emulators_of(p))
            process.send_signal(number)
            process.wait()
            self.assertEqual((image.exists(), len(names_in(image.parent))), (False, hidden))

        # A guest that crashes has still formatted it.
        crash = "echo kept >/mnt/nvme0n1/note; sync; echo c >/proc/sysrq-trigger"
        self.nqlab("exec", "--set", table, "sh", "-c", crash, status=125)
        self.assertEqual(names_in(image.parent), ["disk"])
        self.assertEqual(self.guest("cat /mnt/nvme0n1/note", table), "kept\n")
