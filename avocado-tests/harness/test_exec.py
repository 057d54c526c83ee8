# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab exec and nqlab shell."""

import os
import pty
import subprocess

from labtest import NQLAB, LabTest, read_until


class Exec(LabTest):
    def test_status_streams_and_arguments(self):
        words = ["a b", "$(x)", "'\"", "é,*", "--set", ""]
        script = 'printf "%s|" "$@"; echo oops >/dev/stderr; exit 3'
        done = self.nqlab("exec", "--", "sh", "-c", script, "sh", *words)
        self.assertEqual(
            (done.returncode, done.stdout, done.stderr), (3, "|".join(words) + "|", "oops\n")
        )

    def test_copies_and_binary_output(self):
        folder = self.new_folder() / "café, etc: 1"
        (folder / "sub").mkdir(parents=True)
        data = os.urandom(3_000_000)
        (folder / "sub" / "data").write_bytes(data)
        (folder / "show").write_text('#!/bin/sh\ncat "/opt/a b/sub/data"\n')
        (folder / "show").chmod(0o755)
        copies = ["--copy", f"{folder}:/opt/a b", "--copy", f"{folder}/show:/bin/"]
        self.assertEqual(subprocess.check_output([NQLAB, "exec", *copies, "show"]), data)

    def test_unknown_command(self):
        done = self.nqlab("exec", "no-such-command")
        self.assertEqual(done.returncode, 127)
        self.assertIn("no-such-command: not found", done.stderr)

    def test_files_that_init_unpacks_itself(self):
        """The script fills its blocks of the archive exactly, and the set-up's files follow it."""
        script = "cat /tmp/greeting; wc -c </run/nqlab/input; stat -c %Y /run/nqlab/input\n"
        setup = "--set=guest.setup='echo hello >/tmp/greeting'"
        done = self.nqlab("shell", setup, input=script.rjust(8192), status=0)
        greeting, size, mtime = done.stdout.split()
        self.assertEqual((greeting, size), ("hello", "8192"))
        self.assertNotEqual(mtime, "0", "tar was run")

    def test_the_boot_waits_for_nothing(self):
        log = self.nqlab("exec", "dmesg", status=0).stdout
        self.assertRegex(log, r"\[ +0\.0\d+\] Run /sbin/init")
        self.assertNotIn("Unknown kernel command line parameters", log)

    def test_shell_on_a_terminal(self):
        ours, theirs = pty.openpty()
        with subprocess.Popen([NQLAB, "shell"], stdin=theirs, stdout=theirs) as shell:
            os.close(theirs)
            read_until(ours, b"# ")
            # The child prints the 42, so that Ctrl-C cannot come while bash is still starting it.
            os.write(ours, b"tty; sh -c 'echo $((6 * 7)); exec sleep 1000'\n")
            read_until(ours, b"/dev/hvc0\r\r\n42")
            os.write(ours, b"\x03")
            read_until(ours, b"# ")
            os.write(ours, b"exit 5\n")
            self.assertEqual(shell.wait(), 5)

    def test_shell_with_a_script(self):
        done = self.nqlab("shell", "--set", "machine.cpus=2", input="nproc\nfalse\n")
        self.assertEqual((done.returncode, done.stdout), (1, "2\n"))
