# SPDX-License-Identifier: GPL-2.0-or-later
"""A profile's [origin] table: the measurements behind it, and where each of its values came from.

Scenarios and the device model do not read it.
"""

from pathlib import Path
from typing import ClassVar, Self, TypeVar

from pydantic import Field, ValidationError, model_validator

from nqlab.base.errors import InputError
from nqlab.base.paths import CONFIGS
from nqlab.scenario.device import Device
from nqlab.scenario.load import explain, find, read_toml, shipped
from nqlab.scenario.machine import Machine
from nqlab.scenario.table import KeyProblem, Table, suggest

KEY_LISTS = "given", "fitted", "assumed", "undetermined"


class _Labels(Table):
    """The keys of a profile, by where their values came from."""

    of_table: ClassVar[type[Table]]

    command: str = ""
    """The command line of the fit."""
    given: list[str] = []
    """Keys whose values came from the user or from a data sheet."""
    fitted: list[str] = []
    """Keys whose values were fitted to the measurements."""
    assumed: list[str] = []
    """Keys whose values were chosen without a measurement."""
    undetermined: list[str] = []
    """Keys that the measurements cannot determine."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        table, keys = self.of_table.__name__.lower(), self.of_table.model_fields
        listed: dict[str, str] = {}
        for label in KEY_LISTS:
            for key in getattr(self, label):
                if key not in keys:
                    raise KeyProblem(
                        label, f"{key} is not a key of [{table}]; {suggest(key, keys)}"
                    )
                if key in listed:
                    raise KeyProblem(label, f"{key} is already listed as {listed[key]}")
                listed[key] = label
        return self


class Origin(_Labels):
    """Of a drive's profile."""

    of_table = Device

    drive: str = ""
    """The real drive's model."""
    measurements: list[str] = []
    """Names of shipped measurements, or paths relative to the profile."""
    host_cpus: int | None = Field(None, ge=1)
    """The CPUs of the host that the drive was measured on."""


class HostOrigin(_Labels):
    """Of a host's profile."""

    of_table = Machine

    drives: list[str] = []
    """The profiles of the drives that were measured: shipped, or relative to this profile."""
    measurements: list[str] = []
    """If empty, those in each drive's [origin]."""
    host_cpus: int | None = Field(None, ge=1)
    """If unset, those in each drive's [origin]."""


AnyOrigin = TypeVar("AnyOrigin", bound=_Labels)


def _load(model: type[AnyOrigin], file: Path) -> AnyOrigin:
    try:
        return model.model_validate(read_toml(file).get("origin", {}))
    except ValidationError as invalid:
        key, problem = explain(invalid.errors()[0])
        raise InputError(f"{file}: {f'origin.{key}'.rstrip('.')}: {problem}") from None


def load_origin(profile: str | Path) -> Origin:
    """Return the [origin] table of a drive's profile, shipped or a file. It may be empty."""
    return _load(Origin, find("device", str(profile), Path()))


def load_host_origin(profile: str | Path) -> HostOrigin:
    """Do the same for a host's profile. The names in it are made to hold from any directory."""
    file = find("machine", str(profile), Path())
    origin = _load(HostOrigin, file)
    try:
        origin.drives = [str(find("device", name, file.parent)) for name in origin.drives]
        origin.measurements = [str(find_measurements(m, file.parent)) for m in origin.measurements]
    except InputError as error:
        raise InputError(f"{file}: origin: {error}") from None
    return origin


def is_host_profile(name: str) -> bool:
    """Return whether `name` is a shipped host and no drive, or a file whose origin has drives."""
    if Path(name).is_file():
        origin = read_toml(Path(name)).get("origin")
        return isinstance(origin, dict) and "drives" in origin
    return name in shipped("machine").keys() - shipped("device")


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
