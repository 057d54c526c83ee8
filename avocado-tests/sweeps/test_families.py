# SPDX-License-Identifier: GPL-2.0-or-later
"""One point of each paper's experiments. The quick forms are in slow/."""

import json

from labtest import LabTest

from nqlab.scenario.load import shipped
from nqlab.sweep.experiment import load_experiment
from nqlab.sweep.points import Form, expand


class Families(LabTest):
    def test_the_shortest_point_of_each(self):
        families = {}
        for experiment in map(load_experiment, shipped("experiment")):
            for point in expand(experiment, Form(quick=True)):
                span = point.scenario.warmup + point.scenario.duration
                families.setdefault(experiment.paper, []).append((span, experiment.name, point))
        self.assertTrue(families)

        for points in families.values():
            _, name, point = min(points, key=lambda entry: entry[0])
            out = self.new_folder() / name
            only = [f"--only={axis}={label}" for axis, label in point.labels.items()]
            done = self.nqlab("sweep", name, "--quick", "--out", out, *only)
            self.assertEqual(done.returncode, 0, f"{name}: {done.stderr}")
            result = json.loads((out / "points" / point.folder / "result.json").read_text())
            self.assertGreater(sum(tenant["ios"] for tenant in result["tenants"].values()), 0, name)
