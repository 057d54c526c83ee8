# SPDX-License-Identifier: GPL-2.0-or-later
"""What a run must be like for nqlab to replay it, whichever format it was read from.

The checks raise ValueError, and the readers add the file and the place in it.
"""

import math
from collections.abc import Iterable
from typing import cast, get_args

from nqlab.base.units import MIB, SECOND, SIZE, US
from nqlab.measured.model import Pattern, Row, Run
from nqlab.scenario.tenant import MAX_JOBS

# These engines have one request in flight, whatever `iodepth` says.
SYNCHRONOUS_ENGINES = "psync", "sync", "pvsync", "pvsync2"
ENGINES = "io_uring", "libaio", "io_uring_cmd", "spdk", *SYNCHRONOUS_ENGINES
ENGINE_OPTIONS = "fixedbufs", "registerfiles", "hipri", "sqthread_poll"
SCHEDULERS = "none", "mq-deadline", "kyber", "bfq"

SECTOR = 512
MAX_BLOCK_SIZE = 64 * MIB
MAX_DEPTH = 65536
MAX_DRIVES = 8

# By Little's law, IOPS times the mean latency is the number of requests in flight. That may exceed
# the queue depth by this factor, because fio also times requests that began in its ramp.
IN_FLIGHT_SLACK = 1.5


def _choice(what: str, value: str, choices: Iterable[str]) -> str:
    if value not in choices:
        raise ValueError(
            f"{what} {value!r} cannot be replayed; measure with one of {', '.join(choices)}"
        )
    return value


def _within(what: str, value: int, most: int) -> None:
    if not 1 <= value <= most:
        raise ValueError(f"{what} must be between 1 and {most:,}; got {value}")


def pattern(rw: str) -> Pattern:
    """Return the value of fio's `rw` option, if it is one that a Row can hold."""
    if rw in ("rw", "readwrite", "randrw"):
        raise ValueError(
            f"rw={rw} mixes reads and writes in one job; measure a reading job beside a writing job"
        )
    return cast(Pattern, _choice("the pattern", rw, get_args(Pattern)))


def depth(engine: str, iodepth: int) -> int:
    """Return the queue depth that a job with these options really had."""
    return min(iodepth, 1) if engine in SYNCHRONOUS_ENGINES else iodepth


def checked_row(row: Row) -> Row:
    """Return `row`, if its workload can be replayed and its figures are possible."""
    _within("the number of jobs", row.jobs, MAX_JOBS)
    _within("the queue depth", row.iodepth, MAX_DEPTH)
    if row.block_size % SECTOR or not 0 < row.block_size <= MAX_BLOCK_SIZE:
        raise ValueError(
            f"the request size must be a multiple of {SECTOR} bytes, up to "
            f"{SIZE.format(MAX_BLOCK_SIZE)}; got {row.block_size}"
        )
    if not (0 < row.iops < math.inf and 0 < row.mean_us < math.inf):
        raise ValueError(
            "the IOPS and the mean latency must be more than 0; "
            "measure a job that completes I/O, without gtod_reduce or disable_lat"
        )
    if not all(0 <= (each or 0) < math.inf for each in (row.p50_us, row.p99_us, row.p999_us)):
        raise ValueError("a percentile is not a time")
    in_flight, most = row.iops * row.mean_us * US / SECOND, row.jobs * row.iodepth
    if in_flight > IN_FLIGHT_SLACK * most:
        raise ValueError(
            f"{row.iops:,.0f} IOPS at a mean of {row.mean_us:,.1f} µs need {in_flight:,.0f} "
            f"requests in flight, but the jobs and their queue depth allow {most:,}; "
            "check those, and that latencies are in microseconds"
        )
    return row


def checked_run(run: Run) -> Run:
    """Return `run`, if the guest has what it used."""
    _choice("the engine", run.engine, ENGINES)
    for option in run.engine_options:
        _choice("the engine option", option, ENGINE_OPTIONS)
    _choice("the scheduler", run.scheduler.split()[0], SCHEDULERS)
    _within("the number of drives", run.drives, MAX_DRIVES)
    _within("the number of jobs", sum(row.jobs for row in run.rows), MAX_JOBS)
    return run
