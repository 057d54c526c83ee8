# SPDX-License-Identifier: GPL-2.0-or-later
"""Files that a released nqlab wrote still open, whole. Never regenerate the samples."""

import json
from pathlib import Path

import pytest

from nqlab.analysis.verdict import load_verdict
from nqlab.build.bundle import Manifest
from nqlab.result import load_result
from nqlab.result.timeline import load_timeline
from nqlab.scenario import Scenario, load_scenario
from nqlab.sweep.scoreboard import load_summaries

FORMAT_1 = Path(__file__).with_name("format-1")

LOADERS = {
    "result.json": load_result,
    "timeline.json": load_timeline,
    "verdict.json": lambda folder: load_verdict(folder, load_result(folder)),
    "summary.json": lambda folder: load_summaries(folder)[0],
    "manifest.json": lambda folder: Manifest.model_validate_json(
        (folder / "manifest.json").read_bytes()
    ),
}


def leaves(value, path=()):
    """Return each number, string and null of a JSON document, with its path."""
    if isinstance(value, dict | list):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {leaf for key, item in items for leaf in leaves(item, (*path, key))}
    return {(path, value)}


@pytest.mark.parametrize("name", LOADERS)
def test_nothing_is_lost_in_loading(name):
    stored = leaves(json.loads((FORMAT_1 / name).read_text()))
    loaded = leaves(json.loads(LOADERS[name](FORMAT_1).model_dump_json(by_alias=True)))
    assert stored - loaded == set()


def test_a_scenario_means_what_it_meant_on_the_ideal_host():
    scenario = load_scenario(FORMAT_1 / "scenario.toml", ["machine.profile=ideal"])
    loaded, stored = scenario.model_dump(mode="json"), load_result(FORMAT_1).scenario
    assert Scenario.model_validate(stored).machine == scenario.machine
    for table in "machine", "tenants", "namespaces":
        assert leaves(stored[table]) - leaves(loaded[table]) == set()
