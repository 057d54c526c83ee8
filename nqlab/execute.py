# SPDX-License-Identifier: GPL-2.0-or-later
"""Run a command or a shell in a guest that starts no tenants."""

import io
import shlex
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import BinaryIO

from nqlab.build import ensure_all
from nqlab.errors import PowerCutError
from nqlab.progress import say
from nqlab.scenario import Scenario
from nqlab.vm.boot import boot, prepare
from nqlab.vm.job import JOB_FOLDER, Copy, Job
from nqlab.vm.machine import STDERR, STDOUT, Clock, Machine
from nqlab.vm.process import Watcher
from nqlab.vm.scratch import scratch_folder

# The status of a command that a power cut ends: a shell's, for SIGKILL.
KILLED = 137


@dataclass(frozen=True)
class Completed:
    status: int
    stdout: str
    stderr: str


def _boot(machine: Machine, job: Job, watcher: Watcher = lambda _: None) -> int:
    try:
        return boot(machine, job, watcher)
    except PowerCutError as cut:
        say(f"nqlab: {cut}")
        return KILLED


def _run(scenario: Scenario, job: Job, stdout: BinaryIO, stderr: BinaryIO) -> int:
    job.check_size(scenario.machine.memory)
    build = ensure_all(scenario.machine.kernel)
    with scratch_folder() as folder:
        machine = prepare(scenario, build, job, folder)
        with (folder / STDOUT).open("rb") as out, (folder / STDERR).open("rb") as errors:

            def pass_on(_: int = 0) -> None:
                for source, sink in (out, stdout), (errors, stderr):
                    shutil.copyfileobj(source, sink)
                    sink.flush()

            try:
                return _boot(machine, job, pass_on)
            finally:
                pass_on()


def execute(
    scenario: Scenario,
    command: Sequence[str],
    stdout: BinaryIO,
    stderr: BinaryIO,
    copies: Sequence[Copy] = (),
) -> int:
    """Pass the command's output on as it comes, and return its exit status."""
    job = Job(f"exec {shlex.join(command)}\n", scenario.timeout, copies=copies)
    return _run(scenario, job, stdout, stderr)


def capture(scenario: Scenario, command: Sequence[str], copies: Sequence[Copy] = ()) -> Completed:
    stdout, stderr = io.BytesIO(), io.BytesIO()
    status = execute(scenario, command, stdout, stderr, copies)
    return Completed(status, *(s.getvalue().decode(errors="replace") for s in (stdout, stderr)))


def shell(scenario: Scenario, copies: Sequence[Copy] = ()) -> int:
    """Give the terminal a shell in the guest. Input that is no terminal is run as a script."""
    if not sys.stdin.isatty():
        script = {"input": sys.stdin.read()}
        job = Job(f"exec bash {JOB_FOLDER / 'input'}\n", scenario.timeout, script, copies)
        return _run(scenario, job, sys.stdout.buffer, sys.stderr.buffer)

    columns, rows = shutil.get_terminal_size()
    job = Job(
        f"exec <>/dev/hvc0 >&0 2>&0; stty cols {columns} rows {rows}\n"
        "TERM=xterm exec setsid --ctty --wait bash\n",
        copies=copies,
    )
    job.check_size(scenario.machine.memory)
    build = ensure_all(scenario.machine.kernel)
    say(
        f"Booting {scenario.stack}; the namespaces are /dev/nvme0n*. Type exit to leave.\n"
        "Idle time follows your clock here, so this session is not reproducible."
    )
    with scratch_folder() as folder:
        return _boot(prepare(scenario, build, job, folder, Clock.PACED, terminal=True), job)
