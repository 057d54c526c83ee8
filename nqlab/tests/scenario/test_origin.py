# SPDX-License-Identifier: GPL-2.0-or-later
"""A profile's [origin] table."""

import pytest

from nqlab.base.errors import InputError
from nqlab.scenario import load_scenario
from nqlab.scenario.load import shipped
from nqlab.scenario.origin import Origin, load_origin, origin_files, shipped_measurements


@pytest.fixture
def profile(tmp_path):
    def profile(text):
        (tmp_path / "drive.toml").write_text(f'profile = "pm1735"\n{text}\n')
        return tmp_path / "drive.toml"

    return profile


def test_scenarios_ignore_it(profile):
    def device(text):
        return load_scenario(None, [f"device.profile={profile(text)}"]).device

    assert device('[origin]\ndrive = "X"\nfitted = ["spare"]') == device("")
    assert load_origin(profile("")) == Origin()
    assert load_origin(profile('[origin]\nfitted = ["spare"]')).fitted == ["spare"]


def test_measurements_are_beside_the_profile_or_shipped(profile, tmp_path):
    file = profile('[origin]\nmeasurements = ["mine", "optane-reads"]')
    with pytest.raises(InputError, match=r"drive.toml: origin.measurements: mine: no such file"):
        origin_files(file)
    (tmp_path / "mine").mkdir()
    assert origin_files(file) == [tmp_path / "mine", shipped_measurements()["optane-reads"]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('[origin]\ngiven = ["chanels"]', "origin.given: chanels is not a key .* mean channels"),
        ('[origin]\ngiven = ["spare"]\nfitted = ["spare"]', "spare is already listed as given"),
        ("[origin]\nhost_cpus = 0", "origin.host_cpus"),
        ("[origin]\nfited = []", "did you mean fitted"),
        ("origin = 1", "origin: must be a table"),
    ],
)
def test_refusals(profile, text, message):
    with pytest.raises(InputError, match=message):
        load_origin(profile(text))


@pytest.mark.parametrize("name", shipped("device"))
def test_shipped_profiles_name_only_shipped_measurements(name):
    assert set(origin_files(name)) <= set(shipped_measurements().values())
