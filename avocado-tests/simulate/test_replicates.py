# SPDX-License-Identifier: GPL-2.0-or-later
"""Replicates of a real simulation, and how often a baseline is wrong about them."""

import random

from labtest import LabTest, as_options

from nqlab import judge, load_result, load_scenario, simulate_replicates
from nqlab.analysis.replicates import summarise

SHORT = "stack=vanilla", "duration=100ms"
# This costs both tenants a tenth of their throughput.
SLOWER = "device.page_program_time=596us"
SEEDS = 5


class Replicates(LabTest):
    def pool(self, count, *settings):
        out, scenario = self.new_folder(), load_scenario("gc-interference", [*SHORT, *settings])
        seeds = simulate_replicates(scenario, out, count, report=False).seeds
        return [load_result(out / f"seed-{seed}") for seed in seeds]

    def test_a_replicate_is_the_run_with_its_seed(self):
        many, one = self.new_folder(), self.new_folder()
        command = "simulate", "gc-interference", "--no-report", *as_options(SHORT)
        self.nqlab(*command, "--out", many, "--seeds", "2", status=0)
        self.nqlab(*command, "--out", one, "--set", "seed=2", status=0)
        for file in one.iterdir():
            self.assertEqual(file.read_bytes(), (many / "seed-2" / file.name).read_bytes(), file)

    def test_other_seeds_are_no_regression_and_a_slower_drive_is(self):
        usual, slower, draw = self.pool(20), self.pool(8, SLOWER, "seed=201"), random.Random(1)
        false_alarms = caught = 0
        for _ in range(100):
            drawn = draw.sample(usual, 2 * SEEDS)
            baseline = summarise(drawn[:SEEDS])
            false_alarms += bool(judge(summarise(drawn[SEEDS:]), baseline).misses)
            misses = judge(summarise(draw.sample(slower, SEEDS)), baseline).misses
            caught += any(check.key.endswith("bytes_per_s") for check in misses)
        self.assertLessEqual(false_alarms, 5)
        self.assertEqual(caught, 100)
