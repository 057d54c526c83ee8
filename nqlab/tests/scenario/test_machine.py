# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's profile."""

from pathlib import Path

import pytest

from nqlab.base.errors import InputError
from nqlab.scenario import load_scenario
from nqlab.scenario.load import read_toml, shipped
from nqlab.scenario.machine import COSTS
from nqlab.scenario.origin import KEY_LISTS, load_host_origin


def machine(*settings, scenario=None):
    return load_scenario(scenario, settings).machine


def test_the_default_has_every_cost_and_the_ideal_host_none():
    assert (machine().profile, tuple(machine().costs())) == ("server", COSTS)
    ideal = machine("machine.profile=ideal")
    assert (ideal.mips, ideal.costs()) == ([4000], {})


def test_a_scenarios_own_keys_replace_the_profiles():
    own = machine("machine.mips=1234", "machine.wake_time=0")
    assert own.mips == [1234]
    assert own.costs() == {name: ns for name, ns in machine().costs().items() if name != "wake"}


def test_a_file_is_found_beside_the_scenario_and_may_build_on_a_shipped_host(tmp_path):
    (tmp_path / "mine.toml").write_text('profile = "ideal"\ninterrupt_time = "2us"')
    (tmp_path / "s.toml").write_text('machine.profile = "mine.toml"')
    mine = machine(scenario=tmp_path / "s.toml")
    assert (mine.profile, mine.mips, mine.costs()) == ("mine", [4000], {"interrupt": 2000})


def test_a_file_named_server_does_not_replace_the_default(tmp_path, monkeypatch):
    usual = machine()
    monkeypatch.chdir(tmp_path)
    Path("server").write_text("mips = 10")
    assert machine() == usual


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('wake_time = "2ms"', r"machine.wake_time \(from .*mine.toml\)"),
        ('wak_time = "2us"', r"mine.toml\): there is no such key; did you mean wake_time"),
        ("mips = 1", r"machine.mips.0 \(from .*mine.toml\)"),
        ('profile = "optane"', "mine.toml: profile: must name a shipped profile"),
    ],
)
def test_a_mistake_in_a_profile_names_the_file(tmp_path, text, cause):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        machine(f"machine.profile={tmp_path}/mine.toml")


def test_a_misspelt_profile():
    with pytest.raises(InputError, match=r"machine\.profile: .*did you mean server"):
        machine("machine.profile=sever")


def test_server_says_where_every_value_came_from():
    origin, keys = load_host_origin("server"), read_toml(shipped("machine")["server"]).keys()
    assert {key for label in KEY_LISTS for key in getattr(origin, label)} == keys - {"origin"}
    assert origin.fitted
