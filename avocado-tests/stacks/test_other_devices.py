# SPDX-License-Identifier: GPL-2.0-or-later
"""blex touches NVMe PCI controllers only, and only when it is asked to."""

from labtest import LabTest

COUNT_QUEUES = """
head -c 1M /dev/urandom >file
loop=$(losetup --find --show file)
cmp file $loop
for disk in nvme0n1 ${loop#/dev/}; do ls /sys/block/$disk/mq | wc -l; done
"""


class OtherDevices(LabTest):
    def test_queue_counts(self):
        for stack, queues in ("vanilla", 4), ("split-rw", 8), ("dare-base", 64):
            self.assertEqual(self.guest(COUNT_QUEUES, f"stack={stack}"), f"{queues}\n1\n")
