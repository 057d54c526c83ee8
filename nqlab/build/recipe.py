# SPDX-License-Identifier: GPL-2.0-or-later
"""A component's recipe: its source pin, its packages and the files it is built from."""

import hashlib
import os
import tomllib
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from nqlab.errors import InputError
from nqlab.paths import PROJECT

FOLDERS = {"qemu": "qemu", "kernel": "guest-kernel", "fio": "images/fio", "image": "images"}


class Pin(BaseModel):
    """A Debian source package. The series is required; the version is preferred."""

    model_config = ConfigDict(extra="forbid")

    package: str
    series: str
    version: str
    sha256: str


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str
    folder: Path
    source: Pin | None = None
    inputs: list[str] = []
    needs: list[str] = []
    packages: list[str] = []
    with_dependencies: bool = False

    @property
    def overlay(self) -> Path:
        return self.folder / "overlay"

    @property
    def patches(self) -> list[Path]:
        return sorted((self.folder / "patches").glob("*.patch"))

    def digest(self) -> str:
        """A hash of every file of ours that goes into the build."""
        names = {"recipe.toml", "build.sh", "patches", "overlay", *self.inputs}
        files = sorted(file for name in names for file in files_under(self.folder / name))
        return digest_of(
            f"{file.relative_to(self.folder)} {os.access(file, os.X_OK)} {sha256_of(file)}"
            for file in files
        )


def load_recipe(name: str) -> Recipe:
    if name not in FOLDERS:
        raise InputError(f"there is no component {name!r}; choose from {', '.join(FOLDERS)}")
    folder = PROJECT / FOLDERS[name]
    return Recipe(name=name, folder=folder, **tomllib.loads((folder / "recipe.toml").read_text()))


def files_under(path: Path) -> list[Path]:
    """The files at or below `path`, without editors' swap files and backups."""
    return sorted(
        file
        for file in (path, *path.rglob("*"))
        if file.is_file() and not file.name.endswith(("~", ".swp"))
    )


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest_of(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()
