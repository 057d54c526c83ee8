# SPDX-License-Identifier: GPL-2.0-or-later
"""result.json: what a run measured, and nothing about the host."""

from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from nqlab.base.errors import InputError

RESULT_FILE = "result.json"

# The device's stages, in the order that a command passes through them.
STAGES = "queue", "fetch", "buffer", "firmware", "flash", "link", "completion"

# The layers of the guest's I/O path whose instructions are counted, in the emulator's order.
LAYER_NAMES = "user", "interface", "block", "driver", "other"

# The kinds of request that a tenant's figures are split into, in fio's order.
TENANT_OPERATIONS = "read", "write", "trim"

# What a vCPU spends time on: instructions in either mode, then the costs of the host's profile.
CPU_USES = (
    *("user", "kernel", "kernel_entry", "address_space_switch", "interrupt", "wake", "mmio"),
    *("locked_instruction", "line_transfer", "spin"),
)

Model = TypeVar("Model", bound=BaseModel)

QueueKey = tuple[int, ...]


def queue_key(drive: int, controller: int | None, sq: int) -> QueueKey:
    """Return what identifies an SQ in a run: its drive, any controller, and its number."""
    return (drive, sq) if controller is None else (drive, controller, sq)


class Latency(BaseModel):
    model_config = ConfigDict(populate_by_name=True)

    mean: float | None
    p50: float | None
    p99: float | None
    p99_9: float | None = Field(alias="p99.9")
    max: float | None


class OperationResult(BaseModel):
    """A tenant's reads, its writes or its trims. A trim's bytes are the range that it names."""

    ios: int
    bytes: int
    iops: float
    bytes_per_s: float
    latency_us: Latency


class MemoryResult(BaseModel):
    """What the memory controller said of a cgroup at the end. Peaks and sums count from boot.

    A figure is None if the kernel does not keep it.
    """

    pagecache_bytes: int
    pagecache_peak_bytes: int | None = None
    """Kept only under a `pagecache_limit` of the cgroup's own."""
    overruns: int | None = None
    """How often a page was let in over such a limit, because nothing could be reclaimed."""
    reclaimed_bytes: int | None = None
    """The page cache that was evicted to keep such a limit."""
    writeback_wait_ns: int | None = None
    """How long threads waited for writeback, to keep such a limit."""
    token_wait_ns: int | None = None
    """How long threads were held back by their weight."""
    peak_bytes: int | None = None
    """The peak of memory of all kinds, which `memory.high` and `memory.max` act on."""
    oom_kills: int | None = None


class TenantResult(BaseModel):
    """The requests that a tenant completed in its active time."""

    ios: int
    """Reads, writes and trims."""
    errors: int
    iops: float
    bytes_per_s: float
    """Bytes read and written. A trim moves no data, and adds nothing."""
    latency_us: Latency
    """Of the completed requests, except that `max` is at least `in_flight_wait_us`."""
    active_s: float | None = None
    """The part of the measured time in which the tenant ran. Its rates are averages over this."""
    thread_ios: list[int] = []
    fairness: float | None = None
    """Jain's index of `thread_ios`: 1 if the threads are equal, 1/n if one did all the I/O."""
    metrics: dict[str, float] = {}
    """The metrics that a command tenant reported."""
    rates_measured: bool = True
    """False if the active time was too short to give a rate. All rates are then 0."""
    in_flight: int | None = None
    """The requests that had not completed when the active time ended.

    None for a command that the kernel did not time.
    """
    in_flight_wait_us: float | None = None
    """The longest that one of those waited, until it completed or the run ended."""
    read: OperationResult | None = None
    write: OperationResult | None = None
    trim: OperationResult | None = None
    cpu_ns: dict[str, int] | None = Field(None, exclude_if=lambda times: times is None)
    """The CPU time of its threads in the whole measured time, for each of CPU_USES.

    Absent for a command, and without a guest.
    """
    cgroup_cpu_ns: int | None = Field(None, exclude_if=lambda time: time is None)
    """For a command: the CPU time of its processes and daemons in its active time, by cpu.stat.

    It is a part of the result's `other_cpu_ns`.
    """
    memory: MemoryResult | None = Field(None, exclude_if=lambda memory: memory is None)
    """The sum over its cgroups. Absent unless the scenario has a memory key."""

    @property
    def max_is_in_flight(self) -> bool:
        """Whether the maximum latency is the wait of a request that had not completed."""
        return self.in_flight_wait_us is not None and self.in_flight_wait_us == self.latency_us.max

    @property
    def operations(self) -> dict[str, OperationResult]:
        """The figures of each operation that the tenant completed, if the result holds them."""
        each = {name: getattr(self, name) for name in TENANT_OPERATIONS}
        return {name: figures for name, figures in each.items() if figures and figures.ios}


class Breakdown(BaseModel):
    """Where the time of one kind of command went.

    The device cannot tell tenants apart, but it can tell commands by operation and size.
    """

    operation: Literal["read", "write", "other"]
    size: int
    """In bytes, rounded up to a power of two."""
    commands: int
    tenants: list[str]
    """The tenants that made requests of this kind."""
    host_us: float | None
    """The tenants' mean latency minus the device's.

    None if requests and commands are not one to one.
    """
    stage_us: dict[str, float]
    """The mean time in each of the device's STAGES."""


class QueueResult(BaseModel):
    drive: int
    controller: int | None = Field(None, exclude_if=lambda number: number is None)
    """Its path or SR-IOV function, if the drive has several. Each numbers its own queues."""
    sq: int
    cq: int
    reads: int
    writes: int
    others: int
    small: int | None = None
    """The number of reads and writes of up to 16 KiB."""
    bytes: int
    doorbells: int
    stage_ns: dict[str, int]
    """The time in each of the device's STAGES, summed over the commands."""

    @property
    def commands(self) -> int:
        return self.reads + self.writes + self.others

    @property
    def key(self) -> QueueKey:
        return queue_key(self.drive, self.controller, self.sq)


class FtlResult(BaseModel):
    """A namespace's own FTL, the blocks of a zoned namespace, or the FTL that the others share."""

    chips: int
    capacity_bytes: int
    buffer_bytes: int
    """Its part of the buffer at the end, which the cache manager may have changed."""
    map_cache_bytes: int
    write_amplification: float | None
    host_bytes_written: int
    flash_bytes_written: int
    commands: int
    buffer_waits: int
    """The commands that waited for room in the buffer."""
    map_hits: int
    map_misses: int
    cache_resizes: int


class DriveResult(BaseModel):
    capacity_bytes: int
    flash_bytes: int
    blocks: int
    scaled_down: bool
    """Whether the drive was shrunk to the size of its namespaces, as for the steady state."""
    write_amplification: float | None
    die_utilisation: float
    busiest_die_utilisation: float
    counts: dict[str, int]
    ftls: dict[str, FtlResult] = Field({}, exclude_if=lambda ftls: not ftls)
    """By namespace ID, if any namespace has its own. "0" is the one that the others share."""
    handle_bytes: dict[str, int] = Field({}, exclude_if=lambda handles: not handles)
    """With FDP, the bytes that the host wrote through each reclaim unit handle."""


class BuildIdentity(BaseModel):
    emulator: str
    kernel: str
    image: str
    sources: list[str]


class Result(BaseModel):
    format: Literal[1] = 1
    modelled: Literal[True] = True
    scenario: dict[str, Any]
    """The scenario as unvalidated data, so that a result still loads if the schema changes."""
    build: BuildIdentity
    guest: bool = Field(True, exclude_if=lambda guest: guest)
    """False if the drive was simulated alone. The file of a guest's run leaves this key out."""
    power_cut: bool = False
    """Whether a power cut ended the run, in which case nothing was measured."""
    measured_s: float | None = None
    """Less than the scenario's duration if the tenants were done sooner."""
    tenants: dict[str, TenantResult] = {}
    queues: list[QueueResult] = []
    drives: list[DriveResult] = []
    breakdown: list[Breakdown] = []
    guest_instructions: int = 0
    layer_instructions: dict[str, int] = {}
    """The guest's instructions by layer. Empty unless machine.count_layers is set."""
    other_cpu_ns: dict[str, int] | None = None
    """The CPU time that is in no tenant's `cpu_ns`. None without a guest."""
    memory: MemoryResult | None = Field(None, exclude_if=lambda memory: memory is None)
    """That of the whole guest. Absent unless the scenario has `memory.pagecache_limit`."""

    def to_json(self) -> str:
        return self.model_dump_json(indent=2, by_alias=True) + "\n"


def read_model(model: type[Model], file: Path) -> Model:
    """Load a JSON file as `model`. Raise InputError if it is unreadable or invalid."""
    try:
        return model.model_validate_json(file.read_bytes())
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except ValidationError as invalid:
        first = invalid.errors()[0]
        key = ".".join(map(str, first["loc"]))
        raise InputError(f"{file}: not a result that we can read: {key} {first['msg']}") from None


def load_result(path: str | Path) -> Result:
    """Load a result, given a run's directory or the path of its result.json."""
    path = Path(path)
    return read_model(Result, path / RESULT_FILE if path.is_dir() else path)
