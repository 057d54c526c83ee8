# SPDX-License-Identifier: GPL-2.0-or-later
"""A user's file replaces a shipped one only if the user gave its name."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from nqlab.cli import app
from nqlab.scenario import load_scenario
from nqlab.scenario.load import shipped
from nqlab.studies.policy_skeleton import write_skeleton
from nqlab.sweep.experiment import load_experiment
from nqlab.sweep.points import Form, expand


@pytest.fixture(autouse=True)
def namesakes(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in shipped("scenario") | shipped("device"):
        Path(name).write_text("my notes")
    write_skeleton(Path("policy.c"))


def nqlab(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


@pytest.mark.parametrize("command", ["demo", "policy score", "policy score --scenario mine.toml"])
def test_a_command_s_own_scenarios(guests, command):
    Path("mine.toml").write_text(shipped("scenario")["hol"].read_text().replace("profile", "#"))
    done = nqlab(command)
    assert done.exit_code == 0, done.output


@pytest.mark.parametrize("command", ["vm start", "vm xml"])
def test_a_vm_s_default_scenario(guests, monkeypatch, command):
    def stop(scenario, *_):
        raise NotImplementedError(scenario.origin)

    monkeypatch.setattr("nqlab.live.start.require_libvirt", lambda _: None)
    monkeypatch.setattr("nqlab.live.start._job", stop)
    with pytest.raises(NotImplementedError, match=r"scenarios/hol\.toml"):
        nqlab(command)


def test_the_default_profile():
    assert load_scenario().device.profile == "pm1735"


def test_an_experiment_s_profile():
    points = expand(load_experiment("io-interfaces"), Form(quick=True))
    assert points[0].scenario.device.profile == "optane"


@pytest.mark.parametrize(
    "command",
    ["run hol", "run namespaces.toml", "policy score --scenario uneven", "calibrate pm1735"],
)
def test_a_name_that_the_user_gives_is_their_file_s(guests, command):
    Path("namespaces.toml").write_text("device.profile = 'pm1735'")
    assert "not valid TOML: " in nqlab(command).stderr
