# SPDX-License-Identifier: GPL-2.0-or-later
"""How a VM is started. These are the host's choices, and no part of a scenario."""

from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.hashing import sha256_of
from nqlab.build import Artifact, Build, ensure_all
from nqlab.scenario import Scenario


class Backend(StrEnum):
    QEMU = "qemu"
    LIBVIRT = "libvirt"


def _kernel_image(path: Path) -> Path:
    """`path` may be a build tree."""
    file = path / "vmlinux" if path.is_dir() else path
    try:
        with file.open("rb") as image:
            header = image.read(0x206)
    except OSError as error:
        raise InputError(f"--kernel {file}: {error.strerror}") from None
    if not header.startswith(b"\x7fELF") and header[0x202:] != b"HdrS":
        raise InputError(f"--kernel {file}: neither a vmlinux nor a bzImage")
    return file.resolve()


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
    """The most commands that are traced."""

    def __post_init__(self) -> None:
        if self.connect and self.backend is not Backend.LIBVIRT:
            raise InputError("--connect needs --backend libvirt")
        if self.gdb and self.backend is not Backend.QEMU:
            raise InputError("--gdb needs --backend qemu")
        if self.kernel:
            object.__setattr__(self, "kernel", _kernel_image(self.kernel))

    def build(self, scenario: Scenario) -> Build:
        """Make what the scenario lacks."""
        build = ensure_all(scenario.machine.kernel, scenario.guest.packages)
        if not self.kernel:
            return build
        return replace(build, kernel=Artifact(self.kernel.parent, sha256_of(self.kernel), None))


DIRECT = Launch()
