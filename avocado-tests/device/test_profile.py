# SPDX-License-Identifier: GPL-2.0-or-later
"""The profiles against the drives' published figures, with one kind of tenant."""

from labtest import LabTest, mean, throughput

BRIEF = ("stack=vanilla", "warmup=5ms", "duration=30ms")


class Profile(LabTest):
    def sequential(self, profile, rw):
        tenants = f"tenants={{T={{fio={{rw='{rw}', bs='128k', iodepth=64}}}}}}"
        return throughput(self.measure(*BRIEF, f"device.profile={profile}", tenants))

    def random(self, profile, rw):
        tenants = f"tenants={{T={{count=8, fio={{rw='{rw}', iodepth=128}}}}}}"
        settings = "duration=10ms", "machine.cpus=8", f"device.profile={profile}", tenants
        return self.measure(*BRIEF, *settings).tenants["T"].iops

    def test_pm1735(self):
        self.assert_near(self.sequential("pm1735", "read"), 8000e6, 0.1)
        self.assert_near(self.sequential("pm1735", "write"), 3800e6, 0.1)
        self.assert_near(self.random("pm1735", "randread"), 1.45e6, 0.1)

    def test_980pro(self):
        self.assert_near(self.sequential("980pro", "read"), 7000e6, 0.1)
        self.assert_near(self.sequential("980pro", "write"), 5100e6, 0.1)
        self.assert_near(self.random("980pro", "randread"), 1e6, 0.1)
        self.assert_near(self.random("980pro", "randwrite"), 1e6, 0.1)

    def test_stages_account_for_the_latency(self):
        result = self.measure(*BRIEF, "tenants={L={}}")
        (queue,) = [queue for queue in result.queues if queue.commands]
        self.assertAlmostEqual(queue.reads, result.tenants["L"].ios, delta=1)
        # Fetch, firmware, sense, channel and link. The guest adds a few microseconds.
        in_device = 650 + 25000 + 36000 + 3414 + 512
        self.assertEqual(sum(queue.stage_ns.values()), queue.reads * in_device)
        self.assertTrue(0 < mean(result) - in_device / 1000 < 10)
