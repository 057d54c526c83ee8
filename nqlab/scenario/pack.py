# SPDX-License-Identifier: GPL-2.0-or-later
"""The [pack] table: what dare-pack aims at."""

from typing import Annotated, Self

from pydantic import model_validator

from nqlab.base.units import GIB, KIB, SECOND, SIZE, TIME, US, Quantity
from nqlab.scenario.table import KeyProblem, Table, optional


class Pack(Table):
    """What [dare-pack](stacks.md#dare-pack) aims at: one key at most. Other stacks ignore it."""

    loss: float = optional(0.05, ge=0.01, le=0.9)
    """The share of their throughput that the bulk tenants may lose."""
    latency: Annotated[int, Quantity(TIME, US, SECOND)] | None = optional(None)
    """A target for the real-time tenants' mean latency, whatever it costs the others."""
    window: Annotated[int, Quantity(SIZE, 4 * KIB, GIB)] | None = optional(None)
    """A fixed limit on the bulk tenants' bytes in flight, to compare dare-pack's own with."""

    @model_validator(mode="after")
    def _check_one_aim(self) -> Self:
        given = [key for key in type(self).model_fields if key in self.model_fields_set]
        if len(given) > 1:
            raise KeyProblem(given[1], f"cannot be set with {given[0]}: dare-pack has one aim")
        return self

    def kernel_args(self) -> str:
        if self.window:
            return f"blex.pack_window={self.window}"
        if self.latency:
            return f"blex.pack_latency_ns={self.latency}"
        return f"blex.pack_loss_permille={round(self.loss * 1000)}"
