# SPDX-License-Identifier: GPL-2.0-or-later
"""Downloads from Debian's package pool, verified and cached by SHA-256."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from nqlab.base.errors import BuildError
from nqlab.base.hashing import sha256_of
from nqlab.base.locks import locked
from nqlab.base.paths import cache
from nqlab.base.progress import say
from nqlab.build import mirrors
from nqlab.build.recipe import PoolFiles
from nqlab.build.steps import Steps

# apt's own downloader follows the host's proxy settings and credentials.
DOWNLOADER = "/usr/lib/apt/apt-helper", "-oAPT::Sandbox::User=root", "download-file"


class NotServedError(BuildError):
    """No archive has a file with the wanted content."""


@contextmanager
def downloading() -> Iterator[Steps]:
    """Lock the download cache against other processes, and yield Steps that log to it."""
    folder = cache() / "downloads"
    with locked(folder) as lock:
        yield Steps(folder / "download.log", lock)


def cached(name: str, sha256: str) -> Path:
    """Return where the pool's file is cached, or will be."""
    return cache() / "downloads" / sha256 / PurePosixPath(name).name


def is_cached(name: str, sha256: str) -> bool:
    file = cached(name, sha256)
    return file.exists() and sha256_of(file) == sha256


def keep(file: Path, name: str, sha256: str) -> None:
    """Move `file`, whose hash has been checked, into the cache as the pool's file `name`."""
    target = cached(name, sha256)
    target.parent.mkdir(exist_ok=True)
    file.replace(target)


@contextmanager
def scratch() -> Iterator[Path]:
    """Yield a temporary directory in the cache, so that `keep` can rename files out of it."""
    (cache() / "downloads").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache() / "downloads") as folder:
        yield Path(folder)


def _try_pool(pool: str, files: PoolFiles, into: Path, steps: Steps) -> Iterator[tuple[str, Path]]:
    """Download `files` from `pool`; yield the name and path of each that has the right hash."""
    copies = {name: into / PurePosixPath(name).name for name in files}
    what = next(iter(copies.values())).name if len(files) == 1 else f"{len(files)} packages"
    # apt-helper takes a URL, a path and a hash for each file. The hash is left empty so that the
    # check below, and not apt, finds and reports a mismatch.
    args = [arg for name in files for arg in (f"{pool}/{quote(name)}", str(copies[name]), "")]
    with suppress(BuildError):  # the log records why a download failed
        steps.run(f"Asking {pool} for {what}", [*DOWNLOADER, *args])
    for name, copy in copies.items():
        if not copy.exists():
            continue
        if (found := sha256_of(copy)) != files[name]:
            say(f"Discarding {pool}/{name}: it has sha256 {found}, not {files[name]}")
            copy.unlink()
            continue
        if copy.is_symlink():  # apt makes a symlink for a file: URL
            Path(shutil.copyfile(copy, f"{copy}.partial")).replace(copy)
        yield name, copy


def download(
    files: PoolFiles, served_at: str, into: Path, steps: Steps
) -> Iterator[tuple[str, Path]]:
    """Download each file to `into` from the first pool that has it; yield its name and path.

    `served_at` is a time at which Debian served the files, to find them in the snapshot archive.
    """
    missing = dict(files)
    for pool in mirrors.pools(served_at):
        for name, copy in _try_pool(pool, dict(missing), into, steps):
            del missing[name]
            yield name, copy
        if not missing:
            return
    first = PurePosixPath(next(iter(missing))).name
    more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
    raise NotServedError(f"{first}{more} could not be downloaded; {steps.log} says why")


def fetch(files: PoolFiles, served_at: str, steps: Steps) -> list[Path]:
    """Return the cached copy of each file, downloading those that the cache lacks."""
    if missing := {name: sha256 for name, sha256 in files.items() if not is_cached(name, sha256)}:
        with scratch() as folder:
            for name, copy in download(missing, served_at, folder, steps):
                keep(copy, name, files[name])
    return [cached(name, sha256) for name, sha256 in files.items()]
