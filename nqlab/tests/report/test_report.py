# SPDX-License-Identifier: GPL-2.0-or-later
"""What goes into pages and CSV files. avocado-tests/reports sees how a browser draws them."""

import csv
import io
import json
import os
import re

import pytest
from typer.testing import CliRunner

from nqlab.analysis.verdict import Baseline, judge
from nqlab.cli import app
from nqlab.report.files import derived_files
from nqlab.report.traffic import Traffic, traffic_by_queue
from nqlab.result.timeline import QueueSeries, TenantSeries, Timeline
from nqlab.tests import made_up
from nqlab.tests.made_up import HOSTILE, queue, tenant

# Two intervals, of 10 ms and of 40 ms.
UNEVEN = Timeline(
    edges_ns=[0, 10_000_000, 50_000_000],
    warmup_ns=10_000_000,
    tenants={
        "L": TenantSeries(
            ios=[0, 100],
            bytes=[0, 400_000],
            mean_us=[None, 20.5],
            max_us=[None, 90],
            histogram=[(10_000, 90), (50_000, 9), (90_000, 1)],
        )
    },
    queues=[QueueSeries(drive=0, sq=sq, waiting=[0, 10**sq - 1]) for sq in (1, 2, 3)],
)


def files(result, timeline=None):
    return derived_files(result, timeline, judge(result))


def charts(page):
    found = re.findall(r'aria-label="([^"]*)"></div>\s*<script[^>]*>(.*?)</script>', page)
    return {title.replace("&#39;", "'"): json.loads(figure) for title, figure in found}


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


def nqlab(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


def test_charts_hold_the_figures():
    drawn = charts(files(made_up.result(L=tenant()), UNEVEN)["report.html"])
    within, beyond = drawn["Latency distributions"]["data"]
    assert (within["x"], within["y"]) == ([10, 10, 50, 90], [0, 90, 99, 100])
    assert (beyond["x"], beyond["y"]) == ([10, 50, 90, 90], [100, 10, 1, 1])
    (throughput,) = drawn["Throughput over time"]["data"]
    assert (throughput["x"], throughput["y"]) == ([5, 30], [0, 10])
    assert drawn["Requests over time"]["data"][0]["y"] == [0, 2500]
    assert [trace["y"] for trace in drawn["Latency over time"]["data"]] == [
        [None, 90],
        [None, 20.5],
    ]

    shares = {bar["name"]: bar["x"][0] for bar in drawn["Where a request's time went"]["data"]}
    assert list(shares)[:3] == ["host", "waiting in the SQ", "fetch"]
    assert shares["waiting in the SQ"] == pytest.approx(100 * 800 / 900, abs=0.001)
    assert sum(shares.values()) == pytest.approx(100, abs=0.001)


def test_a_rate_of_rare_requests_is_taken_over_several_intervals():
    result = made_up.result(L=tenant())
    timeline = made_up.timeline(result, intervals=220)
    timeline.tenants["L"].ios = [2, 0] * 110
    (trace,) = charts(files(result, timeline)["report.html"])["Requests over time"]["data"]
    assert len(trace["y"]) >= 16
    assert trace["y"] == [pytest.approx(200, rel=0.15)] * len(trace["y"])


def test_the_heat_map_groups_queues_by_what_they_carried():
    figure = charts(files(made_up.result(), UNEVEN)["report.html"])["Commands waiting in each SQ"]
    bands = zip(figure["layout"]["annotations"], figure["data"], strict=True)
    assert [(caption["text"], band["y"], band["z"]) for caption, band in bands] == [
        ("1 SQ with small commands only: mean wait 1 µs", ["SQ 2"], [[0, 2]]),
        ("1 SQ with small and bulky mixed: mean wait 1 µs", ["SQ 1"], [[0, 1]]),
        ("1 SQ with bulky commands only: mean wait 1 µs", ["SQ 3"], [[0, 3]]),
    ]


def test_one_small_read_among_bulky_ones_is_noticed():
    result = made_up.result(L=tenant(), T=tenant(size=131072))
    counts = [(9000, 0), (1, 9000), (9000, 1), (0, 9000), (0, 0)]
    result.queues = [queue(sq, *pair) for sq, pair in enumerate(counts)]
    expected = [Traffic.SMALL, Traffic.MIXED, Traffic.MIXED, Traffic.BULKY, Traffic.NONE]
    assert list(traffic_by_queue(result).values()) == expected


def test_no_more_is_claimed_than_was_counted():
    result = made_up.result(L=tenant(), T=tenant(size=131072))
    result.queues = [queue(1, small=9), queue(2, bulky=9)]
    assert "in separate submission" in files(result)["report.html"]
    result.queues[1].small = None
    assert "in separate submission" not in files(result)["report.html"]


def test_csv():
    result = made_up.result(L=tenant(ios=10), T=tenant())
    result.tenants["T"].metrics = {"gets": -1.5}
    sheets = files(result, UNEVEN)
    low, bulk = rows(sheets["tenants.csv"])
    assert (low["tenant"], low["latency_us.p99"], low["latency_us.p99.9"]) == ("L", "2000.0", "")
    assert (low["metrics.gets"], bulk["metrics.gets"]) == ("", "-1.5")
    assert [row["reads"] for row in rows(sheets["queues.csv"])] == ["1000", "1000", "0", "0"]
    assert rows(sheets["breakdown.csv"])[1]["stage_us.flash"] == "70.0"
    first, second = rows(sheets["timeline.csv"])
    assert (first["end_s"], first["tenants.L.mean_us"]) == ("0.01", "")
    assert (second["tenants.L.mean_us"], second["drive0.sq2.waiting"]) == ("20.5", "99.0")


def test_text_in_csv_is_no_formula():
    names = [HOSTILE, "=1+1", "-2", " @SUM(A1)", "\t+1", "a\rb"]
    result = made_up.result(**dict.fromkeys(names, tenant()))
    sheets = files(result, made_up.timeline(result))
    read = [row["tenant"] for row in rows(sheets["tenants.csv"])]
    assert read == [HOSTILE, "'=1+1", "'-2", "' @SUM(A1)", "'\t+1", "a\N{REPLACEMENT CHARACTER}b"]
    assert f"tenants.{HOSTILE}.ios" in rows(sheets["timeline.csv"])[0]


def test_size_at_the_limits():
    result, timeline = made_up.at_the_limits()
    page = derived_files(result, timeline, judge(result, Baseline("old", result)))["report.html"]
    assert len(page.encode()) < 15_000_000
    assert (
        sum(len(band["y"]) for band in charts(page)["Commands waiting in each SQ"]["data"]) == 1024
    )
    names = [trace["name"][-4:] for trace in charts(page)["Throughput over time"]["data"]]
    assert (len(names), names[0], names[-1]) == (10, "0000", "1023")


def test_report_keeps_the_verdict_on_a_baseline_that_is_gone(tmp_path):
    result = made_up.result(L=tenant(mean=2000.0))
    written = derived_files(result, UNEVEN, judge(result, Baseline("gone", made_up.result())))
    folder = made_up.store(tmp_path / "run", result, UNEVEN)
    (folder / "verdict.json").write_text(written["verdict.json"])
    assert nqlab("report", folder / "result.json").exit_code == 0
    assert {name: (folder / name).read_text() for name in written} == written
    assert "Verdict: 4 of 7 checks missed" in written["report.html"]


def test_report_on_less(tmp_path):
    old = made_up.result()
    old.breakdown, old.scenario = [], {}
    for name, result, titles in (
        ("old", old, ["Latency percentiles"]),
        ("cut", made_up.power_cut(), []),
    ):
        assert nqlab("report", made_up.store(tmp_path / name, result)).exit_code == 0
        assert list(charts((tmp_path / name / "report.html").read_text())) == titles
    assert "power cut ended this run" in (tmp_path / "cut/report.html").read_text()

    (tmp_path / "old/timeline.json").write_text("{")
    done = nqlab("report", tmp_path / "old")
    assert done.exit_code == 2
    assert "timeline.json: not a result" in done.stderr


def test_compare(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    odd = os.fsdecode(b"=[b]\xff\x1b")
    made_up.store(tmp_path / "a", made_up.result("stack=vanilla", L=tenant()), UNEVEN)
    made_up.store(tmp_path / odd, made_up.result(L=tenant(ios=8000, mean=250.0)))
    made_up.store(tmp_path / "cut", made_up.power_cut())
    done = nqlab("compare", "a", odd, "cut", "--out", "new/both")
    assert done.exit_code == 0, done.stderr
    assert re.search(r"=\[b\]\S\S +L +4× higher +4× lower +4× lower", done.stdout)
    assert re.search("stack +vanilla +daredevil +daredevil", done.stdout)
    assert "cut: the power was cut" in done.stdout
    sheet = rows((tmp_path / "new/both/compare.csv").read_text())
    assert [(row["run"][:5], row["ios"]) for row in sheet] == [("a", "2000"), ("'=[b]", "8000")]
    assert "L: Latency percentiles" in charts((tmp_path / "new/both/compare.html").read_text())

    for arguments, message in [
        (["a", "--out", "a/result.json"], "cannot write a/result.json/compare.html"),
        ([*["a"] * 11, "--out", "x.html"], "at most 10 runs"),
    ]:
        done = nqlab("compare", *arguments)
        assert done.exit_code == 2
        assert message in done.stderr
