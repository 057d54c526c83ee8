# SPDX-License-Identifier: GPL-2.0-or-later
"""Tenants that start, stop, burst and change their class, and what a run shows of that."""

import json

from labtest import LabTest

from nqlab.result import load_result
from nqlab.result.timeline import load_timeline

MS = 10**6


class Timetable(LabTest):
    def run_100ms(self, *settings, options=()):
        out = self.run_hol("warmup=0", "duration=100ms", *settings, options=options)
        timeline = load_timeline(out)
        self.assertEqual(timeline.edges_ns, list(range(0, 101 * MS, MS)))
        return load_result(out), timeline, out

    def test_blocking_comes_and_goes(self):
        times = "tenants.T.start=30ms", "tenants.T.stop=60ms"
        result, timeline, out = self.run_100ms(
            *("stack=vanilla", "tenants.T.count=4", "tenants.L.iops=2000", *times),
            "machine.count_layers=true",
            options=["--trace", "--trace-limit=300"],
        )
        latency, bulk = timeline.tenants["L"].mean_us, timeline.tenants["T"].ios
        self.assertLess(max(latency[:30] + latency[85:]), 200)
        self.assertGreater(min(filter(None, latency[45:60])), 3000)
        self.assertEqual(([bool(n) for n in bulk[29:31]], sum(bulk[66:])), ([False, True], 0))
        self.assertEqual(result.tenants["T"].active_s, 0.03)

        # By Little's law, what waited in the SQs is what their commands' waits add up to.
        waited = sum(sum(queue.waiting) * MS for queue in timeline.queues)
        self.assert_near(waited, sum(q.stage_ns["queue"] for q in result.queues), 0.002)
        # The breakdown, like the timeline, includes what T completed after it was stopped.
        for kind in result.breakdown:
            series = timeline.tenants[kind.tenants[0]]
            waited = sum(n * (us or 0) for n, us in zip(series.ios, series.mean_us, strict=True))
            total = kind.host_us + sum(kind.stage_us.values())
            self.assert_near(total, waited / sum(series.ios), 0.001)
            self.assertTrue(1 < kind.host_us < total / 10, kind)

        self.assertEqual(sum(result.layer_instructions.values()), result.guest_instructions)
        self.assertGreater(min(result.layer_instructions.values()), result.guest_instructions / 100)
        events = json.loads((out / "trace.json").read_text())["traceEvents"]
        self.assertEqual(sum("cid" in event.get("args", ()) for event in events), 300)

    def test_a_command_keeps_to_the_timetable_from_the_start(self):
        _, timeline, out = self.run_100ms(
            "tenants={A={ionice_changes=[{at=0, to='realtime'}], command='"
            "ionice; exec dd if=$NQLAB_DEVICE of=/dev/null iflag=direct bs=4k'}}"
        )
        self.assertEqual((out / "output/A.log").read_text(), "realtime: prio 4\n")
        self.assertTrue(timeline.tenants["A"].ios[4])

    def test_bursts_rates_and_ionice(self):
        result, timeline, _ = self.run_100ms(
            "tenants.T.count=0",
            "tenants.L={iops=3000, burst={on='10ms', off='15ms'}, "
            "ionice_changes=[{at='45ms', to='realtime'}]}",
        )
        ios = timeline.tenants["L"].ios
        for start in range(0, 100, 25):
            self.assertAlmostEqual(sum(ios[start : start + 11]), 30, delta=2)
            self.assertEqual(sum(ios[start + 11 : start + 25]), 0)
        high = sum(q.reads for q in result.queues if q.sq <= 32)
        self.assertEqual((high, result.tenants["L"].ios), (sum(ios[45:]), sum(ios)))
