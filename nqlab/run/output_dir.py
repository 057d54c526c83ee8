# SPDX-License-Identifier: GPL-2.0-or-later
"""Remove what an earlier run left in a folder, which may hold the user's own files too.

A guest's files can have any name, so a run lists them with their hashes. Files with fixed names
are known by how they begin, since `nqlab report` writes one as well.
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

# Not every run has these, and an earlier run's would pass for this one's.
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


def _listed(folder: Path) -> dict[str, str]:
    with suppress(OSError, ValueError):
        if isinstance(hashes := json.loads((folder / LIST_FILE).read_bytes()), dict):
            return hashes
    return {}


def _is_as_written(folder: Path, name: str, sha256: str) -> bool:
    """Not if it has been edited, or the way to it leads through a link or out of the folder."""
    with suppress(OSError, ValueError, RuntimeError):
        file = folder.resolve() / name
        inside = not Path(name).is_absolute() and file.resolve() == file
        return inside and file.is_file() and sha256_of(file) == sha256
    return False


def remove(folder: Path, names: Collection[str]) -> None:
    """Those files, and the folders below `folder` that this leaves empty."""
    for name in names:
        with suppress(OSError):
            (folder / name).unlink()
            for parent in Path(name).parents[:-1]:
                (folder / parent).rmdir()


def replace(folder: Path, files: Files, to_list: Collection[str]) -> None:
    """Publish `files` in place of those that were listed the last time, and list `to_list`."""
    earlier = _listed(folder)
    stale = [n for n in earlier if n not in files and _is_as_written(folder, n, earlier[n])]
    if to_list:
        hashes = {name: _hash(files[name]) for name in sorted(to_list)}
        files = {LIST_FILE: json.dumps(hashes, indent=2) + "\n", **files}
    elif earlier:
        stale.append(LIST_FILE)

    # The others wait, so that a failure to publish leaves them. These have a file where a folder
    # is due, or the reverse.
    folders = {str(parent) for name in files for parent in Path(name).parents}
    in_the_way = {n for n in stale if n in folders or any(str(p) in files for p in Path(n).parents)}
    remove(folder, in_the_way)
    publish({folder / name: content for name, content in files.items()})
    remove(folder, set(stale) - in_the_way)


def remove_optional(folder: Path, wanted: Collection[str]) -> None:
    """Those of our page, timeline and trace that are not `wanted`."""
    for name in SIGNATURES.keys() - wanted:
        file = folder / name
        if file.is_file() and not file.is_symlink():
            with suppress(OSError), file.open("rb") as content:
                if SIGNATURES[name].encode() in content.read(SIGNED_WITHIN):
                    file.unlink()
