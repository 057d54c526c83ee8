# SPDX-License-Identifier: GPL-2.0-or-later
"""The simulator's program, which is built with QEMU: finding it, and running it."""

import functools
import os
import signal
import subprocess
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from nqlab.base.errors import HostError
from nqlab.base.hashing import sha256_of
from nqlab.build import ensure
from nqlab.build.imported import SIMULATOR, original


def find_program() -> Path:
    """Return the path of the simulator. QEMU is built if it has to be, and nothing else is."""
    return ensure("qemu").folder / SIMULATOR


@functools.cache
def _hash(program: Path, _version: int) -> str:
    return sha256_of(program)


def program_id(program: Path) -> str:
    """Return the SHA-256 of the program itself, even if `program` is a bundle's launcher."""
    binary = original(program.parent) / program.name
    return _hash(binary, binary.stat().st_ctime_ns)


def run_program(program: Path, plan: str, on_line: Callable[[str], None]) -> list[str]:
    """Run the simulator on `plan`, and return its lines. `on_line` gets each as it comes."""
    lines = []
    with (
        os.fdopen(os.memfd_create("errors"), "w+", errors="replace") as errors,
        subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors, text=True
        ) as process,
    ):
        assert process.stdin and process.stdout
        try:
            # The program reads all of its plan before it prints anything.
            with suppress(BrokenPipeError), process.stdin:
                process.stdin.write(plan)
            for line in process.stdout:
                lines.append(line)
                on_line(line)
        except BaseException:
            process.kill()
            raise
        if status := process.wait():
            errors.seek(0)
            ending = signal.strsignal(-status) if status < 0 else f"status {status}"
            raise HostError(f"the simulator failed ({ending}): {errors.read().strip()}")
    return lines
