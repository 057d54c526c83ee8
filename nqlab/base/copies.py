# SPDX-License-Identifier: GPL-2.0-or-later
"""Files that are copied into or out of a guest."""

import hashlib
import os
import shutil
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from nqlab.base.errors import GuestError, InputError

HOME = PurePosixPath("/root")


def guest_path(text: str) -> PurePosixPath:
    """Parse a path in the guest. A relative path is taken from the guest's home directory."""
    if not text or not text.isprintable() or ".." in PurePosixPath(text).parts:
        raise ValueError(f"must be a path in the guest, without '..'; got {text!r}")
    return HOME / text


@dataclass(frozen=True)
class Copy:
    """A file or directory on the host, and its path in the guest."""

    host: Path
    guest: PurePosixPath

    @classmethod
    def inward(cls, text: str) -> "Copy":
        """Parse HOST:GUEST, or raise ValueError.

        A GUEST that ends in / is the directory to copy into.
        """
        host, colon, guest = text.rpartition(":")
        if not (host and colon and guest):
            raise ValueError("write HOST:GUEST, as in job.fio:/tmp/job.fio")
        if not Path(host).exists():
            raise ValueError(f"{host} does not exist")
        target = guest_path(guest)
        if guest.endswith("/") or guest == ".":
            target /= Path(host).resolve().name
        return cls(Path(host), target)

    @classmethod
    def parse(cls, text: str) -> "Copy":
        """Parse the argument of --copy, or raise InputError."""
        try:
            return cls.inward(text)
        except ValueError as error:
            raise InputError(f"--copy {text}: {error}") from None

    @classmethod
    def outward(cls, text: str) -> "Copy":
        """Parse GUEST[:HOST]. As with cp, a HOST that is a directory is copied into."""
        guest, _, host = text.partition(":")
        try:
            source, target = guest_path(guest), Path(host or ".")
        except ValueError as error:
            raise InputError(f"--copy-out {text}: {error}") from None
        if target.is_dir() or host.endswith("/"):
            target /= source.name
        if not target.parent.is_dir():
            raise InputError(f"--copy-out {text}: there is no folder {target.parent}")
        return cls(target, source)

    def entries(self) -> Iterator[tuple[Path, PurePosixPath]]:
        """Yield the host and guest paths of the host's file, or directory and contents."""
        root = self.host.resolve()
        for path in root, *sorted(root.rglob("*")):
            yield path, self.guest / path.relative_to(root)

    def identity(self) -> dict[str, str]:
        """Describe the copy for result.json: its guest path and a hash, but no host path.

        The hash covers what the guest gets: names, contents, execute bits and the targets of links.
        """
        digest = hashlib.sha256()
        for path, target in self.entries():
            digest.update(bytes(target))
            if path.is_symlink():
                digest.update(b"\0link\0" + bytes(path.readlink()) + b"\0")
            elif path.is_file() and os.access(path, os.R_OK):
                with path.open("rb") as content:
                    digest.update(hashlib.file_digest(content, "sha256").digest())
                if os.access(path, os.X_OK):
                    digest.update(b"\0executable\0")
        return {"guest": str(self.guest), "sha256": digest.hexdigest()}


def unpack(archive: Path) -> Path:
    """Extract a tar archive into a directory beside it, and return that directory.

    The archive comes from the guest and is not trusted, so only regular files are extracted, and
    only those whose paths stay inside the directory. An empty archive creates no directory.
    """
    into = archive.with_suffix(".unpacked")
    if not archive.stat().st_size:
        return into
    try:
        with tarfile.open(archive, "r:") as members:
            for member in members:
                name = PurePosixPath(member.name)
                if name.is_absolute() or ".." in name.parts or not member.isfile():
                    continue
                (into / name).parent.mkdir(parents=True, exist_ok=True)
                content = members.extractfile(member)
                assert content
                with (into / name).open("wb") as file:
                    shutil.copyfileobj(content, file)
    except tarfile.TarError as error:
        raise GuestError(f"the archive of the guest's files is damaged: {error}") from None
    return into


def unpacked(folder: Path, copy: Copy) -> dict[Path, Path]:
    """Map each host path that `copy` should create to the extracted file in `folder`."""
    root = folder / copy.guest.relative_to("/")
    return {copy.host / f.relative_to(root): f for f in (root, *root.rglob("*")) if f.is_file()}
