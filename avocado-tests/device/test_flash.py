# SPDX-License-Identifier: GPL-2.0-or-later
"""Garbage collection, isolation and arbitration, as tenants see them."""

import json
import resource

from labtest import SHORT, LabTest, mean, throughput


class Flash(LabTest):
    def test_a_steady_drive_collects_from_the_first_write(self):
        result = self.measure(
            "warmup=10ms", "duration=100ms", "device.precondition=steady", "tenants.T.count=2"
        )
        (drive,) = result.drives
        self.assert_near(drive.write_amplification, 3.19, 0.1)  # analytic, for 20% spare
        self.assertTrue(drive.scaled_down)
        self.assertEqual(drive.capacity_bytes, 64 * 2**30)
        self.assertGreater(drive.counts["collections"], 20)
        self.assertGreater(drive.die_utilisation, 0.95)

    def test_blocking_on_a_steady_drive(self):
        """:avocado: tags=slow"""
        settings = "device.precondition=steady", "warmup=200ms", "duration=500ms"
        vanilla, daredevil = (
            self.measure(*settings, f"stack={s}") for s in ("vanilla", "daredevil")
        )
        self.assertGreater(mean(vanilla), 20 * mean(daredevil))
        self.assertGreater(throughput(daredevil), 0.9 * throughput(vanilla))

    def test_zoned_ftl_cuts_the_tail(self):
        shared, zoned = (
            self.measure(*SHORT, f"device.isolation={isolation}", scenario="gc-interference")
            for isolation in ("none", "zoned-ftl")
        )
        for result in shared, zoned:
            self.assertGreater(result.drives[0].counts["collections"], 10)
        self.assertGreater(
            shared.tenants["L"].latency_us.p99, 2 * zoned.tenants["L"].latency_us.p99
        )

    def test_the_whole_drive_takes_little_memory(self):
        for state in "full", "steady":
            result = self.measure(
                "warmup=0",
                "duration=20ms",
                "machine.memory=256MiB",
                "namespaces.size=3200GB",
                f"device.precondition={state}",
                "tenants.T.count=1",
            )
            self.assertGreater(result.drives[0].flash_bytes, 3.8e12)
            self.assertFalse(result.drives[0].scaled_down)
        peak_mib = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
        self.assertLess(peak_mib, 256 + 400)

    def test_ten_overwrites_with_discards(self):
        output = self.guest(
            """
            for pass in {1..10}; do
                echo "[write$pass]
                rw=randwrite
                verify=crc32c
                randseed=$pass
                stonewall
                [discard$pass]
                rw=randtrim
                io_size=1m
                randseed=1$pass
                stonewall"
            done | sed 's/^ *//' >job
            fio --thread --direct=1 --ioengine=libaio --iodepth=16 --bs=16k --disk_util=0 \
                --filename=/dev/nvme0n1 --verify_fatal=1 --group_reporting job >/dev/null
            nvme smart-log /dev/nvme0 -o json
            """,
            "device={capacity='8MiB', channels=2, chips_per_channel=1, endurance=100}",
            "namespaces.size=8MiB",
        )
        smart = {key: int(value) for key, value in json.loads(output).items()}
        self.assertEqual(smart["host_write_commands"], 10 * 512)
        self.assertEqual(smart["data_units_written"], -(-10 * 8 * 2**20 // 512000))
        self.assertTrue(8 <= smart["percent_used"] <= 30, smart)

    def test_discard_and_write_zeroes_unmap(self):
        output = self.guest(
            """
            latency() {
                fio --name=a --filename=/dev/nvme0n1 --direct=1 --rw=read --offset=$1 --size=64k \
                    --minimal | cut -d ';' -f 16
            }
            blkdiscard --force --length=1M /dev/nvme0n1
            blkdiscard --force --zeroout --offset=1M --length=1M /dev/nvme0n1
            latency 0; latency 1m; latency 2m
            """,
            "device.profile=pm1735-datasheet",
        )
        discarded, zeroed, written = map(float, output.split())
        for unmapped in discarded, zeroed:
            self.assert_near(written - unmapped, 36 + 3.4, 0.05)

    def test_a_protected_cache_makes_a_synchronous_write_cheap(self):
        writer = "tenants={L={fio={rw='randwrite', bs='4k', iodepth=1, sync=1}}}"
        settings = "warmup=1ms", "duration=10ms", "device.profile=pm1735-datasheet", writer
        volatile, protected = (
            mean(self.measure(*settings, f"device.power_loss_protection={protection}"))
            for protection in ("false", "true")
        )
        self.log.info("mean latency: %.1f us, and %.1f us with protection", volatile, protected)
        self.assert_near(volatile - protected, 27.3 + 525, 0.01)  # the program of a row
        self.assertLess(protected, 25)

    def test_weighted_round_robin_favours_the_high_group(self):
        """:avocado: tags=slow"""
        plain, weighted = (
            self.measure(*SHORT, f"device.arbitration={kind}")
            for kind in ("round-robin", "weighted-round-robin")
        )
        self.assertGreater(mean(plain), 2 * mean(weighted))

    def test_coalescing_delays_a_lone_request(self):
        lone = "warmup=1ms", "duration=10ms", "tenants={L={}}"
        coalesced = "device.coalescing_threshold=8", "device.coalescing_time=200us"
        self.assert_near(
            mean(self.measure(*lone, *coalesced)) - mean(self.measure(*lone)), 200, 0.02
        )
