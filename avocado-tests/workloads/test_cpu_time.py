# SPDX-License-Identifier: GPL-2.0-or-later
"""Whose CPU time is whose."""

from labtest import LabTest

from nqlab.base.units import MS, US

WINDOW = 24 * MS

# Deep enough that the thread never sleeps.
BUSY = "ioengine='libaio', iodepth=128"


def share(cpu_ns):
    """Return CPU time by use as a share of one vCPU."""
    return sum(cpu_ns.values()) / WINDOW


class CpuTime(LabTest):
    def run_tenants(self, tables, *settings):
        return self.measure(
            *("stack=vanilla", "warmup=2ms", f"duration={WINDOW // MS}ms", "machine.mips=500"),
            *("namespaces=[{data='discard'}]", f"tenants={{{tables}}}", *settings),
        )

    def test_a_busy_tenant_has_the_whole_of_its_vcpu(self):
        for profile in "server", "ideal":
            result = self.run_tenants(
                f"A={{fio={{{BUSY}}}}}", "machine.cpus=1", f"machine.profile={profile}"
            )
            own, other = result.tenants["A"].cpu_ns, result.other_cpu_ns
            self.assert_near(share(own) + share(other), 1, 0.001)
            self.assertGreater(share(own), 0.99)
            self.assertGreater(own["kernel"], own["user"])
            self.assertEqual(own["mmio"] > 0, profile == "server")
            instructions = sum(each[use] for each in (own, other) for use in ("user", "kernel"))
            self.assert_near(instructions, 2 * result.guest_instructions, 0.001)

    def test_two_tenants_split_one_vcpu(self):
        result = self.run_tenants(
            f"A={{fio={{{BUSY}}}}}, P={{fio={{{BUSY}, thread=0}}}}", "machine.cpus=1"
        )
        thread, process = (share(tenant.cpu_ns) for tenant in result.tenants.values())
        self.assert_near(thread + process, 1, 0.01)
        self.assertAlmostEqual(thread, process, delta=0.2)

    def test_workers_count_for_their_tenant_and_a_command_for_none(self):
        offload = "ioengine='psync', io_submit_mode='offload', iodepth=2"
        result = self.run_tenants(
            "C={cpus=[1], command='while :; do :; done'}, "
            f"W={{cpus=[0], iops=2000, fio={{{offload}}}}}, "
            "S={cpus=[0], iops=2000, fio={ioengine='psync', thread=0, uid=1}}",
            *("machine.cpus=2", "machine.mmio_write_time=1us"),
            "guest.setup='chmod a+r /dev/nvme0n1'",
        )
        command, offloaded, alone = result.tenants.values()
        self.assertIsNone(command.cpu_ns)
        self.assertGreater(share(result.other_cpu_ns), 0.9)
        # Each request's doorbell is rung by the thread that submits it.
        for tenant in offloaded, alone:
            self.assertGreater(tenant.ios, 40)
            self.assertGreaterEqual(tenant.cpu_ns["mmio"], tenant.ios * US)
