# SPDX-License-Identifier: GPL-2.0-or-later
"""Checks of the host's architecture, its compilers, and the packages in host-packages.sh."""

import functools
import os
import platform
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from nqlab.base.errors import BuildError
from nqlab.build.recipe import ADDONS

SCRIPT = Path(__file__).with_name("host-packages.sh")
OR_IMPORT = "Or take a build from another machine, with 'nqlab bundle import FILE'."

GUEST_MACHINE = "x86_64"
GUEST_TRIPLET = "x86_64-linux-gnu"


def is_like_guest() -> bool:
    """Return whether the host has the guest's architecture."""
    return platform.machine() == GUEST_MACHINE


def guest_tool(name: str) -> str:
    """Return the command name of a toolchain program (gcc, nm, ...) that targets the guest."""
    return name if is_like_guest() else f"{GUEST_TRIPLET}-{name}"


def guest_tool_package(name: str) -> str:
    """Return the Debian package of the toolchain `name` (gcc or binutils) for the guest."""
    return name if is_like_guest() else f"{name}-{GUEST_TRIPLET.replace('_', '-')}"


def guest_program(program: Path) -> list[str | Path]:
    """Return the command that runs one of the guest's static programs on the host."""
    if is_like_guest():
        return [program]
    emulator = f"qemu-{GUEST_MACHINE}"
    if not shutil.which(emulator):
        raise BuildError(f"cannot run the guest's {program.name} here: {advice(['qemu-user'])}")
    return [emulator, program]


def missing_packages(*purposes: str) -> list[str]:
    """Return the packages that host-packages.sh lists for `purposes` and the host lacks."""
    process = subprocess.run(
        ["/bin/sh", SCRIPT, "--missing", *purposes], capture_output=True, text=True
    )
    if process.returncode:
        raise BuildError(process.stderr.strip().rpartition("\n")[2])
    return process.stdout.split()


def advice(missing: Sequence[str]) -> str:
    """Return a message that tells the user how to install the `missing` packages."""
    sudo = "sudo " if os.geteuid() else ""
    command = f"{sudo}apt-get install --no-install-recommends {' '.join(missing)}"
    return f"Debian packages are missing. Run: {command}"


@functools.cache
def compiler() -> str | None:
    """Return the versions of gcc for the host and for the guest, or None if one is missing."""
    try:
        return ", ".join(
            subprocess.check_output([name, "--version"], text=True).partition("\n")[0]
            for name in sorted({"gcc", guest_tool("gcc")})
        )
    except FileNotFoundError:
        return None


def build_obstacle(*addons: str) -> str | None:
    """Return a message that says why this host cannot build, with `addons`, or None if it can."""
    try:
        if missing := missing_packages("build", *addons):
            return advice(missing)
    except BuildError as error:
        return f"{error}."
    return None if compiler() else "gcc is not on PATH."


def require_build_tools(component: str) -> None:
    addons = [component] if component in ADDONS else []
    if obstacle := build_obstacle(*addons):
        raise BuildError(f"cannot build {component}: {obstacle}\n{OR_IMPORT}")
