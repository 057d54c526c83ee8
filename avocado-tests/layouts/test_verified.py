# SPDX-License-Identifier: GPL-2.0-or-later
"""On each layout, what is written can be read back, across a reset of its controllers."""

from labtest import LabTest
from shapes import DEBUG, LAYOUTS, REQUESTS, VERIFIED, verified_requests

MIB = 2**20


class Verified(LabTest):
    def verified(self, layout, stack="daredevil", *settings):
        """Return the result, having checked what holds for every layout."""
        result = self.measure(*LAYOUTS[layout], f"stack={stack}", *settings, scenario=VERIFIED)
        busy = [queue for queue in result.queues if queue.reads + queue.writes]
        controllers = {(queue.drive, queue.controller) for queue in busy}
        self.assertEqual(verified_requests(result), REQUESTS, (layout, stack))
        self.assertEqual(result.tenants["R"].metrics["resets"], len(controllers), (layout, stack))
        # Only L's requests are small.
        mixed = [queue.key for queue in busy if 0 < queue.small < queue.reads + queue.writes]
        self.assertEqual(bool(mixed), stack == "vanilla", (layout, stack, mixed))
        return result

    def test_zns(self):
        (drive,) = self.verified("zns").drives
        self.assert_near(drive.ftls["1"].write_amplification, 1, 0.02)

    def test_fdp(self):
        (drive,) = self.verified("fdp").drives
        for handle in "01":
            self.assert_near(drive.handle_bytes[handle], 16.5 * MIB, 0.05)

    def test_protection(self):
        (drive,) = self.verified("protection").drives
        self.assertEqual(drive.counts["media_errors"], 0)

    def test_multipath(self):
        queues = self.verified("multipath").queues
        commands = [sum(q.commands for q in queues if q.controller == n) for n in (0, 1)]
        # The path whose reset ends first has all the work until the other's does.
        self.assertGreater(min(commands), sum(commands) / 8)

    def test_sr_iov(self):
        queues = self.verified("sr-iov").queues
        self.assertEqual({queue.controller for queue in queues if queue.commands}, {1, 2})

    def test_zoned_ftl(self):
        (drive,) = self.verified("zoned-ftl").drives
        for nsid in "12":
            self.assert_near(drive.ftls[nsid].host_bytes_written, 16.5 * MIB, 0.05)

    def test_unequal_drives(self):
        optane, flash = self.verified("unequal").drives
        self.assertLess(optane.capacity_bytes, flash.capacity_bytes)

    def test_under_vanilla(self):
        """:avocado: tags=slow"""
        for layout in LAYOUTS:
            self.verified(layout, "vanilla")

    def test_under_dare_pack(self):
        """:avocado: tags=slow"""
        for layout in LAYOUTS:
            self.verified(layout, "dare-pack")

    def test_under_lockdep_and_kasan(self):
        """R needs 200 ms on such a kernel, so a slower drive keeps the others busy until then.

        :avocado: tags=slow
        """
        slower = "device.read_firmware_time=5ms", "device.write_firmware_time=5ms"
        for layout in LAYOUTS:
            for stack in "daredevil", "dare-pack":
                self.verified(layout, stack, DEBUG, *slower)
