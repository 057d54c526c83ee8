# SPDX-License-Identifier: GPL-2.0-or-later
"""A sweep's output directory, in which a point counts only once all of its files are there.

A point is reused if its run key is unchanged: the hash of its scenario, input files, build and
harness.
"""

import hashlib
import itertools
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from nqlab.base.destination import LIST_FILE, Destination
from nqlab.base.errors import InputError
from nqlab.base.locks import locked
from nqlab.base.progress import say
from nqlab.base.publish import staged
from nqlab.run import output_dir
from nqlab.run.signatures import HOST_FILE
from nqlab.scenario import Scenario
from nqlab.sweep.signatures import ERROR_FILE, is_error_file, is_point_file, stamped_files
from nqlab.sweep.signatures import STAMP as STAMP
from nqlab.sweep.task import Files, Outcome

POINTS, FAILED = "points", "failed"

# A new point's directory has this name until it is complete.
PARTIAL = ".nqlab-partial"

# This file differs from run to run, so the stamp omits it in order to be reproducible.
UNSTAMPED = HOST_FILE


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
        self._set_changed_files_aside(name)
        if files := key in self.elsewhere and _intact(self.elsewhere[key], key):
            self._point(name).check([*files.keys() - {LIST_FILE}, STAMP])
            self.keep(name, key, Outcome(files))
        return bool(files)

    def _point(self, name: str) -> Destination:
        folder = self.folder(name)
        return output_dir.results_in(folder, lambda file: is_point_file(folder, file))

    def _failure(self, name: str) -> Destination:
        return Destination(self.out / FAILED / name, is_error_file)

    def _set_changed_files_aside(self, name: str) -> None:
        """Rename the files of a point that were damaged or edited, so that it can run again."""
        point = self._point(name)
        for file in (point.folder / each for each in point.changed(stamped_files(point.folder))):
            spare = (file.with_name(f"{file.name}.~{number}~") for number in itertools.count(1))
            kept = file.rename(next(path for path in spare if not os.path.lexists(path)))
            say(f"{file} has changed since nqlab wrote it, and is kept as {kept.name}")

    def check(self, name: str, scenario: Scenario) -> None:
        """Raise InputError if storing a run of point `name` could replace a file of the user's."""
        names = output_dir.run_files(report=False, trace=False)
        output_dir.check_files(scenario, self._point(name), [*names, STAMP])
        output_dir.check_files(scenario, self._failure(name), [*output_dir.LOG_FILES, ERROR_FILE])

    def keep(self, name: str, key: str, outcome: Outcome) -> None:
        """Store a point's outcome. A failure goes to failed/, leaving any earlier result intact."""
        files = {each: data for each, data in outcome.files.items() if each != LIST_FILE}
        failure = self._failure(name)
        if outcome.error:
            _place(files | {ERROR_FILE: f"{outcome.error}\n".encode()}, failure)
            return
        stamp = {"experiment": self.experiment, "key": key, "files": _hashes(files)}
        text = json.dumps(stamp, indent=2, sort_keys=True) + "\n"
        _place(files | {STAMP: text.encode()}, self._point(name))
        if failure.folder.exists():
            output_dir.remove_logs(failure, [ERROR_FILE])
            with suppress(OSError):
                failure.folder.parent.rmdir()


def _place(files: Files, destination: Destination) -> None:
    """Write a point's files in place of its earlier ones. A new directory appears complete."""
    folder = destination.folder
    for name in files:
        if Path(name).is_absolute() or ".." in Path(name).parts:
            raise InputError(f"{folder}: {name} would be outside the point's folder")
    if os.path.lexists(folder):
        destination.deliver(files, [*destination.listed(), *stamped_files(folder)])
    else:
        with staged(folder, PARTIAL) as partial:
            output_dir.results_in(partial).write(files)


@contextmanager
def open_store(out: Path, experiment: str) -> Iterator[Store]:
    """Lock `out` against other sweeps, and remove the partial point that a killed one left."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(out / POINTS))
        except OSError as error:
            raise InputError(f"cannot write results to {out}: {error.strerror}") from None
        for kind in POINTS, FAILED:
            shutil.rmtree(out / kind / PARTIAL, ignore_errors=True)
        yield Store(out, experiment)
