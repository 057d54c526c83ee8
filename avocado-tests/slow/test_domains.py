# SPDX-License-Identifier: GPL-2.0-or-later
"""Domains under a libvirt daemon, and the rarer ways in which an embedded domain ends."""

import json
import os
import subprocess

from labtest import wait_for
from virttest import LIBVIRT, RUN, VirtTest


class Daemon(VirtTest):
    def session_daemon(self):
        """Start a libvirtd of this test's own, and return its URI."""
        home = self.place / "home"
        (home / "libvirt").mkdir(parents=True)
        (home / "libvirt" / "qemu.conf").write_text('stdio_handler = "file"\n')
        env = self.env | {
            f"XDG_{k}": str(home) for k in ("CACHE_HOME", "CONFIG_HOME", "RUNTIME_DIR")
        }
        # Started as root, libvirtd would be the system daemon.
        as_user = ["unshare", "--map-user=65534", "--map-group=65534"] if os.geteuid() == 0 else []
        daemon = self.spawn(*as_user, "/usr/sbin/libvirtd", env=env | {"HOME": str(home)})
        socket = home / "libvirt" / "libvirt-sock"
        wait_for(lambda: socket.exists() or daemon.poll() is not None)
        return f"qemu+unix:///session?socket={socket}"

    def virsh(self, uri, *arguments):
        return subprocess.check_output(["virsh", "-c", uri, *arguments], text=True).split()

    def test_virsh_sees_it(self):
        uri = self.session_daemon()
        self.vm("start", "--name", "seen", "--connect", uri)
        self.assertEqual(self.virsh(uri, "list", "--name"), ["nqlab-seen"])
        self.virsh(uri, "suspend", "nqlab-seen")
        self.virsh(uri, "resume", "nqlab-seen")
        self.assertEqual(self.vm("exec", "--name", "seen", "nproc"), "4\n")
        self.virsh(uri, "destroy", "nqlab-seen")
        self.assert_exits(self.nqlab("vm", "exec", "-n", "seen", "true"), 125, "was destroyed")
        self.vm("stop", "seen")
        self.assert_nothing_left()

    def test_same_bytes(self):
        self.assertEqual(self.result(LIBVIRT, "--connect", self.session_daemon()), self.result())

    def test_power_cut(self):
        settings = "--set=faults=[{kind='power-cut', at='1ms'}]", "--set=tenants.T.count=0"
        result = self.result(LIBVIRT, "--connect", self.session_daemon(), *settings)
        self.assertTrue(json.loads(result)["power_cut"])

    def test_killed_processes(self):
        uri = self.session_daemon()
        for victim in 0, 2, 3:

            def kill(*processes, victim=victim):
                self.assertEqual(len(self.virsh(uri, "list", "--name")), 1)
                processes[victim].kill()

            self.interrupt(kill, "--connect", uri)
            wait_for(lambda: not self.virsh(uri, "list", "--all", "--name"))


class Embedded(VirtTest):
    def test_stuck_boot_gets_an_nmi(self):
        settings = "--set=timeout=1s", "--set=machine.kernel_args=root=/dev/pmem9"
        done = self.nqlab(*RUN, LIBVIRT, "--out", self.new_folder(), *settings)
        self.assert_exits(done, 3, "Waiting for root device", "NMI")
        self.assert_nothing_left()

    def test_killed_reaper_or_supervisor(self):
        for victim in 1, 2:
            status, errors = self.interrupt(lambda *processes, n=victim: processes[n].kill())
            self.assertEqual(status, 3)
            self.assertIn("the VM's supervisor was killed", errors)
