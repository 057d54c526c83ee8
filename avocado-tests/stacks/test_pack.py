# SPDX-License-Identifier: GPL-2.0-or-later
"""dare-pack, in short. The experiment of that name has the long form."""

import re

from labtest import IO_FUNCTION, LabTest, mean, throughput

# The governor has settled by then.
SETTLED = ("warmup=80ms", "duration=100ms")
BRIEF = ("warmup=10ms", "duration=50ms")

# Each command takes 1 ms and the drive holds 8, so 1 MiB of bulk fills it.
SLOW = (
    "stack=dare-pack",
    "device.command_slots=8",
    "device.read_firmware_time=1ms",
    "device.write_firmware_time=1ms",
    "namespaces.data=discard",
)
FIO = f"""{IO_FUNCTION}urgent="--name=L --prioclass=1 --thinktime=20ms"
state=/sys/kernel/debug/blex/nvme0/state
cd /sys/kernel/tracing
"""


def p99(result):
    return result.tenants["L"].latency_us.p99


class Pack(LabTest):
    def beside_daredevil(self, *settings):
        vanilla = self.measure(*BRIEF, *settings, "stack=vanilla")
        daredevil = self.measure("warmup=20ms", "duration=120ms", *settings, "stack=daredevil")
        packed = self.measure(*SETTLED, *settings, "stack=dare-pack")
        self.assertGreaterEqual(mean(daredevil), 3 * mean(packed))
        self.assertGreaterEqual(throughput(packed), 0.95 * throughput(vanilla))
        self.assertGreaterEqual(packed.tenants["T"].fairness, 0.95)
        return p99(daredevil) / p99(packed)

    def test_t_reads(self):
        self.assertGreaterEqual(
            self.beside_daredevil("device.profile=980pro-datasheet", "tenants.T.fio.rw=randread"), 3
        )

    def test_t_writes(self):
        """The tail misses the goal of 3×: a read may wait for a whole program of its die."""
        self.assertGreaterEqual(self.beside_daredevil(), 2)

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
            "duration=500ms",
            "tenants={L={ionice='realtime'}, deep={fio={bs='128k', iodepth=256}},"
            " shallow={fio={bs='128k', iodepth=16}}, small={fio={bs='32k', iodepth=64}}}",
        )
        for other in "shallow", "small":
            self.assert_near(throughput(result, other), throughput(result, "deep"), 0.05)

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
        steps = re.findall(r"phase=(\w+) window=(\d+) bytes_per_ms=\d+ sqs=(\d)", output)
        paced = [(int(window), sqs) for phase, window, sqs in steps if phase == "pace"]
        self.assertEqual((paced[0][1], paced[-1][1], steps[-1][0]), ("2", "1", "off"), output)
        # This drive completes in waves, so an epoch's rate is rough and may add one step.
        windows = [window for window, _ in paced]
        self.assertTrue(2**19 < min(windows) <= 3 * 2**19, output)
        self.assertLessEqual(max(windows), 1.5 * 3 * 2**19, output)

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
        )
        self.assertRegex(trace, r"^max [1-9]")
        sizes = [int(size) for size in re.findall(r"dare_pack_release: .* bytes=(\d+)", trace)]
        self.assertGreater(sum(sizes), 4 * 2**20)
        self.assertGreater(sum(sizes) / len(sizes), 2**16)
