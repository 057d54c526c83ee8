# SPDX-License-Identifier: GPL-2.0-or-later
"""Atomic creation of files and directories: write under a temporary name, then rename."""

import secrets
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

Content = str | bytes | Path
"""A file's content, or another file to copy it from."""


def publish(files: Mapping[Path, Content]) -> None:
    """Write each path, replacing any file there. For a user's directory, see destination.py.

    Every file is written under a temporary name before any is renamed into place. The renames
    follow the order of `files`.
    """
    partials = {path: path.with_name(f".nqlab-{secrets.token_hex(8)}") for path in files}
    try:
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copyfile(content, partials[path])
            elif isinstance(content, bytes):
                partials[path].write_bytes(content)
            else:
                partials[path].write_text(content, encoding="utf-8")
        for path, partial in partials.items():
            partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)


@contextmanager
def staged(folder: Path, temporary_name: str = "") -> Iterator[Path]:
    """Yield an empty directory, and rename it to `folder` if the block succeeds.

    The caller must hold a lock, because the temporary name is the same for every process.
    """
    partial = folder.with_name(temporary_name or folder.name + ".partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
