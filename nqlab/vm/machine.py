# SPDX-License-Identifier: GPL-2.0-or-later
"""The description of a VM, independent of the backend that starts it."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from nqlab.base.units import KIB, SECOND, TIB
from nqlab.build import Build
from nqlab.scenario import Device, Namespace, Scenario
from nqlab.scenario.stack import Policy
from nqlab.vm.controller import (
    Properties,
    controller_properties,
    namespace_properties,
    subsystem_properties,
)
from nqlab.vm.drive_state import DriveState
from nqlab.vm.iceclave import iceclave_properties
from nqlab.vm.launch import DIRECT, Launch
from nqlab.vm.own_kernel.locate import MODULES_IMAGE
from nqlab.vm.own_kernel.needs import unnameable
from nqlab.vm.own_kernel.pack import PackedKernel

# Files in a VM's directory, besides those of the ports.
CONSOLE, METER, PAYLOAD, REGIONS = "console.log", "meter.jsonl", "payload.tar", "regions"

KERNEL_ARGS = (
    "console=ttyS0 root=/dev/pmem0 rootfstype=erofs rootwait",
    # The clocks' rates are known, and calibrating them means spinning.
    "tsc=reliable tsc_early_khz=1000000 lpj=4000000 cpu_init_udelay=0 no_timer_check",
    "lapic_timer_khz=1000000",
    # Work that is slow to emulate, and that this machine can do without.
    "nfit.no_dsm=1 pnpacpi=off pci=lastbus=0 acpi_no_auto_serialize keep_initmem=1 slow_rep=1",
    # Whatever goes wrong ends the VM at once, with its cause on the console.
    "panic=-1 oops=panic panic_on_warn=1 unknown_nmi_panic softlockup_panic=1",
    "sysctl.kernel.hung_task_panic=1 sysctl.kernel.panic_on_rcu_stall=1",
    "sysctl.fs.aio-max-nr=1048576",
)

# trace_eval_init puts enum values in tracefs's format files, which takes a third of the boot time.
QUICK_BOOT = "initcall_blacklist=trace_eval_init"

# Without this, Linux leaves hot-plug to the firmware.
NATIVE_HOTPLUG = "pcie_ports=native"

# Linux would put a multipath device over each namespace of an explicit subsystem, and so hide its
# scheduler and its cgroup controls.
NO_MULTIPATH = "nvme_core.multipath=0"

# The largest file on ext4. A larger namespace keeps its data in qcow2, on any host.
LARGEST_RAW_SCRATCH = 16 * TIB - 4 * KIB

# The NMI that ends a stuck guest goes to CPU 0, which need not be the one that is stuck.
ALL_BACKTRACES = "panic_print=64"


def trace_file(drive: int) -> str:
    return f"trace{drive}"


class Clock(Enum):
    """How the guest's time advances."""

    VIRTUAL = "virtual"
    """Reproducible: idle time is skipped."""
    PACED = "paced"
    """For interactive use: idle time passes at the speed of the wall clock."""
    HOST = "host"
    """As in upstream QEMU: no virtual time, timing model or meter. The benchmark uses this."""


@dataclass(frozen=True)
class Disk:
    """One NVMe namespace and its backing image."""

    drive: int
    nsid: int
    size: int
    """Of the image, with any metadata."""
    block_size: int
    image: Path | None
    """None if the data is discarded, or is in an `overlay`."""
    format: str | None
    """The format of an image that the user supplied, otherwise None."""
    modify: bool
    properties: Mapping[str, object] = field(default_factory=dict)
    """Further properties of its nvme-ns device."""
    overlay: bool = False
    """Whether QEMU keeps the data in a temporary qcow2 file of its own."""


@dataclass(frozen=True)
class Machine:
    """Everything that a backend needs to start a VM."""

    build: Build
    folder: Path
    cpus: int
    memory: int
    mips: list[int]
    quantum: int
    seed: int
    clock: Clock
    kernel_args: str
    controllers: list[Properties]
    """The first path of each drive, in order, and then any further paths."""
    disks: list[Disk]
    terminal: bool
    """Whether the guest's hvc0 is connected to nqlab's standard input and output."""
    launch: Launch = DIRECT
    count_layers: bool = False
    costs: Mapping[str, int] = field(default_factory=dict)
    """The nanoseconds of each of the host's costs that is not free."""
    subsystems: Sequence[Properties] = ()
    states: Sequence[DriveState] = ()
    """One for each drive that modifies an image."""
    with_properties: Collection[str] = ()
    """Which of "device" and "namespaces" have `properties` of the user's."""

    @property
    def kernel(self) -> Path:
        return self.launch.kernel or self.build.kernel.folder / "vmlinux"

    @property
    def modules(self) -> Path | None:
        """The file system for the guest's /lib/modules, if the kernel has modules."""
        kernel = self.build.kernel
        if isinstance(kernel, PackedKernel):
            return kernel.modules
        return image if (image := kernel.folder / MODULES_IMAGE).exists() else None

    @property
    def initramfs(self) -> Path | None:
        kernel = self.build.kernel
        return kernel.initramfs if isinstance(kernel, PackedKernel) else None

    @property
    def modified_images(self) -> list[Path]:
        """The user's images that the guest's writes go to."""
        return [disk.image for disk in self.disks if disk.image and disk.modify]


def stack_args(scenario: Scenario) -> str:
    """Return the kernel arguments that select the scenario's storage stack."""
    if scenario.stack == "split-rw":
        cqs = (c.completion_queues for _, c in scenario.busy_controllers())
        writers = min(scenario.machine.cpus, min(cqs) // 2)
        return f"nvme.write_queues={writers}"
    if isinstance(scenario.stack, Policy):
        return f"blex.stack=loadable {ALL_BACKTRACES}"
    alpha, mru = round(scenario.nqreg.alpha * 1000), scenario.nqreg.mru
    args = f"blex.stack={scenario.stack} blex.alpha_permille={alpha} blex.mru={mru}"
    return f"{args} {scenario.pack.kernel_args()}" if scenario.stack == "dare-pack" else args


def _own_kernel_args(scenario: Scenario, kernel: PackedKernel) -> list[str]:
    args = [
        # As in nqlab's kernels. Addresses must be those of the symbols, and CPU time is booked by
        # CR3, of which page-table isolation would give a process two.
        "nokaslr pti=off mitigations=off",
        f"lpj={SECOND // kernel.hz}",
    ]
    if not unnameable(scenario):
        # With this, init waits for the drives, and puts their names in order.
        args.append(f"NQLAB_DRIVES={scenario.device.count}x{len(list(scenario.each_namespace()))}")
    return args


def _disks(scenario: Scenario, folder: Path) -> Iterator[Disk]:
    for drive, nsid, namespace in scenario.each_disk():
        is_scratch = namespace.data == "keep" and not namespace.path
        overlay = is_scratch and namespace.image_size > LARGEST_RAW_SCRATCH
        yield Disk(
            drive=drive,
            nsid=nsid,
            size=namespace.image_size,
            block_size=namespace.block_size,
            image=folder / f"nvme{drive}n{nsid}" if is_scratch and not overlay else namespace.path,
            format=namespace.format,
            modify=namespace.modify,
            properties=namespace_properties(scenario.drive(drive), namespace),
            overlay=overlay,
        )


def _tracing(scenario: Scenario, drive: int, launch: Launch) -> Properties:
    if not launch.trace:
        return {}
    return {
        "trace": f"/chardevs/{trace_file(drive)}",
        "trace-limit": -(-launch.trace // scenario.device.count),
        "trace-after-ns": scenario.warmup,
    }


def _states(scenario: Scenario) -> dict[int, DriveState]:
    return {
        drive: DriveState(images, device.remember)
        for drive, device in enumerate(scenario.each_drive())
        if (images := tuple(n.path for n in scenario.each_namespace(drive) if n.path and n.modify))
    }


def _controllers(scenario: Scenario, modelled: bool, launch: Launch) -> Iterator[Properties]:
    """Yield the first paths first, so that Linux gives each drive its own number."""
    states = _states(scenario)
    for drive, device in enumerate(scenario.each_drive()):
        state = {"timing.state": str(states[drive].working_copy)} if device.remember else {}
        own = controller_properties(scenario, drive, modelled)
        if modelled:
            own |= iceclave_properties(scenario, drive)
        yield own | _tracing(scenario, drive, launch) | state
    for drive, device in enumerate(scenario.each_drive()):
        for path in range(1, device.paths):
            yield controller_properties(scenario, drive, modelled, path)


def describe(
    scenario: Scenario,
    build: Build,
    folder: Path,
    clock: Clock,
    time_limit: int,
    terminal: bool,
    launch: Launch = DIRECT,
) -> Machine:
    """Return the Machine for a scenario.

    `time_limit` is the guest time that the job may take, or 0 for no limit.
    """
    machine = scenario.machine
    args = [*KERNEL_ARGS, *([] if machine.trace_formats else [QUICK_BOOT]), stack_args(scenario)]
    if machine.is_full:
        args.append(NATIVE_HOTPLUG)
    drives = scenario.each_drive()
    subsystems = [own for n in range(len(drives)) if (own := subsystem_properties(scenario, n))]
    if subsystems and all(device.paths == 1 for device in drives):
        args.append(NO_MULTIPATH)
    tables: dict[str, Sequence[Device | Namespace]] = {
        "device": drives,
        "namespaces": scenario.namespaces,
    }
    if isinstance(build.kernel, PackedKernel):
        args += _own_kernel_args(scenario, build.kernel)
    elif tick := re.search(r"CONFIG_HZ_(\d+)=y", " ".join(machine.kernel_config)):
        args.append(f"lpj={SECOND // int(tick[1])}")
    init_args = f"-- {-(-time_limit // SECOND)}"
    return Machine(
        build=build,
        folder=folder,
        cpus=machine.cpus,
        memory=machine.memory,
        mips=machine.mips,
        quantum=machine.quantum,
        seed=scenario.seed,
        clock=clock,
        kernel_args=" ".join([*args, machine.kernel_args, init_args]),
        controllers=list(_controllers(scenario, clock is not Clock.HOST, launch)),
        disks=list(_disks(scenario, folder)),
        terminal=terminal,
        launch=launch,
        count_layers=machine.count_layers,
        costs=machine.costs(),
        subsystems=subsystems,
        states=list(_states(scenario).values()),
        with_properties=[key for key, each in tables.items() if any(t.properties for t in each)],
    )
