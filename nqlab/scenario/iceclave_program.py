# SPDX-License-Identifier: GPL-2.0-or-later
"""The entries of guest.iceclave_programs, which are compiled when the scenario is loaded."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field, PlainSerializer, PlainValidator

from nqlab.base.copies import Copy
from nqlab.base.errors import InputError
from nqlab.iceclave.compiler import WASM
from nqlab.iceclave.files import guest_copies


@dataclass(frozen=True)
class Program:
    """A program for the drive: its name in the guest, and the files that go there."""

    name: str
    copies: tuple[Copy, ...]


def _parse(given: Any) -> Program:
    if not isinstance(given, str) or not given.endswith((".c", WASM)) or not given.isprintable():
        raise ValueError(f"must be the path of a .c or {WASM} file, in quotes; got {given!r}")
    path = Path(given).expanduser()
    try:
        return Program(path.stem, tuple(guest_copies(path)))
    except InputError as error:
        raise ValueError(str(error)) from None


def _check_names(programs: list[Program]) -> list[Program]:
    names = [program.name for program in programs]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"two programs are named {twice[0]}")
    return programs


_Entry = Annotated[
    Program,
    PlainValidator(_parse, json_schema_input_type=str),
    PlainSerializer(lambda program: [copy.identity() for copy in program.copies]),
]
Programs = Annotated[list[_Entry], Field(max_length=100), AfterValidator(_check_names)]
