# SPDX-License-Identifier: GPL-2.0-or-later
"""A component's recipe: its source pin, its packages and the files it is built from."""

import hashlib
import re
import stat
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from nqlab.errors import InputError
from nqlab.paths import PROJECT

FOLDERS = {"qemu": "qemu", "kernel": "guest-kernel", "fio": "images/fio", "image": "images"}

# Debian Policy 5.6.1. Whatever else apt would accept is an option, a pattern or a file.
PACKAGE_NAME = re.compile(r"[a-z0-9][a-z0-9+.-]{1,127}")
MAX_ADDED_PACKAGES = 100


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
    added_packages: list[str] = []
    """The user's, beside the recipe's own."""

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
            f"{file.relative_to(self.folder)} {is_executable(file)} {sha256_of(file)}"
            for file in files
        )


def load_recipe(name: str, packages: Sequence[str] = ()) -> Recipe:
    if name not in FOLDERS:
        raise InputError(f"there is no component {name!r}; choose from {', '.join(FOLDERS)}")
    folder = PROJECT / FOLDERS[name]
    recipe = Recipe(name=name, folder=folder, **tomllib.loads((folder / "recipe.toml").read_text()))
    recipe.added_packages = sorted(_well_formed(packages) - set(recipe.packages))
    return recipe


def _well_formed(packages: Sequence[str]) -> set[str]:
    if len(packages) > MAX_ADDED_PACKAGES:
        raise InputError(
            f"{len(packages)} packages are too many; the limit is {MAX_ADDED_PACKAGES}"
        )
    for package in packages:
        if not PACKAGE_NAME.fullmatch(package):
            raise InputError(
                f"{package!r} is not the name of a Debian package: that has lower-case letters, "
                "digits, '+', '-' and '.', and no version"
            )
    return set(packages)


def files_under(path: Path) -> list[Path]:
    """The files at or below `path`, without what editors and pip leave beside them."""
    return sorted(
        file
        for file in (path, *path.rglob("*"))
        if file.is_file() and not file.name.endswith(("~", ".swp", ".pyc"))
    )


def is_executable(file: Path) -> bool:
    """The one bit of a mode that git and a wheel both keep."""
    return bool(file.stat().st_mode & stat.S_IXUSR)


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest_of(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()
