# SPDX-License-Identifier: GPL-2.0-or-later
"""A profile's [origin] table: the measurements behind it, and where each of its values came from.

Scenarios and the device model do not read it.
"""

from pathlib import Path
from typing import Self

from pydantic import Field, ValidationError, model_validator

from nqlab.base.errors import InputError
from nqlab.base.paths import CONFIGS
from nqlab.scenario.device import Device
from nqlab.scenario.load import explain, find, read_toml
from nqlab.scenario.table import KeyProblem, Table, suggest

KEY_LISTS = "given", "fitted", "assumed", "undetermined"


class Origin(Table):
    drive: str = ""
    """The real drive's model."""
    measurements: list[str] = []
    """Names of shipped measurements, or paths relative to the profile."""
    host_cpus: int | None = Field(None, ge=1)
    """The CPUs of the host that the drive was measured on."""
    command: str = ""
    """The command line of the fit."""

    given: list[str] = []
    """[device] keys whose values came from the user or from a data sheet."""
    fitted: list[str] = []
    """Keys whose values were fitted to the measurements."""
    assumed: list[str] = []
    """Keys whose values were chosen without a measurement."""
    undetermined: list[str] = []
    """Keys that the measurements cannot determine."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        listed: dict[str, str] = {}
        for label in KEY_LISTS:
            for key in getattr(self, label):
                if key not in Device.model_fields:
                    advice = suggest(key, Device.model_fields)
                    raise KeyProblem(label, f"{key} is not a key of [device]; {advice}")
                if key in listed:
                    raise KeyProblem(label, f"{key} is already listed as {listed[key]}")
                listed[key] = label
        return self


def load_origin(profile: str | Path) -> Origin:
    """Return the [origin] table of a profile file or a shipped profile. It may be empty."""
    file = find("device", str(profile), Path())
    try:
        return Origin.model_validate(read_toml(file).get("origin", {}))
    except ValidationError as invalid:
        key, problem = explain(invalid.errors()[0])
        raise InputError(f"{file}: {f'origin.{key}'.rstrip('.')}: {problem}") from None


def shipped_measurements() -> dict[str, Path]:
    """Return the shipped CSV files of measurements, by name."""
    return {file.stem: file for file in sorted((CONFIGS / "measured").glob("*.csv"))}


def find_measurements(name: str | Path, folder: Path = Path()) -> Path:
    """Return the file or directory `name` in `folder`, or else the shipped file of that name."""
    if str(name) and (folder / name).exists():
        return folder / name
    shipped = shipped_measurements()
    if file := shipped.get(str(name).removesuffix(".csv")):
        return file
    advice = suggest(str(name), shipped)
    raise InputError(f"{name}: no such file, directory or shipped measurements; {advice}")


def origin_files(profile: str | Path) -> list[Path]:
    """Return the files and directories of the measurements that a profile's [origin] names."""
    file, names = find("device", str(profile), Path()), load_origin(profile).measurements
    try:
        return [find_measurements(name, file.parent) for name in names]
    except InputError as error:
        raise InputError(f"{file}: origin.measurements: {error}") from None
