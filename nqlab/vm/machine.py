# SPDX-License-Identifier: GPL-2.0-or-later
"""The description of a VM, apart from how any launcher spells it."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from pathlib import Path

from nqlab.base.units import SECOND
from nqlab.build import Build
from nqlab.scenario import Scenario
from nqlab.scenario.stack import Policy
from nqlab.vm.controller import Properties, controller_properties
from nqlab.vm.launch import DIRECT, Launch

# Files in a VM's directory, besides those of the ports.
CONSOLE, METER, PAYLOAD, REGIONS = "console.log", "meter.jsonl", "payload.tar", "regions"

KERNEL_ARGS = (
    "console=ttyS0 root=/dev/pmem0 rootfstype=erofs rootwait",
    # The clocks' rates are known, and calibrating them means spinning.
    "tsc=reliable tsc_early_khz=1000000 lpj=4000000 cpu_init_udelay=0 no_timer_check",
    # Whatever goes wrong ends the VM at once, with its cause on the console.
    "panic=-1 oops=panic panic_on_warn=1 unknown_nmi_panic softlockup_panic=1",
    "sysctl.kernel.hung_task_panic=1 sysctl.kernel.panic_on_rcu_stall=1",
    "sysctl.fs.aio-max-nr=1048576",
)

# That puts enums' values in tracefs's format files, which takes a third of a boot.
QUICK_BOOT = "initcall_blacklist=trace_eval_init"

# The NMI that ends a stuck guest goes to CPU 0, which need not be the one that is stuck.
ALL_BACKTRACES = "panic_print=64"


def trace_file(drive: int) -> str:
    return f"trace{drive}"


class Clock(Enum):
    VIRTUAL = "virtual"
    """Reproducible: idle time is skipped."""
    PACED = "paced"
    """For people: idle time passes by the wall clock."""
    HOST = "host"
    """Only what upstream's QEMU has: no virtual time, timing model or meter. For the benchmark."""


@dataclass(frozen=True)
class Disk:
    drive: int
    nsid: int
    size: int
    block_size: int
    image: Path | None
    """None if the data is discarded."""
    format: str | None
    """None unless the image is the user's."""
    modify: bool


@dataclass(frozen=True)
class Machine:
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
    disks: list[Disk]
    terminal: bool
    """Whether the guest's hvc0 is our standard input and output."""
    launch: Launch = DIRECT
    count_layers: bool = False

    @property
    def kernel(self) -> Path:
        return self.launch.kernel or self.build.kernel.folder / "vmlinux"


def stack_args(scenario: Scenario) -> str:
    if scenario.stack == "split-rw":
        writers = min(scenario.machine.cpus, scenario.device.completion_queues // 2)
        return f"nvme.write_queues={writers}"
    if isinstance(scenario.stack, Policy):
        return f"blex.stack=loadable {ALL_BACKTRACES}"
    alpha, mru = round(scenario.nqreg.alpha * 1000), scenario.nqreg.mru
    return f"blex.stack={scenario.stack} blex.alpha_permille={alpha} blex.mru={mru}"


def _disks(scenario: Scenario, folder: Path) -> Iterator[Disk]:
    for drive in range(scenario.device.count):
        for nsid, namespace in enumerate(scenario.each_namespace(), start=1):
            ours = folder / f"nvme{drive}n{nsid}" if namespace.data == "keep" else None
            yield Disk(
                drive=drive,
                nsid=nsid,
                size=namespace.size,
                block_size=namespace.block_size,
                image=namespace.path or ours,
                format=namespace.format,
                modify=namespace.modify,
            )


def _tracing(scenario: Scenario, drive: int, launch: Launch) -> Properties:
    if not launch.trace:
        return {}
    return {
        "trace": f"/chardevs/{trace_file(drive)}",
        "trace-limit": -(-launch.trace // scenario.device.count),
        "trace-after-ns": scenario.warmup,
    }


def describe(
    scenario: Scenario,
    build: Build,
    folder: Path,
    clock: Clock,
    time_limit: int,
    terminal: bool,
    launch: Launch = DIRECT,
) -> Machine:
    """`time_limit` is the guest time that the job may take, or 0 for any."""
    machine = scenario.machine
    ours = [*KERNEL_ARGS, *[QUICK_BOOT] * (not machine.trace_formats), stack_args(scenario)]
    for_init = f"-- {-(-time_limit // SECOND)}"
    return Machine(
        build=build,
        folder=folder,
        cpus=machine.cpus,
        memory=machine.memory,
        mips=machine.mips,
        quantum=machine.quantum,
        seed=scenario.seed,
        clock=clock,
        kernel_args=" ".join([*ours, machine.kernel_args, for_init]),
        controllers=[
            controller_properties(scenario, drive, modelled=clock is not Clock.HOST)
            | _tracing(scenario, drive, launch)
            for drive in range(scenario.device.count)
        ],
        disks=list(_disks(scenario, folder)),
        terminal=terminal,
        launch=launch,
        count_layers=machine.count_layers,
    )
