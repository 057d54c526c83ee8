# SPDX-License-Identifier: GPL-2.0-or-later
"""A measured run: what fio was asked to do on a real drive, and the figures that it reported."""

import zlib
from dataclasses import dataclass
from typing import Literal

from nqlab.base.units import MIB

Pattern = Literal["read", "write", "randread", "randwrite"]


@dataclass(frozen=True)
class Row:
    """One tenant of a run: identical fio jobs, and their figures taken together."""

    tenant: str
    jobs: int
    rw: Pattern
    block_size: int
    iodepth: int
    """Of each job."""
    rate: int | None
    """The limit on each job, in bytes a second."""
    cpus: tuple[int, ...]
    """The host's CPUs that the jobs were confined to. Empty if they were not."""
    iops: float
    mean_us: float
    p50_us: float | None = None
    p99_us: float | None = None
    p999_us: float | None = None
    cpu_percent: float | None = None
    """Of each job."""
    sync: bool = False
    """Whether each write had to be durable when it completed, as with O_SYNC."""

    @property
    def writes(self) -> bool:
        return self.rw.endswith("write")

    @property
    def workload(self) -> str:
        """The jobs, the pattern, the request size, the queue depth and the rate in MiB/s."""
        rate = (self.rate or 0) / MIB
        text = f"{self.jobs},{self.rw},{self.block_size},{self.iodepth},{rate:g}"
        return f"{text},sync" if self.sync else text


@dataclass(frozen=True)
class Run:
    """Tenants that ran together, with direct I/O. Each job used all the drives in turn."""

    name: str
    source: str
    """The file that the run was read from, for messages."""
    rows: tuple[Row, ...]
    engine: str
    engine_options: tuple[str, ...] = ()
    """fio's flags for the engine, such as "hipri"."""
    scheduler: str = "none"
    """The I/O scheduler's name, and then any settings."""
    drive: str = ""
    """The drive's model. Empty if it is not known."""
    drives: int = 1
    state: str = ""
    """How the drive had been written before. Empty if it is not known."""
    span: int | None = None
    """The bytes of each drive that the jobs used. None for all of it."""
    excluded: str = ""
    """Why a fit must not use this run. Validation still shows it."""
    devices: tuple[str, ...] = ()
    """The host's names for the drives, such as "nvme0". Empty if they are not known."""

    @property
    def set_up(self) -> str:
        """The description of what was run, which the repeats of an experiment share."""
        host = str(self.drives), self.scheduler.split()[0], self.engine
        workloads = sorted(row.workload for row in self.rows)
        return " ".join([*host, *sorted(self.engine_options), *workloads])

    @property
    def is_set_aside(self) -> bool:
        """Whether the run is in the third that is kept from a fit, to check the fit with.

        This depends on no measured figure, and puts the repeats of an experiment on one side.
        """
        return zlib.crc32(self.set_up.encode()) % 3 == 0
