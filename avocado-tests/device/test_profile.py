# SPDX-License-Identifier: GPL-2.0-or-later
"""The pm1735 profile against the drive's published figures, with one kind of tenant."""

from labtest import LabTest, mean, throughput

BRIEF = ("stack=vanilla", "warmup=5ms", "duration=30ms")


class Profile(LabTest):
    def test_sequential(self):
        for rw, published in ("read", 8000e6), ("write", 3800e6):
            result = self.measure(
                *BRIEF, f"tenants={{T={{fio={{rw='{rw}',bs='128k',iodepth=64}}}}}}"
            )
            self.assert_near(throughput(result), published, 0.1)

    def test_random_reads(self):
        result = self.measure(*BRIEF, "machine.cpus=8", "tenants={T={count=8,fio={iodepth=128}}}")
        self.assert_near(result.tenants["T"].iops, 1.45e6, 0.1)

    def test_stages_account_for_the_latency(self):
        result = self.measure(*BRIEF, "tenants={L={}}")
        (queue,) = [queue for queue in result.queues if queue.commands]
        self.assertAlmostEqual(queue.reads, result.tenants["L"].ios, delta=1)
        # Fetch, firmware, sense, channel and link. The guest adds a few microseconds.
        in_device = 650 + 25000 + 36000 + 3414 + 512
        self.assertEqual(sum(queue.stage_ns.values()), queue.reads * in_device)
        self.assertTrue(0 < mean(result) - in_device / 1000 < 10)
