# SPDX-License-Identifier: GPL-2.0-or-later
"""Translate a drive's [device.iceclave] into the properties of QEMU's nvme device."""

from pathlib import Path

from nqlab.build import ensure
from nqlab.scenario import Scenario
from nqlab.scenario.iceclave import IceClave
from nqlab.vm.controller import Properties


def engine_library() -> Path:
    """Return the library that runs a drive's programs, fetching it if necessary."""
    return ensure("wasmtime").folder / "libwasmtime.so"


def iceclave_properties(scenario: Scenario, drive: int) -> Properties:
    """Return the properties that make a drive run programs, or {} if it is not to."""
    table = scenario.drive(drive).iceclave
    if table is None and "iceclave" not in scenario.guest.packages:
        return {}
    properties: Properties = {"timing.tee-engine": str(engine_library())}
    for key, value in table or IceClave():
        name = key.removeprefix("tee_").replace("_time", "_ns").replace("_", "-")
        properties[f"timing.tee-{name}"] = value
    return properties
