# SPDX-License-Identifier: GPL-2.0-or-later
"""Reports as Chromium draws them."""

from labtest import LabTest
from reports.browser import chromium

from nqlab.analysis.verdict import Baseline, judge
from nqlab.report.compare_page import compare_page
from nqlab.report.files import derived_files
from nqlab.report.page import Chart, Table, page
from nqlab.tests import made_up
from nqlab.tests.made_up import HOSTILE, tenant

HEAT_MAP = "Commands waiting in each SQ"
CHARTS = {
    *("Where a request's time went", HEAT_MAP, "Latency distributions"),
    *("Latency over time", "Throughput over time", "Requests over time"),
    "Where the CPU time went",
}


def report(result, timeline, baseline=None):
    return derived_files(result, timeline, judge(result, baseline))["report.html"]


class Pages(LabTest):
    def problems(self, browser, text):
        file = self.new_folder() / "page.html"
        file.write_text(text)
        try:
            return browser.open(file)
        finally:
            file.unlink()

    def test_blocking_can_be_seen(self):
        folder = self.new_folder()
        settings = "--set", "warmup=20ms", "--set", "duration=60ms", "--set", "tenants.T.count=16"
        for stack in "vanilla", "daredevil":
            done = self.nqlab(
                "run", "hol", *settings, f"--set=stack={stack}", f"--out={folder / stack}"
            )
            self.assertEqual(done.returncode, 0, done.stderr)
        done = self.nqlab("compare", "vanilla", "daredevil", "--out=both.html", cwd=folder)
        self.assertRegex(done.stdout, "differ in 1 key.*\n.*\n.*\n *stack +vanilla +daredevil")

        file = folder / "vanilla/report.html"
        written = file.read_bytes()
        file.unlink()
        self.nqlab("report", file.parent, status=0)
        self.assertTrue(file.read_bytes() == written)

        with chromium() as browser:
            self.assertEqual(browser.open(file), [])
            self.assertEqual(browser.charts().keys(), CHARTS)
            self.assertRegex(
                " ".join(browser.texts("header p")),
                r"4KiB reads \(L\) took \S+ ms .* spent 9\d\.\d% of that waiting in the SQ",
            )
            self.assertEqual(browser.open(folder / "both.html"), [])
            bands = [text for text in browser.texts(".annotation-text") if "mean wait" in text]
        mixed, small, bulky = bands
        self.assertRegex(mixed, r"^4 SQs with small and bulky mixed: mean wait \S+ ms")
        self.assertRegex(small, r"with small commands only: mean wait \S+ µs")
        self.assertRegex(bulky, r"with bulky commands only: mean wait \S+ ms")

    def test_text_stays_text(self):
        result = made_up.result(**{HOSTILE: tenant(), "<!--<script>": tenant(size=131072)})
        result.scenario |= {"stack": HOSTILE, HOSTILE: HOSTILE}
        result.tenants[HOSTILE].metrics = {HOSTILE: 1}
        run = result, made_up.timeline(result)
        pages = (
            report(*run, Baseline(HOSTILE, result)),
            compare_page({HOSTILE: run, "plain": (made_up.result(), run[1])}),
        )
        with chromium() as browser:
            for text in pages:
                self.assertEqual(self.problems(browser, text), [])
                self.assertEqual(browser.texts("b, img, .chart tspan[style*=bold]"), [])
                self.assertIn(HOSTILE, browser.texts("h1")[0])
                self.assertIn(HOSTILE, browser.texts("td"))
                self.assertIn(HOSTILE, browser.texts(".legendtext"))
            self.assertIn(HOSTILE, browser.texts(".annotation-text")[0])

    def test_results_with_less(self):
        with chromium() as browser:
            self.assertEqual(self.problems(browser, report(made_up.result(), None)), [])
            self.assertIn("Latency percentiles", browser.charts())
            self.assertEqual(self.problems(browser, report(made_up.power_cut(), None)), [])
            self.assertEqual(browser.charts(), {})

    def test_no_table_scrolls_inside_the_page(self):
        def table(rows, *marked):
            return Table("T", "", ["n"], [[str(n)] for n in range(rows)], marked=frozenset(marked))

        hidden = (
            '[...document.querySelectorAll(".table")].map(t => t.scrollHeight - t.clientHeight)'
        )
        with chromium() as browser:
            text = page("Long", [table(64), table(1000), table(100, 99)])
            self.assertEqual(self.problems(browser, text), [])
            self.assertEqual(browser.evaluate(hidden), [0, 0, 0])
            self.assertEqual(browser.texts("summary"), ["Show the table (1,000 rows)"])

    def test_a_broken_page_is_noticed(self):
        empty = Chart("Nothing", "", {"data": [{"type": "scatter", "x": [1], "y": [None]}]})
        faults = '<img src="absent.png"><script>absent()</script></body>'
        before, _, after = page("Broken", [empty]).rpartition("</body>")
        with chromium() as browser:
            problems = self.problems(browser, before + faults + after)
        kinds = {problem.partition(":")[0] for problem in problems}
        self.assertGreaterEqual(kinds, {"script error", "request", "empty chart"})
