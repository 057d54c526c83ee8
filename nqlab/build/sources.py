# SPDX-License-Identifier: GPL-2.0-or-later
"""Upstream tarballs: the user's own, the pinned one, or the newest of the pinned series."""

import os
import re
from pathlib import Path

from nqlab.build.debian import Archive, archive
from nqlab.build.recipe import Pin, sha256_of
from nqlab.build.steps import Steps, staged
from nqlab.errors import BuildError, InputError
from nqlab.locks import locked
from nqlab.paths import cache
from nqlab.progress import say


def own_tarball(pin: Pin) -> Path | None:
    variable = f"NQLAB_{pin.package.upper()}_TARBALL"
    if not (name := os.environ.get(variable)):
        return None
    if not Path(name).is_file():
        raise InputError(f"{variable}: {name} is not a file")
    return Path(name).resolve()


def source_id(pin: Pin) -> str:
    """What was asked for. Known without the network."""
    own = own_tarball(pin)
    return sha256_of(own) if own else pin.sha256


def upstream_version(debian_version: str) -> str:
    return debian_version.split(":")[-1].rpartition("-")[0]


def candidates(pin: Pin, offered: list[str]) -> list[str]:
    """The Debian versions to try: the pinned one, then its series from the newest down."""

    def rank(version: str) -> tuple[bool, list[int]]:
        upstream = upstream_version(version)
        return upstream == pin.version, [int(part) for part in re.findall(r"\d+", upstream)]

    series = [v for v in offered if upstream_version(v).startswith(pin.series + ".")]
    return sorted(series, key=rank, reverse=True)


def download(pin: Pin, debian: Archive, into: Path) -> None:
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
        f"{failure}The mirror serves no {pin.package} {pin.series}.x. Name another in "
        f"NQLAB_MIRROR, or a tarball in NQLAB_{pin.package.upper()}_TARBALL."
    )


def _tarball_in(folder: Path) -> Path:
    return next(folder.glob("*.orig.tar.?z"))


def tarball(pin: Pin, steps: Steps) -> Path:
    if own := own_tarball(pin):
        return own
    folder = cache() / "downloads" / f"{pin.package}-{pin.sha256[:16]}"
    with locked(folder.parent):
        if not folder.exists():
            with staged(folder) as partial, archive(steps) as debian:
                download(pin, debian, partial)
    return _tarball_in(folder)


def unpack(file: Path, into: Path, steps: Steps) -> None:
    steps.run(
        f"Unpacking {file.name}",
        ["tar", "--extract", "--no-same-owner", "--strip-components=1", f"--file={file}"],
        cwd=into,
    )
