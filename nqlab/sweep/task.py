# SPDX-License-Identifier: GPL-2.0-or-later
"""Running one point, with its output files returned in memory."""

from dataclasses import dataclass
from pathlib import Path

from nqlab.base.errors import GuestError, InputError
from nqlab.base.scratch import scratch_folder
from nqlab.build import Build
from nqlab.run.runner import FAILED, cause_of, run_prepared
from nqlab.scenario import Scenario
from nqlab.simulate.plan import plan
from nqlab.simulate.runner import simulated_files
from nqlab.vm.process import Watcher

Files = dict[str, bytes]


@dataclass(frozen=True)
class Outcome:
    files: Files
    """The run's output files by relative path, or its logs if it failed."""
    error: str | None = None


def read_files(folder: Path) -> Files:
    """Return the content of every file under `folder`, by relative path."""
    files = (file for file in sorted(folder.rglob("*")) if file.is_file())
    return {str(file.relative_to(folder)): file.read_bytes() for file in files}


def run_point(scenario: Scenario, build: Build, watcher: Watcher) -> Outcome:
    """Run `scenario` in a scratch directory. A guest or input error is returned, not raised."""
    with scratch_folder() as scratch:
        out = scratch / "out"
        out.mkdir()
        try:
            run_prepared(scenario, build, out, watcher, report=False)
        except (GuestError, InputError) as error:
            return Outcome(read_files(out / FAILED), cause_of(error))
        return Outcome(read_files(out))


def simulate_point(scenario: Scenario, program: Path, watcher: Watcher) -> Outcome:
    """Simulate `scenario`. A failure is returned, not raised."""
    try:
        _, files = simulated_files(scenario, plan(scenario), program, watcher, report=False)
    except (GuestError, InputError) as error:
        return Outcome({}, cause_of(error))
    return Outcome({name: text.encode() for name, text in files.items()})
