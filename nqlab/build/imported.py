# SPDX-License-Identifier: GPL-2.0-or-later
"""The cache's shelf of imported bundles, from which nothing is evicted.

Each bundle is a folder that holds its builds under their portable names, and
the shared libraries that its QEMU was linked with. QEMU is started through
those, dynamic loader and all, so the host's own libraries may be older or
absent. The script that does it is in a folder of links that stands in for
QEMU's build.
"""

import platform
from pathlib import Path

from nqlab.base.paths import cache

ID_DIGITS = 16
EMULATOR = "qemu-system-x86_64"
LIBRARIES = "libraries"
LOADERS = {"x86_64": "ld-linux-x86-64.so.2", "aarch64": "ld-linux-aarch64.so.1"}
LOADER = LOADERS.get(platform.machine(), "")
WRAPPER_SUFFIX = ".run"

LAUNCHER = f"""#!/bin/sh
here=${{0%/*}}
exec "$here/../{LIBRARIES}/{LOADER}" --library-path "$here/../{LIBRARIES}" \\
\t"${{here%{WRAPPER_SUFFIX}}}/{EMULATOR}" "$@"
"""


def bundles_folder() -> Path:
    return cache() / "imported"


def find(portable_name: str) -> Path | None:
    """The build of that name in the bundle that was imported last."""
    bundles = sorted(
        bundles_folder().glob("?" * ID_DIGITS), key=lambda bundle: -bundle.stat().st_mtime_ns
    )
    folders = (bundle / (portable_name + end) for bundle in bundles for end in (WRAPPER_SUFFIX, ""))
    return next(filter(Path.exists, folders), None)


def is_imported(folder: Path) -> bool:
    return folder.is_relative_to(bundles_folder())


def original(folder: Path) -> Path:
    """The build itself, if `folder` only stands in for it."""
    return folder.with_name(folder.name.removesuffix(WRAPPER_SUFFIX))


def add_wrapper(build: Path) -> None:
    folder = build.with_name(build.name + WRAPPER_SUFFIX)
    folder.mkdir()
    for entry in build.iterdir():
        if entry.name != EMULATOR:
            (folder / entry.name).symlink_to(Path("..", build.name, entry.name))
    (folder / EMULATOR).write_text(LAUNCHER)
    (folder / EMULATOR).chmod(0o755)
