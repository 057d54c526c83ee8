# SPDX-License-Identifier: GPL-2.0-or-later
"""The [[faults]] tables."""

from typing import Annotated, Literal

from pydantic import Field

from nqlab.base.units import HOUR, TIME, Quantity
from nqlab.scenario.table import Table, written

Span = Annotated[int, Quantity(TIME, 0, 1000 * HOUR)]


class AnyFault(Table):
    at: Span = written("0")
    """Guest time after the tenants or the command have started. The warm-up counts."""
    drive: int = Field(0, ge=0)
    """The drive that it strikes, from 0."""


class MediaError(AnyFault):
    """Reads that touch a range fail with Unrecovered Read Error; writing does not heal it. That
    fails a tenant unless it has `continue_on_error = "read"` and `ignore_error = 61` (ENODATA).
    """

    kind: Literal["media-error"]
    namespace: int = Field(1, ge=1)
    """The namespace of the range."""
    first_block: int = Field(0, ge=0)
    """Its first logical block."""
    blocks: int = Field(1, ge=1)
    """Its length."""
    duration: Span = written("1000h")
    """For how long reads fail."""


class LatencySpike(AnyFault):
    """Each command that is fetched meanwhile takes longer."""

    kind: Literal["latency-spike"]
    delay: Span = written("10ms")
    """By how much."""
    duration: Span = written("100ms")
    """For how long."""


class LostCompletion(AnyFault):
    """Commands are carried out but never completed."""

    kind: Literal["lost-completion"]
    count: int = Field(1, ge=1, le=2**32)
    """How many."""
    sq: int = Field(0, ge=0)
    """The SQ that they come from; 0 for any."""


class FatalStatus(AnyFault):
    """The controller sets CSTS.CFS, and does nothing until it is reset."""

    kind: Literal["fatal-status"]


class PowerCut(AnyFault):
    """The VM ends at once, and every drive loses what its write cache held. `exec` exits with 137,
    and `run` writes a result with `power_cut` set and no figures. To boot the same data again,
    give the namespace a `file` with `modify = true`.
    """

    kind: Literal["power-cut"]


Fault = Annotated[
    MediaError | LatencySpike | LostCompletion | FatalStatus | PowerCut, Field(discriminator="kind")
]
