# SPDX-License-Identifier: GPL-2.0-or-later
"""The set-up and clean-up scripts that a guest runs around every job."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from nqlab.base.errors import InputError
from nqlab.base.units import KIB, MIB
from nqlab.guest.cgroups import cgroup_setup
from nqlab.guest.controllers import controller_setup
from nqlab.guest.job import JOB_FOLDER, Job
from nqlab.guest.modules import LOAD_COMMAND, loads_modules
from nqlab.guest.policy_module import CHECK_COMMAND, load_command
from nqlab.guest.ports import FILES, port
from nqlab.guest.zones import fill_command, filled_zones
from nqlab.scenario import Scenario
from nqlab.scenario.cgroup import STOCK_STACKS
from nqlab.scenario.fallback import kernel_parameters
from nqlab.scenario.spdk import huge_memory, spdk_disks
from nqlab.scenario.stack import Policy

# These options avoid discards, which would undo the drive's preconditioning, and background
# initialisation, which would run during the job.
MKFS = {
    "ext4": "mkfs.ext4 -q -F -E nodiscard,lazy_itable_init=1,lazy_journal_init=1",
    "xfs": "mkfs.xfs -q -f -K",
    "f2fs": "mkfs.f2fs -q -f -t 0",
    "btrfs": "mkfs.btrfs -q -f -K",
    "zonefs": "mkzonefs -f >/dev/null",
}
MOUNT_OPTIONS = {
    "ext4": "noinit_itable",
    "xfs": "nouuid",
    "f2fs": "nodiscard",
    "btrfs": "nodiscard",
}
# On zones, a discard is how a file system resets one.
ZONED_MOUNT_OPTIONS = {"f2fs": "discard", "btrfs": "nodiscard", "zonefs": "defaults"}

# The set-up prints this on the console once the user's new images are formatted.
IMAGES_READY = "nqlab: the new images are ready"

# Linux's message when blex leaves a drive to plain blk-mq.
FALLBACK = "blex: falling back"

# The guest's memory that a thread of fio takes besides its buffers, rounded up generously.
THREAD_MEMORY = 512 * KIB

# Short of memory, Linux evicts fio's code and reads it back, over and over, and may never kill fio.
# Touching a file copies it to the root's upper layer, a tmpfs, from which it cannot be evicted.
KEEP_FIO_IN_MEMORY = "touch $(command -v fio)"


def device_path(drive: int, nsid: int) -> str:
    return f"/dev/nvme{drive}n{nsid}"


def mount_point(drive: int, nsid: int) -> str:
    return f"/mnt/nvme{drive}n{nsid}"


def _filesystem_lines(scenario: Scenario, new_images: list[Path]) -> Iterator[str]:
    for drive, nsid, namespace in scenario.each_disk():
        if not (kind := namespace.filesystem):
            continue
        device, mkfs = device_path(drive, nsid), MKFS[kind]
        if companion := scenario.companions(drive).get(nsid):
            device, mkfs = device_path(drive, companion), f"mkfs.f2fs -q -f -m -c {device}"
        if not namespace.path or namespace.path in new_images:
            yield f"{mkfs} {device}"
        options = (ZONED_MOUNT_OPTIONS if namespace.zoned else MOUNT_OPTIONS)[kind]
        yield f"mount --mkdir -t {kind} -o {options} {device} {mount_point(drive, nsid)}"


def _setup_lines(
    scenario: Scenario, own_kernel: bool, new_images: list[Path], for_tenants: bool
) -> Iterator[str]:
    if own_kernel and scenario.stack not in STOCK_STACKS:
        advice = f"this kernel has no blex, and so no {scenario.stack}; add --set stack=vanilla"
        yield f"[ -d /sys/kernel/debug/blex ] || {{ echo '{advice}'; exit 1; }}"
    if isinstance(scenario.stack, Policy):
        if own_kernel:
            raise InputError(f"--kernel: {scenario.stack} can be built only for nqlab's own kernel")
        yield load_command(scenario.machine.mips)
    if loads_modules(scenario):
        yield LOAD_COMMAND
    if isinstance(scenario.stack, Policy):
        yield CHECK_COMMAND
    yield from controller_setup(scenario)
    yield from _filesystem_lines(scenario, new_images)
    for disk, zones in filled_zones(scenario, for_tenants):
        yield fill_command(scenario.namespace(*disk), device_path(*disk), zones)
    if new_images:
        yield f"echo '<0>{IMAGES_READY}' >/dev/kmsg"
    threads = sum(tenant.count for tenant in scenario.tenants.values())
    if threads * THREAD_MEMORY + scenario.buffer_size() > scenario.machine.memory // 2:
        yield KEEP_FIO_IN_MEMORY
    yield from cgroup_setup(scenario)
    if scenario.guest.setup:
        yield f"sh -e {JOB_FOLDER / 'user-setup'}"
    if devices := [device_path(*disk) for disk in spdk_disks(scenario)]:
        yield f"spdk-setup --memory {huge_memory(scenario) // MIB} {' '.join(devices)}"


def _finish_lines(scenario: Scenario, copy_out: Sequence[PurePosixPath]) -> Iterator[str]:
    if copy_out:
        names = shlex.join(str(path.relative_to("/")) for path in copy_out)
        yield f"tar -chf {port(FILES)} --hard-dereference -C / -- {names} || status=$?"
    for drive, nsid, namespace in scenario.each_disk():
        if namespace.filesystem and namespace.modify:
            yield f"umount {mount_point(drive, nsid)} || sync"
    # These parameters can keep the kernel's notices off the console.
    if {"quiet", "loglevel"} & dict(kernel_parameters(scenario)).keys():
        yield f"dmesg | grep '{FALLBACK}' >/dev/console"


def with_guest_setup(
    job: Job,
    scenario: Scenario,
    copy_out: Sequence[PurePosixPath] = (),
    own_kernel: bool = False,
    for_tenants: bool = False,
) -> Job:
    """Return `job` with the scenario's files and its `setup` and `finish` scripts added.

    `copy_out` lists the guest paths to send back. Set `own_kernel` if the user supplied the
    kernel, and `for_tenants` if the job runs the scenario's tenants.
    """
    files = dict(job.files)
    new_images = [n.path for n in scenario.namespaces if n.path and n.modify and n.is_blank]
    if before := list(_setup_lines(scenario, own_kernel, new_images, for_tenants)):
        files["setup"] = "\n".join(["set -e; exec >&2", *before, ""])
        files["user-setup"] = scenario.guest.setup
    if after := list(_finish_lines(scenario, copy_out)):
        files["finish"] = "\n".join(["status=0", *after, "exit $status\n"])
    programs = (copy for program in scenario.guest.iceclave_programs for copy in program.copies)
    copies = [*scenario.guest.copy_in, *programs, *job.copies]
    job = replace(job, files=files, copies=copies, new_images=new_images)
    job.check_size(scenario.machine.memory)
    return job
