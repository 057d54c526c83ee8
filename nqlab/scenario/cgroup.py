# SPDX-License-Identifier: GPL-2.0-or-later
"""Linux's I/O controls: the [io] table and each tenant's io table.

Keys are named after the kernel's files.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, create_model, model_validator

from nqlab.base.units import BANDWIDTH, KIB, MB, SECOND, TIME, US, Quantity
from nqlab.scenario.memory import check_memory, controls_memory
from nqlab.scenario.table import KeyProblem, Table, suggest

if TYPE_CHECKING:
    from nqlab.scenario.model import Scenario
    from nqlab.scenario.tenant import Tenant

Scheduler = Literal["none", "mq-deadline", "bfq", "kyber"]
Rate = Annotated[int, Quantity(BANDWIDTH, 4 * KIB, 10**7 * MB)]
Iops = Annotated[int, Field(ge=2, le=10**9)]
Target = Annotated[int, Quantity(TIME, US, 60 * SECOND, US)]
Percent = Annotated[int, Field(ge=1, le=10_000)]

# The files in queue/iosched/.
TUNABLES: dict[Scheduler, tuple[str, ...]] = {
    "mq-deadline": (
        *("async_depth", "fifo_batch", "front_merges", "prio_aging_expire", "read_expire"),
        *("write_expire", "writes_starved"),
    ),
    "bfq": (
        *("back_seek_max", "back_seek_penalty", "fifo_expire_async", "fifo_expire_sync"),
        *("low_latency", "max_budget", "slice_idle", "slice_idle_us", "strict_guarantees"),
        "timeout_sync",
    ),
    "kyber": ("read_lat_nsec", "write_lat_nsec"),
}

# Under any other stack, a namespace with a scheduler would bypass the stack.
STOCK_STACKS = "vanilla", "split-rw"


class Limits(Table):
    rbps: Rate | None = None
    """Maximum read bandwidth."""
    wbps: Rate | None = None
    """Maximum write bandwidth."""
    riops: Iops | None = None
    """Maximum reads per second."""
    wiops: Iops | None = None
    """Maximum writes per second."""

    @model_validator(mode="after")
    def _check_not_empty(self) -> Self:
        if not any(value for _, value in self):
            raise ValueError("must set rbps, wbps, riops or wiops")
        return self


class Bfq(Table):
    weight: int = Field(ge=1, le=1000)
    """The tenant's BFQ weight. A tenant without one has 100."""


PrioClass = Literal["promote-to-rt", "restrict-to-be", "idle"]

# Built with create_model because its only key, "class", is a Python keyword.
Prio = create_model(  # type: ignore[call-overload]
    "Prio",
    __base__=Table,
    __module__=__name__,
    **{"class": (PrioClass, Field(description="How the class of the requests is changed."))},
)


class TenantIo(Table):
    cgroup: Literal["tenant", "thread"] = "tenant"
    """Whether the tenant has one cgroup, or each of its threads has its own, `NAME.N`, with these
    settings.
    """
    max: Limits | None = None
    """Bandwidth and IOPS limits, which apply to each namespace separately."""
    latency: Target | None = None
    """Latency target. While it is missed, tenants with a higher target or none have their queue
    depth halved, at most twice a second.
    """
    weight: int | None = Field(None, ge=1, le=10_000)
    """The tenant's share of the drive's time. Setting it enables `io.cost`. A tenant without one
    has 100.
    """
    bfq: Bfq | None = None
    """The tenant's share of the sectors under BFQ. Setting it selects BFQ."""
    prio: Prio | None = None
    """Overrides the I/O priority class of the tenant's requests. Under `vanilla` and `split-rw`
    this selects `mq-deadline`; other stacks route by the class themselves.
    """

    @property
    def prio_class(self) -> str | None:
        return getattr(self.prio, "class", None)


class Cost(Table):
    """The cost model and QoS parameters of io.cost. Unset rates are derived from the device."""

    rbps: Rate | None = None
    """The model's read bandwidth."""
    rseqiops: Iops | None = None
    """The model's sequential 4 KiB reads per second."""
    rrandiops: Iops | None = None
    """The model's random 4 KiB reads per second."""
    wbps: Rate | None = None
    """The model's write bandwidth."""
    wseqiops: Iops | None = None
    """The model's sequential 4 KiB writes per second."""
    wrandiops: Iops | None = None
    """The model's random 4 KiB writes per second."""

    min: Percent = 100
    """Minimum issue rate, in percent of the model's rates."""
    max: Percent = 100
    """Maximum issue rate, in percent of the model's rates."""
    rlat: Target | None = None
    """Read latency target. While the drive misses it, the issue rate falls, down to `min`."""
    rpct: int = Field(95, ge=1, le=99)
    """The percentile that must meet `rlat`."""
    wlat: Target | None = None
    """Write latency target, with the same effect as `rlat`."""
    wpct: int = Field(95, ge=1, le=99)
    """The percentile that must meet `wlat`."""

    @model_validator(mode="after")
    def _check_qos(self) -> Self:
        if self.min > self.max:
            raise KeyProblem("min", f"must be at most max, which is {self.max}")
        for target, percentile in ("rlat", "rpct"), ("wlat", "wpct"):
            if getattr(self, target) and self.min == self.max:
                raise KeyProblem(target, f"can change nothing unless min is below max ({self.max})")
            if not getattr(self, target) and getattr(self, percentile) != 95:
                raise KeyProblem(percentile, f"needs {target}")
        return self


class Io(Table):
    """[Linux's own I/O controls](cgroups.md), for every namespace."""

    scheduler: Scheduler | None = None
    """The I/O scheduler. Defaults to the one that the tenants' keys need, or else to Linux's
    choice: `none`, or `mq-deadline` if there is only one queue, as with one vCPU.
    """
    tunables: dict[str, Annotated[int, Field(ge=0, lt=2**31)]] = {}
    """The scheduler's files in `queue/iosched/`, as in `{ slice_idle = 0 }`."""
    cost: Cost | None = None
    """Enables io.cost, even if the table is empty. Unset rates are derived from the device."""


def _required_schedulers(scenario: "Scenario") -> Iterator[tuple[str, Scheduler]]:
    """Yield (key, scheduler) for each key that works under only one scheduler.

    Raise KeyProblem for a priority class that the d2fq stack would ignore.
    """
    for name, tenant in scenario.tenants.items():
        if tenant.io and tenant.io.bfq:
            yield f"tenants.{name}.io.bfq.weight", "bfq"
        if tenant.io and tenant.io.prio:
            key = f"tenants.{name}.io.prio.class"
            if scenario.stack == "d2fq":
                raise KeyProblem(key, "does nothing under d2fq, which weighs tenants by fio.prio")
            if scenario.stack in STOCK_STACKS:
                yield key, "mq-deadline"


def _resolve_scheduler(scenario: "Scenario") -> None:
    """Select the I/O scheduler that the tenants need, and check its tunables.

    Only stock Linux's stacks can have one: the others choose a request's queue themselves.
    """
    io, source = scenario.io, "io.scheduler"
    for key, needed in _required_schedulers(scenario):
        if io.scheduler is None:
            io.scheduler, source = needed, key
        if io.scheduler != needed:
            raise KeyProblem(key, f"acts only under {needed}, but {source} chooses {io.scheduler}")
    scheduler = io.scheduler or "none"
    if scheduler != "none" and scenario.stack not in STOCK_STACKS:
        raise KeyProblem(
            source,
            f"{io.scheduler} would bypass the stack {scenario.stack}; "
            f"set stack to {' or '.join(STOCK_STACKS)}",
        )
    for name in io.tunables:
        if name not in (known := TUNABLES.get(scheduler, ())):
            advice = suggest(name, known) if known else "set io.scheduler"
            raise KeyProblem(f"io.tunables.{name}", f"{scheduler} has no such file; {advice}")


def _disks(tenant: "Tenant") -> set[tuple[int, int]]:
    """Return the (drive, namespace ID) pairs that the tenant uses."""
    return set(tenant.disks)


def _resolve_tenant(scenario: "Scenario", name: str, tenant: "Tenant") -> None:
    """Give the tenant a cgroup, and reject settings that conflict or would have no effect."""
    key = f"tenants.{name}"
    io = tenant.io = tenant.io or TenantIo()
    for option in tenant.fio:
        if option.startswith("cgroup"):
            raise KeyProblem(
                f"{key}.fio.{option}", "cannot be set along with io keys or memory keys"
            )
    if io.cgroup == "thread" and tenant.command:
        raise KeyProblem(f"{key}.io.cgroup", 'must be "tenant" for a command')

    others = [other for other in scenario.tenants.values() if other is not tenant]
    siblings = io.cgroup == "thread" and tenant.count > 1  # its threads' cgroups compete
    if others and not siblings and not any(_disks(tenant) & _disks(other) for other in others):
        for knob in "latency", "weight", "bfq", "prio":
            # Linux's controls act within one namespace. The other stacks route by priority class
            # across all of a drive's namespaces, so prio still has an effect under them.
            if getattr(io, knob) and (knob != "prio" or scenario.stack in STOCK_STACKS):
                raise KeyProblem(
                    f"{key}.io.{knob}",
                    f"acts only among the tenants of one namespace, and {name} shares none",
                )


def _keys_that_need_queues(scenario: "Scenario") -> Iterator[str]:
    """Yield the keys that act on a block device's request queue, by the device's number."""
    for name, tenant in scenario.tenants.items():
        for knob in "latency", "weight":
            if getattr(tenant.io, knob, None):
                yield f"tenants.{name}.io.{knob}"
    if scenario.io.cost:
        yield "io.cost"


def resolve_io(scenario: "Scenario") -> None:
    """Enable the scheduler and controllers that the io keys need; reject keys with no effect."""
    _resolve_scheduler(scenario)
    if any(tenant.io and tenant.io.weight for tenant in scenario.tenants.values()):
        scenario.io.cost = scenario.io.cost or Cost()
    check_memory(scenario)
    # If one tenant is in a cgroup, all are: the kernel does not throttle the root cgroup.
    has_io = any(tenant.io for tenant in scenario.tenants.values())
    if scenario.io.cost or has_io or controls_memory(scenario):
        for name, tenant in scenario.tenants.items():
            _resolve_tenant(scenario, name, tenant)
    if any(device.paths > 1 for device in scenario.each_drive()):
        for key in _keys_that_need_queues(scenario):
            raise KeyProblem(key, "cannot be used with device.paths: Linux hides the paths' queues")
