# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab run --seeds, and the commands that read what it writes. No VM runs here."""

import csv
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from nqlab import load_replicates, load_result
from nqlab.base.errors import GuestError
from nqlab.cli import app
from nqlab.run.collect import Collected
from nqlab.tests import made_up

MEAN = "tenants.L.latency_us.mean"


@pytest.fixture
def nqlab(guests, tmp_path, monkeypatch):
    """Run a command line, with guests in which L's mean latency is 8 µs plus the seed."""

    def collect(scenario, machine, output):
        result = made_up.result(L=made_up.tenant(mean=8.0 + scenario.seed))
        result.scenario = scenario.model_dump(mode="json")
        return Collected(result)

    def invoke(line, *more, status=0):
        ran = CliRunner().invoke(app, [*line.split(), *more], catch_exceptions=False)
        assert ran.exit_code == status, ran.output
        return ran.output

    monkeypatch.setattr("nqlab.run.runner.collect", collect)
    monkeypatch.chdir(tmp_path)
    return invoke


def test_each_replicate_is_an_ordinary_run(nqlab, tmp_path):
    shown = nqlab("run hol --seeds 3 --set seed=5 --out many --no-report")
    nqlab("run hol --set seed=6 --out one --no-report")
    one, second = (tmp_path / name / "result.json" for name in ("one", "many/seed-6"))
    assert one.read_bytes() == second.read_bytes()
    summary = load_replicates("many")
    assert (summary.seeds, summary.figures[MEAN].values) == ([5, 6, 7], [13, 14, 15])
    assert "14.0 µs" in shown and "±18%" in shown
    assert shown.count("Warning: too few requests") == 1


@pytest.mark.parametrize(
    ("limit", "status", "word"), [(13, 0, "met "), (12, 0, "undecided"), (7, 1, "MISSED")]
)
def test_only_a_miss_fails(nqlab, limit, status, word):
    bound = f"expect.{MEAN}=<{limit}"
    assert word in nqlab("run hol --seeds 3 --out o --no-report --set", bound, status=status)


def test_either_side_of_a_baseline_may_be_a_single_run(nqlab):
    nqlab("run hol --seeds 4 --out many --no-report")
    nqlab("run hol --out one --no-report --baseline many")
    nqlab("run hol --out o --no-report --set seed=99 --baseline many/replicates.json", status=1)
    nqlab("run hol --out o --no-report --set seed=99 --seeds 4 --baseline one", status=1)


def test_report_and_compare_show_the_intervals(nqlab, tmp_path):
    nqlab("run hol --seeds 3 --out many")
    nqlab("run hol --set seed=12 --out one --no-report")
    page = (tmp_path / "many/report.html").read_text()
    (tmp_path / "many/report.html").unlink()
    nqlab("report many")
    assert (tmp_path / "many/report.html").read_text() == page
    assert '"error_y":{"type":"data","array":[2.484' in page and "10.0 µs ±25%" in page

    # One run differs from a mean of three by 10 ± 4.303 × sqrt(1 + 1/3).
    assert "(+50.3% to +149.7%)" in nqlab("compare many one --out both.html")
    with (tmp_path / "both.csv").open() as sheet:
        rows = [(r["run"], r["low"][:4]) for r in csv.DictReader(sheet) if r["figure"] == MEAN]
    assert rows == [("many", "7.51"), ("one", "")]


def test_a_directory_describes_the_last_run(nqlab, tmp_path):
    for options, present in ("", "result"), ("--seeds 2", "replicates"), ("", "result"):
        nqlab(f"run hol --out o --no-report {options}")
        assert [file.stem for file in tmp_path.glob("o/re*.json")] == [present]
    assert load_result("o/seed-2").scenario["seed"] == 2


def test_a_failure_names_its_seed_and_keeps_the_earlier_summary(nqlab, guests):
    nqlab("run hol --seeds 2 --out o --no-report")

    def job(machine):
        if machine.scenario.seed == 3:
            raise GuestError("it crashed")

    guests.job = job
    assert "with seed 3: it crashed" in nqlab("run hol --seeds 3 --out o", status=3)
    assert load_replicates("o").seeds == [1, 2]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--seeds 1", "from 2 to 1,000"),
        ("--seeds 0", "from 2 to 1,000"),
        ("--seeds 1001", "from 2 to 1,000"),
        (f"--seeds 2 --set seed={2**63 - 1}", "the largest seed"),
        ("--seeds 2 --trace", "cannot go with"),
        ("--seeds 2 --dry-run", "prints one command"),
    ],
)
def test_bad_options_write_nothing(nqlab, guests, tmp_path, options, cause):
    assert cause in nqlab(f"run hol --out o {options}", status=2)
    assert (guests.booted, (tmp_path / "o").exists()) == ([], False)


@pytest.mark.parametrize("name", ["replicates.json", "replicates.csv", "seed-2/result.json"])
def test_a_user_s_file_is_not_replaced(nqlab, guests, tmp_path, name):
    (tmp_path / "o/seed-2").mkdir(parents=True)
    (tmp_path / "o" / name).write_text("mine")
    assert "was not written by nqlab" in nqlab("run hol --seeds 2 --out o", status=2)
    assert (guests.booted, (tmp_path / "o" / name).read_text()) == ([], "mine")


def test_commands_start_without_scipy():
    program = "import sys, nqlab.api, nqlab.cli.scenarios, nqlab.cli.sweep; print(*sys.modules)"
    assert "scipy" not in subprocess.check_output([sys.executable, "-c", program], text=True)
