# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the drive sets the pace, a simulation gives the guest's figures."""

from labtest import LabTest

from nqlab import load_scenario, run_scenario, simulate_scenario

TOLERANCE = 0.05
OPTANE = "device.profile=optane-datasheet", "duration=10ms"
FAST_VCPU = "machine.mips=16000"


def zoned(size, keys="fill=false"):
    return f"namespaces=[{{zoned=true, data='discard', size='{size}', {keys}}}]"


class Agreement(LabTest):
    def agree(self, tenants, *settings):
        usual = "stack=vanilla", "device.profile=pm1735-datasheet", "warmup=5ms", "duration=60ms"
        own = [f"tenants={{{tenants}}}"] if tenants else []
        scenario = load_scenario("hol", [*usual, *own, *settings])
        guest = run_scenario(scenario, self.new_folder(), report=False)
        alone = simulate_scenario(scenario)
        for name, theirs in guest.tenants.items():
            ours = alone.tenants[name]
            self.log.info("%s in the guest: %s\nsimulated: %s", name, theirs, ours)
            self.assert_near(ours.iops, theirs.iops, TOLERANCE)
            self.assert_near(ours.latency_us.mean, theirs.latency_us.mean, TOLERANCE)
            if theirs.ios > 200:
                self.assert_near(ours.latency_us.p99, theirs.latency_us.p99, TOLERANCE)

        def used(result):
            return [
                (q.drive, q.controller, q.sq, q.reads > 0, q.writes > 0, q.others > 0)
                for q in result.queues
            ]

        self.assertEqual(used(alone), used(guest))
        self.assertEqual(alone.drives[0].counts.keys(), guest.drives[0].counts.keys())
        return guest, alone

    def test_a_lone_read_on_the_fastest_drive(self):
        for engine in "'libaio'", "'psync'", "'io_uring', fixedbufs=1", "'io_uring', hipri=1":
            tenant = f"A={{fio={{ioengine={engine}}}}}"
            self.agree(tenant, *OPTANE, "machine.kernel_args=nvme.poll_queues=2")

    def test_a_fast_vcpu(self):
        self.agree("A={fio={bs='32k'}}", *OPTANE, FAST_VCPU)

    def test_deep_queues_on_two_drives(self):
        fio = "iodepth=64, filename='/dev/nvme0n1:/dev/nvme1n1'"
        self.agree(f"A={{count=4, fio={{{fio}}}}}", *OPTANE, "device.count=2")

    def test_head_of_line_blocking(self):
        self.agree("", "warmup=60ms", "duration=215ms")

    def test_garbage_collection(self):
        tenants = "L={count=2, fio={iodepth=4}}, T={cpus=[3], fio={rw='randwrite', iodepth=128}}"
        steady = "device.profile=980pro-datasheet", "device.precondition=steady"
        guest, alone = self.agree(tenants, *steady, "warmup=20ms", "duration=200ms")
        amplification = guest.drives[0].write_amplification
        self.assert_near(alone.drives[0].write_amplification, amplification, TOLERANCE)

    def test_split_requests_and_separate_queues(self):
        tenants = "L={count=3, fio={iodepth=4}}, T={count=3, fio={rw='write', bs='2m', iodepth=4}}"
        queues = "stack=split-rw", "machine.cpus=3", "device.submission_queues=4"
        self.agree(tenants, *queues, "warmup=20ms", "duration=200ms")

    def test_rates(self):
        writer = "cpus=[1], rate='200MB/s', fio={rw='write', bs='128k', iodepth=4}"
        self.agree(f"A={{iops=50000, fio={{iodepth=8}}}}, B={{{writer}}}", "duration=100ms")

    def test_syncs(self):
        self.agree("A={fio={rw='randwrite', iodepth=4, fsync=8}}")
        self.agree("A={fio={rw='write', ioengine='psync', sync=1}}")

    def test_trims(self):
        cost = "device.unmap_time=100us", "device.unmap_bandwidth=1000MB/s"
        self.agree("A={fio={rw='randtrim', bs='64k'}}", *cost)

    def test_interrupt_coalescing(self):
        coalescing = "device.coalescing_threshold=4", "device.coalescing_time=100us"
        guest, alone = self.agree("A={fio={iodepth=8}}, B={cpus=[1]}", *coalescing)
        interrupts = guest.drives[0].counts["interrupts"]
        self.assert_near(alone.drives[0].counts["interrupts"], interrupts, TOLERANCE)

    def test_too_few_tags(self):
        self.agree("A={count=2, fio={bs='128k', iodepth=64}}", "device.queue_depth=32")

    def test_an_iolog(self):
        log = self.new_folder() / "log"
        entries = (
            f"{10 + 25 * n} f {'read' if n % 3 else 'write'} {n * 7919 * 4096} {4096 << n % 3}\n"
            for n in range(1500)
        )
        log.write_text(f"fio version 3 iolog\n0 f add\n1 f open\n{''.join(entries)}")
        tenant = f"A={{iolog='{log}', fio={{iodepth=8}}}}"
        _, alone = self.agree(tenant, *OPTANE, "warmup=0", "duration=1s", "until=done")
        done = alone.tenants["A"]
        self.assertEqual((done.read.ios, done.write.ios), (1000, 500))
        self.assertEqual((done.read.bytes, done.write.bytes), (500 * 24576, 500 * 4096))

    def test_merged_writes_to_zones_and_reads_of_filled_ones(self):
        writer = "T={count=2, cpus=[2, 3], stop='40ms', fio={rw='write', bs='32k', iodepth=32}}"
        reader = "L={start='50ms', fio={iodepth=16}}"
        layout = zoned("512MiB", "max_open_zones=2")
        guest, alone = self.agree(f"{reader}, {writer}", layout, "duration=80ms")
        self.assert_near(alone.queues[2].writes, guest.queues[2].writes, TOLERANCE)
        self.assertLess(alone.queues[2].writes, alone.tenants["T"].thread_ios[0] / 2)

    def test_resets_of_zones(self):
        layout = zoned("128MiB", "zone_size='8MiB', zone_capacity='6MiB'")
        tenant = "A={count=4, fio={rw='write', bs='128k', iodepth=4}}"
        guest, alone = self.agree(tenant, layout, "duration=400ms")
        resets = guest.drives[0].counts["zone_resets"]
        self.assert_near(alone.drives[0].counts["zone_resets"], resets, TOLERANCE)

    def test_placement_handles(self):
        fio = "ioengine='io_uring_cmd', rw='randwrite', bs='16k', fdp=1"
        hot = f"H={{cpus=[0], fio={{{fio}, iodepth=32, size='10%', fdp_pli=1}}}}"
        cold = f"C={{cpus=[1], fio={{{fio}, iodepth=4, offset='10%', fdp_pli=0}}}}"
        drive = "device.fdp=true", "device.precondition=steady", "namespaces.size=2GiB"
        guest, alone = (r.drives[0] for r in self.agree(f"{hot}, {cold}", *drive, "duration=300ms"))
        self.assert_near(alone.write_amplification, guest.write_amplification, TOLERANCE)
        self.assert_near(alone.handle_bytes["1"], guest.handle_bytes["1"], TOLERANCE)

    def test_more_ways_to_write_zones(self):
        """:avocado: tags=slow"""
        for fio in "ioengine='io_uring'", "ioengine='io_uring_cmd', iodepth=4":
            self.agree(f"A={{fio={{rw='write', {fio}}}}}", zoned("2GiB"), "duration=20ms")
        # At the usual speed, how many of the buffer's pages happen to be adjacent moves this by 9%.
        self.agree("A={fio={rw='write', bs='128k'}}", zoned("2GiB"), "duration=20ms", FAST_VCPU)
        self.agree("A={fio={rw='randrw', bs='16k', iodepth=8}}", zoned("2GiB"), "duration=100ms")
        finishing = "A={count=2, fio={rw='write', bs='384k', iodepth=2}}"
        self.agree(finishing, zoned("128MiB", "zone_size='4MiB'"), "duration=400ms")

    def test_metadata_and_protection(self):
        """:avocado: tags=slow"""
        self.agree("A={count=4, fio={bs='128k', iodepth=16}}", "namespaces.metadata_size=64")
        for fio in "rw='read'", "rw='write'", "rw='write', ioengine='io_uring_cmd'":
            self.agree(f"A={{fio={{{fio}}}}}", *OPTANE, "namespaces.protection=1")

    def test_paths_functions_and_unequal_drives(self):
        """:avocado: tags=slow"""
        for policy in "round-robin", "queue-depth":
            paths = "device.paths=2", f"device.io_policy={policy}"
            self.agree("A={count=2, fio={iodepth=8}}", *paths, "duration=20ms")
        writer = "namespaces=[2], cpus=[1], fio={rw='write', bs='128k', iodepth=16}"
        self.agree(
            f"L={{namespaces=[1], fio={{iodepth=4}}}}, T={{{writer}}}",
            "namespaces=[{function=1, data='discard'}, {function=2, data='discard'}]",
            "device.isolation=zoned-ftl",
            "device.ftl_cache=managed",
        )
        self.agree("A={count=2, fio={iodepth=16}}", "drives=[{}, {profile='980pro-datasheet'}]")
