# SPDX-License-Identifier: GPL-2.0-or-later
"""Boot a guest, let it do one job, and judge how it ended."""

import shutil
from dataclasses import replace
from pathlib import Path

from nqlab.base.copies import Copy
from nqlab.base.errors import GuestError, HostError, PowerCutError
from nqlab.base.progress import say
from nqlab.base.units import MIB, TIME
from nqlab.build import Build
from nqlab.guest.job import Job
from nqlab.guest.policy_diagnosis import diagnose
from nqlab.guest.policy_module import GUEST_MODULE, compile_policy
from nqlab.guest.ports import PORTS, REPORT, STDERR
from nqlab.scenario import Scenario
from nqlab.scenario.stack import Policy
from nqlab.vm import console
from nqlab.vm.launch import DIRECT, Backend, Launch
from nqlab.vm.layers import regions
from nqlab.vm.libvirt.backend import run_domain
from nqlab.vm.machine import CONSOLE, PAYLOAD, REGIONS, Clock, Machine, describe
from nqlab.vm.process import Watcher, run_emulator

# What init reports if a script around the job fails.
STEPS = {"setup": "setting up the guest", "finish": "copying files out of the guest"}


def prepare(
    scenario: Scenario,
    build: Build,
    job: Job,
    folder: Path,
    clock: Clock = Clock.VIRTUAL,
    terminal: bool = False,
    launch: Launch = DIRECT,
) -> Machine:
    """Describe the VM, and put the files that it needs in `folder`."""
    machine = describe(scenario, build, folder, clock, job.time_limit, terminal, launch)
    if isinstance(scenario.stack, Policy):
        module = Copy(compile_policy(scenario.stack, build, folder), GUEST_MODULE)
        job = replace(job, copies=[*job.copies, module])
    job.write_archive(folder / PAYLOAD)
    if machine.count_layers:
        (folder / REGIONS).write_text(regions(machine.kernel))
    for name in PORTS:
        (folder / name).touch()
    for disk in machine.disks:
        if disk.image and not disk.image.exists():
            with disk.image.open("xb") as image:
                image.truncate(disk.size)
    return machine


def _check_room(folder: Path) -> None:
    """QEMU drops output that it cannot write, and gives the guest an I/O error."""
    if shutil.disk_usage(folder).free < MIB:
        raise HostError(
            f"the disk that holds {folder.parent} is full; free some of it, name another folder "
            'in NQLAB_CACHE, or give namespaces data = "discard"'
        )


def boot(machine: Machine, job: Job, watcher: Watcher = lambda _: None) -> int:
    """Return the job's exit status. Any other end is a GuestError or a PowerCutError."""
    run = run_domain if machine.launch.backend is Backend.LIBVIRT else run_emulator
    try:
        run(machine, job.time_limit, watcher)
    except GuestError:
        _check_room(machine.folder)
        raise
    _check_room(machine.folder)
    return exit_status(machine.folder, job.time_limit)


def exit_status(folder: Path, time_limit: int = 0) -> int:
    """The exit status of the job of a VM that has ended."""
    log = (folder / CONSOLE).read_text(errors="replace")
    report = (folder / REPORT).read_text(errors="replace").strip()
    trouble = console.kernel_error(log)
    if (trouble or report in STEPS) and (diagnosis := diagnose(log, folder)):
        raise GuestError(diagnosis)
    if report == "timeout":
        raise GuestError(
            f"the guest hung: its job was still running after {TIME.format(time_limit)} of "
            f"guest time (the scenario's timeout sets this)\n"
            + (trouble or "").partition("Kernel panic")[0].rpartition("\n")[0]
        )
    if trouble:
        raise GuestError(f"the guest's kernel crashed, warned or hung:\n{trouble}")
    if report in STEPS:
        errors = console.last_lines((folder / STDERR).read_text(errors="replace"))
        raise GuestError(f"{STEPS[report]} failed:\n{errors}")
    if not report.isdecimal():
        emulator = (folder / console.EMULATOR_LOG).read_text(errors="replace")
        if console.POWER_CUT in emulator:
            raise PowerCutError("the power was cut, as the scenario says")
        kind = HostError if console.TERMINATED in emulator else GuestError
        raise kind(
            f"the guest stopped before its job had ended:\n{console.last_lines(log + emulator)}"
        )
    for notice in console.notices(log):
        say(notice)
    return int(report)
