# SPDX-License-Identifier: GPL-2.0-or-later
"""What is written can be read back, under each stack and shape of queues."""

from labtest import LabTest

from nqlab.base.errors import GuestError
from nqlab.scenario import STACKS

VERIFIED = (
    "warmup=0",
    "duration=30ms",
    "namespaces=[{size='256MiB'}, {size='256MiB', block_size=4096}]",
    "tenants.L.fio={rw='randwrite', bs='4k', iodepth=2, verify='crc32c', verify_backlog=16}",
    "tenants.T.count=4",
    "tenants.T.fio={rw='randwrite', bsrange='4k-64k', iodepth=16, verify='crc32c'}",
)


class Data(LabTest):
    def verified(self, *settings):
        result = self.measure(*VERIFIED, *settings)
        self.assertGreater(sum(queue.reads for queue in result.queues), 500, settings)
        return result

    def test_each_stack(self):
        for stack in STACKS:
            self.verified(f"stack={stack}")

    def test_many_sqs_on_few_cqs(self):
        result = self.verified(
            "stack=dare-base", "device.submission_queues=128", "device.completion_queues=24"
        )
        self.assertEqual([queue.sq for queue in result.queues if queue.commands], [*range(1, 129)])
        self.assertEqual({queue.cq for queue in result.queues}, {*range(1, 25)})

    def test_shallow_shared_cqs_fill_up(self):
        result = self.verified(
            "stack=dare-base", "device.completion_queues=2", "device.queue_depth=2"
        )
        self.assertGreater(sum(queue.stage_ns["completion"] for queue in result.queues), 0)

    def test_odd_shapes(self):
        """:avocado: tags=slow"""
        for sqs, cqs, cpus in (2, 2, 4), (3, 3, 1), (127, 127, 2), (3, 2, 8), (128, 24, 4):
            result = self.verified(
                f"device.submission_queues={sqs}",
                f"device.completion_queues={cqs}",
                f"machine.cpus={cpus}",
            )
            self.assertEqual(len(result.queues), sqs)
            # Only T has requests above 4 KiB.
            high = [queue for queue in result.queues if queue.cq <= cqs // 2 and queue.commands]
            self.assertTrue(high)
            self.assertEqual([q.bytes for q in high], [4096 * q.commands for q in high])

    def test_two_drives(self):
        result = self.verified("device.count=2", "tenants.L.drives=[1]")
        busy = {(queue.drive, queue.sq <= 32) for queue in result.queues if queue.commands}
        self.assertEqual(busy, {(0, False), (1, False), (1, True)})

    def test_more_cqs_than_interrupt_vectors(self):
        settings = "device.count=2", "device.submission_queues=128", "machine.cpus=1"
        self.assertEqual(len(self.verified(*settings).queues), 256)

    def test_resets_while_a_cpu_is_offline(self):
        """The offline CPU's poll queue goes inactive, and a reset recycles it as SQ 1."""
        self.guest(
            """
            echo 0 >/sys/devices/system/cpu/cpu1/online
            for _ in 1 2; do nvme reset /dev/nvme0; done
            ionice -c 1 dd if=/dev/nvme0n1 of=/dev/null count=4 iflag=direct
            """,
            "device.submission_queues=4",
            "machine={cpus=2, kernel_args='nvme.poll_queues=2'}",
        )

    def test_128_namespaces(self):
        """For disk_util, fio would search all of /sys/block for each of them."""
        output = self.guest(
            """
            fio --thread --direct=1 --rw=write --bs=4k --size=8k --verify=crc32c --disk_util=0 \
                --group_reporting \
                $(for n in {1..128}; do echo --name=$n --filename=/dev/nvme0n$n; done) >/dev/null
            cat /sys/block/nvme0n*/stat | awk '$5 == 2' | wc -l
            """,
            "namespaces.count=128",
        )
        self.assertEqual(output, "128\n")

    def test_verify_can_fail(self):
        with self.assertRaisesRegex(GuestError, "fio failed.*\n(.*\n)*.*bad magic header"):
            self.measure(*VERIFIED, "tenants.L.fio.rw=randread")
