# SPDX-License-Identifier: GPL-2.0-or-later
"""The [guest] table: additions to the guest image, and files to copy out of the guest."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any, Self

from pydantic import Field, PlainSerializer, PlainValidator, ValidationError, model_validator

from nqlab.base.copies import Copy, guest_path
from nqlab.base.errors import InputError
from nqlab.scenario.iceclave_program import Programs
from nqlab.scenario.module import AnyModuleFolder
from nqlab.scenario.table import KeyProblem, Table


def _require_string(given: Any) -> str:
    if not isinstance(given, str):
        raise ValueError(f"must be a quoted string; got {given!r}")
    return given


CopyIn = Annotated[
    Copy,
    PlainValidator(lambda given: Copy.inward(_require_string(given)), json_schema_input_type=str),
    PlainSerializer(Copy.identity),
]
GuestPath = Annotated[
    PurePosixPath,
    PlainValidator(lambda given: guest_path(_require_string(given)), json_schema_input_type=str),
    PlainSerializer(str),
]


class Guest(Table):
    """Additions to the guest, and [files to copy in and out](workloads.md#files-in-and-out)."""

    packages: list[str] = Field([], max_length=100)
    """[Debian packages](installing.md#your-own-packages-in-the-guest) to add to the image."""
    copy_in: list[CopyIn] = []
    """Files and directories to copy in, each as `HOST:GUEST`. A `GUEST` that ends in `/` is the
    directory to copy into.
    """
    modules: list[AnyModuleFolder] = Field([], max_length=100)
    """Directories with [kernel modules](modules.md) to build, and to load at boot. Each has a
    Kbuild or Makefile.
    """
    iceclave_programs: Programs = []
    """[Programs for the drive](iceclave.md#your-own-programs), as C or WebAssembly files. The
    guest's `iceclave` knows each by its name without the suffix.
    """
    setup: str = ""
    """A script that `sh -e` runs before anything else, once the file systems are mounted."""
    copy_out: list[GuestPath] = []
    """Files and directories to copy out of the guest, into the run's `files` directory."""

    @model_validator(mode="after")
    def _check_distinct_names(self) -> Self:
        names = [path.name for path in self.copy_out]
        if "" in names or len(set(names)) < len(names):
            raise KeyProblem("copy_out", "each path must end in a distinct file name")
        return self

    def with_packages(self, packages: Sequence[str]) -> "Guest":
        """Return a copy of this table that has `packages` too."""
        missing = [name for name in dict.fromkeys(packages) if name not in self.packages]
        return self.model_copy(update={"packages": [*self.packages, *missing]}) if missing else self

    def with_copies(self, inward: Sequence[str], outward: Sequence[str]) -> "Guest":
        """Return a copy of this table with the arguments of --copy and --copy-out added."""
        try:
            paths = Guest.model_validate(
                {"copy_out": [*map(str, self.copy_out), *outward]}
            ).copy_out
        except ValidationError as invalid:
            raise InputError(f"--copy-out: {invalid.errors()[0]['ctx']['error']}") from None
        copies = [*self.copy_in, *map(Copy.parse, inward)]
        return self.model_copy(update={"copy_in": copies, "copy_out": paths})
