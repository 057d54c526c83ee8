# SPDX-License-Identifier: GPL-2.0-or-later
"""What is written can be read back, under each stack and shape of queues."""

from labtest import LabTest

from nqlab.errors import GuestError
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

    def test_verify_can_fail(self):
        with self.assertRaisesRegex(GuestError, "fio failed.*\n(.*\n)*.*bad magic header"):
            self.measure(*VERIFIED, "tenants.L.fio.rw=randread")
