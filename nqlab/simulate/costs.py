# SPDX-License-Identifier: GPL-2.0-or-later
"""What a request costs the host, in instructions, as measured in the guest under stock Linux."""

from typing import NamedTuple


class Costs(NamedTuple):
    """The steps of a request on its vCPU, in their order. A page is 4 KiB of the request."""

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


LIBAIO = Costs(1000, 3500, 20, 1500, 500, 1500, 800, 1500, 10, 1500, 1000)
SYNC = LIBAIO
IO_URING = LIBAIO


def costs_of(engine: str, flags: frozenset[str]) -> Costs:
    """Return the costs under one of fio's engines, with `flags` such as "hipri"."""
    return {"libaio": LIBAIO, "io_uring": IO_URING}.get(engine, SYNC)
