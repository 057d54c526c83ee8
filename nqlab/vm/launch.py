# SPDX-License-Identifier: GPL-2.0-or-later
"""How a VM is started. These are the host's choices, and no part of a scenario."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path


class Backend(StrEnum):
    QEMU = "qemu"
    LIBVIRT = "libvirt"


@dataclass(frozen=True)
class Launch:
    backend: Backend = Backend.QEMU
    connect: str | None = None
    """A libvirt's URI. Without one we run libvirt ourselves."""
    kernel: Path | None = None
    """The user's own build."""
    gdb: int | None = None
    """The port on which to wait for a debugger."""
    trace: int = 0
    """The most commands that each drive traces."""


DIRECT = Launch()
