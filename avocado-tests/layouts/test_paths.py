# SPDX-License-Identifier: GPL-2.0-or-later
"""Losing one of a drive's paths."""

from labtest import LabTest
from shapes import DEBUG, LAYOUTS, REQUESTS, VERIFIED, verified_requests

from nqlab.scenario import STACKS

# Once the path is back, R waits for both to be live, and reads through each.
BOTH_PATHS = """
sleep 0.5
until [ "$(cat /sys/class/nvme/nvme*/state | grep -c live)" = 2 ] &&
    [ "$(ls -d /sys/class/nvme/nvme*/nvme*n1 | wc -l)" = 2 ]; do sleep 0.1; done
echo round-robin >/sys/class/nvme-subsystem/nvme-subsys0/iopolicy
dd if=/dev/nvme0n1 of=/dev/null bs=4k count=8 iflag=direct
for path in /sys/class/nvme/nvme*/nvme*n1; do
    read -r reads _ <$path/stat
    [ $reads -ge 4 ] || exit
done
"""


class Paths(LabTest):
    def lose(self, path, stack, *settings):
        """The queues are deep, so requests are in the drive, in its SQs, and held by the stack."""
        result = self.measure(
            *LAYOUTS["multipath"],
            f"stack={stack}",
            f"faults=[{{kind='unplug', path={path}, at='20ms', duration='1s'}}]",
            "tenants.T.fio.iodepth=128",
            f"tenants.R.command='''{BOTH_PATHS}'''",
            *settings,
            scenario=VERIFIED,
        )
        self.assertEqual(verified_requests(result), REQUESTS, stack)
        commands = [sum(q.commands for q in result.queues if q.controller == n) for n in (0, 1)]
        self.assertTrue(0 < 4 * commands[path] < commands[1 - path], (stack, commands))

    def test_held_requests_go_to_the_other_path(self):
        self.lose(1, "dare-pack")

    def test_a_flush_times_out_on_a_failed_path(self):
        """Each path gets a flush, and the one that is never answered has its controller reset."""
        output = self.guest(
            """
            sleep 0.1
            for _ in 1 2; do dd if=/dev/null of=/dev/nvme0n1 conv=fsync status=none; done
            dmesg | grep -c 'controller is down'
            """,
            *LAYOUTS["multipath"],
            "faults=[{kind='fatal-status', path=0, at='50ms'}]",
        )
        self.assertEqual(output, "1\n")

    def test_each_stack(self):
        """:avocado: tags=slow"""
        for number, stack in enumerate(STACKS):
            self.lose(number % 2, stack)

    def test_requests_that_wait_for_a_tag(self):
        """:avocado: tags=slow"""
        for stack in "vanilla", "daredevil":
            self.lose(0, stack, "device.queue_depth=4")

    def test_with_protection(self):
        """:avocado: tags=slow"""
        for policy in "round-robin", "queue-depth", "numa":
            self.lose(0, "dare-pack", "namespaces.protection=1", f"device.io_policy={policy}")

    def test_under_lockdep_and_kasan(self):
        """:avocado: tags=slow"""
        self.lose(0, "dare-pack", DEBUG)
