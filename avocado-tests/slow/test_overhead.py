# SPDX-License-Identifier: GPL-2.0-or-later
"""What blex's hooks cost when they are off."""

from labtest import LONE_TENANTS, LabTest


class Overhead(LabTest):
    def test_vanilla_against_a_kernel_without_blex(self):
        for tenant in LONE_TENANTS:
            plain = self.instructions_per_io(tenant, "stack=vanilla", "machine.kernel=plain")
            self.assertLessEqual(self.instructions_per_io(tenant, "stack=vanilla"), 1.005 * plain)
