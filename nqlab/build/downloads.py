# SPDX-License-Identifier: GPL-2.0-or-later
"""Files of Debian's pool, downloaded by their hash and cached under it."""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from pathlib import Path, PurePosixPath
from urllib.parse import quote

from nqlab.build import mirrors
from nqlab.build.recipe import sha256_of
from nqlab.build.steps import Steps
from nqlab.errors import BuildError
from nqlab.locks import locked
from nqlab.paths import cache
from nqlab.progress import say

# apt's own downloader follows the host's proxy settings and credentials.
DOWNLOADER = "/usr/lib/apt/apt-helper", "-oAPT::Sandbox::User=root", "download-file"


class NotServedError(BuildError):
    """No archive has a file with the wanted content."""


@contextmanager
def downloading() -> Iterator[Steps]:
    """Hold the cache's downloads against other processes."""
    folder = cache() / "downloads"
    with locked(folder) as lock:
        yield Steps(folder / "download.log", lock)


def cached(name: str, sha256: str) -> Path:
    """Return where the pool's file is cached, or will be."""
    return cache() / "downloads" / sha256 / PurePosixPath(name).name


def is_cached(name: str, sha256: str) -> bool:
    file = cached(name, sha256)
    return file.exists() and sha256_of(file) == sha256


def _download(files: Mapping[str, str], pool: str, steps: Steps) -> None:
    """Cache those of `files` that `pool` serves with the right hash."""
    first = PurePosixPath(next(iter(files))).name
    title = f"Asking {pool} for {first if len(files) == 1 else f'{len(files)} packages'}"
    (cache() / "downloads").mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache() / "downloads") as scratch:
        partials = {name: Path(scratch, sha256) for name, sha256 in files.items()}
        # The third word is a hash for apt to check. It is left empty, so that we see a wrong file.
        requests = [(f"{pool}/{quote(name)}", partials[name], "") for name in files]
        with suppress(BuildError):  # the log says why a file did not come
            steps.run(title, [*DOWNLOADER, *(word for words in requests for word in words)])
        for name, partial in partials.items():
            if not partial.exists():
                continue
            if (found := sha256_of(partial)) != files[name]:
                say(f"Discarding {pool}/{name}: it has sha256 {found}, not {files[name]}")
                continue
            target = cached(name, found)
            target.parent.mkdir(exist_ok=True)
            if partial.is_symlink():  # as apt makes for a file: address
                partial = Path(shutil.copyfile(partial, f"{partial}.copy"))
            partial.replace(target)


def fetch(files: Mapping[str, str], served_at: datetime | None, steps: Steps) -> list[Path]:
    """Return the cached copy of each file, downloading those that the cache lacks.

    `files` maps a path in the pool to its SHA-256. Debian served them at the time `served_at`.
    """
    missing = {name: sha256 for name, sha256 in files.items() if not is_cached(name, sha256)}
    for pool in mirrors.pools(served_at) if missing else ():
        _download(missing, pool, steps)
        missing = {name: sha256 for name, sha256 in missing.items() if not is_cached(name, sha256)}
        if not missing:
            break
    if missing:
        first = PurePosixPath(next(iter(missing))).name
        more = f" and {len(missing) - 1} more" if len(missing) > 1 else ""
        raise NotServedError(f"{first}{more} could not be downloaded; {steps.log} says why")
    return [cached(name, sha256) for name, sha256 in files.items()]
