# SPDX-License-Identifier: GPL-2.0-or-later
"""A sweep's output directory, in which a point's files appear all together or not at all.

A point is reused if its run key is unchanged: the hash of its scenario, input files, build and
harness.
"""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.locks import locked
from nqlab.base.publish import staged
from nqlab.sweep.task import Files, Outcome

POINTS, FAILED, STAMP = "points", "failed", "point.json"

# This file differs from run to run, so the stamp omits it in order to be reproducible.
UNSTAMPED = "host.json"


def _intact(folder: Path, key: str) -> Files | None:
    """Return the files of the point in `folder`, as listed in its stamp.

    Return None if the stamp has another run key, or a file is changed or missing.
    """
    with suppress(OSError, ValueError, KeyError, TypeError):
        stamp = json.loads((folder / STAMP).read_bytes())
        if stamp["key"] == key:
            files = {name: (folder / name).read_bytes() for name in stamp["files"]}
            return files if _hashes(files) == stamp["files"] else None
    return None


def _hashes(files: Files) -> dict[str, str]:
    return {n: hashlib.sha256(data).hexdigest() for n, data in files.items() if n != UNSTAMPED}


class Store:
    """The stored points of one sweep, each with a stamp that holds its run key and file hashes."""

    def __init__(self, out: Path, experiment: str) -> None:
        self.out, self.experiment = out, experiment
        # Index the reusable points of this and sibling directories by run key. Skip the same
        # experiment in another directory, since that is how a user forces a fresh run.
        self.elsewhere: dict[str, Path] = {}
        for stamp in sorted(out.resolve().parent.glob(f"*/{POINTS}/*/{STAMP}")):
            with suppress(OSError, ValueError, KeyError, TypeError):
                if stamp.stat().st_uid == os.getuid():
                    found = json.loads(stamp.read_bytes())
                    if found["experiment"] != experiment or stamp.parents[2].samefile(out):
                        self.elsewhere[found["key"]] = stamp.parent

    def folder(self, name: str) -> Path:
        return self.out / POINTS / name

    def has(self, name: str, key: str) -> bool:
        """Return whether point `name` has an intact result with run key `key`.

        A matching result under another name, or from a sibling sweep, is copied in first.
        """
        if _intact(self.folder(name), key):
            return True
        if files := key in self.elsewhere and _intact(self.elsewhere[key], key):
            self.keep(name, key, Outcome(files))
        return bool(files)

    def keep(self, name: str, key: str, outcome: Outcome) -> None:
        """Store a point's outcome. A failure goes to failed/, leaving any earlier result intact."""
        failed = self.out / FAILED / name
        if outcome.error:
            self._place(outcome.files | {"error.txt": f"{outcome.error}\n".encode()}, failed)
            return
        stamp = {"experiment": self.experiment, "key": key, "files": _hashes(outcome.files)}
        text = json.dumps(stamp, indent=2, sort_keys=True) + "\n"
        self._place(outcome.files | {STAMP: text.encode()}, self.folder(name))
        shutil.rmtree(failed, ignore_errors=True)
        with suppress(OSError):
            failed.parent.rmdir()

    def _place(self, files: Files, folder: Path) -> None:
        """Replace `folder` with a directory that holds `files`."""
        with staged(folder) as partial:
            for name, data in files.items():
                if not (partial / name).resolve().is_relative_to(partial.resolve()):
                    raise InputError(f"{folder}: {name} would be outside the point's folder")
                (partial / name).parent.mkdir(parents=True, exist_ok=True)
                (partial / name).write_bytes(data)
            shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def open_store(out: Path, experiment: str) -> Iterator[Store]:
    """Lock `out` against other sweeps, and remove the partial points that a killed one left."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(out / POINTS))
        except OSError as error:
            raise InputError(f"cannot write results to {out}: {error.strerror}") from None
        for kind in POINTS, FAILED:
            for partial in (out / kind).glob("*.partial"):
                shutil.rmtree(partial)
        yield Store(out, experiment)
