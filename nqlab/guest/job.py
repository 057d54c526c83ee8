# SPDX-License-Identifier: GPL-2.0-or-later
"""The job that a guest runs, and the tar archive that delivers it."""

import io
import os
import tarfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from nqlab.base.copies import Copy as Copy
from nqlab.base.errors import InputError
from nqlab.base.units import MIB, SIZE

JOB_FOLDER = PurePosixPath("/run/nqlab")

# The archive is attached as an NVDIMM, whose size must be a multiple of this.
HUGE_PAGE = 2 * MIB


@dataclass(frozen=True)
class Job:
    """A script for the guest to run, with the files that it needs."""

    script: str
    """The script, which /bin/sh runs."""
    time_limit: int = 0
    """In guest nanoseconds; 0 for none."""
    files: Mapping[str, str] = field(default_factory=dict)
    """File contents by name in JOB_FOLDER. Init runs `setup` before the job, `finish` after it."""
    copies: Sequence[Copy] = ()
    new_images: Sequence[Path] = ()
    """The user's images that are to be created, and which `setup` may therefore format."""
    needs_stack: bool = False
    """Whether the job fails if blex falls back to plain blk-mq."""

    def check_size(self, memory: int) -> None:
        """Raise InputError if the files to copy in exceed half of the guest's `memory`."""
        size = sum(path.lstat().st_size for copy in self.copies for path, _ in copy.entries())
        if size > memory // 2:
            raise InputError(
                f"the files to copy in ({size // MIB} MiB) must fit in half of machine.memory, "
                f"which is {SIZE.format(memory)}"
            )

    def write_archive(self, file: Path) -> None:
        """Write the script and files as a tar archive, padded to a multiple of HUGE_PAGE.

        Owners and timestamps are left out, because they would change the guest's instruction
        count.
        """
        with tarfile.open(file, "w", format=tarfile.GNU_FORMAT) as archive:
            for name, text in {"job": self.script, **self.files}.items():
                content = os.fsencode(text)
                member = _member(JOB_FOLDER / name)
                member.size = len(content)
                archive.addfile(member, io.BytesIO(content))
            for copy in self.copies:
                for path, target in copy.entries():
                    _add_copy(archive, path, _member(target))
        os.truncate(file, -(-file.stat().st_size // HUGE_PAGE) * HUGE_PAGE)


def _member(path: PurePosixPath) -> tarfile.TarInfo:
    return tarfile.TarInfo(str(path).lstrip("/") or ".")


def _add_copy(archive: tarfile.TarFile, path: Path, member: tarfile.TarInfo) -> None:
    if not path.is_symlink() and not os.access(path, os.R_OK):
        raise InputError(f"cannot copy {path} into the guest: it cannot be read")
    member.mode = 0o755 if os.access(path, os.X_OK) else 0o644
    if path.is_symlink():
        member.type, member.linkname = tarfile.SYMTYPE, str(path.readlink())
        archive.addfile(member)
    elif path.is_dir():
        member.type = tarfile.DIRTYPE
        archive.addfile(member)
    elif path.is_file():
        member.size = path.stat().st_size
        with path.open("rb") as content:
            archive.addfile(member, content)
    else:
        raise InputError(f"cannot copy {path} into the guest: it is not a file, directory or link")
