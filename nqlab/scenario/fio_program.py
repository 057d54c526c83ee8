# SPDX-License-Identifier: GPL-2.0-or-later
"""Queries of the guest's fio, a static program that also runs on the host.

fio only parses here, and starts no job. Its parser has three ways to act on the host, which the
caller must rule out: it loads an I/O engine that is not built in as a shared library, follows an
`include`, and gives a value with a keyword such as $ncpus to a shell.
"""

import functools
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.build import ensure
from nqlab.build.host import guest_program
from nqlab.scenario.table import suggest

# fio cuts a line at 8 KiB, and reads the rest as another option.
MAX_LINE_BYTES = 8000


@dataclass(frozen=True)
class Parsed:
    accepted: bool
    output: str
    """Standard output and standard error, in that order."""


def with_spdk() -> Path:
    """Return the guest's fio that has SPDK's engine too, building it if necessary."""
    return ensure("spdk").folder / "root/usr/bin/fio"


def _run(fio: Path, *arguments: str, text: str = "") -> Parsed:
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            [*guest_program(fio), *arguments],
            input=text,
            cwd=folder,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    return Parsed(not done.returncode, done.stdout + (done.stderr if done.returncode else ""))


def check(fio: Path, text: str) -> Parsed:
    """Parse a job file's text. The output has fio's complaints."""
    return _run(fio, "--parse-only", "-", text=text)


def show_options(fio: Path, text: str) -> Parsed:
    """Parse a job file's text. The output is the equivalent command line."""
    return _run(fio, "--showcmd", "-", text=text)


@functools.cache
def _engines(fio: Path) -> list[str]:
    return _run(fio, "--enghelp").output.partition(":")[2].split()


def builtin_engine(fio: Path, key: str, name: str) -> str:
    """Return the built-in I/O engine that `name` stands for, or raise InputError about `key`."""
    if name.startswith(("aio", "linuxaio")):
        return "libaio"
    if name not in _engines(fio):
        advice = suggest(name, sorted({*_engines(fio), "spdk"}))
        raise InputError(f"{key}: the guest's fio has no {name}; {advice}")
    return name


@functools.cache
def engine_options(fio: Path, engine: str) -> frozenset[str]:
    """Return the names of the options that a built-in engine adds to fio's own."""
    lines = _run(fio, f"--enghelp={engine}").output.splitlines()
    return frozenset(line.partition(":")[0].strip() for line in lines if ":" in line)
