# SPDX-License-Identifier: GPL-2.0-or-later
"""The [[faults]] tables."""

from typing import Annotated, Literal

from pydantic import Field

from nqlab.scenario.table import Table, written
from nqlab.scenario.units import HOUR, TIME, Quantity

Span = Annotated[int, Quantity(TIME, 0, 1000 * HOUR)]


class AnyFault(Table):
    at: Span = written("0")
    """After the tenants, or the command, have started. The warm-up counts."""
    drive: int = Field(0, ge=0)


class MediaError(AnyFault):
    kind: Literal["media-error"]
    namespace: int = Field(1, ge=1)
    first_block: int = Field(0, ge=0)
    blocks: int = Field(1, ge=1)
    duration: Span = written("1000h")


class LatencySpike(AnyFault):
    kind: Literal["latency-spike"]
    delay: Span = written("10ms")
    duration: Span = written("100ms")


class LostCompletion(AnyFault):
    kind: Literal["lost-completion"]
    count: int = Field(1, ge=1, le=2**32)
    sq: int = Field(0, ge=0)
    """0 for any."""


class FatalStatus(AnyFault):
    kind: Literal["fatal-status"]


class PowerCut(AnyFault):
    kind: Literal["power-cut"]


Fault = Annotated[
    MediaError | LatencySpike | LostCompletion | FatalStatus | PowerCut, Field(discriminator="kind")
]
