# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab vm start, list, exec, console, stop and xml."""

import os
import pty
import signal
import subprocess
from xml.etree import ElementTree

from labtest import NQLAB, names_in, read_until, wait_for
from virttest import VirtTest


class LongLived(VirtTest):
    def check_streams_and_arguments(self):
        words = ["a b", "$(x)", "'\"", "é,*", "--name", ""]
        script = 'printf "%s|" "$@"; echo oops >/dev/stderr; exit 3'
        done = self.nqlab("vm", "exec", "--", "sh", "-c", script, "sh", *words)
        self.assertEqual(
            (done.returncode, done.stdout, done.stderr), (3, "|".join(words) + "|", "oops\n")
        )
        data = os.urandom(1_000_000)
        command = [NQLAB, "vm", "exec", "--stdin", "cat"]
        self.assertEqual(subprocess.check_output(command, input=data, env=self.env), data)

    def check_several_at_once(self):
        """One whose output nobody reads, and two that must meet. Ending ours ends the guest's."""
        self.vm("exec", "mkfifo", "fifo")
        unread = self.background("vm", "exec", "yes")
        unread.stdout.readline()
        reader = self.background("vm", "exec", "cat", "fifo")
        self.vm("exec", "sh", "-c", "echo met >fifo")
        self.assertEqual(reader.communicate(), ("met\n", ""))
        unread.kill()
        self.vm("exec", "sh", "-c", "while pgrep -x yes; do sleep 0.1; done")

    def check_console(self):
        ours, theirs = pty.openpty()
        console = self.spawn(NQLAB, "vm", "console", stdin=theirs, stdout=theirs)
        os.close(theirs)
        read_until(ours, b"# ")
        os.write(ours, b"sh -c 'echo $((6 * 7)) | tee answer; exec sleep 1000'\n")
        read_until(ours, b"42")
        os.write(ours, b"\x03")
        read_until(ours, b"# ")
        os.write(ours, b"\x1d")
        self.assertEqual(console.wait(), 0)
        self.assertEqual(self.vm("console", input="cat answer\nnproc\n"), "42\n2\n")

    def test_a_session_and_a_crash(self):
        self.vm("start", "--set", "machine.cpus=2")
        self.assertEqual(self.vms()["default"]["state"], "running")
        self.assert_exits(self.nqlab("vm", "start"), 2, "already running")
        self.assertEqual(ElementTree.fromstring(self.vm("xml")).findtext("vcpu"), "2")
        self.check_streams_and_arguments()
        self.check_several_at_once()
        self.check_console()

        done = self.nqlab("vm", "exec", "sh", "-c", "echo c >/proc/sysrq-trigger")
        self.assert_exits(done, 125, "has ended", "sysrq triggered crash")
        self.assertIn("sysrq triggered crash", self.vms()["default"]["cause"])
        self.assertIn("Linux version", self.vm("console", "--log"))
        self.vm("stop")
        self.assert_nothing_left()

    def test_stops_at_once_and_a_new_image(self):
        image = self.new_folder() / "disk"
        table = f"--set=namespaces=[{{file='{image}', size='16M', modify=true, filesystem='ext4'}}]"
        self.vm("xml", table)
        self.assertEqual(names_in(image.parent), [])

        self.vm("start", table, "--set=machine.cpus=1")
        self.assertEqual(names_in(image.parent), ["disk"])
        self.vm("exec", "sh", "-c", "echo not yet synced >/mnt/nvme0n1/note")
        stops = [self.background("vm", "stop", *every) for every in ((), (), ("--all",))]
        for stop in stops:
            errors = stop.communicate()[1]
            self.assertEqual(stop.returncode, 0, errors)
        self.assert_nothing_left()
        self.assertIn(b"not yet synced", image.read_bytes())
        self.assert_exits(self.nqlab("vm", "stop"), 2, "there is no VM")

    def test_failed_start(self):
        done = self.nqlab("vm", "start", "--set=machine.kernel_args=blex.stack=nonsense")
        self.assert_exits(done, 3, "no stack is called nonsense")
        self.assert_nothing_left()

    def test_interrupted_start(self):
        for number in signal.SIGINT, signal.SIGKILL:
            start = self.background("vm", "start", "--set=machine.kernel_args=root=/dev/pmem9")
            self.emulator()
            start.send_signal(number)
            self.assertNotIn("Traceback", start.communicate()[1])
            wait_for(lambda: not self.processes())
            self.assert_nothing_left()
