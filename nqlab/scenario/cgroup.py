# SPDX-License-Identifier: GPL-2.0-or-later
"""Linux's own I/O controls: the [io] table, and each tenant's. Keys are the kernel's file names."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal, Self

from pydantic import Field, create_model, model_validator

from nqlab.base.units import BANDWIDTH, KIB, MB, SECOND, TIME, US, Quantity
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
    """The most that it reads."""
    wbps: Rate | None = None
    """The most that it writes."""
    riops: Iops | None = None
    """The most reads a second."""
    wiops: Iops | None = None
    """The most writes a second."""

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not any(value for _, value in self):
            raise ValueError("must set rbps, wbps, riops or wiops")
        return self


class Bfq(Table):
    weight: int = Field(ge=1, le=1000)
    """A tenant without one has 100."""


PrioClass = Literal["promote-to-rt", "restrict-to-be", "idle"]

# Its one key is a word of Python's.
Prio = create_model(  # type: ignore[call-overload]
    "Prio",
    __base__=Table,
    __module__=__name__,
    **{"class": (PrioClass, Field(description="What becomes of their class."))},
)


class TenantIo(Table):
    cgroup: Literal["tenant", "thread"] = "tenant"
    """Whether the tenant is one cgroup, or each of its threads is one, `NAME.N`, with these
    settings.
    """
    max: Limits | None = None
    """Ceilings, on each namespace apart."""
    latency: Target | None = None
    """While it is missed, tenants with a higher target or none have their depth halved, at most
    twice a second.
    """
    weight: int | None = Field(None, ge=1, le=10_000)
    """Its share of the drive's time under `io.cost`, which this turns on. A tenant without one
    has 100.
    """
    bfq: Bfq | None = None
    """Its share of the sectors under BFQ, which this selects."""
    prio: Prio | None = None
    """Overrides the class of its requests. Under `vanilla` and `split-rw` this selects
    `mq-deadline`; other stacks route by the class themselves.
    """

    @property
    def prio_class(self) -> str | None:
        return getattr(self.prio, "class", None)


class Cost(Table):
    """What the model leaves out is derived from the device."""

    rbps: Rate | None = None
    """The model's read bandwidth."""
    rseqiops: Iops | None = None
    """Its sequential 4 KiB reads a second."""
    rrandiops: Iops | None = None
    """Its random ones."""
    wbps: Rate | None = None
    """The model's write bandwidth."""
    wseqiops: Iops | None = None
    """Its sequential 4 KiB writes a second."""
    wrandiops: Iops | None = None
    """Its random ones."""

    min: Percent = 100
    """The least that may be issued, in percent of the model."""
    max: Percent = 100
    """The most that may be."""
    rlat: Target | None = None
    """Less is issued, down to `min`, while the drive's reads miss this."""
    rpct: int = Field(95, ge=1, le=99)
    """The percentile that must meet `rlat`."""
    wlat: Target | None = None
    """The same for writes."""
    wpct: int = Field(95, ge=1, le=99)
    """The percentile that must meet `wlat`."""

    @model_validator(mode="after")
    def _can_act(self) -> Self:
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
    """By default what the tenants' keys need, or else Linux's choice: `none`, but `mq-deadline`
    where it has one queue, as with one vCPU.
    """
    tunables: dict[str, Annotated[int, Field(ge=0, lt=2**31)]] = {}
    """The scheduler's files in `queue/iosched/`, as in `{ slice_idle = 0 }`."""
    cost: Cost | None = None
    """Turns io.cost on, even if empty. Rates that it leaves out are derived from the device."""


def _needs(scenario: "Scenario") -> Iterator[tuple[str, Scheduler]]:
    """Each key that acts only under one scheduler, and that scheduler."""
    for name, tenant in scenario.tenants.items():
        if tenant.io and tenant.io.bfq:
            yield f"tenants.{name}.io.bfq.weight", "bfq"
        if tenant.io and tenant.io.prio:
            key = f"tenants.{name}.io.prio.class"
            if scenario.stack == "d2fq":
                raise KeyProblem(key, "does nothing under d2fq, which weighs tenants by fio.prio")
            if scenario.stack in STOCK_STACKS:
                yield key, "mq-deadline"


def _settle_scheduler(scenario: "Scenario") -> None:
    io, chooser = scenario.io, "io.scheduler"
    for key, needed in _needs(scenario):
        if io.scheduler is None:
            io.scheduler, chooser = needed, key
        if io.scheduler != needed:
            raise KeyProblem(key, f"acts only under {needed}, but {chooser} chooses {io.scheduler}")
    scheduler = io.scheduler or "none"
    if scheduler != "none" and scenario.stack not in STOCK_STACKS:
        raise KeyProblem(
            chooser,
            f"{io.scheduler} would bypass the stack {scenario.stack}; "
            f"set stack to {' or '.join(STOCK_STACKS)}",
        )
    for name in io.tunables:
        if name not in (known := TUNABLES.get(scheduler, ())):
            advice = suggest(name, known) if known else "set io.scheduler"
            raise KeyProblem(f"io.tunables.{name}", f"{scheduler} has no such file; {advice}")


def _disks(tenant: "Tenant") -> set[tuple[int, int]]:
    return {(drive, nsid) for drive in tenant.drives for nsid in tenant.namespaces}


def _settle_tenant(scenario: "Scenario", name: str, tenant: "Tenant") -> None:
    key = f"tenants.{name}"
    io = tenant.io = tenant.io or TenantIo()
    for option in tenant.fio:
        if option.startswith("cgroup"):
            raise KeyProblem(f"{key}.fio.{option}", "cannot be set along with io keys")
    if io.cgroup == "thread" and tenant.command:
        raise KeyProblem(f"{key}.io.cgroup", 'must be "tenant" for a command')

    others = [other for other in scenario.tenants.values() if other is not tenant]
    meets_own = io.cgroup == "thread" and tenant.count > 1
    if others and not meets_own and not any(_disks(tenant) & _disks(other) for other in others):
        for knob in "latency", "weight", "bfq", "prio":
            # A stack, unlike these, sees all the namespaces of a drive.
            if getattr(io, knob) and (knob != "prio" or scenario.stack in STOCK_STACKS):
                raise KeyProblem(
                    f"{key}.io.{knob}",
                    f"acts only among the tenants of one namespace, and {name} shares none",
                )


def resolve_io(scenario: "Scenario") -> None:
    """Turn on what the keys need in order to act, and refuse those that still would not."""
    _settle_scheduler(scenario)
    if any(tenant.io and tenant.io.weight for tenant in scenario.tenants.values()):
        scenario.io.cost = scenario.io.cost or Cost()
    # If one tenant is in a cgroup, all are: the kernel holds back nothing in the root.
    if scenario.io.cost or any(tenant.io for tenant in scenario.tenants.values()):
        for name, tenant in scenario.tenants.items():
            _settle_tenant(scenario, name, tenant)
