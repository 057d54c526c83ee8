# SPDX-License-Identifier: GPL-2.0-or-later
"""List and hash the files that a build or a run depends on."""

import hashlib
import stat
from collections.abc import Iterable
from pathlib import Path


def files_under(path: Path) -> list[Path]:
    """Return the files at or below `path`, skipping editor backups, swap files and bytecode."""
    return sorted(
        file
        for file in (path, *path.rglob("*"))
        if file.is_file() and not file.name.endswith(("~", ".swp", ".pyc"))
    )


def is_executable(file: Path) -> bool:
    """Test the owner's execute bit, the only mode bit that both git and a wheel preserve."""
    return bool(file.stat().st_mode & stat.S_IXUSR)


def sha256_of(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def digest_of(lines: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(lines).encode()).hexdigest()
