# SPDX-License-Identifier: GPL-2.0-or-later
"""What a request costs the host, as measured in the guest under stock Linux."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from nqlab.base.units import MIB
from nqlab.scenario.machine import Machine


class Costs(NamedTuple):
    """The steps of a request on its vCPU, in order. A page is each 4 KiB after the first."""

    prepare: int
    """fio accounts for the last request and makes up this one. It is in no latency."""
    submit: int
    """From the start of the latency to the doorbell."""
    submit_page: int
    split: int
    """For each command of a request after the first."""
    leave: int
    """From the doorbell back to fio."""
    sleep: int
    """Going to sleep, if the thread has to wait."""
    interrupt: int
    """Entering and leaving the handler, which may complete several commands."""
    complete: int
    complete_page: int
    wake: int
    """Waking a thread that slept, and switching to it."""
    reap: int
    """Taking a completion, up to the end of the latency."""


# Instructions for 4 KiB requests. The guest shows only sums of these: the host's part of the
# latency and the time between requests at depth 1, and a request's with and without sleeping.
LIBAIO = Costs(
    prepare=1700,
    submit=3400,
    submit_page=0,
    split=2100,
    leave=700,
    sleep=1900,
    interrupt=850,
    complete=1400,
    complete_page=0,
    wake=1550,
    reap=1000,
)
IO_URING = LIBAIO._replace(prepare=1750, submit=3600, leave=300, wake=1370, reap=570)
PASSTHROUGH = IO_URING._replace(submit=2950)
SYNC = LIBAIO._replace(submit=2200, leave=100, sleep=1500, wake=1960, reap=530)

# A polling thread never sleeps.
HIPRI = IO_URING._replace(sleep=0, wake=0)
# fio's own work overlaps with its poller's, and shows only when the two have waited.
SQPOLL = IO_URING._replace(prepare=200, submit=1700, leave=0, sleep=0, wake=7000, reap=0)

# What the full kernel adds to these steps.
FULL_KERNEL = {"prepare": 200, "submit": 850, "complete": 400}

# With protection information: Linux's checksum of each 4 KiB that is written, and its worker's look
# at a read of blocks that have no checksum.
GUARD_PAGE, GUARD_READ = 41400, 3800

# On a ZNS namespace: fio's look at one more zone for data, and Linux's worker that sends a
# zone's next write.
ZONE_LOOK, UNPLUG = 100, 5000

# What a request saves if its buffer is registered, and so need not be pinned.
PINNING = 1440

# fio puts a thread's buffers in huge pages if they fill one.
HUGE_PAGE = 2 * MIB

# The cost of a page, by whether it is in a huge page and whether it is registered.
PER_PAGE = {(False, False): 680, (False, True): 300, (True, False): 66, (True, True): 7}

# The share of that cost which comes before the doorbell.
SUBMIT_SHARE = 0.7

POLLING = {"hipri", "sqthread_poll"}

# Locked instructions by step, and how many in each of them pin or unpin the buffer.
LOCKED, LOCKED_PINNING = {"submit": 12, "complete": 8}, 3
LOCKED_SLEEPING = {"sleep": 15, "wake": 18}
# For each further page that is pinned, by whether it is in a huge page.
LOCKED_PER_PAGE = {False: 6, True: 0.4}

# The second system call of a request. It begins before the completion, which hides its cost.
REAPING_ENTRIES = {"libaio": {"leave": 1}, "io_uring": {"sleep": 1}, "io_uring_cmd": {"sleep": 1}}


def costs_of(engine: str, flags: Collection[str], buffers: int) -> Costs:
    """Return the instructions under an engine with `flags`, for a thread with `buffers` bytes."""
    costs = {"libaio": LIBAIO, "io_uring": IO_URING, "io_uring_cmd": PASSTHROUGH}.get(engine, SYNC)
    if "sqthread_poll" in flags:
        costs = SQPOLL
    elif "hipri" in flags:
        costs = HIPRI
    is_fixed = "fixedbufs" in flags
    page = PER_PAGE[buffers >= HUGE_PAGE, is_fixed]
    submit_page = round(page * SUBMIT_SHARE)
    return costs._replace(
        submit=costs.submit - is_fixed * round(PINNING * SUBMIT_SHARE),
        submit_page=submit_page,
        complete=costs.complete - is_fixed * round(PINNING * (1 - SUBMIT_SHARE)),
        complete_page=page - submit_page,
    )


def on_full_kernel(costs: Costs) -> Costs:
    return Costs._make(cost + FULL_KERNEL.get(step, 0) for step, cost in costs._asdict().items())


def _events(engine: str, flags: Collection[str], buffers: int) -> dict[str, Mapping[str, float]]:
    """Return how often each of the host's costs arises in each step."""
    is_fixed = "fixedbufs" in flags
    page = 0 if is_fixed else LOCKED_PER_PAGE[buffers >= HUGE_PAGE]
    locked = {
        **{step: count - is_fixed * LOCKED_PINNING for step, count in LOCKED.items()},
        **dict.fromkeys(("submit_page", "complete_page"), page / 2),
    }
    entries = {} if "sqthread_poll" in flags else {"submit": 1}
    if not POLLING & set(flags):
        locked |= LOCKED_SLEEPING
        entries |= REAPING_ENTRIES.get(engine, {})
    return {
        "kernel_entry": entries,
        "interrupt": {"interrupt": 1},
        # The drive sees a doorbell before its cost. A handler rings one, and writes to the APIC.
        "mmio_write": {"leave": 1, "split": 1, "interrupt": 2},
        "locked_instruction": locked,
    }


def stalls_of(engine: str, flags: Collection[str], buffers: int, machine: Machine) -> Costs:
    """Return the nanoseconds that each step takes besides its instructions.

    Threads are taken to share no lock, and waking an idle vCPU is left to the simulator.
    """
    events, costs = _events(engine, flags, buffers), machine.costs()
    if machine.cpus == 1:  # Linux then takes the lock prefixes out of its code
        del events["locked_instruction"]
    return Costs._make(
        round(sum(costs.get(name, 0) * steps.get(step, 0) for name, steps in events.items()))
        for step in Costs._fields
    )
