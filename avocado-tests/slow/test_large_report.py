# SPDX-License-Identifier: GPL-2.0-or-later
"""A report of as many tenants, SQs and intervals as a run can have, in Chromium."""

from labtest import LabTest
from reports.browser import chromium

from nqlab.tests import made_up


class LargeReport(LabTest):
    def test_it_is_drawn(self):
        folder = made_up.store(self.new_folder() / "run", *made_up.at_the_limits())
        self.nqlab("report", folder, status=0)
        with chromium() as browser:
            self.assertEqual(browser.open(folder / "report.html"), [])
            self.assertEqual(len(browser.charts()), 6)
