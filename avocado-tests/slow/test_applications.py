# SPDX-License-Identifier: GPL-2.0-or-later
"""The drivers of images/apps/, checked against what the kernel and the drive saw."""

import json

from labtest import LabTest

READ_US = 2000

SETTINGS = (
    "machine.cpus=2",
    f"device.page_read_time={READ_US}us",
    "namespaces=[{size='256MiB', filesystem='ext4'}]",
    "guest.packages=['librocksdb9.10']",
)

# Prints the driver's line, with the reads and flushes that the disk had meanwhile.
WATCH = """
cd /mnt/nvme0n1
watch() {
    before=$(cat /sys/block/nvme0n1/stat)
    line=$("$@")
    echo "$before $(cat /sys/block/nvme0n1/stat)" | awk -v line="${line#?}" \
        '{ print "{\\"reads\\":", $18 - $1, ", \\"flushes\\":", $33 - $16, ",", line }'
}
"""


class Applications(LabTest):
    def watched(self, script):
        return [json.loads(line) for line in self.guest(WATCH + script, *SETTINGS).splitlines()]

    def test_ycsb(self):
        cached, a, b, e, f = self.watched("""
            ycsb load db 2000
            watch ycsb c db 2000 1000 4
            for mix in a b e f; do
                watch ycsb $mix db 2000 300 1 'use_direct_reads=true;disable_auto_compactions=true'
            done
            ycsb c db 4000 100 1 2>errors && exit 1
            grep -q 'is missing; were 4000 records loaded' errors
        """)
        self.assertEqual((cached["read_count"], cached["reads"]), (1000, 0))
        self.assertLess(cached["read_p99.9_us"], READ_US)
        self.assertNotIn("read_p99.9_us", a)

        for run, usual, write, share in (
            (a, "read", "update", 0.5),
            (b, "read", "update", 0.05),
            (e, "scan", "insert", 0.05),
            (f, "read", "rmw", 0.5),
        ):
            writes = run[f"{write}_count"]
            self.assertEqual(run[f"{usual}_count"] + writes, 300)
            self.assertAlmostEqual(writes, 300 * share, delta=3 * (300 * share) ** 0.5)
            self.assertGreaterEqual(run["flushes"], writes)
            self.assertGreater(run[f"{usual}_max_us"], READ_US)
            # One client does one thing after another.
            busy = sum(run[f"{op}_count"] * run[f"{op}_mean_us"] for op in (usual, write))
            self.assert_near(busy / 1e6, run["seconds"], 0.02)

        self.assertGreater(f["reads"], a["reads"])
        self.assertGreater(e["reads"], 1.5 * b["reads"])

    def test_mailserver(self):
        script = """
            mailserver load mail 200
            echo 3 >/proc/sys/vm/drop_caches
            watch mailserver run mail 200 20 1
            watch mailserver run mail 200 50 8
            stat -c %s mail/* | awk '{ n += $1 } END { print "[" NR "," n / NR "]" }'
        """
        alone, together, (files, size) = first = self.watched(script)
        for run, rounds in (alone, 20), (together, 50):
            counts = [run[f"{op}_count"] for op in ("delete", "open", "append", "fsync", "read")]
            self.assertEqual(counts, [rounds * n for n in (1, 3, 2, 2, 2)])
        self.assertGreaterEqual(alone["flushes"], alone["fsync_count"])
        self.assertGreater(alone["read_p50_us"], READ_US)
        self.assertEqual(files, 200)
        self.assertTrue(16384 < size < 1.5 * 16384, size)
        self.assertEqual(self.watched(script), first)
