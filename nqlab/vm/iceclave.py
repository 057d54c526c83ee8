# SPDX-License-Identifier: GPL-2.0-or-later
"""Translate a drive's [device.iceclave] into the properties of QEMU's nvme device."""

from pathlib import Path

from nqlab.build import ensure
from nqlab.scenario import Scenario
from nqlab.scenario.iceclave import IceClave
from nqlab.vm.controller import Properties

ENGINE = "wasmtime"


def engine_library() -> Path:
    """Return the library that runs a drive's programs, fetching it if necessary."""
    return ensure(ENGINE).folder / "libwasmtime.so"


def runs_programs(scenario: Scenario, drive: int) -> bool:
    return scenario.drive(drive).iceclave is not None or "iceclave" in scenario.guest.packages


def needed_plugins(scenario: Scenario) -> set[str]:
    """Return those of `nqlab.build.recipe.PLUGINS` that QEMU loads for the scenario."""
    return {ENGINE for drive in range(scenario.device.count) if runs_programs(scenario, drive)}


def iceclave_properties(scenario: Scenario, drive: int) -> Properties:
    """Return the properties that make a drive run programs, or {} if it is not to."""
    if not runs_programs(scenario, drive):
        return {}
    properties: Properties = {"timing.tee-engine": str(engine_library())}
    for key, value in scenario.drive(drive).iceclave or IceClave():
        name = key.removeprefix("tee_").replace("_time", "_ns").replace("_", "-")
        properties[f"timing.tee-{name}"] = value
    return properties
