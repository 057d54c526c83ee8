# SPDX-License-Identifier: GPL-2.0-or-later
"""Head-of-line blocking, its cause and its cure."""

from itertools import pairwise

from labtest import SHORT, LabTest, classes, mean, throughput


class Blocking(LabTest):
    def assert_cured(self, vanilla, separated, factor):
        self.assertGreaterEqual(mean(vanilla), factor * mean(separated))
        self.assertGreaterEqual(throughput(separated), 0.9 * throughput(vanilla))

        small, large = classes(vanilla)
        self.assertEqual((small, large), ({1, 2, 3, 4}, {1, 2, 3, 4}))
        small, large = classes(separated)
        self.assertTrue(small and large and not small & large)
        self.assertGreater(len(small | large), 4)

    def test_t_writes(self):
        vanilla = self.measure("stack=vanilla")
        self.assert_cured(vanilla, self.measure("stack=dare-base"), 10)
        self.assert_cured(vanilla, self.measure("stack=daredevil"), 20)
        self.assertLess(10 * mean(self.measure(*SHORT, "stack=split-rw")), mean(vanilla))

    def test_t_reads(self):
        settings = *SHORT, "tenants.T.fio.rw=randread"
        vanilla = self.measure(*settings, "stack=vanilla")
        self.assert_cured(vanilla, self.measure(*settings, "stack=dare-base"), 10)
        self.assert_near(mean(self.measure(*settings, "stack=split-rw")), mean(vanilla), 0.1)

    def test_namespaces_do_not_isolate(self):
        vanilla, daredevil = (
            self.measure("duration=300ms", f"stack={stack}", scenario="namespaces")
            for stack in ("vanilla", "daredevil")
        )
        self.assert_cured(vanilla, daredevil, 10)

    def test_latency_grows_with_t(self):
        """:avocado: tags=slow"""
        means = [
            mean(self.measure(*SHORT, "stack=vanilla", f"tenants.T.count={count}"))
            for count in (0, 4, 8, 16)
        ]
        for fewer, more in pairwise(means):
            self.assertGreater(more, 1.5 * fewer)

    def test_namespaces_share_the_groups(self):
        result = self.measure(
            *SHORT,
            "namespaces.count=3",
            "tenants.L.namespaces=[1, 2]",
            "tenants.T={count=4, namespaces=[2, 3], fio={rw='randread', bs='128k', iodepth=8}}",
            "stack=dare-base",
        )
        self.assertEqual(classes(result), (set(range(1, 33)), set(range(33, 65))))
