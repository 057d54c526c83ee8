# SPDX-License-Identifier: GPL-2.0-or-later
"""A profile's [published] table: the real drive's published figures.

The device model does not read them.
"""

from typing import Annotated, Literal

from pydantic import Field

from nqlab.base.units import BANDWIDTH, TIB, Quantity
from nqlab.scenario.table import Table

Throughput = Annotated[int, Quantity(BANDWIDTH, 1, TIB)]


class TwoFlows(Table):
    """Two tenants that read 4 KiB at random, each on an SQ of its own."""

    depths: list[Annotated[int, Field(ge=1, le=1023)]] = Field(min_length=2, max_length=2)
    mean_us: list[Annotated[float, Field(gt=0)]] = Field(min_length=2, max_length=2)


class Published(Table):
    sequential_read: Throughput | None = None
    sequential_write: Throughput | None = None
    random_read_iops: int | None = Field(None, gt=0)
    random_write_iops: int | None = Field(None, gt=0)
    random_write_state: Literal["empty", "full", "steady"] = "steady"
    two_flows: list[TwoFlows] = []
