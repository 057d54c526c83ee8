# SPDX-License-Identifier: GPL-2.0-or-later
"""The controllers that SPDK takes from the kernel, and what cannot be used along with it."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from nqlab.base.units import KIB, MIB, SIZE
from nqlab.scenario.addons import named_addons
from nqlab.scenario.faults import FatalStatus, LostCompletion, Unplug
from nqlab.scenario.fio_syntax import split_names
from nqlab.scenario.layout import Problems
from nqlab.scenario.tenant import FILELESS_ENGINES, SPDK_ENGINE, Tenant

if TYPE_CHECKING:
    from nqlab.scenario.model import Scenario

_NAMESPACE = re.compile(r"/dev/(?:nvme|ng)(\d{1,4})n(\d{1,4})")

# Huge pages for a process, for a queue pair, and for a request besides its data.
PROCESS_MEMORY, QUEUE_MEMORY, REQUEST_MEMORY = 32 * MIB, 4 * MIB, 16 * KIB

_NO_KERNEL = "does nothing with SPDK, whose requests do not pass through the kernel"
_NO_FLUSH = "cannot be set with SPDK, whose fio plugin sends no flush"

# fio options that must be unset or 0, and why.
_UNUSABLE_OPTIONS = {
    **dict.fromkeys(("buffered", "sync", "ioscheduler", "cgroup", "write_hint"), _NO_KERNEL),
    **dict.fromkeys(("fsync", "fdatasync", "end_fsync", "fsync_on_close"), _NO_FLUSH),
    **dict.fromkeys(("sync_file_range", "write_barrier"), _NO_FLUSH),
    **dict.fromkeys(("iomem", "mem"), "cannot be set with SPDK, which allocates the buffers"),
}


class Function(NamedTuple):
    """A controller: the physical function of a drive, or one of its virtual ones."""

    drive: int
    number: int

    def __str__(self) -> str:
        return f"drive {self.drive}" + (f"'s function {self.number}" if self.number else "")


def uses_spdk(tenant: Tenant) -> bool:
    """Return whether the tenant has SPDK's fio engine, or a command that names its programs."""
    return tenant.has_spdk_engine or "spdk" in named_addons([tenant.command or ""])


def _named_disks(tenant: Tenant) -> list[tuple[int, int]]:
    found = map(_NAMESPACE.fullmatch, split_names(tenant.fio.get("filename", "")))
    return [(int(name[1]), int(name[2])) for name in found if name]


def _opened(scenario: "Scenario", tenant: Tenant) -> list[tuple[int, int]]:
    """Return the drive and the namespace ID of each file of each of the tenant's threads."""
    if tenant.fio.get("ioengine") in FILELESS_ENGINES:
        return []
    if named := _named_disks(tenant):
        existing = {(drive, nsid) for drive, nsid, _ in scenario.each_disk()}
        return [disk for disk in named if disk in existing] * tenant.count
    return [tenant.disk(thread) for thread in range(tenant.count)]


def functions_of(scenario: "Scenario", tenant: Tenant) -> Counter[Function]:
    """Return the controllers that a tenant uses, each with the queues that it needs under SPDK."""
    return Counter(
        Function(drive, scenario.namespace(drive, nsid).function)
        for drive, nsid in _opened(scenario, tenant)
    )


def spdk_tenants(scenario: "Scenario") -> dict[str, Tenant]:
    """Return the tenants that use SPDK and have threads."""
    if "spdk" not in scenario.guest.packages:
        return {}
    return {name: t for name, t in scenario.tenants.items() if t.count and uses_spdk(t)}


def spdk_disks(scenario: "Scenario") -> list[tuple[int, int]]:
    """Return the drive and the ID of each namespace that an SPDK tenant uses."""
    return sorted({d for t in spdk_tenants(scenario).values() for d in _opened(scenario, t)})


def spdk_functions(scenario: "Scenario") -> dict[Function, str]:
    """Return each controller that is SPDK's, with the first tenant that makes it so."""
    tenants = reversed(spdk_tenants(scenario).items())
    return {function: name for name, t in tenants for function in functions_of(scenario, t)}


def has_kernel_tenants(scenario: "Scenario") -> bool:
    return any(tenant.count and not uses_spdk(tenant) for tenant in scenario.tenants.values())


def huge_memory(scenario: "Scenario") -> int:
    """Return the bytes of huge pages to give SPDK.

    That is at least a quarter of the memory, since the keys do not show every tenant's buffers.
    """
    needed = 0
    for tenant in spdk_tenants(scenario).values():
        depth = tenant.fio.get("iodepth")
        requests = tenant.count * (depth if isinstance(depth, int) else 1)
        needed += PROCESS_MEMORY + QUEUE_MEMORY * len(_opened(scenario, tenant))
        needed += requests * ((tenant.request_size or 0) + REQUEST_MEMORY)
    return max(needed, scenario.machine.memory // 4)


def _is_set(tenant: Tenant, option: str) -> bool:
    return str(tenant.fio.get(option, 0)) not in ("0", "False")


def _engine_problems(scenario: "Scenario", tenant: Tenant) -> Problems:
    """Yield what SPDK's fio plugin cannot do, by the key within the tenant."""
    for option, problem in _UNUSABLE_OPTIONS.items():
        if _is_set(tenant, option):
            yield f"fio.{option}", problem
    if not (_is_set(tenant, "direct") or tenant.is_job or "buffered" in tenant.fio):
        yield "fio.direct", "must be 1 with SPDK, which has no page cache"
    if "thread" in tenant.fio and not _is_set(tenant, "thread"):
        yield "fio.thread", "must be 1 with SPDK, whose jobs share one process"
    if tenant.fio.get("io_submit_mode") == "offload":
        yield "fio.io_submit_mode", "must be inline with SPDK, where a queue has one thread"
    existing = {f"/dev/nvme{drive}n{nsid}" for drive, nsid, _ in scenario.each_disk()}
    for name in split_names(tenant.fio.get("filename", "")):
        if name not in existing:
            yield "fio.filename", f"must name namespaces, as in /dev/nvme0n1; got {name!r}"
    for drive, nsid in set(_opened(scenario, tenant)):
        namespace = scenario.namespace(drive, nsid)
        if namespace.zoned:
            yield "fio.ioengine", f"SPDK's fio plugin cannot use namespace {nsid}, which is zoned"
        if namespace.metadata_size:
            yield "fio.ioengine", f"{SPDK_ENGINE} cannot use namespace {nsid}, which has metadata"
        if (tenant.request_size or 0) % namespace.block_size:
            yield "fio.bs", f"must be a multiple of namespace {nsid}'s block_size"


def _tenant_problems(scenario: "Scenario", name: str, tenant: Tenant) -> Problems:
    for key in "io", "memory", "ionice_changes":
        if getattr(tenant, key):
            yield f"tenants.{name}.{key}", _NO_KERNEL
    for key, problem in _engine_problems(scenario, tenant) if tenant.has_spdk_engine else ():
        yield f"tenants.{name}.{key}", problem


def _function_problems(scenario: "Scenario", function: Function, owner: str) -> Problems:
    """Yield what cannot be on a controller, once the tenant `owner` has made it SPDK's."""
    drive, taken = function.drive, f"tenant {owner} gives {function} to SPDK"
    device_key = scenario.drive_key(drive)
    if scenario.drive(drive).paths > 1:
        yield f"{device_key}.paths", f"must be 1, since {taken}"
    for number, namespace in enumerate(scenario.namespaces):
        if not namespace.is_on(drive):
            continue
        if namespace.filesystem and namespace.function == function.number:
            yield f"namespaces.{number}.filesystem", f"needs the kernel's driver, but {taken}"
        if namespace.function and not function.number:
            yield f"namespaces.{number}.function", f"needs the kernel's driver, but {taken}"
    for number, fault in enumerate(scenario.faults):
        if fault.drive == drive and isinstance(fault, FatalStatus | LostCompletion | Unplug):
            yield f"faults.{number}.kind", f"{taken}, which would poll for ever after {fault.kind}"


def _sharing_problems(scenario: "Scenario", owners: dict[Function, str]) -> Problems:
    """Yield each way in which the tenants cannot share SPDK's controllers."""
    queues = Counter[Function]()
    for name, tenant in scenario.tenants.items():
        for function, count in functions_of(scenario, tenant).items():
            if not (owner := owners.get(function)):
                continue
            if not uses_spdk(tenant):
                yield (
                    f"tenants.{name}",
                    f"uses {function} through the kernel, but tenant {owner} gives it to SPDK; "
                    "a drive is either SPDK's or the kernel's, so set device.count and give each "
                    "tenant its own `drives`",
                )
            queues[function] += count
            if queues[function] > 1 and (tenant.command or scenario.tenants[owner].command):
                yield (
                    f"tenants.{name}",
                    f"would be a second SPDK process on {function}; only fio's threads can share "
                    "a controller, so give each command's thread a drive of its own",
                )
            controller = scenario.controllers(function.drive)[function.number]
            for key in "submission_queues", "completion_queues":
                if queues[function] > (most := getattr(controller, key)):
                    yield (
                        f"{scenario.drive_key(function.drive)}.{key}",
                        f"{function} has {most}, but SPDK needs one for each thread and "
                        f"namespace, which makes {queues[function]} with tenant {name}",
                    )


def _io_keys(scenario: "Scenario") -> Iterator[str]:
    if scenario.io.scheduler not in (None, "none"):
        yield "io.scheduler"
    if scenario.io.cost:
        yield "io.cost"


def spdk_problems(scenario: "Scenario") -> Problems:
    """Yield each key that cannot be used along with SPDK, or that would do nothing under it."""
    if not (tenants := spdk_tenants(scenario)):
        return
    for name, tenant in tenants.items():
        yield from _tenant_problems(scenario, name, tenant)
    owners = spdk_functions(scenario)
    for function, owner in owners.items():
        yield from _function_problems(scenario, function, owner)
    yield from _sharing_problems(scenario, owners)
    for key in () if has_kernel_tenants(scenario) else _io_keys(scenario):
        yield key, _NO_KERNEL
    if (needed := huge_memory(scenario)) > scenario.machine.memory * 3 // 4:
        yield (
            "machine.memory",
            f"must be at least a third more than SPDK's huge pages, {SIZE.format(needed)}",
        )
