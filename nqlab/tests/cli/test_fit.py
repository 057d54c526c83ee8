# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab fit, with a formula in place of the simulator."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from nqlab.base.errors import InputError
from nqlab.cli import app
from nqlab.measured.replay import Rig
from nqlab.scenario.load import read_toml, shipped
from nqlab.scenario.origin import KEY_LISTS, load_origin, origin_files
from nqlab.tests import made_up

DRIVE = 'The "µ" drive\\'
HEADER = "drive,engine,rw,bs_bytes,iodepth,iops,mean_us\n"
LINES = [
    f'"The ""µ"" drive\\",io_uring,randread,4096,{1 << n},{12_500 << n},80\n' for n in range(6)
]


def formula(scenario, **_):
    mean = scenario.device.page_read_time / 1000
    iops = scenario.tenants["row0"].fio["iodepth"] * 1e6 / mean
    return made_up.result(row0=made_up.tenant(round(iops), mean=mean))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr("nqlab.fit.objective.find_program", Path)
    monkeypatch.setattr("nqlab.fit.objective.simulate_scenario", formula)
    monkeypatch.chdir(tmp_path)
    Path("m.csv").write_text(HEADER + "".join(LINES))


def fit(*arguments, out="profiles/mine.toml", status=0):
    done = CliRunner().invoke(app, ["fit", *arguments, f"--out={out}"], catch_exceptions=False)
    assert done.exit_code == status, done.stderr
    return done


def test_the_profile_loads_and_says_where_each_value_came_from():
    fit("m.csv", "--base=generic-tlc", "--set=device.capacity=2TB")
    drive, origin = Rig("profiles/mine.toml").drive(), load_origin("profiles/mine.toml")
    assert drive.page_read_time == pytest.approx(80_000, rel=0.01)
    assert drive.capacity == 2 * 10**12
    assert (origin.drive, origin.given, origin.fitted) == (DRIVE, ["capacity"], ["page_read_time"])
    assert {"link_bandwidth", "erase_suspensions"} <= set(origin.undetermined)
    assert "page_size" in origin.assumed
    assert [file.resolve() for file in origin_files("profiles/mine.toml")] == [
        Path("m.csv").resolve()
    ]


def test_the_same_command_gives_the_same_profile_with_any_number_of_jobs():
    fit("m.csv", "--jobs=1", out="a.toml")
    fit("m.csv", "--jobs=3", out="b.toml")
    assert Path("a.toml").read_text() == Path("b.toml").read_text()
    fit("m.csv", "--seed=2", out="a.toml")


def test_a_profile_that_the_user_wrote_or_changed_is_kept():
    Path("theirs.toml").write_text("channels = 2")
    assert "not written by nqlab" in fit("m.csv", out="theirs.toml", status=2).stderr

    fit("m.csv", out="a.toml")
    Path("a.toml").write_text(Path("a.toml").read_text() + "# a note\n")
    assert "has changed" in fit("m.csv", out="a.toml", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("few.csv", "too few measurements"),
        ("m.csv --set-aside", "too few measurements"),
        ("m.csv optane-reads", "several drives"),
        ("notes.txt", "neither fio's JSON output nor CSV"),
        ("m.csv --base=generic", "did you mean generic-tlc"),
        ("m.csv --set=capcity=1TB", "did you mean capacity"),
        ("m.csv --set=profile=optane", "--base"),
    ],
)
def test_bad_input_writes_nothing(arguments, cause):
    Path("few.csv").write_text(HEADER + "".join(LINES[:3]))
    Path("notes.txt").write_text("fast")
    assert cause in fit(*arguments.split(), status=2).stderr
    assert not Path("profiles").exists()


def test_a_run_that_cannot_be_simulated_is_named(monkeypatch):
    def refuse(*_, **__):
        raise InputError("no such engine")

    monkeypatch.setattr("nqlab.fit.objective.simulate_scenario", refuse)
    assert "m.csv: cannot simulate" in fit("m.csv", status=2).stderr


@pytest.mark.parametrize("name", sorted(shipped("device").keys() - {"ideal"}))
def test_a_shipped_profile_says_where_every_value_came_from(name):
    origin, keys = load_origin(name), read_toml(shipped("device")[name]).keys()
    labelled = {key for label in KEY_LISTS for key in getattr(origin, label)}
    assert labelled == keys - {"origin", "published"}
    assert bool(origin.fitted) == bool(origin_files(name))
