# SPDX-License-Identifier: GPL-2.0-or-later
"""What a sweep's page says: its reasons, its titles, its colours and its ticks."""

import re
from itertools import count

import pytest

from nqlab.report.stages import stage_parts
from nqlab.sweep.experiment import load_experiment
from nqlab.sweep.formatting import cell_text
from nqlab.sweep.outputs import output_files
from nqlab.sweep.points import Form
from nqlab.tests import made_up
from nqlab.tests.sweep.made_up_sweep import analysed

MATRIX = """
scenario = "hol"
[axes]
stack = ["vanilla", "daredevil"]
T = { key = "tenants.T.count", values = [4, 32] }
[values]
mean = "tenants.L.latency_us.mean"
rare = "tenants.L.latency_us.p99.9"
value = "rare"
"""
TOO_FEW = (
    "the point stack=vanilla, T=32 has no tenants.L.latency_us.p99.9 "
    "(it takes 1,000 requests and L completed 500; run for longer)"
)


def measure(point):
    """L has too few requests for a p99.9 under vanilla, and a metric only under daredevil."""
    is_vanilla = point.labels["stack"] == "vanilla"
    tenant = made_up.tenant(500 if is_vanilla else 5000, mean=600.0 + point.labels["T"])
    tenant.metrics = {} if is_vanilla else {"gets": 1}
    return made_up.result(L=tenant, T=made_up.tenant())


@pytest.fixture
def sweep(tmp_path):
    numbers = count()

    def run(text, **options):
        (folder := tmp_path / str(next(numbers))).mkdir()
        (folder / "mine.toml").write_text(MATRIX + text)
        experiment = load_experiment(folder / "mine.toml")
        analysis = analysed(experiment, folder, measure=measure, **options)
        return analysis, output_files(experiment, analysis)["report.html"]

    return run


@pytest.mark.parametrize(
    ("ours", "options", "reason"),
    [
        ("rare[T=32, stack=vanilla] / rare[T=32, stack=daredevil]", {}, TOO_FEW),
        ("max(rare / mean, stack)[T>4]", {}, TOO_FEW),
        ("max(tenants.*.latency_us.p99.9[T=32])", {}, TOO_FEW),
        (
            "max(mean[T=4])",
            {"failed": ["stack=daredevil,T=4", "stack=daredevil,T=32"]},
            "the point stack=daredevil, T=4 failed",
        ),
        (
            "mean[stack=vanilla, T=32]",
            {"form": Form(only=["T=4"])},
            "it needs a point with stack=vanilla, T=32 that was not run",
        ),
        (
            "tenants.L.metrics.gets[stack=vanilla, T=4]",
            {},
            "the point stack=vanilla, T=4 has no tenants.L.metrics.gets (L reported no metrics: "
            "a command's last line must be a JSON object)",
        ),
        ("max(timeline.L.iops[time>5000])", {}, "no result has a figure with time>5000"),
        ("mean / tenants.L.errors", {}, "it divides by zero"),
        ("first(mean < 0, T)", {}, "the condition of first() is never true"),
    ],
)
def test_a_claim_that_was_not_measured_says_why(sweep, ours, options, reason):
    analysis, page = sweep(
        f"[[claims]]\nstatement = 's'\nours = '{ours}'\nrule = 'ours > 1'", **options
    )
    (claim,) = analysis.summary.claims
    assert (claim.verdict, claim.finding) == ("not measured", f"Not measured: {reason}.")
    assert f"not measured: {reason[:20]}" in page


def test_a_chart_and_a_table_say_why_values_are_missing(sweep):
    figure = "[[figures]]\ntitle = 'f'\nkind = 'bar'\nx = 'stack'\ny = '{}'\n"
    table = "[[tables]]\ntitle = 't'\nrows = 'stack'\ncolumns = [{title='c', value='value[T=32]'}]"
    ys = "mean[T=32]", "rare[T=32]", "rare[T=32, stack!=daredevil]"
    analysis, page = sweep("".join(map(figure.format, ys)) + table)
    assert [(chart.explanation, bool(chart.figure)) for chart in analysis.charts] == [
        ("", True),
        (f"Not measured: {TOO_FEW}.", True),
        (f"Not measured: {TOO_FEW}.", False),
    ]
    assert page.count('<div class="chart"') == 2
    assert analysis.summary.tables[0].caption == f'Not measured under "c": {TOO_FEW}.'


def test_only_the_panel_that_lacks_values_says_so(sweep):
    figure = "title = ''\nx = 'T'\ny = 'rare[T>4]'\npanels = 'stack'"
    explanations = [chart.explanation for chart in sweep(f"[[figures]]\n{figure}")[0].charts]
    assert explanations == [f"Not measured: {TOO_FEW}.", ""]
    (chart,) = sweep(f"[[figures]]\n{figure}", form=Form(only=["T=4"]))[0].charts
    assert chart.explanation == "Not measured: it needs a point with T>4 that was not run."


def test_a_stage_has_the_colour_that_it_has_in_a_report(sweep):
    figure = "[[figures]]\ntitle = ''\nkind = 'bar'\nx = 'stack'\ny = '{}'\n"
    ys = "stages.L.*[T=4]", "by(part, flash=stages.L.flash, queue=stages.L.queue)[T=4]"
    charts = *sweep("".join(map(figure.format, ys)))[0].charts, next(stage_parts(made_up.result()))
    every, two, report = (
        {t["name"]: t["marker"]["color"] for t in c.figure["data"]} for c in charts
    )
    assert every == report
    assert two.items() < report.items()


def test_a_logarithmic_axis_reaches_the_top_of_a_stack(sweep):
    figure = "title = ''\nkind = 'bar'\nstacked = true\nlog = 'y'\nx = 'T'\ny = 'mean'"
    axis = sweep(f"[[figures]]\n{figure}")[0].charts[0].figure["layout"]["yaxis"]
    assert axis["ticktext"] == ["500", "700", "1,000", "1,500"]


def test_each_form_has_a_title_of_its_own(sweep):
    forms = Form(), Form(only=["T=4"]), Form(settings=["seed=2"])
    titles = [re.search("<title>(.*) · nqlab", sweep("", form=form)[1])[1] for form in forms]
    assert titles == ["mine", "mine (--only T=4)", "mine (--set seed=2)"]


def test_a_small_factor_is_shown_as_its_inverse():
    texts = [cell_text(factor, "×") for factor in (0.0311, 0.154, 0.926, 25.1, 0)]
    assert texts == ["32× lower", "6.49× lower", "0.926×", "25.1×", "0×"]
