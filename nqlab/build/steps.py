# SPDX-License-Identifier: GPL-2.0-or-later
"""The runner of a build's commands, with progress on the terminal and their output in a log."""

import os
import shlex
import signal
import subprocess
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from nqlab.base.errors import BuildError
from nqlab.base.progress import activity

LOG_TAIL_LINES = 30
LOG_TAIL_WIDTH = 240  # a linker command line can be 30 kB long


@dataclass(frozen=True)
class Steps:
    """A runner for the commands of one build. They share its log and inherit its lock's fd."""

    log: Path
    lock: int

    def run(
        self,
        title: str,
        command: Sequence[str | Path],
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        quiet: bool = False,
    ) -> None:
        """Run `command`. If it fails, raise BuildError with the end of its output."""
        tail: deque[str] = deque(maxlen=LOG_TAIL_LINES)
        errors: list[str] = []
        with (
            self.log.open("a", buffering=1) as log,
            activity(title, quiet) as report,
            subprocess.Popen(
                command,
                cwd=cwd,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                errors="replace",
                pass_fds=[self.lock],
                process_group=0,
                umask=0o022,
            ) as process,
        ):
            assert process.stdout
            log.write(f"$ {shlex.join(map(str, command))}\n")
            try:
                for line in process.stdout:
                    log.write(line)
                    tail.append(line.rstrip()[:LOG_TAIL_WIDTH])
                    if ": error: " in line:
                        errors.append(tail[-1])
                    report(" ".join(line.split()))
            except BaseException:
                os.killpg(process.pid, signal.SIGTERM)
                raise
        if process.returncode:
            # A parallel make runs on long after the first error, so the tail may not show it.
            earlier = [error for error in errors[:5] if error not in tail]
            excerpt = "\n".join([*earlier, "...", *tail] if earlier else tail)
            raise BuildError(f"{title} failed:\n\n{excerpt}\n\nThe whole log is {self.log}")
