# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU gives the same results with the speed series and without it."""

import json
import platform

from emulators import EmulatorTest

from nqlab.build import ensure


class SpeedSeries(EmulatorTest):
    def setUp(self):
        self.builds = ensure("qemu"), ensure("qemu", "plain")

    def test_it_is_used_on_x86_64_alone(self):
        """A series that no longer applies is dropped, and would leave nothing to compare."""
        usual, plain = self.builds
        self.assertEqual(usual.sha256 != plain.sha256, platform.machine() == "x86_64")

    def test_hol(self):
        self.assert_same_result("hol", *self.builds)

    def test_verify(self):
        self.assert_same_result("verify", *self.builds)

    def test_faults(self):
        usual, plain = (self.result_text("faults", qemu) for qemu in self.builds)
        self.assertEqual(usual, plain)
        self.assertGreater(json.loads(usual)["drives"][0]["counts"]["media_errors"], 0)
