# SPDX-License-Identifier: GPL-2.0-or-later
"""Run several VMs in parallel, and stop them all on a failure or an interruption."""

import os
import threading
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, ThreadPoolExecutor, wait
from contextlib import closing
from typing import TypeVar

from nqlab.base.errors import InputError
from nqlab.base.progress import activity
from nqlab.scenario import Scenario
from nqlab.vm.process import Watcher

POLL_S = 0.5

Value = TypeVar("Value")


def cores() -> int:
    return len(os.sched_getaffinity(0))


def vms_at_once(memory: int) -> int:
    """Return how many VMs with `memory` bytes each to run: one a core, if they fit in the host."""
    host = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return max(1, min(cores(), host // memory))


def jobs_for(scenarios: Iterable[Scenario], jobs: int | None) -> int:
    """Return the user's `jobs`, or by default as many as the host's cores and memory allow."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs: must be 1 or more; got {jobs}")
    return jobs or vms_at_once(max((each.machine.memory for each in scenarios), default=1))


def run_in_parallel(
    runs: Sequence[Callable[[Watcher], Value]], jobs: int
) -> Generator[dict[int, Value], None, None]:
    """Call `runs`, `jobs` at a time, and periodically yield the new return values by index.

    The dict is empty if none has ended. Each run gets a watcher, which it must call regularly with
    the guest's time. Closing the generator stops the remaining runs by making the watcher raise,
    and so does a run that fails.
    """
    stop = threading.Event()

    def watcher(_: int) -> None:
        if stop.is_set():
            raise CancelledError

    pool = ThreadPoolExecutor(jobs)
    try:
        pending = {pool.submit(run, watcher): number for number, run in enumerate(runs)}
        while pending:
            done, _ = wait(pending, POLL_S, FIRST_COMPLETED)
            yield {pending.pop(future): future.result() for future in done}
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)


def run_all(runs: Sequence[Callable[[Watcher], Value]], jobs: int) -> list[Value]:
    """Return the values of `run_in_parallel` in the order of `runs`, showing progress."""
    values: dict[int, Value] = {}
    title = f"Running {len(runs)} VM{'s' * (len(runs) != 1)}"
    with (
        closing(run_in_parallel(runs, jobs)) as batches,
        activity(title, quiet=not runs) as progress,
    ):
        for ended in batches:
            values |= ended
            progress(f"{len(values)} done")
    return [values[number] for number in range(len(runs))]
