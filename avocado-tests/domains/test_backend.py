# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab run --backend libvirt."""

import json
import signal

from virttest import VirtTest, wait_for

RUN = "run", "hol", "--set=warmup=10ms", "--set=duration=50ms"
LIBVIRT = "--backend=libvirt"


class Backend(VirtTest):
    def result(self, *options):
        out = self.new_folder()
        done = self.nqlab(*RUN, "--out", out, *options)
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assert_nothing_left()
        return (out / "result.json").read_bytes()

    def test_same_bytes_as_the_direct_backend(self):
        direct = self.result()
        self.assertGreater(json.loads(direct)["tenants"]["L"]["ios"], 100)
        self.assertEqual(self.result(LIBVIRT), direct)
        self.assertEqual(self.result(LIBVIRT, "--connect", self.session_daemon()), direct)

    def test_stuck_boot_gets_an_nmi(self):
        settings = "--set=timeout=1s", "--set=machine.kernel_args=root=/dev/pmem9"
        done = self.nqlab(*RUN, LIBVIRT, "--out", self.new_folder(), *settings)
        self.assert_fails(done, 3, "Waiting for root device", "NMI")
        self.assert_nothing_left()

    def test_power_cut(self):
        settings = "--set=faults=[{kind='power-cut', at='1ms'}]", "--set=tenants.T.count=0"
        result = self.result(LIBVIRT, "--connect", self.session_daemon(), *settings)
        self.assertTrue(json.loads(result)["power_cut"])

    def test_no_such_libvirt(self):
        uri = f"qemu+unix:///system?socket={self.top}/none/socket"
        done = self.nqlab(*RUN, LIBVIRT, "--out", self.new_folder(), "--connect", uri)
        self.assert_fails(done, 3, "libvirt cannot start the VM", "none/socket")
        self.assert_nothing_left()


class Interruptions(VirtTest):
    def interrupt(self, act, *options):
        """`act` is given nqlab, the reaper, the keeper and QEMU. Returns nqlab's last words."""
        out = self.new_folder()
        (out / "result.json").write_text("earlier")
        harness = self.background(*RUN, LIBVIRT, "--set=duration=1h", "--out", out, *options)
        qemu = self.emulator()
        (keeper,) = (p for p in self.processes() if p != qemu and p.ppid() != harness.pid)
        act(harness, keeper.parent(), keeper, qemu)
        errors = harness.communicate()[1]
        if harness.returncode == -signal.SIGKILL or options:  # others are clearing up
            wait_for(lambda: not self.processes())
        self.assert_nothing_left()
        self.assertNotIn("Traceback", errors)
        self.assertEqual({file.name for file in out.iterdir()} - {"failed"}, {"result.json"})
        self.assertEqual((out / "result.json").read_text(), "earlier")
        return harness.returncode, errors

    def test_harness(self):
        status, _ = self.interrupt(lambda harness, *_: harness.send_signal(signal.SIGINT))
        self.assertEqual(status, 130)
        self.interrupt(lambda harness, *_: harness.kill())

    def test_everything_else(self):
        for victim, cause in (1, "keeper was"), (2, "keeper was"), (3, "killed by SIGKILL"):
            status, errors = self.interrupt(lambda *all, victim=victim: all[victim].kill())
            self.assertEqual(status, 3)
            self.assertIn(cause, errors)

    def test_under_a_daemon(self):
        uri = self.session_daemon()
        for victim in 0, 2, 3:

            def kill(*processes, victim=victim):
                self.assertEqual(len(self.virsh(uri, "list", "--name")), 1)
                processes[victim].kill()

            self.interrupt(kill, "--connect", uri)
            wait_for(lambda: not self.virsh(uri, "list", "--all", "--name"))
