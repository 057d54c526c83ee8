# SPDX-License-Identifier: GPL-2.0-or-later
"""What the threads of a fio tenant do, in the simulator's terms."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from nqlab.base.units import GIB, SIZE
from nqlab.guest.threads import Thread
from nqlab.scenario import Namespace, Scenario
from nqlab.scenario.fio_syntax import parse_cpus, split_names
from nqlab.scenario.machine import Machine
from nqlab.simulate.costs import POLLING, Costs, costs_of, stalls_of
from nqlab.simulate.options import LARGEST, Options

READ, WRITE, TRIM, SYNC, WAIT = range(5)
DIRECTIONS = "read", "write", "trim"

SYNC_ENGINES = "psync", "sync", "pvsync", "pvsync2"
ENGINES = "libaio", "io_uring", *SYNC_ENGINES
# What a thread waits for under each engine that does not wait for everything.
BLOCKING = {"libaio": (TRIM, SYNC), "io_uring": ()}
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
class Work:
    """One thread's work."""

    thread: Thread
    fields: Fields
    ranges: list[Range]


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
    if options.flag("buffered") or not options.flag("direct", True):
        culprit = "buffered" if "buffered" in options else "direct"
        raise options.refusal(culprit, "the page cache (buffered I/O)", "set direct = 1")
    known = IO_URING_FLAGS if engine == "io_uring" else ()
    flags = frozenset(flag for flag in known if options.flag(flag))
    depth = options.number("iodepth", 1, 1, MAX_DEPTH)
    is_sync = engine in SYNC_ENGINES
    fields = {
        "depth": 1 if is_sync else depth,
        "blocking": sum(1 << op for op in BLOCKING.get(engine, (READ, WRITE, TRIM, SYNC))),
        "spins": bool(flags & POLLING),
        "fua": options.flag("sync"),
    }
    buffers = fields["depth"] * largest
    fields |= costs_of(engine, flags, buffers)._asdict()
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


def _disks(options: Options, scenario: Scenario, namespaces: int) -> list[tuple[int, int]]:
    """Return the drive and the namespace ID of each device in `filename`."""
    disks = []
    for name in split_names(options.text("filename")):
        if not (device := re.fullmatch(r"/dev/nvme([0-9])n([1-9][0-9]{0,2})", name)):
            raise options.refusal("filename", name, "name a namespace such as /dev/nvme0n1")
        if int(device[1]) >= scenario.device.count or int(device[2]) > namespaces:
            raise options.error("filename", f"the scenario has no {name}")
        disks.append((int(device[1]), int(device[2])))
    if options.number("nrfiles", len(disks) or 1) != (len(disks) or 1):
        raise options.error("nrfiles", "must be the number of devices in filename")
    return disks


def _range(
    options: Options, number: int, namespace: Namespace, files: int, sizes: list[int]
) -> tuple[int, int]:
    """Return the offset and the length for the thread `number`, whose requests have `sizes`."""
    whole = namespace.size
    offset = options.size("offset", whole) + number * options.size("offset_increment", whole)
    if "%" in options.text("offset") + options.text("offset_increment"):
        offset += -offset % min(sizes)
    share = options.size("size", whole) // (1 if "%" in options.text("size") else files)
    length = min(share or whole, whole - offset)

    for option, values in ("bs", sizes), ("offset", [offset]):
        if any(value % namespace.block_size for value in values):
            raise options.error(option, f"must be a multiple of {namespace.block_size} bytes")
    if length < max(sizes):
        culprit = "size" if share and share < max(sizes) else "offset" if offset else "bs"
        raise options.error(culprit, f"leaves thread {number} no room for a request")
    return offset, length


def _amount(options: Options, ranges: list[Range], loops_for_ever: bool) -> Fields:
    """Return the limits on a thread's requests and their bytes."""
    whole = sum(part.bytes for part in ranges)
    loops = options.number("loops", 1, 1)
    limits = {
        "max_bytes": loops * (options.size("io_size", whole) or whole),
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


def _generated(options: Options, scenario: Scenario, threads: list[Thread]) -> list[Work]:
    """Return the work of threads that make up their own requests."""
    first, namespaces = threads[0], list(scenario.each_namespace())
    pattern = _pattern(options, first.tenant.is_job)
    shared = pattern | _rates(options, first, pattern)
    used = [pattern["op"], WRITE] if pattern["write_percent"] else [pattern["op"]]
    sizes = [pattern[f"{DIRECTIONS[op]}_size"] for op in used]
    named, seed = _disks(options, scenario, len(namespaces)), options.number("randseed")

    work = []
    for thread in threads:
        disks = named or [thread.disk]
        ranges = [
            Range(drive, n, *_range(options, thread.number, namespaces[n - 1], len(disks), sizes))
            for drive, n in disks
        ]
        own = _amount(options, ranges, not scenario.awaits(thread.name))
        work.append(Work(thread, shared | own | {"seed": thread.seed(scenario) ^ seed}, ranges))
    return work


def _replayed(options: Options, threads: list[Thread]) -> list[Work]:
    """Return the work of threads that replay an iolog, which overrides `rw` and `bs`."""
    options.text("rw")
    options.text("bs")
    return [Work(thread, {}, [Range(*thread.disk, 0, 0)]) for thread in threads]


def workload(scenario: Scenario, name: str) -> Workload:
    """Return a tenant's work. Raise InputError for a fio option that cannot be simulated."""
    tenant, options = scenario.tenants[name], Options(scenario, name)
    if tenant.verifies:
        raise options.refusal("verify", "verifying data")
    options.text("verify")
    if (scheduler := options.text("ioscheduler", "none")) != "none":
        raise options.refusal("ioscheduler", f"the scheduler {scheduler}")

    threads = [Thread(name, tenant, number) for number in range(tenant.count)]
    work = _replayed(options, threads) if tenant.iolog else _generated(options, scenario, threads)
    largest = tenant.iolog.largest if tenant.iolog else max(options.by_direction("bs", 4096))
    shared, flags, stall_ns = _engine(options, largest, scenario.machine)
    ramp, runtime = options.time("ramp_time"), options.time("runtime")
    if runtime:
        shared["runtime"] = ramp + runtime
    poller_cpus = _cpus(options, "sqthread_poll_cpu", scenario) if "sqthread_poll" in flags else []
    found = Workload(
        fields={"delay": options.time("startdelay"), "ramp": ramp},
        threads=[Work(each.thread, shared | each.fields, each.ranges) for each in work],
        cpus=_cpus(options, "cpus_allowed", scenario),
        polls="hipri" in flags,
        has_poller="sqthread_poll" in flags,
        poller_cpu=poller_cpus[0] if poller_cpus else None,
        stalls=bool(tenant.iolog) and not options.flag("replay_no_stall"),
        stall_ns=stall_ns,
    )
    options.refuse_unread()
    return found
