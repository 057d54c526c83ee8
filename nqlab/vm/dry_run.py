# SPDX-License-Identifier: GPL-2.0-or-later
"""--dry-run: write a VM's files and return its QEMU command, without starting it."""

import shlex
import shutil

from nqlab.base.paths import cache
from nqlab.guest.job import Job
from nqlab.scenario import Scenario
from nqlab.vm.boot import prepare
from nqlab.vm.launch import Launch
from nqlab.vm.qemu import command_line


def dry_run_command(scenario: Scenario, job: Job, launch: Launch) -> str:
    """Return QEMU's command, quoted for a shell. The next dry run replaces the files it uses."""
    build, folder = launch.build(scenario), cache() / "dry-run"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    machine = prepare(scenario, build, job, folder, launch=launch)
    words = (
        ("\\\n  " if w.startswith("-") else "") + shlex.quote(w) for w in command_line(machine)
    )
    return " ".join(words)
