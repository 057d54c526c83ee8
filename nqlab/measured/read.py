# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading of measured runs from files and directories."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.text import printable
from nqlab.base.units import MIB
from nqlab.measured.csv_runs import REQUIRED, csv_runs, is_csv
from nqlab.measured.fio_runs import fio_runs, is_fio_json
from nqlab.measured.model import Run
from nqlab.scenario.origin import find_measurements
from nqlab.scenario.text import read_text

MAX_FILE_SIZE = 64 * MIB
MAX_FILES = 10_000

# How far into a file of a directory to look for the start of fio's report.
REPORT_WITHIN = 65536

SEE_MEASURE = "`nqlab measure` prints what to run"


def _holds_measurements(file: Path) -> bool:
    """Return whether a file in a directory is meant. fio's reports may have any name."""
    if file.suffix.lower() in (".csv", ".json"):
        return True
    try:
        with file.open(errors="replace") as stream:
            return is_fio_json(stream.read(REPORT_WITHIN))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None


def _files(path: Path) -> list[Path]:
    """Return `path`, or for a directory the measurements in and below it that are not hidden."""
    if not path.is_dir():
        return [path]
    entries = sorted(islice(path.rglob("*"), MAX_FILES + 1))
    if len(entries) > MAX_FILES:
        raise InputError(f"{path}: holds more than the limit of {MAX_FILES:,} files")
    shown = (f for f in entries if not any(p.startswith(".") for p in f.relative_to(path).parts))
    if files := [file for file in shown if file.is_file() and _holds_measurements(file)]:
        return files
    raise InputError(f"{path}: holds neither fio's JSON output nor a CSV file; {SEE_MEASURE}")


def _read_file(file: Path) -> list[Run]:
    text = read_text(file, MAX_FILE_SIZE)
    if is_fio_json(text):
        return fio_runs(text, file)
    if is_csv(text):
        return csv_runs(text, file)
    if not text.strip():
        cause = "is empty"
    elif re.search(r"(?m)^(Run status group|\d;fio-|fio-\d)", text):
        cause = "is fio's output, but not as JSON; run fio with --output-format=json"
    else:
        cause = f"is neither fio's JSON output nor CSV with the columns {', '.join(REQUIRED)}"
    raise InputError(f"{file}: {cause}; {SEE_MEASURE}")


def _named_apart(runs: list[Run]) -> list[Run]:
    """Return the runs, with a number added to each name that an earlier run has."""
    seen: Counter[str] = Counter()
    named = []
    for run in runs:
        seen[run.name] += 1
        name = f"{run.name} ({seen[run.name]})" if seen[run.name] > 1 else run.name
        named.append(replace(run, name=name))
    return named


def read_runs(paths: Iterable[str | Path]) -> list[Run]:
    """Return the runs in files, directories and shipped measurements, each with its own name.

    A file that is named twice is read once. Raise InputError if a run cannot be replayed.
    """
    try:
        files = [file for path in paths for file in _files(find_measurements(path))]
        distinct = {file.resolve(): file for file in files}
        return _named_apart([run for file in distinct.values() for run in _read_file(file)])
    except InputError as error:
        raise InputError(printable(str(error))) from None
