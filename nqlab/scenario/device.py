# SPDX-License-Identifier: GPL-2.0-or-later
"""The [device] table. A profile supplies whatever the scenario leaves out."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from nqlab.base.units import BANDWIDTH, GIB, KIB, MB, MIB, SECOND, SIZE, TIME, US, Quantity
from nqlab.scenario.iceclave import IceClave
from nqlab.scenario.properties import OF_CONTROLLER, Properties, parse_properties
from nqlab.scenario.table import KeyProblem, Table, optional, written

DEFAULT_PROFILE = "pm1735"

MAX_QUEUES = 128
MAX_CAPACITY = 256 * 10**12
MAX_DIES = 4096
MAX_DRIVES = 8
MAX_HANDLES, DEFAULT_HANDLES = 16, 8
# On one die. Half of the QEMU device's limit, because the device adds a few blocks and rounds up.
MAX_BLOCKS = 2**30

Delay = Annotated[int, Quantity(TIME, 0, SECOND)]
Bandwidth = Annotated[int, Quantity(BANDWIDTH, 0, 10**6 * MB, MB)]


class Device(Table):
    """The [modelled drive](device.md).

    A key that the scenario leaves out comes from the profile, or else takes its default. A drive
    has at most 4,096 dies.
    """

    profile: str = Field(json_schema_extra={"default": DEFAULT_PROFILE})
    """A [shipped profile](device.md#profiles), or a file with the keys below."""
    count: int = Field(1, ge=1, le=MAX_DRIVES)
    """Drives of this kind, each with its own controller and its own copy of the namespaces."""
    straggler: float = Field(0, ge=0, le=10)
    """How much longer the last of several drives takes over a split read, as a fraction."""
    submission_queues: int = Field(ge=1, le=MAX_QUEUES)
    """Number of I/O submission queues (SQs)."""
    completion_queues: int = Field(ge=1, le=MAX_QUEUES)
    """Number of I/O completion queues (CQs). At most `submission_queues`, and equal to it unless
    the scenario or the profile sets this key.
    """
    queue_depth: int = Field(1024, ge=2, le=1024)
    """Entries in each queue. One is always left empty."""
    max_transfer: Annotated[int, Quantity(SIZE, 8 * KIB, 2 * MIB)] = written("512KiB")
    """Maximum size of a command; a power of two. The guest splits larger requests."""
    arbitration: Literal["round-robin", "weighted-round-robin"] = "round-robin"
    """With `weighted-round-robin`, the controller supports both mechanisms. Stock Linux never
    selects the weighted one; blex does, with its groups in the high and low classes. It is the
    default under `d2fq`.
    """
    arbitration_burst: Literal[0, 1, 2, 4, 8, 16, 32, 64] = 1
    """Commands fetched from an SQ in one turn; 0 for no limit."""
    high_weight: int = Field(16, ge=1, le=256)
    """Commands fetched from the high class in a weighted round. The urgent class goes first."""
    medium_weight: int = Field(4, ge=1, le=256)
    """Commands fetched from the medium class in a weighted round."""
    low_weight: int = Field(1, ge=1, le=256)
    """Commands fetched from the low class in a weighted round."""
    coalescing_threshold: int = Field(1, ge=1, le=256)
    """Completions that a CQ gathers before it interrupts."""
    coalescing_time: Annotated[int, Quantity(TIME, 0, 25500 * US, 100 * US)] = written("0")
    """Maximum time that a CQ delays an interrupt to gather completions."""
    command_slots: int = Field(ge=1, le=65536)
    """Commands that the device holds at once."""
    commands_per_queue: int = Field(0, ge=0, le=65536)
    """Commands that the device holds at once from any one SQ; 0 for no limit."""
    buffer_size: Annotated[int, Quantity(SIZE, 8 * KIB, GIB)]
    """Size of the data buffer between the link and the flash. It is also the write cache."""
    read_buffer_size: Annotated[int, Quantity(SIZE, 0, GIB)] = written("0")
    """Size of a further buffer that only reads use; 0 if they share `buffer_size` with writes."""
    backlog: Literal["queues", "drive"] = "queues"
    """[Where commands wait](device.md#the-backlog) while the buffer is full."""
    read_overtaking: Annotated[int, Quantity(SIZE, 0, 128 * GIB)] = written("0")
    """Bytes of waiting writes that a read may overtake, if there is a `read_buffer_size`."""
    write_cache: bool = True
    """Whether a write completes before it is on flash."""
    power_loss_protection: bool = False
    """Whether the write cache survives a power cut, so that Flush and FUA need not wait."""
    fetch_time: Delay
    """Time to fetch a command."""
    fetch_time_per_4k: Delay
    """Time to decompose each 4 KiB of a command."""
    read_firmware_time: Delay
    """Firmware time added to each read. Commands overlap in this stage."""
    write_firmware_time: Delay
    """Firmware time added to each command other than a read."""
    split_read_time: Delay = written("0")
    """Further firmware time for a read whose data is on several flash pages."""
    split_read_time_per_page: Delay = written("0")
    """Time on the [firmware's core](device.md#the-firmware) for each page of such a read."""
    partial_write_time: Delay = written("0")
    """Time on the firmware's core for a write that covers part of a mapping unit."""
    merge_time: Delay = written("0")
    """Further time on the firmware's core for a write that starts inside a mapping unit."""
    unmap_time: Delay = written("0")
    """Time on the firmware's core for each Discard or Write Zeroes command."""
    unmap_bandwidth: Bandwidth = written("0")
    """Rate at which the firmware's core unmaps space for those commands; 0 for no limit."""
    timed_copy: bool = False
    """Whether Copy reads and programs the flash."""
    link_bandwidth: Bandwidth
    """Bandwidth of the host link in each direction; 0 for no limit."""

    capacity: Annotated[int, Quantity(SIZE, MIB, MAX_CAPACITY)]
    """Usable capacity, which the namespaces must fit in."""
    spare: float = Field(0.07, ge=0.01, le=1)
    """Over-provisioning: flash beyond `capacity`, as a fraction of it, to three decimals."""
    precondition: Literal["empty", "full", "steady"] = "full"
    """The [state of the flash](device.md#flash-and-the-ftl) at boot."""
    isolation: Literal["none", "zoned-ftl"] = "none"
    """With `zoned-ftl` each namespace has its own FTL, chips and share of the buffer."""
    ftl_cache: Literal["split", "managed", "unified"] = optional("split")
    """How the FTLs of [`zoned-ftl`](device.md#zoned-ftl) share the buffer and the map cache."""
    cache_window: Annotated[int, Quantity(TIME, 100 * US, SECOND)] = optional("10ms", TIME)
    """Interval at which the cache manager moves memory between the FTLs."""
    in_place: bool = False
    """Whether the medium can be overwritten in place, and so needs no mapping table and no garbage
    collection.
    """
    mapping_size: Annotated[int, Quantity(SIZE, 4 * KIB, 256 * KIB, 4 * KIB)] = written("4KiB")
    """The unit that the FTL maps. It must divide `page_size`."""
    map_cache_size: Annotated[int, Quantity(SIZE, 0, 16 * GIB)] = written("0")
    """Memory for caching the mapping table, at 4 bytes a unit; 0 if the whole table fits."""
    allocation_order: str = "CWDP"
    """Order of page allocation over channel, way (chip), die and plane. The first changes fastest.
    """
    gc_low_blocks: int = Field(2, ge=2, le=8)
    """Free blocks per die that host writes cannot use."""
    gc_high_blocks: int = Field(3, ge=3, le=64)
    """Garbage collection runs while a die has fewer free blocks than this. It must be above
    `gc_low_blocks`.
    """
    gc_burst_size: Annotated[int, Quantity(SIZE, 0, 16 * GIB)] = written("0")
    """Space that garbage collection frees before writes go on, once they have run out of it. With
    0 they go on row by row.
    """
    slc_cache_size: Annotated[int, Quantity(SIZE, 0, MAX_CAPACITY)] = written("0")
    """Data that the [SLC cache](device.md#the-slc-cache) holds; 0 for no such cache."""
    slc_idle_time: Annotated[int, Quantity(TIME, 0, 3600 * SECOND)] = written("1s")
    """Time without writes after which the drive starts to empty its SLC cache."""
    wear_gap: int = Field(100, ge=0, le=10**6)
    """How far a block's erase count may lag before its data is moved; 0 disables wear levelling."""
    endurance: int = Field(3000, ge=1, le=10**8)
    """Erases that a block is rated for. Only SMART uses it."""

    channels: int = Field(ge=1, le=64)
    """Buses between the controller and the flash."""
    chips_per_channel: int = Field(ge=1, le=64)
    """Chips that share a channel."""
    dies_per_chip: int = Field(1, ge=1, le=16)
    """Dies in a chip. A die carries out one operation at a time."""
    planes_per_die: int = Field(1, ge=1, le=8)
    """Planes in a die. Each plane has its own blocks."""
    pages_per_block: int = Field(256, ge=1, le=4096)
    """Pages in a block, which is the unit of erasing."""
    page_size: Annotated[int, Quantity(SIZE, 4 * KIB, 256 * KIB, 4 * KIB)]
    """Size of a flash page, which is the unit of reading and programming."""
    bits_per_cell: int = Field(1, ge=1, le=4)
    """Pages that share their cells, and are programmed together: 3 for TLC."""
    multi_plane: bool = True
    """Whether a die's planes read, program and erase together."""
    copy_back: bool = False
    """Whether garbage collection moves pages without using the channel. Requires `mapping_size` to
    equal `page_size`.
    """
    channel_bandwidth: Bandwidth
    """Bandwidth of each channel; 0 for no limit."""
    page_read_time: Delay
    """Time for a die to read a page."""
    slow_page_time: Delay = written("0")
    """Further time to read a page of a [slow type](device.md#dies)."""
    page_program_time: Delay
    """Time for a die to program a page, or the `bits_per_cell` pages that share their cells."""
    slc_program_time: Delay = written("100us")
    """Time for a die to program one page of the SLC cache."""
    concurrent_programs: int = Field(0, ge=0, le=MAX_DIES)
    """Dies that the drive has the power to program at once; 0 for all."""
    block_erase_time: Delay = written("3ms")
    """Time for a die to erase a block."""
    program_suspensions: int = Field(0, ge=0, le=1000)
    """Maximum number of times that reads may suspend one program operation."""
    erase_suspensions: int = Field(0, ge=0, le=1000)
    """Maximum number of times that reads may suspend one erase operation."""
    suspend_time: Delay = written("20us")
    """Time that each suspension takes."""
    resume_time: Delay = written("0")
    """Time that a suspended operation takes to go on."""
    suspend_interval: Delay = written("0")
    """Time between the points at which an operation can be suspended; 0 if it can be at any."""
    read_burst: int = Field(0, ge=0, le=65536)
    """Reads that a die serves in a row while it has other work; 0 for no limit."""

    zns_stripe_width: int = optional(0, ge=0, le=MAX_DIES)
    """Dies that a [ZNS zone](device.md#zns) is spread over; 0 for one for each of its blocks."""
    zns_append_time: Delay = optional("2500ns", TIME)
    """Further firmware time for a Zone Append."""
    zns_reset_time: Delay = optional("100us", TIME)
    """Further firmware time for resetting a zone, besides its erases."""
    zns_finish_time: Delay = optional("100us", TIME)
    """Further firmware time for finishing a zone, besides its programs."""
    zns_finish_pads: bool = optional(True)
    """Whether finishing a zone programs the rest of it."""

    fdp: bool = optional(False)
    """Whether the drive has [Flexible Data Placement](layouts.md#flexible-data-placement)."""
    placement_handles: int = optional(DEFAULT_HANDLES, ge=1, le=MAX_HANDLES)
    """With `fdp`, the number of reclaim unit handles. Each is a write stream of the FTL."""
    paths: int = optional(1, ge=1, le=8)
    """[Controllers that share the namespaces](layouts.md#multipath), and divide the queues."""
    io_policy: Literal["round-robin", "numa", "queue-depth"] = optional("round-robin")
    """How Linux chooses among several `paths`. With `numa` it uses one until that is lost."""
    remember: bool = optional(False)
    """Whether the [drive's state is kept](layouts.md#a-drive-that-remembers) beside its image."""
    iceclave: IceClave | None = optional(None)
    """With this table, or with `iceclave` among the guest's packages, the drive
    [runs programs](iceclave-device.md).
    """
    properties: Properties = optional({})
    """[Further properties](layouts.md#qemus-properties) of QEMU's `nvme` device."""

    @field_validator("properties", mode="before", json_schema_input_type=dict[str, Any])
    @classmethod
    def _parse_properties(cls, given: Any) -> Any:
        return parse_properties(given, OF_CONTROLLER)

    @property
    def chips(self) -> int:
        return self.channels * self.chips_per_channel

    @property
    def dies(self) -> int:
        return self.chips * self.dies_per_chip

    def _problems(self) -> Iterator[tuple[str, str]]:
        """Yield (key, message) for each constraint that the settings violate."""
        if self.completion_queues > self.submission_queues:
            yield (
                "completion_queues",
                f"must be at most submission_queues ({self.submission_queues})",
            )
        if self.max_transfer.bit_count() != 1:
            yield "max_transfer", 'must be a power of two, such as "512KiB"'
        if sorted(self.allocation_order) != sorted("CWDP"):
            yield (
                "allocation_order",
                'must be the letters C, W, D and P in some order, as in "CWDP"',
            )
        if self.gc_high_blocks <= self.gc_low_blocks:
            yield "gc_high_blocks", f"must be above gc_low_blocks ({self.gc_low_blocks})"
        if self.dies > MAX_DIES:
            yield "channels", f"must have at most {MAX_DIES} dies in total"

        page = SIZE.format(self.page_size)
        if self.page_size % self.mapping_size:
            yield "mapping_size", f"must divide page_size ({page})"
        if self.copy_back and self.mapping_size != self.page_size:
            yield "copy_back", f"moves whole pages, so mapping_size must be {page}"
        if self.in_place and (self.mapping_size != self.page_size or self.planes_per_die > 1):
            yield "in_place", f"needs planes_per_die = 1 and a mapping_size of {page}"

        block = self.page_size * self.pages_per_block * (self.planes_per_die**self.multi_plane)
        if not self.in_place and self.capacity * (1 + self.spare) / block / self.dies > MAX_BLOCKS:
            yield "pages_per_block", f"must be larger: a die would have over {MAX_BLOCKS} blocks"
        if self.ftl_cache != "split" and self.isolation != "zoned-ftl":
            yield "ftl_cache", 'must be "split" unless isolation is "zoned-ftl"'
        if self.fdp and self.in_place:
            yield "fdp", "needs erase blocks, which a medium with in_place = true does not have"

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        for key, problem in self._problems():
            raise KeyProblem(key, problem)
        return self
