# SPDX-License-Identifier: GPL-2.0-or-later
"""What a host charges besides instructions, and what follows for locks."""

from labtest import LabTest, lock_bound, mean

from nqlab.base.units import US

BRIEF = "warmup=2ms", "duration=10ms"

# One cost of a nanosecond gives each vCPU its own clock, and nothing else.
NEARLY_IDEAL = "machine.profile=ideal", "machine.mmio_read_time=1ns"


def per_request(result, use):
    """Return the microseconds of one use of all vCPUs, for each request."""
    accounts = [result.other_cpu_ns, *(tenant.cpu_ns for tenant in result.tenants.values())]
    return sum(a[use] for a in accounts) / sum(t.ios for t in result.tenants.values()) / US


class HostCosts(LabTest):
    def lone_reader(self, *settings, tenants="A={fio={ioengine='psync'}}"):
        usual = "stack=vanilla", "device.profile=optane-datasheet", f"tenants={{{tenants}}}"
        return self.measure(*BRIEF, *usual, *NEARLY_IDEAL, *settings)

    def test_each_cost_is_paid_as_often_as_a_read_meets_it(self):
        """The drive is at work while its SQ's doorbell is paid for."""
        free = mean(self.lone_reader(), "A")
        for cost, use, times, in_latency in [
            ("kernel_entry", "kernel_entry", 1, 1),
            ("interrupt", "interrupt", 1, 1),
            ("wake", "wake", 1, 1),
            ("mmio_write", "mmio", 3, 2),
        ]:
            result = self.lone_reader(f"machine.{cost}_time=1us")
            self.assert_near(per_request(result, use), times, 0.04)
            self.assert_near(mean(result, "A") - free, in_latency, 0.04)

    def test_only_processes_pay_for_switching_address_spaces(self):
        cost = "machine.address_space_switch_time=1us"
        threads, processes = (
            self.lone_reader(cost, tenants=f"A={{count=2, cpus=[1], fio={{thread={thread}}}}}")
            for thread in (1, 0)
        )
        self.assertLess(per_request(threads, "address_space_switch"), 0.01)
        self.assertGreater(per_request(processes, "address_space_switch"), 0.5)

    def test_a_busy_neighbour_changes_neither_vcpus_pace(self):
        """On the ideal host, the reader waits for its turn and the neighbour gains by that."""
        reader = "A={cpus=[0], fio={ioengine='psync'}}"
        alone, beside = (
            self.lone_reader("warmup=20ms", tenants=f"{reader}, B={{cpus=[1], command='{it}'}}")
            for it in ("sleep 1", "while :; do :; done")
        )
        self.assert_near(beside.tenants["A"].iops, alone.tenants["A"].iops, 0.005)
        gained = beside.guest_instructions - alone.guest_instructions
        self.assert_near(gained, 4000 * 10_000, 0.01)

    def test_lines_move_only_where_vcpus_share_a_lock(self):
        alone, apart, sharing = (
            self.measure(*BRIEF, *lock_bound(scheduler, jobs))
            for scheduler, jobs in (("bfq", 1), ("none", 4), ("bfq", 4))
        )
        self.assertGreater(per_request(alone, "locked_instruction"), 0.05)
        self.assertLess(per_request(alone, "line_transfer"), 0.01)
        self.assertLess(per_request(apart, "line_transfer"), 0.05)
        self.assertGreater(per_request(sharing, "line_transfer"), 1)
        self.assertGreater(per_request(sharing, "spin"), 1)
        self.assertLess(sharing.tenants["A"].iops, 2 * alone.tenants["A"].iops)

    def test_a_lock_passes_when_it_has_been_held_and_handed_over(self):
        """It is held for 1 µs, and a vCPU's turn is 2 µs or 20."""
        copies = [f"{self.compiled('contend')}:/tmp/contend"]
        for setting, ns in [
            ("machine.quantum=8000", 1000),
            ("machine.quantum=80000", 1000),
            ("machine.lock_handover_time=2us", 3000),
            ("machine.line_transfer_time=300ns", 1600),  # the waiters take the line back
        ]:
            output = self.guest("/tmp/contend", *NEARLY_IDEAL, setting, copies=copies)
            self.assert_near(int(output), ns, 0.03)

    def test_the_quantum_hardly_moves_a_lock_bound_figure(self):
        usual, halved = (
            self.measure(*BRIEF, *lock_bound("bfq", 4), f"machine.quantum={quantum}")
            for quantum in (8000, 4000)
        )
        self.assertNotEqual(usual.guest_instructions, halved.guest_instructions)
        self.assert_near(halved.tenants["A"].iops, usual.tenants["A"].iops, 0.05)

    def test_an_instruction_that_faults_is_taken_off_the_accounts(self):
        result = self.measure(
            *(*BRIEF, "machine.cpus=1", "tenants={A={command='/tmp/segment'}}"),
            f"guest.copy_in=['{self.compiled('segment')}:/tmp/segment']",
        )
        self.assertGreater(result.other_cpu_ns["kernel_entry"], 10 * US)
        self.assert_near(sum(result.other_cpu_ns.values()), 10_000 * US, 0.001)
