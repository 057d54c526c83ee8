# SPDX-License-Identifier: GPL-2.0-or-later
"""The runs that a sweep makes for its claims: what-ifs, and --claims-only. No VM runs here."""

import json

import pytest
from typer.testing import CliRunner

from nqlab.cli import app
from nqlab.sweep.scoreboard import load_summaries, scoreboard
from nqlab.tests import made_up

EXPERIMENT = """
scenario = "hol"
axes.stack = ["vanilla", "daredevil"]

[what_if.shallow]
condition = "T has a depth of 4"
where = { stack = "vanilla" }
set = { tenants.T.fio.iodepth = 4 }

[what_if.deep]
condition = "T has a depth of 64"
set = { tenants.T.fio.iodepth = 64 }

[what_if.unneeded]
condition = "T has a depth of 2"
set = { tenants.T.fio.iodepth = 2 }

[values]
gain = "tenants.L.latency_us.mean[stack=vanilla] / tenants.L.latency_us.mean[stack=daredevil]"

[[claims]]
statement = "It gains a little."
published = "4×"
ours = "gain"
unit = "×"
rule = "ours < 5"
finding = "T is deep."
what_if = ["shallow", "deep"]

[[claims]]
statement = "It gains."
ours = "gain"
rule = "ours > 1"
what_if = "unneeded"
"""


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """Under vanilla L's latency is 100 µs times T's depth less the replicate, else 100 µs."""

    def run_points(points, store, *_):
        for point in points:
            depth = point.scenario.tenants["T"].fio["iodepth"] - point.replicate
            mean = 100 * depth if point.scenario.stack == "vanilla" else 100
            if point.name not in run.failing:
                result = made_up.result(L=made_up.tenant(1000, mean=mean))
                made_up.store(store.folder(point.folder), result, made_up.timeline(result))
            run.ran.append(point.name)
        return {point.name: "it crashed" for point in points if point.name in run.failing}

    def run(*options, text=EXPERIMENT):
        (tmp_path / "mine.toml").write_text(text)
        command = ["sweep", "mine.toml", "--out", "out", *options]
        return CliRunner().invoke(app, command, catch_exceptions=False)

    run.ran, run.failing = [], []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nqlab.sweep.sweep.run_points", run_points)
    return run


def test_a_miss_is_judged_again_with_the_cause_changed(sweep, tmp_path):
    done = sweep()
    assert done.exit_code == 0, done.output
    missed, met = json.loads((tmp_path / "out/summary.json").read_text())["claims"]
    assert (missed["ours"], missed["holds"]) == ("32×", False)
    assert [(each["name"], each["values"], each["holds"]) for each in missed["what_if"]] == [
        ("shallow", {"": 4}, True),
        ("deep", {"": 64}, False),
    ]
    assert "what_if" not in met

    page = scoreboard(load_summaries(tmp_path))
    assert "changing the cause: 1. Those whose rule then holds: 1." in page
    for text in page, done.output, (tmp_path / "out/report.html").read_text():
        assert "If T has a depth of 4: 4×, and the rule holds." in text
        assert "If T has a depth of 64: 64×, and the rule fails." in text


def test_only_the_points_that_a_miss_needs_run_again_and_only_once(sweep):
    sweep("--seeds", "2")
    assert sweep.ran[4:] == [
        "stack=vanilla,what-if=shallow",
        "stack=vanilla,what-if=deep",
        "stack=daredevil,what-if=deep",
    ]


def test_no_what_if_runs_with_a_setting_that_could_override_it(sweep):
    done = sweep("--set", "tenants.T.fio.iodepth=16")
    assert sweep.ran == ["stack=vanilla", "stack=daredevil"]
    assert "T is deep." in done.output
    assert "If T has" not in done.output


def test_a_changed_point_that_fails_is_not_replaced_by_the_unchanged_one(sweep):
    sweep.failing = ["stack=vanilla,what-if=shallow"]
    done = sweep()
    assert done.exit_code == 3
    assert "If T has a depth of 4: not measured." in done.output
    assert "first stack=vanilla,what-if=shallow" in done.output


@pytest.mark.parametrize(
    ("right", "wrong", "problem"),
    [
        ('= "unneeded"', '= "unneded"', "claims.1.what_if: there is no [what_if.unneded]; did"),
        ('{ stack = "vanilla" }', '{ stack = "vanila" }', "what_if.shallow.where: the axis stack"),
        ("fio.iodepth = 2", "cuont = 2", "point stack=vanilla,what-if=unneeded: tenants.T.cuont"),
    ],
)
def test_a_mistake_is_refused_before_any_point_runs(sweep, right, wrong, problem):
    done = sweep(text=EXPERIMENT.replace(right, wrong))
    assert (done.exit_code, sweep.ran) == (2, [])
    assert problem in " ".join(done.output.split())


FEW_READ = """
scenario = "hol"
axes.stack = ["vanilla", "split-rw", "dare-base", "dare-sched", "daredevil"]
values.latency = "tenants.L.latency_us.mean"
what_if.shallow = { condition = "T is shallow", set = { tenants.T.fio.iodepth = 4 } }

[[claims]]
statement = "It gains a little."
published = "4×"
ours = "latency[stack=vanilla] / max(latency[stack=dare-base|dare-sched])"
rule = "ours < 5 and latency[stack=daredevil] < 200"
what_if = "shallow"

[[tables]]
title = "All"
rows = "stack"
columns = [{ title = "mean", value = "latency" }]
"""
READ = "vanilla", "dare-base", "dare-sched", "daredevil"


def test_a_what_if_changes_only_the_points_that_its_claim_reads(sweep):
    sweep(text=FEW_READ)
    assert sweep.ran[5:] == [f"stack={stack},what-if=shallow" for stack in READ]


def test_claims_only_repeats_only_those_points(sweep, tmp_path):
    done = sweep("--seeds", "3", "--claims-only", text=FEW_READ)
    assert done.exit_code == 0, done.output
    assert [name for name in sweep.ran if "seed" in name] == [
        f"stack={stack},seed={seed}" for seed in (2, 3) for stack in READ
    ]
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["command"] == "nqlab sweep mine.toml --seeds 3 --claims-only"
    assert summary["claims"][0]["values"] == {"": 31}
    assert summary["claims"][0]["intervals"][""] == pytest.approx([28.52, 33.48], abs=0.01)
    assert summary["tables"][0]["columns"]["mean"]["vanilla"] == "3,200"


def test_claims_only_needs_seeds(sweep):
    done = sweep("--claims-only")
    assert (done.exit_code, sweep.ran) == (2, [])
    assert "needs --seeds" in done.output
