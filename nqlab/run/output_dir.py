# SPDX-License-Identifier: GPL-2.0-or-later
"""Write a run's files to its output directory, and remove stale files of earlier runs.

A stale file is removed only if nqlab wrote it. Files from the guest can have any name, so a run
lists them with their hashes. Files with fixed names are recognised by a signature near their start,
because `nqlab report` writes report.html without updating the list.
"""

import hashlib
import json
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from nqlab.base.hashing import sha256_of
from nqlab.base.publish import publish
from nqlab.report.files import REPORT_FILE
from nqlab.report.perfetto import TRACE_FILE
from nqlab.result.timeline import TIMELINE_FILE
from nqlab.run.collect import Files

LIST_FILE = ".written"

# Not every run writes these files, so a stale one could be mistaken for the latest run's.
SIGNATURES = {
    REPORT_FILE: " · nqlab</title>\n<style>",
    TIMELINE_FILE: '{"format":1,"edges_ns":',
    TRACE_FILE: '{"displayTimeUnit":"ns","traceEvents":[\n',
}
SIGNED_WITHIN = 4096


def _hash(content: str | Path) -> str:
    if isinstance(content, Path):
        return sha256_of(content)
    return hashlib.sha256(content.encode()).hexdigest()


def _read_list(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError):
        if isinstance(hashes := json.loads((folder / LIST_FILE).read_bytes()), dict):
            return hashes
    return {}


def _is_unchanged(folder: Path, name: str, sha256: str) -> bool:
    """Return whether the file `name` still has the hash `sha256`.

    Return False if its path has a symbolic link or leads out of `folder`.
    """
    with suppress(OSError, ValueError, RuntimeError):
        file = folder.resolve() / name
        inside = not Path(name).is_absolute() and file.resolve() == file
        return inside and file.is_file() and sha256_of(file) == sha256
    return False


def remove(folder: Path, names: Collection[str]) -> None:
    """Remove the named files, and any subdirectories of `folder` that this leaves empty."""
    for name in names:
        with suppress(OSError):
            (folder / name).unlink()
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()


def replace(folder: Path, files: Files, to_list: Collection[str]) -> None:
    """Write `files` to `folder`, replacing any of the same names, and remove stale files.

    A file is stale if LIST_FILE names it, it is unchanged, and it is not among `files`. `to_list`
    has the names to record in the new LIST_FILE.
    """
    earlier = _read_list(folder)
    stale = [n for n in earlier if n not in files and _is_unchanged(folder, n, earlier[n])]
    if to_list:
        hashes = {name: _hash(files[name]) for name in sorted(to_list)}
        files = {LIST_FILE: json.dumps(hashes, indent=2) + "\n", **files}
    elif earlier:
        stale.append(LIST_FILE)

    # Remove stale files after publishing, so that a failure leaves them. Only those that block a
    # new path go first: a file where a directory is needed, or the reverse.
    folders = {str(parent) for name in files for parent in Path(name).parents}
    in_the_way = {n for n in stale if n in folders or any(str(p) in files for p in Path(n).parents)}
    remove(folder, in_the_way)
    publish({folder / name: content for name, content in files.items()})
    remove(folder, set(stale) - in_the_way)


def remove_optional(folder: Path, wanted: Collection[str]) -> None:
    """Remove the report, timeline and trace that nqlab wrote earlier, except those in `wanted`."""
    for name in SIGNATURES.keys() - wanted:
        file = folder / name
        if file.is_file() and not file.is_symlink():
            with suppress(OSError), file.open("rb") as content:
                if SIGNATURES[name].encode() in content.read(SIGNED_WITHIN):
                    file.unlink()
