# SPDX-License-Identifier: GPL-2.0-or-later
"""The [[namespaces]] tables, and the user's images behind them."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from nqlab.scenario.device import MAX_CAPACITY
from nqlab.scenario.table import KeyProblem, Table, written
from nqlab.scenario.units import KIB, MIB, SIZE, Quantity

MAX_NAMESPACES = 128
QCOW2_MAGIC = b"QFI\xfb"

# Below this XFS is refused, and ext4 has no journal.
SMALLEST = {"ext4": 8 * MIB, "xfs": 300 * MIB}


class Namespace(Table):
    count: int = Field(1, ge=1, le=MAX_NAMESPACES)
    size: Annotated[int, Quantity(SIZE, MIB, MAX_CAPACITY, 4 * KIB)] = written("8GiB")
    block_size: Literal[512, 4096] = 512
    data: Literal["keep", "discard"] = "keep"
    """`keep` stores every byte; with `discard` only the timing is real, and reads give zeros."""
    file: str | None = None
    """An image that holds the data. Once loaded, only its name: a result has no paths."""
    format: Literal["raw", "qcow2"] | None = None
    """By default, qcow2 if the name ends so."""
    modify: bool = False
    """Whether the guest's writes go to `file`. Otherwise they end with the VM."""
    filesystem: Literal["ext4", "xfs"] | None = None
    """Is made and mounted on /mnt/nvme0n1 and so on. An image that exists is only mounted."""

    _path: Path | None = PrivateAttr(None)

    @property
    def path(self) -> Path | None:
        return self._path

    @property
    def is_blank(self) -> bool:
        return not (self._path and self._path.exists())

    @field_validator("block_size", mode="before", json_schema_input_type=Literal[512, 4096] | str)
    @classmethod
    def _with_unit(cls, given: Any) -> int:
        return SIZE.parse(given)

    @model_validator(mode="after")
    def _find_image(self) -> Self:
        if self.file is None:
            if self.modify or self.format:
                raise KeyProblem("file", "must be set, since modify or format is")
            return self
        if self.data != "keep":
            raise KeyProblem("data", 'must be "keep", since there is a file')
        if self.modify and self.count > 1:
            raise KeyProblem("count", "must be 1: two namespaces cannot modify one file")

        path = self._path = Path(self.file).expanduser().resolve()
        self.file = path.name
        stated = self.format
        self.format = stated or ("qcow2" if path.suffix.lower() == ".qcow2" else "raw")
        if path.exists():
            self._measure(path, format_is_stated=bool(stated))
        elif not (self.modify and self.format == "raw" and "size" in self.model_fields_set):
            raise KeyProblem(
                "file", f"{path} does not exist; set size and modify = true to start a raw image"
            )
        elif not os.access(path.parent, os.W_OK):
            raise KeyProblem("file", f"cannot be created in {path.parent}")
        return self

    @model_validator(mode="after")
    def _holds_filesystem(self) -> Self:
        if self.filesystem and self.data != "keep":
            raise KeyProblem("data", 'must be "keep", since there is a file system')
        if self.filesystem and self.is_blank and self.size < SMALLEST[self.filesystem]:
            least = SIZE.format(SMALLEST[self.filesystem])
            raise KeyProblem("size", f"must be at least {least} for {self.filesystem}")
        return self

    def _measure(self, path: Path, format_is_stated: bool) -> None:
        if not path.is_file() or not os.access(path, os.R_OK | (os.W_OK * self.modify)):
            needed = "read and written" if self.modify else "read"
            raise KeyProblem("file", f"{path} must be a regular file that can be {needed}")
        with path.open("rb") as image:
            header = image.read(32)

        # A guest can write a qcow2 header to a raw image, so content never picks the format.
        looks_like = "qcow2" if header.startswith(QCOW2_MAGIC) else "raw"
        if looks_like != self.format and (self.format == "qcow2" or not format_is_stated):
            raise KeyProblem(
                "format", f'{path} looks like {looks_like}; set format = "{looks_like}"'
            )

        size = int.from_bytes(header[24:32]) if self.format == "qcow2" else path.stat().st_size
        if not size or size % self.block_size:
            raise KeyProblem(
                "file", f"{path} must be a whole number of {self.block_size}-byte blocks"
            )
        if "size" in self.model_fields_set and size != self.size:
            raise KeyProblem("size", f"must be left out or be that of {path}: {SIZE.format(size)}")
        self.size = size
