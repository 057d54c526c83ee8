# SPDX-License-Identifier: GPL-2.0-or-later
"""The profiles against their published figures."""

from labtest import LabTest, mean

from nqlab.studies.calibrate import calibrate

BRIEF = ("stack=vanilla", "warmup=5ms", "duration=30ms", "tenants={L={}}")


class Profile(LabTest):
    def assert_calibrated(self, profile, figures, tolerance):
        rows = calibrate(profile, self.new_folder())
        self.assertEqual(len(rows), figures)
        for figure, modelled in rows:
            self.assert_near(modelled, figure.published, tolerance)

    def test_pm1735(self):
        self.assert_calibrated("pm1735", 4, 0.1)

    def test_980pro(self):
        """:avocado: tags=slow"""
        self.assert_calibrated("980pro-datasheet", 4, 0.1)

    def test_optane(self):
        """:avocado: tags=slow"""
        self.assert_calibrated("optane-datasheet", 4, 0.1)
        # The data sheet's latency leaves out the host's costs. A real server takes 11.7 µs.
        lone = self.measure(*BRIEF, "device.profile=optane-datasheet", "machine.profile=ideal")
        self.assertLess(mean(lone), 10)

    def test_mqsim(self):
        """:avocado: tags=slow"""
        self.assert_calibrated("mqsim-fast18", 10, 0.15)

    def test_ideal(self):
        result = self.measure(
            *BRIEF, "duration=2ms", "device.profile=ideal", "tenants.L.fio={rw='randrw', bs=512}"
        )
        (queue,) = [queue for queue in result.queues if queue.commands]
        self.assertGreater(min(queue.reads, queue.writes), 100)
        self.assertEqual(sum(queue.stage_ns.values()), 0)

    def test_stages_account_for_the_latency(self):
        result = self.measure(*BRIEF, "device.profile=pm1735-datasheet")
        (queue,) = [queue for queue in result.queues if queue.commands]
        self.assertAlmostEqual(queue.reads, result.tenants["L"].ios, delta=1)
        # Fetch, firmware, sense, channel and link. The guest adds a few microseconds.
        in_device = 650 + 25000 + 36000 + 3414 + 512
        self.assertEqual(sum(queue.stage_ns.values()), queue.reads * in_device)
        self.assertTrue(0 < mean(result) - in_device / 1000 < 10)
