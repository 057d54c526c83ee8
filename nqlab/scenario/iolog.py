# SPDX-License-Identifier: GPL-2.0-or-later
"""A fio iolog that a tenant replays."""

import hashlib
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator

from nqlab.base.errors import InputError
from nqlab.base.units import MIB
from nqlab.scenario.text import read_text

MAX_SIZE = 64 * MIB

_HEADER = re.compile(r"fio version ([23]) iolog")
_ENTRY = r"(?P<file>\S+)\s+(?:add|open|close|(?P<action>{})\s+(?P<offset>\d+)\s+(?P<length>\d+))"
_TRANSFERS = "read", "write", "trim"
_ENTRIES = {
    "2": re.compile(_ENTRY.format("read|write|trim|sync|datasync|wait"), re.ASCII),
    "3": re.compile(r"\d+\s+" + _ENTRY.format("read|write|trim|sync|datasync"), re.ASCII),
}


@dataclass(frozen=True)
class Iolog:
    name: str
    text: str
    end: int
    """The highest end offset of any request, in bytes."""
    alignment: int
    """The largest power of two that divides the offset and length of every request."""
    files: tuple[str, ...] = ()
    """The files that the requests name, in order of appearance."""
    largest: int = 0
    """The size of the largest request, in bytes."""

    @classmethod
    def read(cls, given: Any) -> "Iolog":
        """Read and validate the iolog at the path `given`.

        Every line is checked here, because fio would skip a malformed one and replay the rest.
        """
        if not isinstance(given, str):
            raise ValueError(f"must be a quoted file name; got {given!r}")
        try:
            lines = [line.strip() for line in read_text(Path(given), MAX_SIZE).split("\n")]
        except InputError as error:
            raise ValueError(str(error)) from None
        if not (header := _HEADER.fullmatch(lines[0])):
            raise ValueError(
                f'{given}: must begin "fio version 2 iolog" or "fio version 3 iolog"; '
                f"got {lines[0][:80]!r}"
            )

        end = bits = largest = 0
        files: dict[str, None] = {}
        for number, line in enumerate(lines[1:], start=2):
            entry = _ENTRIES[header[1]].fullmatch(line)
            if line and not entry:
                raise ValueError(f"{given}:{number}: not an iolog entry: {line[:80]!r}")
            if entry and entry["action"] in _TRANSFERS:
                offset, length = int(entry["offset"]), int(entry["length"])
                end, bits = max(end, offset + length), bits | offset | length
                largest = max(largest, length)
                files[entry["file"]] = None
        if not end:
            raise ValueError(f"{given}: has no request")
        text = "".join(f"{line}\n" for line in lines if line)
        return cls(Path(given).name, text, end, bits & -bits, tuple(files), largest)

    def identity(self) -> dict[str, str]:
        """Return the name and content hash that stand for the iolog in a result."""
        return {"name": self.name, "sha256": hashlib.sha256(self.text.encode()).hexdigest()}


IologFile = Annotated[
    Iolog, PlainValidator(Iolog.read, json_schema_input_type=str), PlainSerializer(Iolog.identity)
]
