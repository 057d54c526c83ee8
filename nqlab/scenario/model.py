# SPDX-License-Identifier: GPL-2.0-or-later
"""The scenario model: its keys, their defaults, and the checks that span several tables."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from nqlab.base.errors import InputError
from nqlab.base.units import HOUR, MS, SECOND, SIZE, TIME, Quantity
from nqlab.scenario.addons import named_addons
from nqlab.scenario.cgroup import STOCK_STACKS, Io, resolve_io
from nqlab.scenario.controllers import Controller, share_queues
from nqlab.scenario.device import MAX_DRIVES, Device
from nqlab.scenario.expect import Expect, check_expect
from nqlab.scenario.faults import Fault, LostCompletion, MediaError, PowerCut, Unplug
from nqlab.scenario.guest import Guest
from nqlab.scenario.iolog import Iolog
from nqlab.scenario.kernel import FULL_TWIN, wants_full
from nqlab.scenario.layout import layout_problems, tenant_problems
from nqlab.scenario.machine import MAX_CPUS as MAX_CPUS
from nqlab.scenario.machine import Machine as Machine
from nqlab.scenario.machine import Mips as Mips
from nqlab.scenario.memory import Memory, page_cache_keys
from nqlab.scenario.module import kernel_options
from nqlab.scenario.namespace import FULL_FILESYSTEMS, Namespace
from nqlab.scenario.namespace import MAX_NAMESPACES as MAX_NAMESPACES
from nqlab.scenario.pack import Pack
from nqlab.scenario.spdk import spdk_problems, spdk_tenants
from nqlab.scenario.stack import STACKS as STACKS
from nqlab.scenario.stack import AnyStack
from nqlab.scenario.stack import Stack as Stack
from nqlab.scenario.table import KeyProblem, Table, optional, suggest, written
from nqlab.scenario.tenant import MAX_JOBS, Tenant


class Nqreg(Table):
    """How Daredevil ranks queues; see [The kernel](kernel.md)."""

    alpha: float = Field(0.8, ge=0.001, le=1)
    """Weight of the latest period in a queue's merit, to three decimals."""
    mru: int = Field(0, ge=0, le=2**30)
    """Single requests between two refreshes of a heap; 0 for the queue depth."""


def _check_iolog(key: str, log: Iolog, tenant: Tenant, nsid: int, namespace: Namespace) -> None:
    if namespace.filesystem:
        raise KeyProblem(key, f"is replayed on a device, and namespace {nsid} has a file system")
    if log.end > namespace.size and "replay_scale" not in tenant.fio:
        raise KeyProblem(key, f"reaches {SIZE.format(log.end)}, past the end of namespace {nsid}")
    if tenant.fio.get("direct") == 1 and log.alignment < namespace.block_size:
        raise KeyProblem(
            key, f"has requests that are not whole blocks of namespace {nsid}; set fio.direct = 0"
        )


class Scenario(Table):
    stack: AnyStack = "daredevil"
    """The storage stack: one of [the kernel's](kernel.md) or [the others](stacks.md), or a file
    NAME.c with [your own policy](policies.md).
    """
    duration: Annotated[int, Quantity(TIME, MS, HOUR)] = written("1s")
    """Guest time that is measured."""
    warmup: Annotated[int, Quantity(TIME, 0, HOUR)] = written("100ms")
    """Guest time for which tenants run before measurement starts."""
    until: Literal["duration", "done"] | list[str] = "duration"
    """Ends the run early: with `done` when all tenants have finished, or with a list when those
    tenants have. Tenants that are waited for do their work once.
    """
    timeout: Annotated[int, Quantity(TIME, SECOND, 1000 * HOUR, SECOND)] = written("5min")
    """Guest time that a command, or the set-up and end of a run, may take."""
    seed: int = Field(1, ge=0, lt=2**63)
    """Random seed for the tenants' offsets and the guest's randomness."""
    machine: Machine = Field(default_factory=Machine)
    nqreg: Nqreg = Field(default_factory=Nqreg)
    pack: Pack = optional(Pack())
    guest: Guest = Field(default_factory=Guest)
    io: Io = Field(default_factory=Io)
    memory: Memory = Field(default_factory=Memory, exclude_if=lambda table: table == Memory())
    device: Device
    drives: list[Device] = optional([])
    """Repeat the table for each kind of drive, if [they differ](layouts.md#unequal-drives). It has
    the keys of [device], and takes from there those that it leaves out, other than `count`. If
    `device.count` is more than the tables describe, the other drives are as [device] says.
    """
    namespaces: list[Namespace] = Field(default_factory=lambda: [Namespace()], min_length=1)
    tenants: dict[str, Tenant] = {}
    faults: list[Fault] = Field([], max_length=1000)
    """Faults to inject, at most 1,000. Each has a `kind`."""
    expect: Expect = {}
    """[Bounds on the result](ci.md#bounds-expect), such as `"tenants.L.iops" = "> 1000"`."""

    _origin: str = PrivateAttr("scenario")

    @property
    def origin(self) -> str:
        """The file that the scenario came from, for error messages."""
        return self._origin

    def each_drive(self) -> list[Device]:
        """Return each drive's own settings. The number of drives is always `device.count`."""
        described = [kind for kind in self.drives for _ in range(kind.count)]
        return described + [self.device] * (self.device.count - len(described))

    def drive(self, drive: int) -> Device:
        return self.each_drive()[drive]

    def drive_key(self, drive: int) -> str:
        """Return the key of the table that describes a drive, for messages."""
        keys = [f"drives.{n}" for n, kind in enumerate(self.drives) for _ in range(kind.count)]
        return keys[drive] if drive < len(keys) else "device"

    def each_namespace(self, drive: int = 0) -> Iterator[Namespace]:
        """Yield one entry per namespace of a drive in ID order, repeating each table `count` times.

        The namespaces that file systems need as companions follow those of the tables.
        """
        own = self._own_namespaces(drive)
        yield from own
        yield from filter(None, (namespace.companion() for namespace in own))

    def _own_namespaces(self, drive: int) -> list[Namespace]:
        return [kind for kind in self.namespaces if kind.is_on(drive) for _ in range(kind.count)]

    def companions(self, drive: int) -> dict[int, int]:
        """Map the ID of each of a drive's namespaces that has a companion to the companion's."""
        own = self._own_namespaces(drive)
        needy = (nsid for nsid, namespace in enumerate(own, start=1) if namespace.companion())
        return {nsid: other for other, nsid in enumerate(needy, start=len(own) + 1)}

    def namespace(self, drive: int, nsid: int) -> Namespace:
        return list(self.each_namespace(drive))[nsid - 1]

    def each_disk(self) -> Iterator[tuple[int, int, Namespace]]:
        """Yield the drive, the ID and the table of every namespace."""
        for drive in range(self.device.count):
            for nsid, namespace in enumerate(self.each_namespace(drive), start=1):
                yield drive, nsid, namespace

    def virtual_functions(self, drive: int) -> int:
        return max((n.function for n in self.namespaces if n.is_on(drive)), default=0)

    def controllers(self, drive: int) -> list[Controller]:
        """Return a drive's paths, or its physical function and then its virtual ones."""
        functions = {n.function for n in self.namespaces if n.is_on(drive)}
        return share_queues(self.drive(drive), functions)

    def busy_controllers(self) -> Iterator[tuple[int, Controller]]:
        """Yield each controller that has a namespace, with its drive."""
        for drive, device in enumerate(self.each_drive()):
            functions = {n.function for n in self.namespaces if n.is_on(drive)}
            for number, controller in enumerate(self.controllers(drive)):
                if device.paths > 1 or number in functions:
                    yield drive, controller

    def build_needs(self) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
        """Return the kernel's variant, the added packages and the kernel's options."""
        options = kernel_options(self.guest.modules, self.machine.kernel_config)
        return self.machine.kernel, tuple(self.guest.packages), options

    def for_script(self, script: str) -> Self:
        """Return the scenario with the add-ons and the kernel that `script` needs."""
        guest = self.guest.with_packages(named_addons([script]))
        machine = self._full_machine() if wants_full(guest.packages, [script]) else self.machine
        return self.model_copy(update={"guest": guest, "machine": machine})

    def require_repeatable(self, each: str = "run") -> None:
        """Raise InputError if the scenario modifies an image, which would affect later runs.

        `each` is the message's word for one run of the series.
        """
        if any(namespace.modify for namespace in self.namespaces):
            raise InputError(
                f"{self.origin}: namespaces: modify would let one {each} change the next"
            )

    def buffer_size(self) -> int:
        """Return the total size of the tenants' I/O buffers, as far as their keys show it."""
        return sum(
            tenant.count * (tenant.request_size or 0) * depth
            for tenant in self.tenants.values()
            if isinstance(depth := tenant.fio.get("iodepth"), int)
        )

    def awaits(self, tenant: str) -> bool:
        """Return whether `until` makes the run wait for this tenant to finish."""
        return self.until == "done" or (isinstance(self.until, list) and tenant in self.until)

    @field_validator("until", mode="before")
    @classmethod
    def _check_until(cls, given: Any) -> Any:
        names = isinstance(given, list) and given and all(isinstance(n, str) for n in given)
        if not names and given not in ("duration", "done"):
            raise ValueError(f'must be "duration", "done" or a list of tenants; got {given!r}')
        return given

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        self._count_drives()
        for key, problem in layout_problems(self):
            raise KeyProblem(key, problem)
        self._choose_addons()
        self._choose_kernel()
        check_expect(self)
        for name in self.until if isinstance(self.until, list) else ():
            if name not in self.tenants:
                advice = suggest(name, self.tenants) if self.tenants else f"add [tenants.{name}]"
                raise KeyProblem("until", f"there is no tenant {name}; {advice}")
        for number, fault in enumerate(self.faults):
            self._check_fault(f"faults.{number}", fault)
        if len(self.tenants) > MAX_JOBS:
            raise KeyProblem("tenants", f"must be {MAX_JOBS} or fewer; got {len(self.tenants)}")
        if (total := sum(tenant.count for tenant in self.tenants.values())) > MAX_JOBS:
            raise KeyProblem("tenants", f"counts must add up to {MAX_JOBS} or fewer; got {total}")
        for drive, device in enumerate(self.each_drive()):
            self._check_stack(self.drive_key(drive), device)
        if self.machine.kernel == "plain" and self.stack not in STOCK_STACKS:
            raise KeyProblem("stack", 'must be vanilla or split-rw with machine.kernel = "plain"')
        for name, tenant in self.tenants.items():
            self._check_tenant(name, tenant)
            self._check_times(name, tenant)
        for key, problem in spdk_problems(self):
            raise KeyProblem(key, problem)
        resolve_io(self)
        for tenant in spdk_tenants(self).values():
            tenant.io = None  # fio would have to fork in order to enter a cgroup
        if (buffers := self.buffer_size()) > self.machine.memory:
            raise KeyProblem(
                "machine.memory",
                f"must be more than the tenants' buffers (count × iodepth × bs), "
                f"which are {SIZE.format(buffers)}",
            )
        return self

    def _full_machine(self) -> Machine:
        """Return the machine with its kernel's full twin, unless the user chose lab or plain."""
        machine = self.machine
        if machine.kernel == "lab" and "kernel" in machine.model_fields_set:
            return machine
        return machine.model_copy(update={"kernel": FULL_TWIN.get(machine.kernel, machine.kernel)})

    def _keys_that_need_full(self) -> Iterator[str]:
        yield from page_cache_keys(self)
        for number, namespace in enumerate(self.namespaces):
            if namespace.filesystem in FULL_FILESYSTEMS:
                yield f"namespaces.{number}.filesystem"
            for key in "zoned", "protection", "metadata_size", "function":
                if getattr(namespace, key):
                    yield f"namespaces.{number}.{key}"
        for drive, device in enumerate(self.each_drive()):
            if device.paths > 1:
                yield f"{self.drive_key(drive)}.paths"
        for number, fault in enumerate(self.faults):
            if isinstance(fault, Unplug):
                yield f"faults.{number}"
        for name, tenant in self.tenants.items():
            if tenant.has_spdk_engine:
                yield f"tenants.{name}.fio.ioengine"

    def _scripts(self) -> list[str]:
        scripts = (script or "" for t in self.tenants.values() for script in (t.command, t.setup))
        return [self.guest.setup, *scripts]

    def _choose_addons(self) -> None:
        engines = ["spdk" for tenant in self.tenants.values() if tenant.has_spdk_engine]
        programs = ["iceclave"] if self.guest.iceclave_programs else []
        self.guest = self.guest.with_packages([*named_addons(self._scripts()), *engines, *programs])

    def _choose_kernel(self) -> None:
        key = next(self._keys_that_need_full(), None)
        if key or wants_full(self.guest.packages, self._scripts()):
            self.machine = self._full_machine()
        if key and not self.machine.is_full:
            raise KeyProblem("machine.kernel", f'must be unset or "full", which {key} needs')

    def _count_drives(self) -> None:
        described = sum(kind.count for kind in self.drives)
        if described > MAX_DRIVES:
            raise KeyProblem("drives", f"must be {MAX_DRIVES} or fewer; got {described}")
        if described > self.device.count:
            if "count" in self.device.model_fields_set:
                raise KeyProblem("device.count", f"must be at least the {described} of [[drives]]")
            self.device = self.device.model_copy(update={"count": described})

    def _check_stack(self, key: str, device: Device) -> None:
        if self.stack == "split-rw" and device.completion_queues < 2:
            raise KeyProblem("stack", f"split-rw needs {key}.completion_queues of 2 or more")
        if self.stack == "d2fq" and device.arbitration != "weighted-round-robin":
            raise KeyProblem(f"{key}.arbitration", 'must be "weighted-round-robin" for d2fq')
        if self.stack == "d2fq" and device.submission_queues < 3:
            raise KeyProblem("stack", f"d2fq needs {key}.submission_queues of 3 or more")

    def _check_fault(self, key: str, fault: Fault) -> None:
        def at_most(field: str, maximum: int, why: str = "") -> None:
            if (getattr(fault, field) or 0) > maximum:
                raise KeyProblem(f"{key}.{field}", f"must be at most {maximum}{why}")

        at_most("drive", self.device.count - 1)
        paths = self.drive(fault.drive).paths
        at_most("path", paths - 1, f", since {self.drive_key(fault.drive)}.paths is {paths}")
        if isinstance(fault, MediaError | PowerCut) and fault.path is not None:
            raise KeyProblem(f"{key}.path", f"cannot be set: a {fault.kind} strikes every path")
        if isinstance(fault, Unplug) and self.virtual_functions(fault.drive):
            raise KeyProblem(
                f"{key}.kind",
                "unplug cannot be used with namespaces.function: the functions would not return",
            )
        if isinstance(fault, LostCompletion):
            at_most("sq", max(c.submission_queues for c in self.controllers(fault.drive)))
        if isinstance(fault, MediaError):
            namespaces = list(self.each_namespace(fault.drive))
            at_most("namespace", len(namespaces))
            namespace = namespaces[fault.namespace - 1]
            at_most("first_block", namespace.size // namespace.block_size - 1)
            at_most("blocks", namespace.size // namespace.block_size - fault.first_block)

    def _check_times(self, name: str, tenant: Tenant) -> None:
        key, end = f"tenants.{name}", self.warmup + self.duration
        earlier = list(self.tenants)[: list(self.tenants).index(name)] if tenant.after else []
        for other in tenant.after:
            if other not in earlier:
                raise KeyProblem(f"{key}.after", f"must name earlier tenants; got {other!r}")
        if tenant.start >= end:
            raise KeyProblem(
                f"{key}.start", f"must be before the end, warmup + duration = {TIME.format(end)}"
            )

    def _place_tenant(self, key: str, tenant: Tenant) -> None:
        """Check the tenant's lists of vCPUs, drives and namespaces, and fill in empty ones."""

        def choose(field: str, valid: range) -> None:
            numbers = getattr(tenant, field) or list(valid)
            setattr(tenant, field, numbers)
            if wrong := [number for number in numbers if number not in valid]:
                raise KeyProblem(
                    f"{key}.{field}",
                    f"must be between {min(valid)} and {max(valid)}; got {wrong[0]}",
                )

        choose("cpus", range(self.machine.cpus))
        choose("drives", range(self.device.count))
        last = {drive: len(self._own_namespaces(drive)) for drive in tenant.drives}
        choose("namespaces", range(1, max(last.values()) + 1))
        tenant._absent = frozenset((d, n) for d in last for n in tenant.namespaces if n > last[d])

    def _check_tenant(self, name: str, tenant: Tenant) -> None:
        """Check the tenant against the machine, and fill in its empty placement lists."""
        key = f"tenants.{name}"
        if not re.fullmatch(r"\w[\w-]{0,31}", name, re.ASCII):
            raise KeyProblem(key, "a tenant's name is up to 32 of A-Z, a-z, 0-9, _ and -")

        self._place_tenant(key, tenant)
        size = tenant.request_size
        namespaces = {drive: self._own_namespaces(drive) for drive in tenant.drives}
        for drive, nsid in tenant.disks:
            namespace = namespaces[drive][nsid - 1]
            for option, problem in tenant_problems(tenant, self.drive(drive), nsid, namespace):
                raise KeyProblem(f"{key}.fio.{option}", problem)
            if tenant.verifies and namespace.data == "discard":
                raise KeyProblem(
                    f"{key}.fio.verify", f'needs data = "keep", but namespace {nsid} discards data'
                )
            if size and tenant.fio.get("direct") == 1 and size % namespace.block_size:
                raise KeyProblem(
                    f"{key}.fio.bs",
                    f"must be a multiple of namespace {nsid}'s block_size, {namespace.block_size}",
                )
            if log := tenant.iolog:
                _check_iolog(f"{key}.iolog", log, tenant, nsid, namespace)
            if size and size > namespace.size:
                raise KeyProblem(f"{key}.fio.bs", f"must be at most the size of namespace {nsid}")
