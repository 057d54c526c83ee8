# SPDX-License-Identifier: GPL-2.0-or-later
"""Each of Linux's I/O controls acts. In slow motion the drive does 10,000 small reads a second."""

from labtest import LabTest, mean, throughput

# Without a knob each has half. Together they fit in a scheduler's tags.
TWINS = "tenants.P.fio.iodepth=64", "tenants.B.fio.iodepth=64"


class Knobs(LabTest):
    def slowly(self, *settings):
        return self.measure("duration=300ms", *settings, scenario="slow-motion")

    def test_max(self):
        """On fio's tenant as a whole, on each of its threads, and on a command."""
        dd = "dd if=$NQLAB_DEVICE of=/dev/null bs=4k iflag=direct"
        result = self.slowly(
            "duration=2s",
            "tenants.B={count=4, fio.iodepth=4, io.max.rbps='2MB/s'}",
            "tenants.P.io={cgroup='thread', max.riops=50}",
            f"tenants.C={{command='{dd}', io.max.riops=50}}",
        )
        self.assert_near(throughput(result, "B"), 2e6, 0.05)
        self.assert_near(result.tenants["P"].iops, 4 * 50, 0.05)
        self.assert_near(result.tenants["C"].iops, 50, 0.05)

    def test_weight(self):
        result = self.slowly(*TWINS, "tenants.P.io.weight=300")
        self.assert_near(result.tenants["P"].iops, 7500, 0.05)
        self.assert_near(result.tenants["B"].iops, 2500, 0.05)

    def test_cost_holds_back_until_reads_meet_their_target(self):
        result = self.slowly(*TWINS, "warmup=1s", "io.cost={min=20, rlat='5ms'}")  # none can
        self.assert_near(sum(tenant.iops for tenant in result.tenants.values()), 2000, 0.1)

    def test_latency(self):
        """B's depth is halved twice a second, from the queue's."""
        shallow = "device.queue_depth=64", "tenants.B.fio={bs='64k', iodepth=15}", "warmup=2s"
        free = self.slowly(*shallow, "tenants.P.io.latency=60s")
        held = self.slowly(*shallow, "tenants.P.io.latency=10ms")
        self.assertLess(mean(held, "P"), mean(free, "P") / 2)
        self.assertLess(throughput(held, "B"), throughput(free, "B") * 0.8)

    def test_prio_class(self):
        result = self.slowly(*TWINS, "tenants.P.io.prio.class=promote-to-rt")
        self.assertGreater(throughput(result, "P"), 10 * throughput(result, "B"))

    def test_prio_class_reaches_a_stack(self):
        result = self.slowly("stack=daredevil", "tenants.P.io.prio.class=promote-to-rt")
        self.assertLess(mean(result, "P"), mean(result, "B") / 5)

    def test_bfq_weight(self):
        """BFQ's turns are long, so a short run gives a rough ratio, even with short turns."""
        tuned = "grep -x 0 /sys/block/nvme0n1/queue/iosched/low_latency"
        settings = "io.tunables.low_latency=0", f"guest.setup={tuned}", "duration=1500ms"
        settings += "io.tunables.timeout_sync=24", "tenants.P.io.bfq.weight=300"
        result = self.slowly(*TWINS, *settings)
        self.assert_near(throughput(result, "P") / throughput(result, "B"), 3, 0.5)

    def test_kyber(self):
        """It limits the writes in flight while reads miss their target."""
        writing = "tenants.B.fio={rw='randwrite', bs='32k', iodepth=200}", "warmup=1s"
        self.assertLess(
            mean(self.slowly(*writing, "io.scheduler=kyber"), "P"),
            mean(self.slowly(*writing), "P") / 2,
        )
