# SPDX-License-Identifier: GPL-2.0-or-later
"""dare-pack, in short. The experiments dare-pack and frontier have the long form."""

import re
from itertools import groupby

from labtest import IO_FUNCTION, LabTest, mean, throughput

# The governor has settled by then.
SETTLED = ("warmup=200ms", "duration=150ms")
BRIEF = ("warmup=10ms", "duration=50ms")

# Each command takes 1 ms and the drive holds 8, so 1 MiB of bulk fills it.
SLOW = (
    "stack=dare-pack",
    "device.command_slots=8",
    "device.read_firmware_time=1ms",
    "device.write_firmware_time=1ms",
    "namespaces.data=discard",
)
FILLS = "pack.window=1MiB"
FIO = f"""{IO_FUNCTION}urgent="--name=L --prioclass=1 --thinktime=20ms"
state=/sys/kernel/debug/blex/nvme0/state
cd /sys/kernel/tracing
"""


def p99(result):
    return result.tenants["L"].latency_us.p99


# A drive that takes its backlog in, and whose writes L's reads slow down by 15%.
WD = "device.profile=wd-datacenter"


class Pack(LabTest):
    def packed(self, *settings):
        return self.measure(*SETTLED, "stack=dare-pack", *settings)

    def assert_on_the_frontier(self, enough, *settings):
        """`enough` is the fewest requests in flight with which T keeps 95%."""
        vanilla = throughput(self.measure(*SETTLED, *settings, "stack=vanilla"))
        short, fixed = (
            self.packed(*settings, f"pack.window={requests * 128}KiB", "warmup=30ms")
            for requests in (enough - 1, enough)
        )
        self.assertLess(throughput(short), 0.95 * vanilla)
        packed = self.packed(*settings)
        self.assertGreaterEqual(throughput(packed), 0.95 * vanilla)
        self.assertGreaterEqual(packed.tenants["T"].fairness, 0.95)
        self.assertLessEqual(mean(packed), 1.25 * mean(fixed))
        self.assertLessEqual(p99(packed), 1.25 * p99(fixed))

    def test_t_reads(self):
        self.assert_on_the_frontier(8, "device.profile=980pro-1tb", "tenants.T.fio.rw=randread")

    def test_t_writes(self):
        self.assert_on_the_frontier(134, WD)

    def test_a_larger_loss_buys_latency(self):
        self.assertLess(mean(self.packed(WD, "pack.loss=0.2")), 220)

    def test_a_latency_target(self):
        self.assert_near(mean(self.packed(WD, "pack.latency=4ms")), 4000, 0.05)

    def test_it_follows_a_change_of_load(self):
        """Writers leave a window of 17 MiB, which would keep L waiting 6 ms beside readers."""
        result = self.packed(
            WD,
            "warmup=550ms",
            "tenants.T.stop=250ms",
            "tenants.R={count=8, start='250ms', fio={bs='128k', iodepth=32}}",
        )
        self.assertLess(mean(result), 200)
        self.assertGreater(throughput(result, "R"), 0.94 * 2.6e9)

    def test_without_l_nothing_is_held(self):
        vanilla, packed = (
            self.measure(*BRIEF, "tenants.L.count=0", f"stack={stack}")
            for stack in ("vanilla", "dare-pack")
        )
        self.assertGreater(throughput(packed), 0.98 * throughput(vanilla))
        self.assertGreater(sum(queue.stage_ns["queue"] for queue in packed.queues), 10**10)

    def test_shares_ignore_size_and_depth(self):
        result = self.measure(
            *SLOW,
            FILLS,
            "duration=500ms",
            "tenants={L={ionice='realtime'}, deep={fio={bs='128k', iodepth=256}},"
            " shallow={fio={bs='128k', iodepth=16}}, small={fio={bs='32k', iodepth=64}}}",
        )
        for other in "shallow", "small":
            self.assert_near(throughput(result, other), throughput(result, "deep"), 0.05)

    def test_shares_hold_where_namespaces_divide_the_tags(self):
        """Each of 8 busy namespaces gets 16 of an SQ's tags, and a deep thread needs 64."""
        result = self.measure(
            *SLOW,
            FILLS,
            "duration=300ms",
            "machine.cpus=1",
            "device.queue_depth=128",
            "namespaces.count=8",
            "namespaces.size=1GiB",
            "tenants={L={ionice='realtime', namespaces=[1]},"
            " crowd={count=8, namespaces=[1], fio={bs='128k', iodepth=8}},"
            " alone={count=7, namespaces=[2, 3, 4, 5, 6, 7, 8], fio={bs='128k', iodepth=8}}}",
        )
        self.assert_near(throughput(result, "crowd") / 8, throughput(result, "alone") / 7, 0.05)
        self.assertGreater(result.tenants["crowd"].fairness, 0.99)

    def test_packs_while_l_is_there(self):
        output = self.guest(
            FIO
            + """
            echo 1 >events/blex/dare_pack_govern/enable
            io --name=T --bs=128k --iodepth=32 --runtime=2500ms $urgent --runtime=1s
            cat trace
            """,
            *SLOW,
        )
        steps = re.findall(r"phase=(\w+) window=(\d+)", output)
        phases = [phase for phase, _ in groupby(phase for phase, _ in steps)]
        self.assertEqual((*phases[:3], phases[-1]), ("fill", "probe", "steer", "off"), output)
        self.assertTrue(6 * 2**17 < int(steps[-1][1]) <= 10 * 2**17, output)

    def test_writeback_under_reclaim(self):
        """Pages are freed only as held writes end, and the plug has merged those."""
        trace = self.guest(
            FIO
            + """
            io $urgent --runtime=1h &
            until [[ $(<$state) != phase=off* ]]; do sleep 0.02; done
            echo 1 >events/blex/dare_pack_release/enable
            cd /sys/fs/cgroup; echo +memory +io >cgroup.subtree_control
            mkdir tight; echo 12M >tight/memory.max
            (echo $BASHPID >tight/cgroup.procs
             dd if=/dev/zero of=/dev/nvme0n1 bs=1M count=32 conv=fsync status=none)
            grep '^max' tight/memory.events
            cat /sys/kernel/tracing/trace
            """,
            *SLOW,
            FILLS,
        )
        self.assertRegex(trace, r"^max [1-9]")
        sizes = [int(size) for size in re.findall(r"dare_pack_release: .* bytes=(\d+)", trace)]
        self.assertGreater(sum(sizes), 4 * 2**20)
        self.assertGreater(sum(sizes) / len(sizes), 2**16)
