# SPDX-License-Identifier: GPL-2.0-or-later
"""The [device] table. A profile supplies whatever the scenario leaves out."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nqlab.scenario.table import KeyProblem, Table, written
from nqlab.scenario.units import BANDWIDTH, GIB, KIB, MB, MIB, SECOND, SIZE, TIME, Quantity

MAX_QUEUES = 128

Delay = Annotated[int, Quantity(TIME, 0, SECOND)]
Bandwidth = Annotated[int, Quantity(BANDWIDTH, 0, 10**6 * MB, MB)]


class Device(Table):
    profile: str
    """A shipped profile's name, or a file."""
    count: int = Field(1, ge=1, le=8)
    """Identical drives, each with its own controller and its own copy of the namespaces."""
    submission_queues: int = Field(ge=1, le=MAX_QUEUES)
    completion_queues: int = Field(ge=1, le=MAX_QUEUES)
    """At most `submission_queues`, which it follows unless the scenario sets it."""
    queue_depth: int = Field(1024, ge=2, le=1024)
    """Entries in each queue. One is always left empty."""
    max_transfer: Annotated[int, Quantity(SIZE, 8 * KIB, 2 * MIB)] = written("512KiB")
    """The largest command; a power of two. The guest splits larger requests."""
    arbitration: Literal["round-robin"] = "round-robin"
    arbitration_burst: Literal[0, 1, 2, 4, 8, 16, 32, 64] = 1
    """Commands fetched from an SQ in one turn; 0 for no limit."""
    command_slots: int = Field(ge=1, le=65536)
    """Commands that the device holds at once."""
    commands_per_queue: int = Field(0, ge=0, le=65536)
    """Commands that it holds from any one SQ; 0 for no limit."""
    buffer_size: Annotated[int, Quantity(SIZE, 8 * KIB, GIB)]
    """Room for data on its way between link and flash."""
    fetch_time: Delay
    """To fetch a command."""
    fetch_time_per_4k: Delay
    """To decompose each 4 KiB of it."""
    read_firmware_time: Delay
    """Added to each read; reads overlap in it."""
    write_firmware_time: Delay
    """Added to each other command."""
    link_bandwidth: Bandwidth
    """Of each direction; 0 for no limit."""
    channels: int = Field(ge=1, le=64)
    dies_per_channel: int = Field(ge=1, le=64)
    channel_bandwidth: Bandwidth
    """0 for no limit."""
    page_size: Annotated[int, Quantity(SIZE, 4 * KIB, 256 * KIB, 4 * KIB)]
    page_read_time: Delay
    page_program_time: Delay

    @model_validator(mode="after")
    def _works(self) -> Self:
        if self.completion_queues > self.submission_queues:
            raise KeyProblem(
                "completion_queues",
                f"must be at most submission_queues ({self.submission_queues}); "
                f"got {self.completion_queues}",
            )
        if self.max_transfer.bit_count() != 1:
            raise KeyProblem("max_transfer", 'must be a power of two, such as "512KiB"')
        if self.buffer_size < (needed := self.max_transfer + self.page_size):
            raise KeyProblem(
                "buffer_size", f"must hold max_transfer and one page: {SIZE.format(needed)} or more"
            )
        return self
