# SPDX-License-Identifier: GPL-2.0-or-later
"""What the host has: its compiler, and the Debian packages that host-packages.sh lists."""

import functools
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from nqlab.errors import BuildError

SCRIPT = Path(__file__).with_name("host-packages.sh")
OR_IMPORT = "Or take a build from another machine, with 'nqlab bundle import FILE'."


def missing_packages(*purposes: str) -> list[str]:
    asked = subprocess.run(
        ["/bin/sh", SCRIPT, "--missing", *purposes], capture_output=True, text=True
    )
    if asked.returncode:
        raise BuildError(asked.stderr.strip().rpartition("\n")[2])
    return asked.stdout.split()


def advice(missing: Sequence[str]) -> str:
    sudo = "sudo " if os.geteuid() else ""
    command = f"{sudo}apt-get install --no-install-recommends {' '.join(missing)}"
    return f"Debian packages are missing. Run: {command}"


@functools.cache
def compiler() -> str | None:
    try:
        return subprocess.check_output(["gcc", "--version"], text=True).partition("\n")[0]
    except FileNotFoundError:
        return None


def build_obstacle() -> str | None:
    """Why this host cannot build, and what to do about it."""
    try:
        if missing := missing_packages("build"):
            return advice(missing)
    except BuildError as error:
        return f"{error}."
    return None if compiler() else "gcc is not on PATH."


def require_build_tools(component: str) -> None:
    if obstacle := build_obstacle():
        raise BuildError(f"cannot build {component}: {obstacle}\n{OR_IMPORT}")
