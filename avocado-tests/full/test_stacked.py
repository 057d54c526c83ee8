# SPDX-License-Identifier: GPL-2.0-or-later
"""MD, device-mapper and the full kernel's file systems, above the stacks."""

import re

from labtest import LabTest

STACKS = "vanilla", "daredevil", "dare-pack"

VERIFY = """
verify() {
    fio --name=a --size=4m --rw=randwrite --bsrange=4k-128k --ioengine=libaio --iodepth=8 \
        --verify=crc32c --verify_fatal=1 --verify_state_save=0 --end_fsync=1 "$@" >/dev/null
}
"""

CRYPT = """
head -c 64 /dev/urandom >key
cryptsetup open --type plain --cipher aes-xts-plain64 --key-size 512 --key-file key $1 secret
"""

# Each layer's name, and the file or device that a tenant uses on it.
LAYERS = f"""
set -- /dev/nvme0n1; {CRYPT}
dmsetup create linear --table '0 16384 linear /dev/nvme0n2 0'
vgcreate -qq -s 1m group /dev/nvme0n10; lvcreate -qq -L 4m -n volume group
raid() {{ mdadm -C /dev/md$1 --run --quiet --assume-clean --bitmap=none --level=$1 "${{@:2}}"; }}
raid 1 --metadata=1.2 -n 2 /dev/nvme0n[34]
raid 5 --chunk=16 -n 3 /dev/nvme0n[567]
layers=$(echo /dev/mapper/{{secret,linear}} /dev/group/volume /dev/md[15] /mnt/nvme0n{{8,9}}/file)
"""


class Stacked(LabTest):
    def raid_5(self, stack, kernel="full"):
        output = self.guest(
            "bash /root/raid5.sh",
            f"stack={stack}",
            f"machine.kernel={kernel}",
            "device.count=4",
            "namespaces.size=8MiB",
            "faults=[{kind='unplug', drive=2, at='2s', duration='8s'}]",
            copies=["raid5.sh:/root/"],
        )
        self.assertEqual(
            output.splitlines(),
            [
                "filled, degraded: 0",
                "unplugged, degraded: 1, drive 2: ",
                "rebuilt, mismatches: 0",
                "verified, degraded: 1",
            ],
        )

    def test_raid_5_loses_a_drive_and_rebuilds(self):
        for stack in STACKS:
            self.raid_5(stack)

    def test_raid_5_under_lockdep_and_kasan(self):
        """:avocado: tags=slow"""
        self.raid_5("dare-pack", "full-debug")

    def test_dm_crypt_f2fs_and_btrfs_keep_their_data(self):
        script = f"""{VERIFY}
            set -- /dev/nvme0n3; {CRYPT}
            verify --filename=/dev/mapper/secret --direct=1
            cmp -s -n 1M /dev/mapper/secret /dev/nvme0n3 || echo encrypted
            for n in 1 2; do
                verify --filename=/mnt/nvme0n$n/direct --direct=1
                verify --filename=/mnt/nvme0n$n/buffered
                umount /mnt/nvme0n$n; mount /dev/nvme0n$n /mnt/nvme0n$n
                verify --filename=/mnt/nvme0n$n/buffered --verify_only
                findmnt -no FSTYPE /mnt/nvme0n$n
            done
        """
        layout = (
            "namespaces=[{size='64MiB', filesystem='f2fs'}, {size='128MiB', filesystem='btrfs'},"
            "{size='8MiB'}]"
        )
        for stack in STACKS:
            output = self.guest(script, f"stack={stack}", layout)
            self.assertEqual(output.split(), ["encrypted", "f2fs", "btrfs"])

    def test_requests_keep_their_submitters_class(self):
        """Metadata is urgent for anybody, so only data is looked at."""
        script = f"""{LAYERS}
            mount -o remount,nodatasum /mnt/nvme0n9
            cd /sys/kernel/tracing
            for layer in $layers; do
                dd if=/dev/zero of=$layer bs=1M count=1 oflag=direct conv=fsync status=none
                for class in 1 2; do
                    echo >trace; echo 1 >events/blex/blex_route/enable
                    ionice -c $class fio --name=a --filename=$layer --size=1m --number_ios=32 \
                        --direct=1 --rw=randrw --ioengine=libaio --iodepth=4 >/dev/null
                    echo 0 >events/blex/blex_route/enable
                    echo "== $layer $class"; cat trace
                done
            done
        """
        layout = (
            "namespaces=[{size='8MiB', count=7}, {size='64MiB', filesystem='f2fs'},"
            "{size='128MiB', filesystem='btrfs'}, {size='8MiB'}]"
        )
        traces = self.guest(script, layout).split("== ")[1:]
        self.assertEqual(len(traces), 14)
        for trace in traces:
            layer, ionice = trace.split()[:2]
            group = "high" if ionice == "1" else "low"
            routes = set(re.findall(r"nvme0 ([RW])[SA]* bytes=\d+ sq=\d+ (\w+)", trace))
            self.assertEqual(routes, {("R", group), ("W", group)}, layer)
