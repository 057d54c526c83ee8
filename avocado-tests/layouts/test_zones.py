# SPDX-License-Identifier: GPL-2.0-or-later
"""Zoned namespaces: the order of writes, resets, job files and file systems."""

from labtest import LabTest
from shapes import DEBUG, LAYOUTS, VERIFIED

from nqlab.scenario import STACKS
from nqlab.studies.policy_skeleton import POLICIES

JOB_FILE = """
[global]
filename=/dev/nvme0n1
direct=1
zonemode=zbd
ioengine=libaio
iodepth=8
bs=64k
size=2z
max_open_zones=2
[write]
rw=write
verify=crc32c
[rewrite]
stonewall
rw=randwrite
verify=crc32c
"""

# Writes a file in each way amid resets, and compares it after the page cache has been dropped.
FILES = """
head -c 3M /dev/urandom >/tmp/data
cd /mnt/nvme0n1
(while [ ! -e /tmp/written ]; do nvme reset /dev/nvme0; sleep 0.002; done) &
dd if=/tmp/data of=seq/0 bs=256k oflag=direct,append conv=notrunc status=none
for n in 2 3; do
    dd if=/tmp/data of=../nvme0n$n/direct bs=256k oflag=direct conv=fsync status=none
    ionice -c 1 dd if=/tmp/data of=../nvme0n$n/buffered bs=256k conv=fsync status=none
done
sync; touch /tmp/written; wait $!
echo 3 >/proc/sys/vm/drop_caches
for file in seq/0 ../nvme0n[23]/*; do cmp /tmp/data $file; echo $file; done
truncate -s 0 seq/0
cd /; umount /mnt/nvme0n[123]
"""


class Zones(LabTest):
    def assert_in_order(self, stack, *settings):
        tenants = self.measure(f"stack={stack}", *settings, scenario="ordered.toml").tenants
        verified = [tenants[name].read.ios for name in ("mixed", "batched", "passed")]
        self.assertEqual(verified, [64, 64, 256], stack)

    def test_order_under_a_stack_that_spreads_and_holds(self):
        self.assert_in_order("dare-pack")

    def test_order_under_each_stack(self):
        """:avocado: tags=slow"""
        for stack in *STACKS, POLICIES / "quota.c":
            self.assert_in_order(stack)

    def test_a_reset_overtakes_a_write(self):
        """Linux would repeat a write that got no completion, and its zone would refuse that."""
        slow = "device.write_firmware_time=40ms"
        short = "tenants.L.fio.io_size=32k", "tenants.T.fio.io_size=2m"
        tenants = self.measure(*LAYOUTS["zns"], slow, *short, scenario=VERIFIED).tenants
        self.assertEqual(tenants["R"].metrics["resets"], 1)
        self.assertEqual((tenants["L"].read.ios, tenants["T"].read.ios), (16, 128))

    def test_a_job_file(self):
        file = self.new_folder() / "zones.fio"
        file.write_text(JOB_FILE)
        zones = "namespaces=[{size='64MiB', zoned=true, zone_size='2MiB'}]"
        result = self.measure(zones, scenario=file)
        for tenant in result.tenants.values():
            self.assertEqual((tenant.write.ios, tenant.read.ios), (64, 64))
        self.assertGreaterEqual(result.drives[0].counts["zone_resets"], 2)

    def assert_files_are_kept(self, stack, *settings):
        tables = (
            f"{{size='512MiB', zoned=true, zone_size='16MiB', filesystem='{kind}'}}"
            for kind in ("zonefs", "f2fs", "btrfs")
        )
        output = self.guest(FILES, f"stack={stack}", f"namespaces=[{', '.join(tables)}]", *settings)
        self.assertEqual(len(output.split()), 5)

    def test_file_systems(self):
        self.assert_files_are_kept("daredevil")

    def test_file_systems_under_other_stacks(self):
        """:avocado: tags=slow"""
        for stack in "vanilla", "dare-base", "dare-pack":
            self.assert_files_are_kept(stack)

    def test_under_lockdep_and_kasan(self):
        """:avocado: tags=slow"""
        self.assert_in_order("dare-pack", DEBUG)
        self.assert_files_are_kept("dare-pack", DEBUG)
