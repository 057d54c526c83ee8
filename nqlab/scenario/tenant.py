# SPDX-License-Identifier: GPL-2.0-or-later
"""The [tenants.NAME] tables: what a tenant does, where, and when."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PrivateAttr, field_validator, model_validator

from nqlab.base.units import BANDWIDTH, HOUR, MB, SIZE, TIME, US, Quantity
from nqlab.scenario.cgroup import TenantIo
from nqlab.scenario.fio_program import MAX_LINE_BYTES
from nqlab.scenario.fio_syntax import FILENAME_KEYWORD, parse_cpus, parse_number
from nqlab.scenario.iolog import IologFile
from nqlab.scenario.memory import TenantMemory
from nqlab.scenario.table import KeyProblem, Table, optional, written

MAX_JOBS = 1024

FioValue = str | int | float | bool
Ionice = Literal["realtime", "best-effort", "idle"]
Instant = Annotated[int, Quantity(TIME, 0, 2 * HOUR)]
# With a period much below 10 us, the guest would spend all its time on the timed events.
Period = Annotated[int, Quantity(TIME, 10 * US, 2 * HOUR)]

# Linux's number for each class.
PRIORITY_CLASSES = {"none": 0, "realtime": 1, "best-effort": 2, "idle": 3}

# fio options that would change the meaning of a tenant's figures in the result.
MEASURING_OPTIONS = (
    *("clocksource", "disable_clat", "disable_lat", "group_reporting", "gtod_cpu", "gtod_reduce"),
    *("lat_percentiles", "new_group", "percentile_list", "stats", "unified_rw_reporting"),
)
RESERVED_FIO_OPTIONS = {
    "name": "the tenant's name is used",
    **dict.fromkeys(("stonewall", "wait_for", "wait_for_previous"), "use the tenant's 'after' key"),
    **dict.fromkeys(MEASURING_OPTIONS, "nqlab needs it for measuring"),
}

FIO_DEFAULTS = {"ioengine": "libaio", "direct": 1, "rw": "randread", "bs": "4k", "iodepth": 1}
FIO_ALIASES = {"rw": "readwrite", "bs": "blocksize", "direct": "buffered"}
FIO_OWN_DEFAULTS = {"ioengine": "psync", "direct": 0, "rw": "read", "bs": "4k", "iodepth": 1}

# This engine sends NVMe commands to a namespace's character device, /dev/ng*.
PASSTHROUGH_ENGINE = "io_uring_cmd"
# This engine is SPDK's, which drives the controller from user space.
SPDK_ENGINE = "spdk"
# These engines open no file.
FILELESS_ENGINES = "cpuio", "null"

# fio options whose value is a list of CPUs.
CPU_OPTIONS = "cpus_allowed", "log_compression_cpus", "sqthread_poll_cpu", "verify_async_cpus"


def with_defaults(options: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Return fio `options` plus each default that they do not set, by name or by alias."""
    return {k: v for k, v in defaults.items() if FIO_ALIASES.get(k) not in options} | options


def named_cpus(options: Mapping[str, FioValue]) -> dict[str, list[int]]:
    """Return the CPUs that each of the fio `options` names."""
    found = {key: parse_cpus(options[key]) for key in CPU_OPTIONS if key in options}
    with suppress(KeyError, ValueError):
        mask = parse_number(options["cpumask"])
        found["cpumask"] = [cpu for cpu in range(32) if mask >> cpu & 1]  # fio reads 32 bits
    return found


def check_fio_option(key: str, value: object) -> None:
    """Raise KeyProblem unless fio would read KEY=VALUE as that one option, and literally."""
    if not re.fullmatch(r"(?!include)[\w-]+", key, re.ASCII):
        raise KeyProblem(key, "is not the name of a fio option")
    text = FILENAME_KEYWORD.sub("", str(value)) if key == "filename_format" else str(value)
    if re.search(r"[;#$\0-\x1f]", text):
        raise KeyProblem(key, "must be one line without ; # or $, which fio would interpret")
    if len(f"{key}={value}".encode(errors="replace")) > MAX_LINE_BYTES:
        raise KeyProblem(key, f"is longer than the limit of {MAX_LINE_BYTES} bytes")


class Burst(Table):
    on: Period
    """For how long the tenant runs."""
    off: Period
    """For how long the tenant then submits no new request."""


class IoniceChange(Table):
    at: Instant
    """When the class changes."""
    to: Ionice
    """The new class."""
    every: Period | None = None
    """Interval at which the change repeats."""


class Tenant(Table):
    """A name is up to 32 letters, digits, `_` and `-`. There are at most 1,024 tenants, with 1,024
    threads in total. Times count from the beginning of the warm-up; [Your own
    workloads](workloads.md#injection-that-repeats-exactly) has an example.

    fio checks its options before a VM starts. A value cannot contain `;`, `#` or `$`. Options that
    would change how a tenant is measured, such as `stonewall` and `gtod_reduce`, are refused. With
    `verify`, every thread on that namespace gets a slice of its own unless it sets `offset`, and
    written data is checked after each 64 writes, or at the end if `until` waits for the tenant.
    """

    count: int = Field(1, ge=0, le=MAX_JOBS)
    """Threads, each on one vCPU and one namespace, spread evenly."""
    ionice: Literal[Ionice, "none"] = "best-effort"
    """I/O priority class of the tenant's requests. With `none`, a fio thread has no class, and
    Linux derives its priority from `fio.nice`.
    """
    cpus: list[int] = []
    """vCPUs to spread over, from 0. Empty for all."""
    pin: bool = True
    """Whether a thread stays on one of `cpus`. For a command or a `job` the default is `false`."""
    drives: list[int] = []
    """Drives to spread over, from 0. Empty for all."""
    namespaces: list[int] = []
    """Namespaces to spread over, from 1. Empty for all."""
    fio: dict[str, FioValue] = {}
    """fio's options. By default 4 KiB random reads at queue depth 1, with `libaio` and `direct=1`.
    With `ioengine = "spdk"`, the tenant's drives are [SPDK's](spdk.md).
    """
    job: str | None = Field(None, pattern=r"^[^;#$\x00-\x1f]{0,255}$")
    """The title of the [job](workloads.md#fio-job-files) that the tenant was made from. With it,
    `fio` means what it does in a job file: the defaults, units and offsets are fio's own.
    """
    iolog: IologFile | None = None
    """A fio iolog for each thread to [replay](workloads.md#replaying-an-iolog), once."""
    command: str | None = Field(None, min_length=1)
    """A [script](workloads.md#commands-and-file-systems) for each thread to run, instead of fio."""
    setup: str | None = Field(None, min_length=1)
    """For a command: a script that `sh -e` runs once, as the tenant, before any tenant starts. The
    [daemons](workloads.md#servers) that it leaves are part of the tenant.
    """
    io: TenantIo | None = None
    """Settings of the tenant's [cgroup](cgroups.md), named after the kernel's files."""
    memory: TenantMemory | None = optional(None)
    """That cgroup's [limits and weight for the page cache](page-cache.md), and for all memory."""

    start: Instant = written("0")
    """When the tenant submits its first request."""
    stop: Instant | None = None
    """When the tenant stops submitting requests."""
    after: list[str] = []
    """Tenants that must finish before this one starts. They must be defined above it."""
    rate: Annotated[int, Quantity(BANDWIDTH, 1, 10**6 * MB)] | None = None
    """Maximum bandwidth of each thread, for reads and for writes separately."""
    iops: int | None = Field(None, ge=1, le=10**6)
    """Maximum requests per second of each thread, for reads and for writes separately."""
    burst: Burst | None = None
    """Makes the tenant run and pause in turn, from `start`."""
    ionice_changes: list[IoniceChange] = Field([], max_length=1000)
    """Moves the tenant to another I/O priority class while it runs."""

    _absent: frozenset[tuple[int, int]] = PrivateAttr(frozenset())

    @field_validator("fio", mode="before")
    @classmethod
    def _check_fio_options(cls, given: Any) -> Any:
        for key, value in given.items() if isinstance(given, dict) else ():
            check_fio_option(key, value)
            if key in RESERVED_FIO_OPTIONS:
                raise KeyProblem(key, f"cannot be set: {RESERVED_FIO_OPTIONS[key]}")
            if not isinstance(value, FioValue):
                raise KeyProblem(key, f"must be a string, a number, true or false; got {value!r}")
            if not str(value).strip():
                raise KeyProblem(key, "has no value")
        return given

    @model_validator(mode="after")
    def _resolve_workload(self) -> Self:
        """Reject conflicting keys, and apply the defaults of a fio or a command tenant."""
        if self.stop is not None and self.stop <= self.start:
            raise KeyProblem("stop", f"must be after start, which is {TIME.format(self.start)}")
        if self.rate and self.iops:
            raise KeyProblem("iops", "cannot be set along with rate")
        if (self.command or self.is_job) and "pin" not in self.model_fields_set:
            self.pin = False
        if self.setup and self.command is None:
            raise KeyProblem(
                "setup",
                'needs a command; for a server alone, add command = "sleep infinity", '
                "and for fio, use guest.setup",
            )
        if self.command is None:
            defaults = FIO_OWN_DEFAULTS if self.is_job else FIO_DEFAULTS
            in_bytes = {"bs": 4096} if "kb_base" in self.fio else {}  # 4k could be 4000
            # A character device cannot be opened with O_DIRECT, and has no page cache to avoid.
            uncached = {"direct": 0} if self.is_passthrough else {}
            self.fio = with_defaults(self.fio, defaults | in_bytes | uncached)
            return self
        for key in "fio", "job", "iolog", "rate", "iops":
            if getattr(self, key):
                raise KeyProblem(key, "applies only to fio, but this tenant has a command")
        if self.ionice == "none":
            raise KeyProblem("ionice", '"none" applies only to fio, but this tenant has a command')
        return self

    @property
    def disks(self) -> list[tuple[int, int]]:
        """The drives and namespace IDs that its threads take in turn: the pairs that exist."""
        pairs = ((drive, nsid) for nsid in self.namespaces for drive in self.drives)
        absent = self._absent
        return [pair for pair in pairs if pair not in absent]

    def disk(self, thread: int) -> tuple[int, int]:
        """Return the one of `disks` that a thread uses, without listing them if all exist."""
        if self._absent:
            disks = self.disks
            return disks[thread % len(disks)]
        turn, drive = divmod(thread, len(self.drives))
        return self.drives[drive], self.namespaces[turn % len(self.namespaces)]

    @property
    def pattern(self) -> str:
        """fio's `rw`, without its modifier; "" for a command or an iolog."""
        given = "" if self.iolog else self.fio.get("rw", self.fio.get("readwrite", ""))
        return str(given).partition(":")[0].strip()

    @property
    def only_reads(self) -> bool:
        return self.pattern in ("read", "randread")

    @property
    def places_itself(self) -> bool:
        """Whether its offsets are its own choice, so that nqlab gives it no slice."""
        return bool({"offset", "offset_increment"} & set(self.fio) or self.iolog or self.is_job)

    @property
    def placement_option(self) -> str | None:
        """The fio option with which it asks for Flexible Data Placement, if it does."""
        if str(self.fio.get("fdp", 0)) not in ("0", "False"):
            return "fdp"
        return "dataplacement" if self.fio.get("dataplacement") == "fdp" else None

    @property
    def is_passthrough(self) -> bool:
        return str(self.fio.get("ioengine")).strip() == PASSTHROUGH_ENGINE

    @property
    def has_spdk_engine(self) -> bool:
        return str(self.fio.get("ioengine")).strip() == SPDK_ENGINE

    @property
    def is_job(self) -> bool:
        """Whether the tenant is a job of a job file, to whose options nqlab adds nothing."""
        return self.job is not None

    @property
    def has_fio_units(self) -> bool:
        """Whether the units in `fio` are fio's, where 4KiB is 4000 unless kb_base is 1000."""
        return self.is_job or "kb_base" in self.fio

    def parse_size(self, value: object) -> int:
        """Parse a size in one of the tenant's fio options, or raise ValueError."""
        return (
            parse_number(value, self.fio.get("kb_base")) if self.has_fio_units else fio_size(value)
        )

    @property
    def verifies(self) -> bool:
        return str(self.fio.get("verify", 0)) not in ("0", "False")

    @property
    def request_size(self) -> int | None:
        """The request size in bytes, or None for an iolog or if fio's `bs` is not one size."""
        with suppress(ValueError):
            return None if self.iolog else self.parse_size(self.fio.get("bs"))
        return None


def fio_size(value: object) -> int:
    """Parse a size as fio does, where 4kB is 4096 bytes."""
    return SIZE.parse(re.sub("(?i)(?<=[kmgt])b$", "", str(value)))
