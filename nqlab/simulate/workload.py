# SPDX-License-Identifier: GPL-2.0-or-later
"""What the threads of a fio tenant do, in the simulator's terms."""

import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from nqlab.base.units import GIB, SIZE
from nqlab.guest.threads import Thread
from nqlab.guest.zones import zone_options
from nqlab.scenario import Namespace, Scenario
from nqlab.scenario.fio_syntax import parse_cpus, split_names
from nqlab.scenario.machine import Machine
from nqlab.scenario.tenant import PASSTHROUGH_ENGINE
from nqlab.simulate import placement, zones
from nqlab.simulate.costs import (
    POLLING,
    UNPLUG,
    ZONE_LOOK,
    Costs,
    costs_of,
    on_full_kernel,
    stalls_of,
)
from nqlab.simulate.limits import needs_guest
from nqlab.simulate.options import LARGEST, Options

READ, WRITE, TRIM, SYNC, WAIT = range(5)
DIRECTIONS = "read", "write", "trim"

SYNC_ENGINES = "psync", "sync", "pvsync", "pvsync2"
ENGINES = "libaio", "io_uring", PASSTHROUGH_ENGINE, *SYNC_ENGINES
# What a thread waits for under each engine that does not wait for everything.
BLOCKING = {"libaio": (TRIM, SYNC), "io_uring": (), PASSTHROUGH_ENGINE: ()}
IO_URING_FLAGS = "hipri", "sqthread_poll", "fixedbufs", "registerfiles"

SEQUENTIAL = {"read": READ, "write": WRITE, "trim": TRIM, "rw": READ, "readwrite": READ}
RANDOM = {"randread": READ, "randwrite": WRITE, "randtrim": TRIM, "randrw": READ}
MIXES = "rw", "readwrite", "randrw"

MAX_DEPTH = 65536
MAX_BLOCK_SIZE = 2 * GIB
MAX_RATE = 2**50

Fields = dict[str, int]
"""The fields of a line of the plan; see qemu/overlay/contrib/ssd-host/plan.c."""


class Range(NamedTuple):
    """The part of a namespace that a thread uses."""

    drive: int
    nsid: int
    offset: int
    bytes: int


@dataclass(frozen=True)
class Use:
    """How a thread uses the placement handles or the zones of one of its ranges."""

    handles: list[int]
    max_open: int = 0
    reset_above: int = 0


@dataclass(frozen=True)
class Work:
    """One thread's work."""

    thread: Thread
    fields: Fields
    ranges: list[Range]
    uses: dict[Range, Use] = field(default_factory=dict)


@dataclass(frozen=True)
class Workload:
    """One tenant's work."""

    fields: Fields
    threads: list[Work]
    cpus: list[int]
    """The vCPUs that fio's options confine the threads to. Empty if they do not."""
    polls: bool
    has_poller: bool
    poller_cpu: int | None
    stalls: bool
    """Whether an iolog's times are kept to."""
    stall_ns: Costs
    """What the host's costs add to each step of a request."""


def _engine(
    options: Options, largest: int, machine: Machine
) -> tuple[Fields, frozenset[str], Costs]:
    """Return the fields that follow from the I/O engine, its flags that are set, and its stalls.

    `largest` is the size of the tenant's largest request.
    """
    engine = options.choice("ioengine", ENGINES)
    passes_through = engine == PASSTHROUGH_ENGINE
    if passes_through:
        options.choice("cmd_type", ("nvme",), "nvme")
        options.flag("direct")  # a character device has no page cache
    elif options.flag("buffered") or not options.flag("direct", True):
        culprit = "buffered" if "buffered" in options else "direct"
        raise options.refusal(culprit, "the page cache (buffered I/O)", "set direct = 1")
    known = IO_URING_FLAGS if engine.startswith("io_uring") else ()
    flags = frozenset(flag for flag in known if options.flag(flag))
    depth = options.number("iodepth", 1, 1, MAX_DEPTH)
    is_sync = engine in SYNC_ENGINES
    fields = {
        "depth": 1 if is_sync else depth,
        "blocking": sum(1 << op for op in BLOCKING.get(engine, (READ, WRITE, TRIM, SYNC))),
        "spins": bool(flags & POLLING),
        "fua": not passes_through and options.flag("sync"),
        "passes_through": passes_through,
        "nowait": engine == "io_uring",
    }
    buffers = fields["depth"] * largest
    costs = costs_of(engine, flags, buffers)
    fields |= (on_full_kernel(costs) if machine.is_full else costs)._asdict()
    return fields, flags, stalls_of(engine, flags, buffers, machine)


def _write_percent(options: Options) -> int:
    """Return the share of writes in a mix. Of rwmixread and rwmixwrite, the later one counts."""
    share = 50
    for option in options.in_order("rwmixread", "rwmixwrite"):
        given = options.number(option, most=100)
        share = given if option == "rwmixwrite" else 100 - given
    return share


def _pattern(options: Options, is_job: bool) -> Fields:
    rw = options.choice("rw", SEQUENTIAL | RANDOM)
    write_percent = _write_percent(options) * (rw in MIXES)
    sizes = options.by_direction("bs", 4096)
    if not all(0 < size <= MAX_BLOCK_SIZE for size in sizes):
        raise options.error("bs", f"must be between 1 and {SIZE.format(MAX_BLOCK_SIZE)}")
    syncs = [every for option in ("fsync", "fdatasync") if (every := options.number(option))]
    if len(syncs) > 1:
        raise options.refusal("fdatasync", "fdatasync along with fsync")
    return {
        "op": WRITE if write_percent == 100 else (SEQUENTIAL | RANDOM)[rw],
        "write_percent": write_percent % 100,
        "random": rw in RANDOM,
        "random_map": not options.flag("norandommap", not is_job),
        "sync_every": sum(syncs),
        **{f"{name}_size": size for name, size in zip(DIRECTIONS, sizes, strict=True)},
    }


def _rates(options: Options, thread: Thread, pattern: Fields) -> Fields:
    tenant = thread.tenant
    rates = options.by_direction("rate", tenant.rate or 0)
    iops = options.by_direction("rate_iops", tenant.iops or 0)
    fields = {
        f"{name}_rate": min(rate or count * pattern[f"{name}_size"], MAX_RATE)
        for name, rate, count in zip(DIRECTIONS, rates, iops, strict=True)
    }
    return fields | {
        "poisson": options.choice("rate_process", ("linear", "poisson"), "linear") == "poisson",
        "catches_up": tenant.is_job and not (tenant.rate or tenant.iops),
    }


def _disks(options: Options, scenario: Scenario) -> list[tuple[int, int]]:
    """Return the drive and the namespace ID of each device in `filename`."""
    disks, known = [], {(drive, nsid) for drive, nsid, _ in scenario.each_disk()}
    kind = "ng" if options.text("ioengine") == PASSTHROUGH_ENGINE else "nvme"
    for name in split_names(options.text("filename")):
        if not (device := re.fullmatch(rf"/dev/{kind}([0-9])n([1-9][0-9]{{0,2}})", name)):
            raise options.refusal("filename", name, f"name a namespace such as /dev/{kind}0n1")
        if (int(device[1]), int(device[2])) not in known:
            raise options.error("filename", f"the scenario has no {name}")
        disks.append((int(device[1]), int(device[2])))
    if options.number("nrfiles", len(disks) or 1) != (len(disks) or 1):
        raise options.error("nrfiles", "must be the number of devices in filename")
    return disks


def _range(
    options: Options, number: int, namespace: Namespace, files: int, sizes: list[int]
) -> tuple[int, int]:
    """Return the offset and the length for the thread `number`, whose requests have `sizes`."""
    whole, zone = namespace.size, namespace.zone_size
    offset = options.size("offset", whole, zone)
    offset += number * options.size("offset_increment", whole, zone)
    if "%" in options.text("offset") + options.text("offset_increment"):
        offset += -offset % min(sizes)
    share = options.size("size", whole, zone) // (1 if "%" in options.text("size") else files)
    length = min(share or whole, whole - offset)

    for option, values in ("bs", sizes), ("offset", [offset]):
        if any(value % namespace.block_size for value in values):
            raise options.error(option, f"must be a multiple of {namespace.block_size} bytes")
    if length < max(sizes):
        culprit = "size" if share and share < max(sizes) else "offset" if offset else "bs"
        raise options.error(culprit, f"leaves thread {number} no room for a request")
    return offset, length


def _amount(
    options: Options, ranges: list[Range], zone: int | None, loops_for_ever: bool
) -> Fields:
    """Return the limits on a thread's requests and their bytes."""
    whole = sum(part.bytes for part in ranges)
    loops = options.number("loops", 1, 1)
    limits = {
        "max_bytes": loops * (options.size("io_size", whole, zone) or whole),
        "max_ios": loops * options.number("number_ios"),
    }
    if options.flag("time_based", loops_for_ever):
        return {}
    return {name: min(limit, LARGEST) for name, limit in limits.items() if limit}


def _cpus(options: Options, option: str, scenario: Scenario) -> list[int]:
    cpus = parse_cpus(options.text(option))
    if option in options and not (cpus and max(cpus) < scenario.machine.cpus):
        raise options.error(option, f"must name vCPUs below {scenario.machine.cpus}")
    return cpus


def _check_passthrough(options: Options, scenario: Scenario, part: Range, largest: int) -> None:
    """Raise InputError unless transfers of up to `largest` bytes can be commands as they are."""
    if largest > (most := scenario.drive(part.drive).max_transfer):
        key = f"{scenario.drive_key(part.drive)}.max_transfer ({SIZE.format(most)})"
        raise options.error("bs", f"must be at most {key}, since {PASSTHROUGH_ENGINE} cannot split")


def _thread_work(
    options: Options, scenario: Scenario, thread: Thread, disks: list[tuple[int, int]], job: Fields
) -> Work:
    """Return the work of a thread with the fields `job`, which it shares with its tenant's rest."""
    used = [job["op"], WRITE] if job["write_percent"] else [job["op"]]
    sizes = [job[f"{DIRECTIONS[op]}_size"] for op in used]
    namespaces = [scenario.namespace(*disk) for disk in disks]
    only_reads, loops_for_ever = used == [READ], not scenario.awaits(thread.name)
    is_zbd = zones.uses_zones(options, namespaces, only_reads)

    ranges, uses = [], {}
    for (drive, nsid), namespace in zip(disks, namespaces, strict=True):
        offset, length = _range(options, thread.number, namespace, len(disks), sizes)
        use = Use(placement.write_handles(options, namespace.handles(scenario.drive(drive))))
        if is_zbd:
            zones.check_sizes(options, namespace, max(sizes), used == [TRIM])
            offset, length = zones.whole_zones(options, namespace, offset, length, only_reads)
            limit = zones.open_limit(options, namespace)
            use = Use(use.handles, limit, zones.reset_threshold(options, length))
        ranges.append(part := Range(drive, nsid, offset, length))
        uses[part] = use
        if thread.tenant.is_passthrough:
            _check_passthrough(options, scenario, part, 0 if used == [TRIM] else max(sizes))

    own = _amount(options, ranges, namespaces[0].zone_size, loops_for_ever)
    if is_zbd:
        own |= zones.job_fields(options, len(disks), loops_for_ever)
        own |= {"look": ZONE_LOOK, "unplug": UNPLUG}
    seed = thread.seed(scenario) ^ options.number("randseed")
    return Work(thread, job | own | {"seed": seed}, ranges, uses)


def _generated(options: Options, scenario: Scenario, threads: list[Thread]) -> list[Work]:
    """Return the work of threads that make up their own requests."""
    job = _pattern(options, threads[0].tenant.is_job)
    job |= _rates(options, threads[0], job)
    job["random_handles"] = placement.chooses_at_random(options)
    named, zoned = _disks(options, scenario), zone_options(scenario)
    work = []
    for thread in threads:
        own = options.with_defaults(zoned.get((thread.name, thread.number), {}))
        work.append(_thread_work(own, scenario, thread, named or [thread.disk], job))
    return work


def _replayed(options: Options, scenario: Scenario, threads: list[Thread]) -> list[Work]:
    """Return the work of threads that replay an iolog, which overrides `rw` and `bs`."""
    options.text("rw")
    options.text("bs")
    work = []
    for thread in threads:
        namespace, part = thread.namespace(scenario), Range(*thread.disk, 0, 0)
        if namespace.zoned:
            key = f"tenants.{thread.name}.iolog"
            raise needs_guest(scenario.origin, key, "an iolog on a zoned namespace")
        if thread.tenant.is_passthrough:
            raise options.refusal("ioengine", f"{PASSTHROUGH_ENGINE} with an iolog")
        use = Use(namespace.handles(scenario.drive(part.drive))[:1])
        work.append(Work(thread, {}, [part], {part: use}))
    return work


def workload(scenario: Scenario, name: str) -> Workload:
    """Return a tenant's work. Raise InputError for a fio option that cannot be simulated."""
    tenant, options = scenario.tenants[name], Options(scenario, name)
    if tenant.verifies:
        raise options.refusal("verify", "verifying data")
    options.text("verify")
    if (scheduler := options.text("ioscheduler", "none")) != "none":
        raise options.refusal("ioscheduler", f"the scheduler {scheduler}")

    threads = [Thread(name, tenant, number) for number in range(tenant.count)]
    work = (_replayed if tenant.iolog else _generated)(options, scenario, threads)
    largest = tenant.iolog.largest if tenant.iolog else max(options.by_direction("bs", 4096))
    shared, flags, stall_ns = _engine(options, largest, scenario.machine)
    ramp, runtime = options.time("ramp_time"), options.time("runtime")
    if runtime:
        shared["runtime"] = ramp + runtime
    poller_cpus = _cpus(options, "sqthread_poll_cpu", scenario) if "sqthread_poll" in flags else []
    found = Workload(
        fields={"delay": options.time("startdelay"), "ramp": ramp},
        threads=[replace(each, fields=shared | each.fields) for each in work],
        cpus=_cpus(options, "cpus_allowed", scenario),
        polls="hipri" in flags,
        has_poller="sqthread_poll" in flags,
        poller_cpu=poller_cpus[0] if poller_cpus else None,
        stalls=bool(tenant.iolog) and not options.flag("replay_no_stall"),
        stall_ns=stall_ns,
    )
    options.refuse_unread()
    return found
