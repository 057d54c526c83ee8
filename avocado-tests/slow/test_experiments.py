# SPDX-License-Identifier: GPL-2.0-or-later
"""The quick form of every shipped experiment."""

import json

from labtest import LabTest

from nqlab.scenario.load import shipped


class QuickForms(LabTest):
    timeout = 4 * 3600

    def test_each_runs_and_measures_something_that_it_claims(self):
        results, problems = self.new_folder(), []
        for name in shipped("experiment"):
            done = self.nqlab("sweep", name, "--quick", "--out", results / name)
            if done.returncode:
                problems.append(f"{name}: {done.stderr}")
                continue
            claims = json.loads((results / name / "summary.json").read_text())["claims"]
            if claims and all(claim["holds"] is None for claim in claims):
                problems.append(f"{name}: no claim was measured")
        self.assertEqual(problems, [])
        page = results / "scoreboard.md"
        self.nqlab("scoreboard", results, "--out", page, status=0)
        for name in shipped("experiment"):
            self.assertIn(f"nqlab sweep {name} --quick", page.read_text())
