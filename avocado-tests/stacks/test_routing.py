# SPDX-License-Identifier: GPL-2.0-or-later
"""Which group a request goes to, and what daredevil does there."""

import re

from labtest import LONE_TENANTS, SHORT, LabTest

# groups LABEL COMMAND...: print the groups that the command's requests went to
GROUPS = """
count() {
    awk -F '[ =]' -v g=$1 '$6 == g { n += $8 } END { print n }' /sys/kernel/debug/blex/*/queues
}
groups() {
    local high=$(count high) low=$(count low)
    "${@:2}" >/dev/null
    echo $1 $( (($(count high) > high)) && echo high) $( (($(count low) > low)) && echo low)
}
io="fio --name=a --filename=/dev/nvme0n1 --direct=1 --rw=randrw --size=128k"
"""

ENGINES = {
    "psync": "--ioengine=psync",
    "libaio": "--ioengine=libaio --iodepth=8 --iodepth_batch=8",
    "io_uring": "--ioengine=io_uring --iodepth=8 --iodepth_batch=8",
    "io-wq": "--ioengine=io_uring --force_async=1",
    "sqpoll": "--ioengine=io_uring --sqthread_poll",
}


def records(text):
    return [dict(re.findall(r"(\w+)=(\S*)", line)) for line in text.splitlines()]


class Routing(LabTest):
    def test_unit_tests(self):
        log = self.guest("dmesg", "machine.kernel_args=kunit.enable=1")
        for suite in "daredevil", "governor":
            self.assertRegex(log, rf"{suite}: pass:\d\d+ fail:0 skip:0")

    def test_ionice_and_cgroups_through_each_engine(self):
        script = (
            GROUPS
            + """
        cd /sys/fs/cgroup; echo +io >cgroup.subtree_control
        for policy in promote-to-rt restrict-to-be; do
            mkdir $policy; echo $policy >$policy/io.prio.class
        done
        within() { (echo $BASHPID >$1/cgroup.procs; "${@:2}"); }
        """
        )
        expected = ""
        for name, engine in ENGINES.items():
            for how, group in [
                ("", "low"),
                ("ionice -c 1", "high"),
                ("within promote-to-rt", "high"),
                ("within restrict-to-be ionice -c 1", "low"),
            ]:
                script += f"groups '{name} {how}:' {how} $io {engine}\n"
                expected += " ".join(f"{name} {how}: {group}".split()) + "\n"
        self.assertEqual(self.guest(script), expected)

    def test_priority_of_single_requests(self):
        """Reads are real-time and writes are not, in the same batches."""
        for name in "libaio", "io_uring":
            trace = self.guest(
                GROUPS + "cd /sys/kernel/tracing; echo 1 >events/blex/blex_route/enable\n"
                f"$io {ENGINES[name]} --cmdprio_class=1 --cmdprio_percentage=100,0 >/dev/null\n"
                "cat trace"
            )
            routes = set(re.findall(r"nvme0 ([RW])\w* bytes=4096 sq=\d+ (\w+)", trace))
            self.assertEqual(routes, {("R", "high"), ("W", "low")})

    def test_a_change_of_ionice_moves_a_tenant(self):
        """Even one whose requests are submitted by a thread that it started earlier."""
        output = self.guest(
            GROUPS
            + """
            $io --ioengine=io_uring --sqthread_poll --thread --time_based --runtime=9 >/dev/null &
            until grep -q iou-sqp /sys/kernel/debug/blex/*/tenants; do sleep 0.02; done
            tenant=$(grep -o 'iou-sqp-.*' /sys/kernel/debug/blex/*/tenants)
            groups before sleep 0.001
            ionice -c 1 -p ${tenant##*-}; sleep 0.001
            groups after sleep 0.001
            grep -o 'base=[a-z]*' <(grep iou-sqp /sys/kernel/debug/blex/*/tenants)
            """,
            "machine.mips=1000",
        )
        self.assertEqual(output, "before low\nafter high\nbase=high\n")

    def test_fsync_is_urgent_and_bulk_is_not(self):
        result = self.measure(
            *SHORT, "tenants.L.count=0", "tenants.T.count=2", "tenants.T.fio.fsync=4"
        )
        high = [queue for queue in result.queues if queue.sq <= 32 and queue.commands]
        low = [queue for queue in result.queues if queue.sq > 32 and queue.commands]
        # Both tenants are tagged, so each has one outlier SQ.
        self.assertEqual([(q.others > 10, q.bytes) for q in high], [(True, 0)] * 2)
        self.assertEqual([(q.others, q.writes > 40) for q in low], [(0, True)] * 2)

    def test_metadata_is_urgent(self):
        trace = self.guest(
            """
            mkfs.ext4 -q -E lazy_itable_init=0 /dev/nvme0n1; mount /dev/nvme0n1 /mnt
            cd /sys/kernel/tracing; echo 1 >events/blex/enable
            dd if=/dev/zero of=/mnt/bulk bs=128k count=20 oflag=direct conv=fsync status=none
            dd if=/dev/zero of=/mnt/small bs=12k count=1 conv=fsync status=none
            cat trace
            """,
            "namespaces.size=64MiB",
        )
        routes = re.findall(r"blex_route: nvme0 (\w+) bytes=(\d+) sq=\d+ (\w+)", trace)
        self.assertEqual([group for _, size, group in routes if size == "131072"], ["low"] * 20)
        self.assertEqual({group for _, size, group in routes if size == "12288"}, {"high"})
        self.assertEqual({group for flags, _, group in routes if "M" in flags}, {"high"})
        for decision in "default", "borrow", "release":
            self.assertRegex(trace, rf"troute_decide: nvme0 pid=\d+ {decision} sq=")
        self.assertIn("nqreg_select: nvme0 cq=", trace)

    def test_tenants_that_start_together_spread_out(self):
        for profile, sqs in ("pm1735-datasheet", 36), ("980pro-datasheet", 36):
            result = self.measure("warmup=20ms", "duration=50ms", f"device.profile={profile}")
            self.assertEqual(sum(queue.commands > 0 for queue in result.queues), sqs)

    def test_dispatch_by_priority(self):
        batched = "fio={iodepth=8, iodepth_batch=8, iodepth_batch_complete=8}"
        tenants = f"tenants={{L={{ionice='realtime', {batched}}}, T={{{batched}}}}}"
        for stack, per_ring in ("dare-sched", [8, 8]), ("daredevil", [1, 8]):
            result = self.measure("warmup=5ms", "duration=20ms", f"stack={stack}", tenants)
            busy = [queue for queue in result.queues if queue.commands]
            self.assertEqual([round(queue.reads / queue.doorbells) for queue in busy], per_ring)

        script = (
            GROUPS
            + "$io >/dev/null; ionice -c 1 $io >/dev/null; cat /sys/kernel/debug/blex/*/queues"
        )
        for stack, batching in ("dare-sched", {"high", "low"}), ("daredevil", {"low"}):
            queues = records(self.guest(script, f"stack={stack}"))
            self.assertEqual({q["group"] for q in queues if q["cq_irqs"] != "0"}, {"high", "low"})
            self.assertEqual({q["group"] for q in queues if q["cq_batches"] != "0"}, batching)

    def test_tunables(self):
        script = "cat /sys/module/blex/parameters/{alpha_permille,mru}"
        self.assertEqual(self.guest(script, "nqreg={alpha=0.65, mru=7}"), "650\n7\n")

    def test_cost_for_one_tenant(self):
        """:avocado: tags=slow"""
        for tenant in LONE_TENANTS:
            vanilla = self.instructions_per_io(tenant, "stack=vanilla")
            self.assertLessEqual(
                self.instructions_per_io(tenant, "stack=daredevil"), 1.03 * vanilla
            )
