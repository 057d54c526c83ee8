# SPDX-License-Identifier: GPL-2.0-or-later
"""Files that go into a guest, and files that come out of one."""

import hashlib
import shutil
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from nqlab.base.errors import GuestError, InputError

HOME = PurePosixPath("/root")


def guest_path(text: str) -> PurePosixPath:
    """One that is relative is relative to the guest's home."""
    if not text or not text.isprintable() or ".." in PurePosixPath(text).parts:
        raise ValueError(f"must be a path in the guest, without '..'; got {text!r}")
    return HOME / text


@dataclass(frozen=True)
class Copy:
    """A file or folder of the host's, and the path that it has in the guest."""

    host: Path
    guest: PurePosixPath

    @classmethod
    def inward(cls, text: str) -> "Copy":
        """From HOST:GUEST. A GUEST that ends in / is the folder to copy into."""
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
        try:
            return cls.inward(text)
        except ValueError as error:
            raise InputError(f"--copy {text}: {error}") from None

    @classmethod
    def outward(cls, text: str) -> "Copy":
        """From GUEST[:HOST]. As with cp, a HOST that is a folder is the one to copy into."""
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
        root = self.host.resolve()
        for path in root, *sorted(root.rglob("*")):
            yield path, self.guest / path.relative_to(root)

    def identity(self) -> dict[str, str]:
        """What a result says of it: no path of the host's, but enough to tell a change."""
        digest = hashlib.sha256()
        for path, target in self.entries():
            digest.update(bytes(target))
            if path.is_file():
                with path.open("rb") as content:
                    digest.update(hashlib.file_digest(content, "sha256").digest())
        return {"guest": str(self.guest), "sha256": digest.hexdigest()}


def unpack(archive: Path) -> Path:
    """Into a folder beside it. The guest made it, so only plain files come out, and only there."""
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
        raise GuestError(f"the guest's files did not arrive whole: {error}") from None
    return into


def unpacked(folder: Path, copy: Copy) -> dict[Path, Path]:
    """For each file that `copy` is to make, the one in `folder` that the guest sent."""
    root = folder / copy.guest.relative_to("/")
    return {copy.host / f.relative_to(root): f for f in (root, *root.rglob("*")) if f.is_file()}
