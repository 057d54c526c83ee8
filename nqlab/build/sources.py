# SPDX-License-Identifier: GPL-2.0-or-later
"""Upstream tarballs: the user's own, the pinned one, or the newest of the pinned series."""

import os
import re
from pathlib import Path

from nqlab.base.errors import BuildError, InputError
from nqlab.base.hashing import sha256_of
from nqlab.base.progress import say
from nqlab.build import downloads, substitutes
from nqlab.build.debian import Archive, archive
from nqlab.build.recipe import Pin
from nqlab.build.steps import Steps


def own_tarball(pin: Pin) -> Path | None:
    """Return the tarball that the user names in the pin's variable, or None."""
    if not (name := os.environ.get(pin.variable)):
        return None
    if not Path(name).is_file():
        raise InputError(f"{pin.variable}: {name} is not a file")
    return Path(name).resolve()


def source_id(pin: Pin) -> str:
    """Return the hash of the requested tarball, the user's or the pinned one. Needs no network."""
    own = own_tarball(pin)
    return sha256_of(own) if own else pin.sha256


def substitute(pin: Pin) -> Pin | None:
    """Return the version that is built because no archive served the pinned one, or None."""
    return None if own_tarball(pin) else substitutes.find(pin.sha256, Pin)


def upstream_version(debian_version: str) -> str:
    return debian_version.split(":")[-1].rpartition("-")[0]


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)]


def candidates(pin: Pin, offered: list[str]) -> list[str]:
    """Return the Debian versions to try: the pinned one, then its series from newest to oldest."""

    def rank(version: str) -> tuple[bool, list[int]]:
        upstream = upstream_version(version)
        return upstream == pin.version, _numbers(upstream)

    usable = {
        upstream: version
        for version in offered
        if (upstream := upstream_version(version)).startswith(pin.series + ".")
        and _numbers(upstream) >= _numbers(pin.oldest)
    }
    return sorted(usable.values(), key=rank, reverse=True)


def download(pin: Pin, debian: Archive, into: Path) -> None:
    """Download the tarball of the first of the pin's `candidates` that an archive serves."""
    failure = ""
    for version in candidates(pin, debian.source_versions(pin.package)):
        try:
            debian.download_source(pin.package, version, into)
        except BuildError as error:
            failure = f"{error}\n"
            for leftover in into.iterdir():
                leftover.unlink()
            continue
        if upstream_version(version) != pin.version:
            say(f"{pin.package} {pin.version} is no longer served; building {version} instead")
        elif (found := sha256_of(_tarball_in(into))) != pin.sha256:
            raise BuildError(f"{pin.package} {version} has sha256 {found}, not {pin.sha256}")
        return
    raise BuildError(
        f"{failure}The mirror serves no {pin.package} {pin.series}.x that our patches apply to. "
        f"Name another in NQLAB_MIRROR, or a tarball in {pin.variable}."
    )


def _tarball_in(folder: Path) -> Path:
    return next(folder.glob("*.orig.tar.?z"))


def _newest(pin: Pin, steps: Steps) -> Pin:
    """Download the best available version of the pin's series, and return a pin for it."""
    with downloads.scratch() as folder, archive(steps) as debian:
        download(pin, debian, folder)
        file = _tarball_in(folder)
        version, compression = file.name.removeprefix(f"{pin.package}_").split(".orig.tar.")
        found = {"version": version, "compression": compression, "sha256": sha256_of(file)}
        newest = pin.model_copy(update=found)
        downloads.keep(file, newest.pool_path, newest.sha256)
    return newest


def _cached(pin: Pin) -> Path:
    used = substitute(pin) or pin
    return downloads.cached(used.pool_path, used.sha256)


def obtain(pin: Pin, steps: Steps) -> None:
    """Download the pinned tarball into the cache, or a substitute if no archive serves it."""
    if own_tarball(pin):
        return
    try:
        downloads.fetch({pin.pool_path: pin.sha256}, pin.served_at, steps)
        substitutes.forget(pin.sha256)
    except downloads.NotServedError as error:
        say(str(error))
        if substitute(pin) and _cached(pin).exists():
            return
        if (newest := _newest(pin, steps)).sha256 == pin.sha256:  # the failure was transient
            substitutes.forget(pin.sha256)
        else:
            substitutes.record(pin.sha256, newest)


def tarball(pin: Pin, steps: Steps) -> Path:
    """Return the path of the tarball to build from, downloading it if necessary."""
    if own := own_tarball(pin):
        return own
    if not _cached(pin).exists():
        obtain(pin, steps)
    return _cached(pin)


def unpack(file: Path, into: Path, steps: Steps, folder: str = "") -> None:
    """Unpack what is in the tarball's top directory, or only what is in `folder` below that."""
    command = ["tar", "--extract", "--no-same-owner", f"--file={file}"]
    command.append(f"--strip-components={1 + len(Path(folder).parts)}")
    if folder:
        command += ["--wildcards", "--no-wildcards-match-slash", f"*/{folder}"]
    steps.run(f"Unpacking {file.name}", command, cwd=into)


def unpack_source(pin: Pin, into: Path, steps: Steps) -> None:
    """Unpack the source to build. A user's tarball has the project itself, and no bundled copy."""
    folder = pin.bundled if source_id(pin) == pin.sha256 else ""
    unpack(tarball(pin, steps), into, steps, folder)
