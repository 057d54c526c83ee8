# SPDX-License-Identifier: GPL-2.0-or-later
"""Page-cache control: shares by weight, limits that hold, and no cost while it is unused."""

from labtest import LabTest, throughput

from nqlab.base.units import MIB, MS

BRIEF = "warmup=20ms", "duration=80ms"
RAW = "namespaces=[{data='discard'}]", "tenants.B.fio.offset=2g", "tenants.C.fio.offset=4g"
UNLIMITED = [f"tenants.{name}.memory.pagecache_limit=max" for name in "ABC"]
FILESYSTEMS = "ext4", "xfs", "btrfs", "f2fs"


def each(*settings):
    return [f"tenants.{name}.{setting}" for name in "ABC" for setting in settings]


def weights(*values, key="memory.pagecache_weight"):
    return [f"tenants.{name}.{key}={value}" for name, value in zip("ABC", values, strict=True)]


class PageCacheTest(LabTest):
    def writers(self, *settings):
        return self.measure(*BRIEF, *settings, scenario="writers")

    def assert_shares(self, result, *wanted):
        rates = [throughput(result, name) for name in "ABC"]
        for rate, weight in zip(rates, wanted, strict=True):
            self.assert_near(rate / sum(rates), weight / sum(wanted), 0.1)

    def script(self, name, *settings, filesystem="ext4"):
        return self.guest(
            f"bash /tmp/{name} {filesystem}",
            "machine.kernel=full",
            f"namespaces=[{{filesystem='{filesystem}', size='1GiB'}}, {{size='64MiB'}}]",
            *settings,
            copies=[
                *(f"{file}:/tmp/{file}" for file in ("common.sh", name)),
                f"{self.compiled('lock')}:/tmp/lock",
            ],
        )


class Shares(PageCacheTest):
    def test_equal_weights_for_unequal_writers(self):
        greedy = "tenants.A.fio.bs=256k", "tenants.A.count=2", "tenants.A.cpus=[0, 3]"
        self.assert_shares(self.writers(*greedy, *weights(100, 100, 100)), 1, 1, 1)

    def test_the_io_weight_counts_under_a_limit(self):
        limits = each("memory={pagecache_limit='8MiB'}")
        given = weights(100, 150, 250, key="io.bfq.weight")
        self.assert_shares(self.writers(*RAW, *limits, *given), 1, 1.5, 2.5)

    def test_cached_files_do_not_escape(self):
        rewritten = each("fio.size=4m", "fio.invalidate=0")
        self.assert_shares(self.writers(*UNLIMITED, *rewritten), 1, 2, 3)

    def test_modest_neighbours_hold_nobody_back(self):
        for modest in "tenants.B.fio.fsync=1", "tenants.B.rate=300MB/s":
            result = self.writers("tenants.C.count=0", modest)
            self.assertLess(result.tenants["A"].memory.token_wait_ns, 5 * MS)
            self.assertGreater(throughput(result, "A"), 2 * throughput(result, "B"))

    def test_nested(self):
        self.script("nested.sh")

    def test_other_workloads(self):
        """
        :avocado: tags=slow
        """
        for settings in (
            [*each("fio.bs=1m"), "namespaces.0.filesystem=xfs"],
            [*each("fio.bs=64k", "memory.pagecache_limit=4MiB"), "namespaces.0.filesystem=btrfs"],
            [*each("fio.rw=randwrite"), "namespaces.0.filesystem=f2fs"],
            [*each("fio.size=64m"), *UNLIMITED, "device.profile=pm1735"],
            [*UNLIMITED, "machine.memory=256MiB"],
            [*each("cpus=[0]"), "machine.cpus=1", "tenants.A.count=4"],
            each("fio.ioengine=io_uring", "fio.iodepth=16"),
            each("fio.ioengine=mmap"),
        ):
            self.assert_shares(self.writers(*settings, "duration=200ms"), 1, 2, 3)


class Limits(PageCacheTest):
    def test_writers_stay_within_their_limits(self):
        """memory.max is just above the limit, so Linux's own count has to agree."""
        result = self.writers(*each("memory.pagecache_limit=4MiB", "memory.max=8MiB"))
        self.assert_shares(result, 1, 2, 3)
        for tenant in result.tenants.values():
            self.assertTrue(3 * MIB < tenant.memory.pagecache_peak_bytes <= 4 * MIB)
            self.assertLess(tenant.memory.peak_bytes, 6 * MIB)
            self.assertEqual((tenant.memory.overruns, tenant.memory.oom_kills), (0, 0))

    def test_readers_share_one_limit_by_weight(self):
        readers = each("fio.rw=read", "fio.bs=128k")
        result = self.writers(*RAW, *UNLIMITED, *readers, "memory.pagecache_limit=48MiB")
        self.assertLessEqual(result.memory.pagecache_peak_bytes, 48 * MIB)
        first, _, third = (tenant.memory.pagecache_bytes for tenant in result.tenants.values())
        self.assert_near(third / first, 3, 0.15)

    def test_files(self):
        self.script("files.sh")

    def test_stress(self):
        self.script("stress.sh", filesystem="xfs")

    def test_under_lockdep_and_kasan(self):
        """
        :avocado: tags=slow
        """
        debug = "machine.kernel=full-debug"
        self.script("files.sh", debug)
        for filesystem in FILESYSTEMS:
            self.script("stress.sh", debug, filesystem=filesystem)


class Kernel(LabTest):
    def test_unit_tests(self):
        log = self.guest("dmesg", "machine.kernel=full", "machine.kernel_args=kunit.enable=1")
        for suite in "bucket", "quota":
            self.assertRegex(log, rf"pagecache-{suite}: pass:[1-9]\d* fail:0 skip:0")

    def test_unused_costs_nothing(self):
        """
        :avocado: tags=slow
        """
        full = "machine.kernel=full", "stack=vanilla"
        without = "machine.kernel_config=['CONFIG_MEMCG_PAGECACHE=n']"
        for options in "rw='randwrite'", "rw='write', direct=0", "rw='read', direct=0":
            tenant = f"{{fio={{ioengine='psync', {options}}}}}"
            before = self.instructions_per_io(tenant, *full, without)
            self.assertLess(self.instructions_per_io(tenant, *full) / before, 1.005)
