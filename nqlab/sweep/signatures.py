# SPDX-License-Identifier: GPL-2.0-or-later
"""Recognise a sweep's files that are in no list of written files, as in the first release."""

import json
from contextlib import suppress
from pathlib import Path

from nqlab.base.destination import LIST_FILE, Hashes, begins_with
from nqlab.base.hashing import sha256_of
from nqlab.report.signatures import PAGE
from nqlab.run.signatures import HOST_FILE, is_run_file
from nqlab.sweep.outputs import CSV_FILE, PAGE_FILE, SUMMARY_FILE

STAMP, ERROR_FILE = "point.json", "error.txt"

_OUTPUTS = {
    CSV_FILE: r".*,point\.status[,\n]",
    PAGE_FILE: PAGE,
    SUMMARY_FILE: r'\{\s*"format": ?1,\s*"modelled": ?true,\s*"experiment":',
}
_STAMP = r'\{\s*"experiment": .*,\s*"files": \{'
_SCOREBOARD = r"# Scoreboard\n\n`nqlab scoreboard RESULTS_DIR` writes this page"


def is_sweep_output(file: Path) -> bool:
    return file.name in _OUTPUTS and begins_with(file, _OUTPUTS[file.name])


def is_scoreboard(file: Path) -> bool:
    return begins_with(file, _SCOREBOARD)


def stamped_files(folder: Path) -> Hashes:
    """Return the hashes in the stamp of the point in `folder`, or none if it has no valid stamp."""
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        files = json.loads((folder / STAMP).read_bytes())["files"]
        return {name: str(sha256) for name, sha256 in files.items() if name != LIST_FILE}
    return {}


def is_point_file(folder: Path, file: Path) -> bool:
    """Return whether a sweep wrote `file`, which is below the directory of a point, `folder`."""
    name, stamped = str(file.relative_to(folder)), stamped_files(folder)
    if name == STAMP:
        return begins_with(file, _STAMP)
    if name == HOST_FILE or not stamped:
        return is_run_file(file)
    return stamped.get(name) == sha256_of(file)


def is_error_file(file: Path) -> bool:
    """Return whether `file` has a failed point's error: beside its logs, or as in the summary."""
    if file.name != ERROR_FILE:
        return False
    with suppress(OSError, ValueError, KeyError, TypeError):
        points = json.loads((file.parents[2] / SUMMARY_FILE).read_bytes())["points"]
        if file.read_text() in (f"{point['error']}\n" for point in points if point["error"]):
            return True
    return file.with_name(LIST_FILE).is_file()
