# SPDX-License-Identifier: GPL-2.0-or-later
"""Translation of a scenario's io and memory keys into writes to sysfs and cgroup files."""

from collections.abc import Iterator, Mapping, Sequence

from nqlab.base.units import US
from nqlab.guest.cost_model import cost_model
from nqlab.guest.job import JOB_FOLDER
from nqlab.scenario import Device, Scenario, Tenant
from nqlab.scenario.cgroup import Cost, TenantIo
from nqlab.scenario.memory import controls_memory
from nqlab.scenario.tenant import PRIORITY_CLASSES

CGROUPS = "/sys/fs/cgroup"

# While this exists, `conduct` reports the memory controller's files.
MEMORY_WANTED = JOB_FOLDER / "memory"

# A file, and what is written to it. In the loop over namespaces, $dev is MAJOR:MINOR.
Write = tuple[str, object]


def _cgroup(scenario: Scenario, tenant: str, thread: int) -> str:
    """Return the name of a thread's cgroup.

    The guest's `conduct` program expects a command's cgroup to be named after its tenant.
    """
    io = scenario.tenants[tenant].io
    return f"{tenant}.{thread}" if io and io.cgroup == "thread" else tenant


def fio_options(scenario: Scenario, tenant: str, thread: int) -> dict[str, str | int]:
    """Return the fio options that put a thread in its cgroup, if its tenant has io keys."""
    if not scenario.tenants[tenant].io:
        return {}
    # Fork with thread=0, because the threads of one process cannot be in different I/O cgroups.
    return {"thread": 0, "cgroup": _cgroup(scenario, tenant, thread), "cgroup_nodelete": 1}


def describe_tenant(name: str, tenant: Tenant) -> str:
    """Return the shell line that gives the guest's `as-tenant` a tenant's class and vCPUs."""
    mask = sum(1 << cpu for cpu in set(tenant.cpus))
    return f"echo {PRIORITY_CLASSES[tenant.ionice]} {mask:x} >{JOB_FOLDER / name}.tenant"


def _for_device(pairs: Mapping[str, object]) -> str:
    return " ".join(["$dev", *(f"{k}={value}" for k, value in pairs.items() if value is not None)])


def _cost(device: Device, cost: Cost) -> Iterator[Write]:
    model = {key: getattr(cost, key) or rate for key, rate in cost_model(device).items()}
    yield "io.cost.model", _for_device({"ctrl": "user", "model": "linear", **model})
    qos = {"enable": 1, "ctrl": "user", "min": cost.min, "max": cost.max}
    if either := cost.rlat or cost.wlat:
        # io.cost takes its control period from the longer latency target, even if that target's
        # percentile is 0. So give an unset target the value of the other one.
        qos |= {"rlat": (cost.rlat or either) // US, "rpct": cost.rpct if cost.rlat else 0}
        qos |= {"wlat": (cost.wlat or either) // US, "wpct": cost.wpct if cost.wlat else 0}
    yield "io.cost.qos", _for_device(qos)


def _knobs(io: TenantIo) -> Iterator[Write]:
    if io.max:
        yield "io.max", _for_device(dict(io.max))
    if io.latency:
        yield "io.latency", _for_device({"target": io.latency // US})
    if io.weight:
        yield "io.weight", io.weight
    if io.bfq:
        yield "io.bfq.weight", io.bfq.weight
    if io.prio_class:
        yield "io.prio.class", io.prio_class


def _writes(scenario: Scenario, device: Device, cgroups: Mapping[str, TenantIo]) -> Iterator[Write]:
    io = scenario.io
    if io.scheduler:
        yield "$disk/queue/scheduler", io.scheduler
    yield from ((f"$disk/queue/iosched/{name}", value) for name, value in io.tunables.items())
    for file, text in _cost(device, io.cost) if io.cost else ():
        yield f"{CGROUPS}/{file}", text
    for cgroup, tenant_io in cgroups.items():
        yield from ((f"{CGROUPS}/{cgroup}/{file}", text) for file, text in _knobs(tenant_io))


def _loop(disks: str, writes: Sequence[Write], numbered: bool = True) -> Iterator[str]:
    yield f"for disk in {disks}; do" + (' read -r dev <"$disk/dev"' if numbered else "")
    yield from (f'put {file} "{text}"' for file, text in writes)
    yield "done"


def _loops(scenario: Scenario, cgroups: Mapping[str, TenantIo]) -> Iterator[str]:
    """Yield the loops that make the writes for each namespace."""
    drives = scenario.each_drive()
    if not scenario.drives and scenario.device.paths == 1:
        if writes := list(_writes(scenario, drives[0], cgroups)):
            yield from _loop("/sys/block/nvme*n*", writes)
        return
    has_multipath = any(device.paths > 1 for device in drives)
    for drive, device in enumerate(drives):
        writes = list(_writes(scenario, device, cgroups))
        # Under native multipath the queues are the hidden paths', and have no device numbers.
        has_head = has_multipath and (device.fdp or len(scenario.controllers(drive)) > 1)
        if has_head and (of_paths := [write for write in writes if write[0].startswith("$disk")]):
            yield from _loop(f"/sys/block/nvme{drive}c*n*", of_paths, numbered=False)
            writes = writes[len(of_paths) :]
        if writes:
            nsids = range(1, len(list(scenario.each_namespace(drive))) + 1)
            nodes = " ".join(f"/dev/nvme{drive}n{nsid}" for nsid in nsids)
            yield from _loop(f"$(stat -L -c /sys/dev/block/%Hr:%Lr {nodes})", writes)


def _memory_lines(scenario: Scenario) -> Iterator[str]:
    if not controls_memory(scenario):
        return
    yield f"put {CGROUPS}/cgroup.subtree_control +memory; : >{MEMORY_WANTED}"
    tables = {CGROUPS: dict(scenario.memory)} | {
        f"{CGROUPS}/{_cgroup(scenario, name, thread)}": dict(tenant.memory)
        for name, tenant in scenario.tenants.items()
        if tenant.memory
        for thread in range(tenant.count)
    }
    for cgroup, knobs in tables.items():
        yield from (f"put {cgroup}/memory.{knob} {v}" for knob, v in knobs.items() if v)


def cgroup_setup(scenario: Scenario) -> Iterator[str]:
    """Yield the shell lines that create the cgroups and set the scheduler and the controls.

    They also describe the command tenants to `as-tenant`, which guest.setup may call.
    Names and values have already been validated, so they need no shell escaping.
    """
    if scenario.guest.setup:
        tenants = scenario.tenants.items()
        yield from (describe_tenant(name, tenant) for name, tenant in tenants if tenant.command)
    cgroups = {
        _cgroup(scenario, name, thread): tenant.io
        for name, tenant in scenario.tenants.items()
        if tenant.io
        for thread in range(tenant.count)
    }
    if cgroups:
        yield f"echo +io >{CGROUPS}/cgroup.subtree_control"
        yield f"mkdir -p {' '.join(f'{CGROUPS}/{cgroup}' for cgroup in cgroups)}"
    if writes := [*_loops(scenario, cgroups), *_memory_lines(scenario)]:
        # The shell's own message would name neither the file nor the text.
        yield 'put() { echo "$2" >"$1" || { echo "the kernel refuses $2 for $1"; exit 1; }; }'
        yield from writes
