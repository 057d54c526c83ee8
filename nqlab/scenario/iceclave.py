# SPDX-License-Identifier: GPL-2.0-or-later
"""The [device.iceclave] table: the drive's cores, and what protecting a program on them costs."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nqlab.base.units import GIB, KIB, MIB, SECOND, SIZE, TIME, Quantity
from nqlab.scenario.table import KeyProblem, Table, written

MAX_BUDGET = 10**15

Cost = Annotated[int, Quantity(TIME, 0, SECOND)]


class IceClave(Table):
    mode: Literal["iceclave", "plain", "secure-mapping", "split-counters"] = "iceclave"
    """Which [protections take time](iceclave-device.md#modes). Access is checked in all."""
    cores: int = Field(4, ge=1, le=15)
    """Cores that run programs. A program uses one at a time."""
    core_mhz: int = Field(1600, ge=1, le=10_000)
    """Clock rate of each core, and of the stream cipher."""
    instructions_per_cycle: int = Field(3, ge=1, le=16)
    """WebAssembly instructions that a core carries out in a cycle."""
    dram_size: Annotated[int, Quantity(SIZE, MIB, 64 * GIB)] = written("4GiB")
    """Memory that the TEEs are allocated from, and that the integrity trees cover."""
    tee_memory: Annotated[int, Quantity(SIZE, 64 * KIB, GIB, 64 * KIB)] = written("16MiB")
    """Memory of each TEE."""
    budget: int = Field(10**10, ge=1, le=MAX_BUDGET)
    """[Instructions](iceclave-device.md#the-budget) after which a program is aborted, unless it
    was offloaded with a budget of its own.
    """
    max_budget: int = Field(10**12, ge=1, le=MAX_BUDGET)
    """The greatest budget that a program may be offloaded with."""
    create_time: Cost = written("95us")
    """Time to create a TEE."""
    delete_time: Cost = written("58us")
    """Time to delete a TEE."""
    switch_time: Cost = written("3800ns")
    """Time to switch to the secure world and back."""
    encrypt_time: Cost = written("103ns")
    """Time for each memory encryption that a core waits for."""
    verify_time: Cost = written("151ns")
    """Time to check or update one node of an integrity tree."""
    counter_cache_size: Annotated[int, Quantity(SIZE, KIB, 16 * MIB, KIB)] = written("128KiB")
    """Size of the cache of encryption counters and tree nodes."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if self.tee_memory > self.dram_size:
            raise KeyProblem(
                "tee_memory", f"must be at most dram_size ({SIZE.format(self.dram_size)})"
            )
        if self.budget > self.max_budget:
            raise KeyProblem("budget", f"must be at most max_budget ({self.max_budget})")
        return self
