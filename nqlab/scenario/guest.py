# SPDX-License-Identifier: GPL-2.0-or-later
"""The [guest] table: what the guest has besides our image, and what comes back from it."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Annotated, Any, Self

from pydantic import Field, PlainSerializer, PlainValidator, ValidationError, model_validator

from nqlab.base.copies import Copy, guest_path
from nqlab.base.errors import InputError
from nqlab.scenario.table import KeyProblem, Table


def _text(given: Any) -> str:
    if not isinstance(given, str):
        raise ValueError(f"must be text in quotes; got {given!r}")
    return given


CopyIn = Annotated[
    Copy,
    PlainValidator(lambda given: Copy.inward(_text(given)), json_schema_input_type=str),
    PlainSerializer(Copy.identity),
]
GuestPath = Annotated[
    PurePosixPath,
    PlainValidator(lambda given: guest_path(_text(given)), json_schema_input_type=str),
    PlainSerializer(str),
]


class Guest(Table):
    """Additions to the guest, and [what comes back](workloads.md#files-in-and-out)."""

    packages: list[str] = Field([], max_length=100)
    """[Debian packages](installing.md#your-own-packages-in-the-guest) to add to the image."""
    copy_in: list[CopyIn] = []
    """Files and folders to copy in, each as `HOST:GUEST`. A `GUEST` that ends in `/` is the folder
    to copy into.
    """
    setup: str = ""
    """A script that `sh -e` runs before anything else, once the file systems are mounted."""
    copy_out: list[GuestPath] = []
    """Files and folders of the guest's, which a run keeps in its folder `files`."""

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [path.name for path in self.copy_out]
        if "" in names or len(set(names)) < len(names):
            raise KeyProblem("copy_out", "each must end in a name of its own")
        return self

    def with_copies(self, inward: Sequence[str], outward: Sequence[str]) -> "Guest":
        """With those of --copy and --copy-out too."""
        try:
            paths = Guest.model_validate(
                {"copy_out": [*map(str, self.copy_out), *outward]}
            ).copy_out
        except ValidationError as invalid:
            raise InputError(f"--copy-out: {invalid.errors()[0]['ctx']['error']}") from None
        copies = [*self.copy_in, *map(Copy.parse, inward)]
        return self.model_copy(update={"copy_in": copies, "copy_out": paths})
