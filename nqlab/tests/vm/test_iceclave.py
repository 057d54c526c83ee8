# SPDX-License-Identifier: GPL-2.0-or-later
"""When a drive runs programs, and the properties that QEMU gets for it. No VM runs here."""

import re
from pathlib import Path

import pytest

from nqlab.base.errors import InputError
from nqlab.base.paths import PROJECT
from nqlab.scenario import load_scenario
from nqlab.vm import iceclave


@pytest.fixture
def properties(monkeypatch):
    monkeypatch.setattr(iceclave, "engine_library", lambda: Path("/engine.so"))

    def properties(*settings, drive=0):
        return iceclave.iceclave_properties(load_scenario(None, settings), drive)

    return properties


def test_table_or_add_on_turns_it_on(properties):
    assert properties() == properties("device.profile=iceclave") == {}
    assert properties('guest.packages=["iceclave"]') == properties("device.iceclave={}")
    assert properties("device.iceclave={}")["timing.tee-engine"] == "/engine.so"


def test_every_parameter_of_the_model_is_set(properties):
    source = (PROJECT / "qemu/overlay/hw/nvme/ssd/config.c").read_text()
    names = {f"timing.{name}" for name in re.findall(r'\{ "(tee-[a-z-]+)"', source)}
    found = properties("device.iceclave.switch_time=2us")
    assert found.keys() == names | {"timing.tee-engine"}
    assert found["timing.tee-switch-ns"] == 2000


def test_tables_are_merged_key_by_key(properties, tmp_path):
    profile = tmp_path / "mine.toml"
    profile.write_text('profile = "iceclave"\n[iceclave]\ncores = 2\ncore_mhz = 800\n')
    settings = f"device.profile={profile}", "device.iceclave.mode=plain"
    found = properties(*settings, "drives=[{},{iceclave={cores=8}}]", drive=1)
    assert [found[f"timing.tee-{key}"] for key in ("cores", "core-mhz", "mode")] == [
        8,
        800,
        "plain",
    ]
    assert properties(*settings)["timing.tee-cores"] == 2


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("iceclave.core=2", "did you mean cores"),
        ("iceclave.dram_size=8MiB", "tee_memory: must be at most dram_size"),
        ("iceclave.max_budget=5", "budget: must be at most max_budget"),
        ("properties.timing.tee-cores=2", r"use the keys of \[device.iceclave\]"),
    ],
)
def test_bad_settings_are_explained(setting, message):
    with pytest.raises(InputError, match=message):
        load_scenario(None, [f"device.{setting}"])
