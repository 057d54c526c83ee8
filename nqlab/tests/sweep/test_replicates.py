# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab sweep --seeds: its runs, its intervals and its verdicts. No VM runs here."""

import csv

import pytest

from nqlab import GuestError, InputError, run_sweep
from nqlab.run.collect import Collected
from nqlab.sweep.scoreboard import load_summaries, scoreboard
from nqlab.tests import made_up

MEAN = "tenants.L.latency_us.mean"
MATRIX = f"""
scenario = "hol"
[axes]
stack = ["vanilla", "daredevil"]
[values]
mean = "{MEAN}"
fast = "mean < 12"
"""


@pytest.fixture
def sweep(guests, tmp_path, monkeypatch):
    """Sweep guests in which L's mean is 8 µs plus the seed, or ten times that under vanilla."""

    def collect(scenario, machine, output):
        mean = (8.0 + scenario.seed) * (10 if scenario.stack == "vanilla" else 1)
        result = made_up.result(L=made_up.tenant(1002 - scenario.seed, mean=mean))
        result.scenario = scenario.model_dump(mode="json")
        return Collected(result)

    def run(text="", seeds=3, settings=()):
        (tmp_path / "mine.toml").write_text(MATRIX + text)
        return run_sweep(tmp_path / "mine.toml", tmp_path / "out", settings, seeds=seeds)

    monkeypatch.setattr("nqlab.run.runner.collect", collect)
    monkeypatch.setattr("nqlab.sweep.runner.run_key", lambda s, _: f"{s.stack} {s.seed}")
    return run


def claim(rule, ours="mean[stack=daredevil]"):
    return f'[[claims]]\nstatement = "It is so."\nours = "{ours}"\nrule = "{rule}"\n'


def test_rules_are_decided_by_the_interval(sweep):
    """Under daredevil, that is 10 ± 2.48."""
    verdicts = {
        "ours < 13": "holds",
        "ours < 7": "does not hold",
        "ours < 12": "undecided",
        "not ours < 12": "undecided",
        "7 < ours < 13": "holds",
        "ours < 12 and ours < 7": "does not hold",
        "ours < 12 or ours < 13": "holds",
        "near(ours, 10, 0.3)": "holds",
        "near(ours, 10, 0.2)": "undecided",
        "near(ours, 20, 0.2)": "does not hold",
        "fast": "does not hold",
        "any(fast)": "undecided",
        "fast[stack=daredevil]": "undecided",
        "mean[stack=vanilla] / ours >= 10": "holds",
        "argmin(mean, stack) == 'daredevil'": "holds",
        "ours == 10": "undecided",
        "tenants.L.latency_us.p99.9 > 0": "not measured",
    }
    claims = sweep("".join(map(claim, verdicts))).summary.claims
    assert {each.rule: each.verdict for each in claims} == verdicts
    assert "L completed 999" in claims[-1].finding


def test_the_outputs_have_the_intervals(sweep, tmp_path):
    figure = '[[figures]]\ntitle = "L"\nkind = "bar"\nx = "stack"\ny = "mean"\n'
    swept = sweep(claim("ours < 12") + claim("ours", "fast[stack=daredevil]") + figure)
    (stored,) = load_summaries(tmp_path / "out")
    first, second = stored.claims
    assert (stored.seeds, first.ours, first.more_seeds) == (3, "10 (7.52 to 12.5)", 1)
    assert first.intervals[""] == pytest.approx((7.516, 12.484), rel=1e-4)
    assert (second.ours, second.verdict, second.more_seeds) == ("undecided", "undecided", 1)
    assert "Undecided: about 1 more seed would settle it." in scoreboard([stored])
    assert swept.charts[0].figure["data"][0]["error_y"]["array"] == [24.8414, 2.48414]
    with (tmp_path / "out/points.csv").open() as sheet:
        row = list(csv.DictReader(sheet))[1]
    assert (row[MEAN], row[f"{MEAN}.low"][:4], row["mean.high"][:4]) == ("10.0", "7.51", "12.4")
    assert "10.0 µs ±25%" in (tmp_path / "out/report.html").read_text()


def test_more_seeds_run_only_the_new_ones(sweep, guests):
    sweep(seeds=None)
    assert sweep(claim("ours < 12"), seeds=3).summary.claims[0].undecided
    assert sweep(claim("ours < 13"), seeds=4).summary.claims[0].holds
    assert sorted(scenario.seed for scenario in guests.booted) == [1, 1, 2, 2, 3, 3, 4, 4]


def test_a_point_s_bounds_are_judged_on_its_replicates(sweep):
    points = sweep(settings=[f"expect.{MEAN}=< 12"]).summary.points
    assert [(len(point.misses), len(point.undecided)) for point in points] == [(1, 0), (0, 1)]


def test_a_failed_replicate_fails_its_point(sweep, guests):
    def job(machine):
        if (machine.scenario.stack, machine.scenario.seed) == ("daredevil", 2):
            raise GuestError("it crashed")

    guests.job = job
    summary = sweep(claim("ours < 13")).summary
    assert [point.error for point in summary.points] == [None, "with seed 2: it crashed"]
    assert summary.claims[0].verdict == "not measured"


@pytest.mark.parametrize("seeds", [0, 1, 1001])
def test_a_bad_number_of_seeds_writes_nothing(sweep, tmp_path, seeds):
    with pytest.raises(InputError, match="from 2 to 1,000"):
        sweep(seeds=seeds)
    assert not (tmp_path / "out").exists()
