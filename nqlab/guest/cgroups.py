# SPDX-License-Identifier: GPL-2.0-or-later
"""A scenario's io keys, as the guest's writes to sysfs and to its cgroups."""

from collections.abc import Iterator, Mapping

from nqlab.base.units import US
from nqlab.guest.cost_model import cost_model
from nqlab.scenario import Scenario
from nqlab.scenario.cgroup import Cost, TenantIo

CGROUPS = "/sys/fs/cgroup"

# A file, and what is written to it. In the loop over namespaces, $dev is MAJOR:MINOR.
Write = tuple[str, object]


def _cgroup(scenario: Scenario, tenant: str, thread: int) -> str:
    """The conductor knows a command's cgroup by the tenant's name."""
    io = scenario.tenants[tenant].io
    return f"{tenant}.{thread}" if io and io.cgroup == "thread" else tenant


def fio_options(scenario: Scenario, tenant: str, thread: int) -> dict[str, str | int]:
    if not scenario.tenants[tenant].io:
        return {}
    # The threads of a process cannot be in different cgroups for I/O.
    return {"thread": 0, "cgroup": _cgroup(scenario, tenant, thread), "cgroup_nodelete": 1}


def _for_device(pairs: Mapping[str, object]) -> str:
    return " ".join(["$dev", *(f"{k}={value}" for k, value in pairs.items() if value is not None)])


def _cost(scenario: Scenario, cost: Cost) -> Iterator[Write]:
    model = {key: getattr(cost, key) or rate for key, rate in cost_model(scenario.device).items()}
    yield "io.cost.model", _for_device({"ctrl": "user", "model": "linear", **model})
    qos = {"enable": 1, "ctrl": "user", "min": cost.min, "max": cost.max}
    if either := cost.rlat or cost.wlat:
        # The longer target sets the period of control, even if its percentile is off.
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


def _writes(scenario: Scenario, cgroups: Mapping[str, TenantIo]) -> Iterator[Write]:
    io = scenario.io
    if io.scheduler:
        yield "$disk/queue/scheduler", io.scheduler
    yield from ((f"$disk/queue/iosched/{name}", value) for name, value in io.tunables.items())
    for file, text in _cost(scenario, io.cost) if io.cost else ():
        yield f"{CGROUPS}/{file}", text
    for cgroup, own in cgroups.items():
        yield from ((f"{CGROUPS}/{cgroup}/{file}", text) for file, text in _knobs(own))


def cgroup_setup(scenario: Scenario) -> Iterator[str]:
    """Lines of a shell script. Names and values have been checked, and need no quoting."""
    cgroups = {
        _cgroup(scenario, name, thread): tenant.io
        for name, tenant in scenario.tenants.items()
        if tenant.io
        for thread in range(tenant.count)
    }
    if cgroups:
        yield f"echo +io >{CGROUPS}/cgroup.subtree_control"
        yield f"mkdir -p {' '.join(f'{CGROUPS}/{cgroup}' for cgroup in cgroups)}"
    if writes := list(_writes(scenario, cgroups)):
        # The shell's own message would name neither the file nor the text.
        yield 'put() { echo "$2" >"$1" || { echo "the kernel refuses $2 for $1"; exit 1; }; }'
        yield 'for disk in /sys/block/nvme*n*; do read -r dev <"$disk/dev"'
        yield from (f'put {file} "{text}"' for file, text in writes)
        yield "done"
