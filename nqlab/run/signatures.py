# SPDX-License-Identifier: GPL-2.0-or-later
"""Recognise a run's files that are in no list of written files, as in the first release.

A user may well have a job.fio, a fio.json or a log, so those also need a result.json beside them.
"""

import re
from pathlib import Path

from nqlab.base.destination import begins_with
from nqlab.guest.plan import JOB_FILE
from nqlab.report.files import REPORT_FILE
from nqlab.report.perfetto import TRACE_FILE
from nqlab.report.signatures import is_derived_file
from nqlab.result import RESULT_FILE
from nqlab.result.replicates import REPLICATES_FILE
from nqlab.result.timeline import TIMELINE_FILE
from nqlab.run.collect import FIO_JSON, LOGS
from nqlab.vm.machine import CONSOLE

HOST_FILE = "host.json"

# Not every run writes these files, so a stale one could be mistaken for the latest run's.
SIGNATURES = {
    REPORT_FILE: " · nqlab</title>\n<style>",
    TIMELINE_FILE: '{"format":1,"edges_ns":',
    TRACE_FILE: '{"displayTimeUnit":"ns","traceEvents":[\n',
}

_UNMISTAKABLE = {
    RESULT_FILE: r'\{\s*"format": ?1,\s*"modelled": ?true,\s*"scenario":',
    REPLICATES_FILE: r'\{\s*"format": ?1,\s*"modelled": ?true,\s*"confidence":',
    HOST_FILE: r'\{"wall_s": [0-9.]+\}\n\Z',
    TIMELINE_FILE: re.escape(SIGNATURES[TIMELINE_FILE]),
    TRACE_FILE: re.escape(SIGNATURES[TRACE_FILE]),
}
_BESIDE_A_RESULT = {
    FIO_JSON: r'(?s)\{\}\n\Z|\{\n  "fio version":.*"allow_file_create": "0"',
    CONSOLE: r"(?s)(.{,20}SeaBIOS .*|\[ +0\.0+)\] Linux version ",
}
_JOB = re.compile(
    r"\[global\]\nthread=1\n(\w+=.*\n)*allow_file_create=0\n(\w+=.*\n|\n\[[\w-]+\.\d+\]\n)*"
)

# Copying a directory may date its files in any order, but within this many seconds of each other.
COPY_S = 60


def is_generated_job(file: Path) -> bool:
    """Return whether `file` has the form of a job.fio that nqlab made, which may be empty."""
    text = file.read_text(errors="replace")
    return not text or bool(_JOB.fullmatch(text))


def is_run_file(file: Path) -> bool:
    """Return whether a run wrote `file`, to judge by its name, its content and its neighbours."""
    if file.name in _UNMISTAKABLE:
        return begins_with(file, _UNMISTAKABLE[file.name])
    if is_derived_file(file):
        return True
    result = file.with_name(RESULT_FILE)
    if not (result.is_file() and is_run_file(result)):
        return False

    # A run writes result.json last, so a younger file has been edited or replaced.
    younger_s = file.stat().st_mtime - result.stat().st_mtime
    if file.name == JOB_FILE:
        return is_generated_job(file) and younger_s < COPY_S
    if file.name in _BESIDE_A_RESULT and begins_with(file, _BESIDE_A_RESULT[file.name]):
        return True
    # A log may hold anything.
    has_host_file = file.with_name(HOST_FILE).is_file()
    is_old = has_host_file and (younger_s <= 0 or not file.stat().st_size)
    return file.name in LOGS.values() and is_old


def is_failure_log(file: Path) -> bool:
    """Return whether `file` is part of a whole set of a failed run's logs."""
    names = JOB_FILE, *LOGS.values()
    is_whole = all(file.with_name(name).is_file() for name in names)
    return file.name in names and is_whole and is_generated_job(file.with_name(JOB_FILE))
