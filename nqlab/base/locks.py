# SPDX-License-Identifier: GPL-2.0-or-later
"""Locks between nqlab processes."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nqlab.base.progress import say


@contextmanager
def locked(folder: Path, announce: bool = True) -> Iterator[int]:
    """Create `folder` and hold an exclusive lock on it, waiting if another process has it.

    Yields the lock's descriptor. A child that inherits it keeps the lock, so a
    compiler that survives a killed nqlab cannot race with the next build.
    """
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if announce:
                say(f"waiting for another nqlab to finish in {folder}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield lock.fileno()


def wait_unlocked(folder: Path) -> None:
    """Block until no process holds the lock on `folder`."""
    with suppress(FileNotFoundError), (folder / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH)


def is_locked(folder: Path) -> bool:
    try:
        with (folder / "lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except FileNotFoundError:
        return False
    except (BlockingIOError, PermissionError):
        return True
    return False
