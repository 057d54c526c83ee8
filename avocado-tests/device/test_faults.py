# SPDX-License-Identifier: GPL-2.0-or-later
"""A scenario's faults, and what the guest makes of them."""

import hashlib
import re

from labtest import LabTest

from nqlab.base.copies import Copy
from nqlab.run.execute import capture
from nqlab.scenario import load_scenario

READER = "warmup=0", "duration=20ms", "tenants={L={}}"

# Each file is announced once it has been synced. Meanwhile other data is never synced.
WRITER = """
sleep 1 & started=$!
mount /dev/nvme0n1 /mnt
(cd /mnt; md5sum --quiet --check /root/synced)
mkdir /mnt/$1
cd /mnt
wait $started
dd if=/dev/zero of=unsynced bs=4k oflag=direct &
for ((i = 0; ; i++)); do
    dd if=/dev/urandom of=$1/$i bs=5000 count=3 conv=fsync status=none
    sync $1
    md5sum $1/$i
done
"""


class Faults(LabTest):
    def test_media_error(self):
        output = self.guest(
            """
            try() { dd if=/dev/nvme0n1 of=/dev/null skip=$1 count=1 iflag=direct; echo $?; }
            set +e; try 5000; sleep 1; try 4999; try 5000; try 5001; sleep 1; try 5000
            nvme smart-log /dev/nvme0 | awk '/media_errors/ { print $3 }'
            """,
            "faults=[{kind='media-error', at='500ms', duration='1s', first_block=5000}]",
        )
        self.assertEqual(output.split(), ["0", "0", "1", "0", "0", "1"])

    def test_a_tenant_can_go_on_after_errors(self):
        result = self.measure(
            *READER,
            "tenants.L.fio={continue_on_error='read', ignore_error=61}",
            "faults=[{kind='media-error', at='5ms', duration='1ms', blocks=134217728}]",
        )
        self.assertGreater(result.tenants["L"].errors, 10)
        self.assertEqual(result.tenants["L"].errors, result.drives[0].counts["media_errors"])

    def test_latency_spike_comes_on_time(self):
        spike = "faults=[{{kind='latency-spike', at='{}', duration='100us', delay='5ms'}}]".format
        self.assert_near(
            self.measure(*READER, spike("14ms")).tenants["L"].latency_us.max, 5070, 0.01
        )
        self.assertLess(self.measure(*READER, spike("20ms")).tenants["L"].latency_us.max, 100)

    def test_the_driver_recovers(self):
        for kind, message in (
            ("lost-completion", "timeout, reset controller"),
            ("fatal-status", "controller is down; will reset: CSTS=0x3"),
        ):
            log = self.guest(
                """
                head -c 4096 /dev/urandom >data; sleep 1
                dd if=data of=/dev/nvme0n1 bs=4k oflag=direct status=none
                dd if=/dev/nvme0n1 bs=4k count=1 iflag=direct status=none | cmp - data
                dmesg
                """,
                f"faults=[{{kind='{kind}', at='500ms'}}]",
            )
            self.assertIn(message, log)

    def test_a_power_cut_loses_the_cache_alone(self):
        """A row is 32 KiB, so these blocks stay in the cache unless they are flushed."""
        image = self.new_folder() / "disk"
        image.write_bytes(b"o" * 2**20)
        done = self.nqlab(
            "exec",
            f"--set=namespaces=[{{file='{image}', modify=true}}]",
            "--set=device.profile=pm1735-datasheet",
            "--set=faults=[{kind='power-cut', at='1s'}]",
            *("bash", "-c"),
            """
            put() {
                printf "$1%.0s" {1..4096} >data
                dd if=data of=/dev/nvme0n1 bs=4k seek=$2 $3 $4
            }
            put a 0 oflag=direct conv=fsync; put b 1 oflag=direct,dsync
            put g 4 oflag=direct; nvme set-feature /dev/nvme0 -f 6 -V 0 >&2
            nvme set-feature /dev/nvme0 -f 6 -V 1 >&2
            put h 5 oflag=direct
            nvme read /dev/nvme0n1 -s 40 -c 7 -z 4096 -d /dev/null --force-unit-access >&2
            put c 0 oflag=direct; put d 2 oflag=direct; put e 2 oflag=direct
            put f 3 oflag=direct; nvme write-zeroes /dev/nvme0n1 -s 24 -c 0 >&2
            nvme copy /dev/nvme0n1 --sdlba=25 --slbs=8 --blocks=0 >&2
            echo written; sleep 9; echo survived
            """,
        )
        self.assertEqual((done.returncode, done.stdout), (137, "written\n"), done.stderr)
        expected = b"a" * 4096 + b"b" * 4096 + b"o" * 4096
        expected += (bytes(512) + b"b" * 512).ljust(4096, b"o") + b"g" * 4096 + b"h" * 4096
        self.assertEqual(image.read_bytes(), expected.ljust(2**20, b"o"))

    def test_a_protected_cache_survives_a_power_cut(self):
        """Three blocks do not fill a row, so none of them reaches the flash."""
        image = self.new_folder() / "disk"
        image.write_bytes(b"o" * 2**20)
        done = self.nqlab(
            "exec",
            f"--set=namespaces=[{{file='{image}', modify=true}}]",
            "--set=device.power_loss_protection=true",
            "--set=faults=[{kind='power-cut', at='1s'}]",
            *("bash", "-c"),
            """
            put() {
                printf "$1%.0s" {1..4096} >data
                dd if=data of=/dev/nvme0n1 bs=4k seek=$2 oflag=direct$3
            }
            put a 0; put b 1 ,dsync; put c 2; put d 0
            echo written; sleep 9; echo survived
            """,
        )
        self.assertEqual((done.returncode, done.stdout), (137, "written\n"), done.stderr)
        expected = b"d" * 4096 + b"b" * 4096 + b"c" * 4096
        self.assertEqual(image.read_bytes(), expected.ljust(2**20, b"o"))

    def test_ext4_through_twenty_power_cuts(self):
        """:avocado: tags=slow"""
        folder = self.new_folder()
        disk = f"namespaces=[{{file='{folder}/ext4', size='256MiB', modify=true}}]"
        self.guest("mkfs.ext4 -q /dev/nvme0n1", disk)
        synced = folder / "synced"
        synced.write_text(f"{hashlib.md5().hexdigest()}  /dev/null\n")
        copies = [Copy.parse(f"{synced}:/root/")]

        volatile = "device.profile=pm1735-datasheet"
        for cut in range(20):
            fault = f"faults=[{{kind='power-cut', at='{1_010_000 + 331 * cut}us'}}]"
            scenario = load_scenario(None, [disk, fault, f"seed={cut}", volatile])
            done = capture(scenario, ["bash", "-ec", WRITER, "bash", str(cut)], copies)
            self.assertEqual((done.status, done.stderr), (137, ""), done.stdout)
            announced = re.findall(r"^\w{32}  \d+/\d+\n", done.stdout, re.M)
            self.assertTrue(announced)
            synced.write_text(synced.read_text() + "".join(announced))

        self.guest(
            "mount /dev/nvme0n1 /mnt; (cd /mnt; md5sum --quiet --check /root/synced); umount /mnt;"
            "e2fsck -fn /dev/nvme0n1",
            disk,
            copies=copies,
        )
        (folder / "ext4").unlink()

    def test_a_run_that_is_cut_says_so(self):
        result = self.measure(*READER, "faults=[{kind='power-cut', at='5ms'}]")
        self.assertEqual((result.power_cut, result.tenants), (True, {}))
