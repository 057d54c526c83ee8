# SPDX-License-Identifier: GPL-2.0-or-later
"""SPDK's figures, beside the kernel's and beside those that Ren and Trivedi measured."""

from labtest import LabTest, as_options
from virttest import LIBVIRT, VirtTest

from nqlab.measured.read import read_runs
from nqlab.measured.replay import Rig, scenario_for, tenant_name
from nqlab.run.runner import run_scenario

ENGINES = "spdk", "psync", "io_uring", "libaio"


class Figures(LabTest):
    def each_alone(self, engines, drives=1, **options):
        """Run the engines one after another on one vCPU, and return their tenants' results."""
        names = (f"/dev/nvme{n}n1" for n in range(2 * drives))
        own = {kind: ":".join(next(names) for _ in range(drives)) for kind in (True, False)}
        settings = [
            *("machine.cpus=1", "io.scheduler=none", f"device.count={2 * drives}", "tenants={}"),
            *("warmup=0", f"duration={5 * len(engines)}ms"),
        ]
        for turn, engine in enumerate(engines):
            fio = options | {"ioengine": engine, "filename": own[engine == "spdk"]}
            settings += [f"tenants.{engine}={{start='{5 * turn}ms', stop='{5 * turn + 4}ms'}}"]
            settings += [f"tenants.{engine}.fio.{key}={value!r}" for key, value in fio.items()]
        return self.measure(*settings, scenario="spdk").tenants

    def test_the_order_of_a_lone_reads_latency(self):
        """In the paper's figure 2, io_uring and libaio are within 0.3% of each other."""
        tenants = self.each_alone(ENGINES)
        spdk, psync, *others = (tenants[engine].latency_us.p50 for engine in ENGINES)
        self.assertLess(spdk, psync)
        self.assertLess(psync, min(others))

    def test_the_order_of_one_cores_iops(self):
        """As in its figure 6. psync has one request in flight, whatever the depth."""
        order = "spdk", "io_uring", "libaio", "psync"
        tenants = self.each_alone(order, drives=3, iodepth=128)
        self.assertEqual(sorted(order, key=lambda e: tenants[e].iops, reverse=True), [*order])

    def assert_like_measured(self, profile, *names):
        runs = {run.name: run for run in read_runs([names[0].partition("/")[0]])}
        for name in names:
            scenario = scenario_for(runs[name], Rig(profile, effort=0.05))
            tenants = run_scenario(scenario, self.new_folder(), report=False).tenants
            for number, row in enumerate(runs[name].rows):
                self.assertTrue(scenario.tenants[tenant_name(number)].has_spdk_engine)
                self.assert_near(tenants[tenant_name(number)].iops, row.iops, 0.2)

    def test_optane_is_within_a_fifth_of_the_measured_rows(self):
        """The rows of one and of two saturated threads are on the bound; see docs/spdk.md."""
        self.assert_like_measured("optane", "optane-reads/6", "optane-reads/33")

    def test_wd_is_within_a_fifth_of_the_measured_rows(self):
        self.assert_like_measured("wd-datacenter", "wd-interference/15")

    def test_a_long_wait_ends_on_time_and_takes_few_instructions(self):
        delay = "faults=[{kind='latency-spike', delay='5ms'}]"
        result = self.measure(delay, "tenants.io_uring.count=0", scenario="spdk")
        self.assertTrue(5007 < result.tenants["spdk"].latency_us.mean < 5009)
        # A vCPU that only spun would execute 57 million.
        self.assertLess(result.guest_instructions, 2_000_000)


class Repeats(VirtTest):
    def test_to_the_bit_under_either_backend(self):
        results = set()
        for backend in "--backend=qemu", LIBVIRT:
            out, settings = self.new_folder(), ["duration=5ms", "tenants.spdk.fio.iodepth=8"]
            self.nqlab("run", "spdk", *as_options(settings), backend, "--out", out, status=0)
            results.add((out / "result.json").read_bytes())
        self.assertEqual(len(results), 1)
