# SPDX-License-Identifier: GPL-2.0-or-later
"""The search, on a drive that is a formula."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nqlab.fit.parameters import PARAMETERS
from nqlab.fit.search import COARSE, FINE, Search
from nqlab.measured.replay import Rig
from nqlab.scenario import Device

BY_KEY = {each.key: each for each in PARAMETERS}
NUMBERS = [each for each in PARAMETERS if not each.choices]


class Formula:
    """A read takes firmware and page time, the link limits throughput, and the backlog matters."""

    def residuals(self, _, drives):
        return [
            np.array(
                [
                    math.log((it["read_firmware_time"] + it["page_read_time"]) / 80_000) / 0.03,
                    math.log(min(it["link_bandwidth"] or 4e9, 4e9) / 1e9) / 0.03,
                    0 if it["backlog"] == "drive" else 50,
                ]
            )
            for it in drives
        ]


def search():
    values = {
        "read_firmware_time": 10_000,
        "page_read_time": 20_000,
        "link_bandwidth": 16 * 10**9,
        "backlog": "queues",
        "merge_time": 5000,
    }
    return Search(Formula(), [], [BY_KEY[key] for key in values], values)


def solved():
    found, random = search(), np.random.default_rng(1)
    for _ in range(2):
        found.scan(random)
        found.refine(COARSE)
    found.refine(FINE)
    return found


def test_a_value_leaves_a_range_in_which_it_has_no_effect():
    stuck = search()
    stuck.refine(COARSE)
    assert stuck.values["link_bandwidth"] == 16 * 10**9

    values = solved().values
    assert values["link_bandwidth"] == pytest.approx(1e9, rel=0.02)
    assert values["read_firmware_time"] + values["page_read_time"] == pytest.approx(
        80_000, rel=0.02
    )
    assert (values["backlog"], values["merge_time"]) == ("drive", 5000)


def test_values_that_make_up_for_each_other_are_undetermined():
    found = solved()
    found.values |= {"read_firmware_time": 40_000, "page_read_time": 40_000}
    assert found.undetermined() == {"read_firmware_time", "page_read_time", "merge_time"}


def test_a_change_that_gains_nothing_is_taken_back():
    found = solved()
    found.values = found.values | {"merge_time": 70_000}
    found.take_back(search().values)
    assert (found.values["backlog"], found.values["merge_time"]) == ("drive", 5000)


def test_no_limit_is_left_alone_by_the_refinement():
    found = solved()
    found.values |= {"link_bandwidth": 0, "page_read_time": 40_000, "read_firmware_time": 10_000}
    found.refine(COARSE)
    assert found.values["link_bandwidth"] == 0
    assert found.values["page_read_time"] > 50_000
    assert BY_KEY["link_bandwidth"].moved(0, -1) == 11_800 * 10**6


@given(st.sampled_from(NUMBERS), st.floats(-5, 30))
def test_every_position_is_a_value_that_a_scenario_accepts(parameter, position):
    value = parameter.value_at(position)
    assert parameter.admits(value)
    drive = Rig("generic-tlc").drive().model_copy(update={parameter.key: value})
    assert getattr(Device.model_validate(drive.model_dump(mode="json")), parameter.key) == value


def test_a_count_moves_by_at_least_one():
    assert [BY_KEY["chips_per_channel"].moved(2, d) for d in (-0.01, 0.01)] == [1, 3]
