# SPDX-License-Identifier: GPL-2.0-or-later
"""List and hash the files that a build or a run depends on."""

import hashlib
import stat
from collections.abc import Iterable
from pathlib import Path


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
