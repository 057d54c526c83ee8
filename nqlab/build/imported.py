# SPDX-License-Identifier: GPL-2.0-or-later
"""The imported bundles in the cache, which are never evicted.

Each bundle is a directory that holds its builds under their portable names, and
the shared libraries that its QEMU was linked with. QEMU is started with those
libraries and their dynamic loader, so the host's own may be older or absent.
So is the simulator, which needs some of the same. Their launcher scripts are in
a wrapper directory, which has symlinks to the rest of QEMU's build and is used
in its place.
"""

import platform
from pathlib import Path

from nqlab.base.paths import cache

ID_DIGITS = 16
EMULATOR = "qemu-system-x86_64"
SIMULATOR = "ssd-host"
LIBRARIES = "libraries"
LOADERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}
LOADER = LOADERS.get(platform.machine(), "")
WRAPPER_SUFFIX = ".run"

LAUNCHER = f"""#!/bin/sh
here=${{0%/*}}
exec "$here/../{LIBRARIES}/{LOADER}" --library-path "$here/../{LIBRARIES}" \\
\t"${{here%{WRAPPER_SUFFIX}}}/${{0##*/}}" "$@"
"""


def bundles_folder() -> Path:
    return cache() / "imported"


def find(portable_name: str) -> Path | None:
    """Return the build of that name, or its wrapper, from the latest bundle that has it."""
    bundles = sorted(
        bundles_folder().glob("?" * ID_DIGITS), key=lambda bundle: -bundle.stat().st_mtime_ns
    )
    folders = (bundle / (portable_name + end) for bundle in bundles for end in (WRAPPER_SUFFIX, ""))
    return next(filter(Path.exists, folders), None)


def is_imported(folder: Path) -> bool:
    return folder.is_relative_to(bundles_folder())


def original(folder: Path) -> Path:
    """Return the build that `folder` wraps, or `folder` itself if it is not a wrapper."""
    return folder.with_name(folder.name.removesuffix(WRAPPER_SUFFIX))


def add_wrapper(build: Path) -> None:
    """Create the wrapper directory that runs a QEMU build with the bundle's libraries."""
    folder = build.with_name(build.name + WRAPPER_SUFFIX)
    folder.mkdir()
    for entry in build.iterdir():
        if entry.name in (EMULATOR, SIMULATOR):
            (folder / entry.name).write_text(LAUNCHER)
            (folder / entry.name).chmod(0o755)
        else:
            (folder / entry.name).symlink_to(Path("..", build.name, entry.name))
