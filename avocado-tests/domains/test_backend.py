# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab run --backend libvirt."""

import json
import signal

from virttest import LIBVIRT, RUN, VirtTest


class Backend(VirtTest):
    def test_same_bytes_as_the_direct_backend(self):
        direct = self.result()
        self.assertGreater(json.loads(direct)["tenants"]["L"]["ios"], 100)
        self.assertEqual(self.result(LIBVIRT), direct)

    def test_no_such_libvirt(self):
        uri = f"qemu+unix:///system?socket={self.place}/none/socket"
        done = self.nqlab(*RUN, LIBVIRT, "--out", self.new_folder(), "--connect", uri)
        self.assert_exits(done, 3, "libvirt cannot start the VM", "none/socket")
        self.assert_nothing_left()

    def test_interrupted_harness(self):
        status, _ = self.interrupt(lambda harness, *_: harness.send_signal(signal.SIGINT))
        self.assertEqual(status, 130)
        self.interrupt(lambda harness, *_: harness.kill())

    def test_killed_emulator(self):
        status, errors = self.interrupt(lambda *processes: processes[3].kill())
        self.assertEqual(status, 3)
        self.assertIn("QEMU was killed by SIGKILL", errors)
