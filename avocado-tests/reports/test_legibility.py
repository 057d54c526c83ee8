# SPDX-License-Identifier: GPL-2.0-or-later
"""Each kind of page can be read on a desktop, in half a laptop's screen, and on a phone."""

from pathlib import Path

from labtest import LabTest
from reports.browser import chromium

from nqlab.analysis.verdict import Baseline, judge
from nqlab.fit.comparison import compare
from nqlab.fit.validate import Validation
from nqlab.fit.validation_page import validation_page
from nqlab.measured.replay import Rig
from nqlab.report.compare_page import compare_page
from nqlab.report.page import Chart, Table, page
from nqlab.report.run_page import run_page
from nqlab.result import CPU_USES, load_result
from nqlab.result.timeline import load_timeline
from nqlab.scenario.load import shipped
from nqlab.sweep.experiment import load_experiment
from nqlab.sweep.outputs import output_files
from nqlab.sweep.points import FULL, Form
from nqlab.tests import made_up
from nqlab.tests.measured.made_up_runs import row, run
from nqlab.tests.sweep.made_up_sweep import analysed

WIDTHS = 1200, 683, 390

# Point at the first chart of latency distributions, or the second, where its line is at 100%.
HOVER = """(() => {
    const chart = document.querySelector('[aria-label="Latency distributions"]');
    const trace = chart.data[%d], point = {curveNumber: %d, pointNumber: trace.y.indexOf(100)};
    Plotly.Fx.hover(chart, [point], (trace.xaxis ?? "x") + (trace.yaxis ?? "y"));
    return new Promise(shown => setTimeout(shown, 100))
        .then(() => chart.querySelector(".hovertext .nums").textContent);
})()"""


def crowded():
    """Return a run of ten tenants whose names are as long as names can be."""
    names = [f"sequential-reader-of-database-{n:02}" for n in range(10)]
    result = made_up.result(**{n: made_up.tenant(mean=100.0 * 2**i) for i, n in enumerate(names)})
    result.measured_s, result.other_cpu_ns = 1, dict.fromkeys(CPU_USES, 10**7)
    for each in result.tenants.values():
        each.cpu_ns = {use: 1000 * 3**number for number, use in enumerate(CPU_USES)}
    return result, made_up.timeline(result)


class Legibility(LabTest):
    def stored(self, text):
        file = self.new_folder() / "page.html"
        file.write_text(text)
        self.addCleanup(file.unlink, missing_ok=True)
        return file

    def assert_legible(self, browser, file, widths=WIDTHS):
        """Open the page at the first width, and then resize the window to each of the others."""
        browser.resize(widths[0])
        self.assertEqual(browser.open(file), [])
        for width in widths:
            browser.resize(width)
            self.assertEqual(browser.illegible(), [], f"{browser.texts('h1')} at {width} px")

    def sweep_page(self, name, form=FULL):
        experiment = load_experiment(name)
        analysis = analysed(experiment, self.new_folder(), form)
        return self.stored(output_files(experiment, analysis)["report.html"])

    def test_garbage_collection(self):
        out = self.new_folder()
        settings = "--set=warmup=20ms", "--set=duration=200ms"
        self.nqlab("run", "gc-interference", *settings, f"--out={out}", status=0)
        result = load_result(out)
        drive, reads = result.drives[0], result.breakdown[0]
        with chromium() as browser:
            self.assert_legible(browser, out / "report.html")
            introduction, cells = " ".join(browser.texts("header p")), browser.texts("td")
            hovers = [browser.evaluate(HOVER % (trace, trace)) for trace in (0, 1)]
        self.assertIn(f"reclaimed {drive.counts['collections']} blocks", introduction)
        self.assertIn(f"write amplification of {drive.write_amplification:.2f}", introduction)
        self.assertIn(f"cost each about {reads.stage_us['flash'] - 36:.4g} µs", introduction)
        self.assertEqual(cells[cells.index("blocks erased") + 1], str(drive.counts["erases"]))
        for hover in hovers:
            self.assertRegex(hover, r"^100% took (at most )?[\d,.]+ µs( or more)?$")

    def test_run(self):
        released = Path(made_up.__file__).with_name("format-1")
        runs = crowded(), (load_result(released), load_timeline(released))
        with chromium() as browser:
            for result, timeline in runs:
                verdict = judge(result, Baseline("before", result))
                self.assert_legible(browser, self.stored(run_page(result, timeline, verdict)))

    def test_comparison_opened_on_a_phone(self):
        result = made_up.result(L=made_up.tenant())
        stacks = "vanilla", "static-split", "blk-switch", "daredevil"
        labels = [f"drive=pm1735,load=write,stack={stack},T=32" for stack in stacks]
        text = compare_page(dict.fromkeys(labels, (result, made_up.timeline(result))))
        with chromium() as browser:
            self.assert_legible(browser, self.stored(text), WIDTHS[::-1])

    def test_sweeps(self):
        """These have logarithmic axes of each kind, and the most series and bars."""
        with chromium() as browser:
            for name in "cores", "flash-parallelism", "isolation-bursts":
                self.assert_legible(browser, self.sweep_page(name))

    def test_every_shipped_experiment(self):
        """:avocado: tags=slow"""
        with chromium() as browser:
            for name in shipped("experiment"):
                for form in FULL, Form(quick=True):
                    self.assert_legible(browser, self.sweep_page(name, form))

    def test_validation(self):
        runs = [
            run(row(iodepth=2**n, iops=9000 * 1.7**n, p99_us=90 * 2**n), name=f"measured/{n}")
            for n in range(9)
        ]
        results = (made_up.result(row0=made_up.tenant(10_000 + 50_000 * n)) for n in range(9))
        rows = [each for pair in zip(runs, results, strict=True) for each in compare(*pair)]
        text = validation_page(Validation(Rig("pm1735"), False, rows, [], {}))
        with chromium() as browser:
            self.assert_legible(browser, self.stored(text))
            self.assertEqual(len(browser.charts()), 4)

    def test_a_zoomed_axis_keeps_its_labels(self):
        result = made_up.result()
        zoom = """Promise.all([...document.querySelectorAll('[aria-label$="over time"]')].map(
            chart => Plotly.relayout(chart, {"yaxis.range": [3.1, 3.2]}))).then(() => null)"""
        with chromium() as browser:
            browser.open(self.stored(run_page(result, made_up.timeline(result), judge(result))))
            browser.evaluate(zoom)
            self.assertEqual(browser.illegible(), [])

    def test_an_illegible_page_is_noticed(self):
        layout = {
            "yaxis": {"type": "log", "dtick": "D2", "range": [3.1, 3.9]},
            "legend": {"y": 0.5},
            "showlegend": True,
        }
        chart = Chart("Bad", "", {"data": [{"y": [2000, 6000]}], "layout": layout})
        table = Table("Bad", "", ["name"], [["unbreakable"]])
        style = (
            "<style>td { white-space: normal; word-break: break-all } table { width: 0 }</style>"
        )
        with chromium() as browser:
            browser.open(self.stored(page("Bad", [chart, table]) + style))
            kinds = {problem.partition(":")[0] for problem in browser.illegible()}
        self.assertEqual(kinds, {"too few labels", "overlap", "broken word"})
