# SPDX-License-Identifier: GPL-2.0-or-later
"""The [device] keys that a fit may change: their physical bounds, and the runs that show them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from nqlab.base.units import GIB, KIB, MB, MIB, MS, US
from nqlab.measured.model import Run
from nqlab.measured.replay import precondition
from nqlab.scenario import Device

Value = int | float | str | bool
Values = dict[str, Value]

LEAST_BUFFER = 512 * KIB
LEAST_SLOTS = 32


class Stage(IntEnum):
    """The kinds of run, in the order in which a fit takes them on."""

    READS = 1
    WRITES = 2
    INTERFERENCE = 3
    SEVERAL_DRIVES = 4


def _reads(run: Run) -> bool:
    return not all(row.writes for row in run.rows)


def _writes(run: Run) -> bool:
    return any(row.writes for row in run.rows)


def _mixed(run: Run) -> bool:
    return _reads(run) and _writes(run)


def _any(_: Run) -> bool:
    return True


def _large_reads(run: Run) -> bool:
    return any(row.block_size > 4 * KIB and not row.writes for row in run.rows)


def _large_requests(run: Run) -> bool:
    return any(row.block_size > 4 * KIB for row in run.rows)


def _fills_a_buffer(run: Run) -> bool:
    in_flight = sum(row.jobs * row.iodepth * row.block_size for row in run.rows)
    return _writes(run) or in_flight > LEAST_BUFFER


def _partial_writes(run: Run) -> bool:
    return any(row.block_size % (4 * KIB) and row.writes for row in run.rows)


def _sync_writes(run: Run) -> bool:
    return any(row.sync for row in run.rows)


def _collects(run: Run) -> bool:
    return _writes(run) and precondition(run) == "steady"


def _reads_flash(run: Run) -> bool:
    return _reads(run) or _collects(run) or _partial_writes(run)


def _collects_beside_reads(run: Run) -> bool:
    return _collects(run) and _reads(run)


def _deep(run: Run) -> bool:
    """Return whether the run may fill the command slots, even if its requests are split."""
    return sum(row.jobs * row.iodepth for row in run.rows) > LEAST_SLOTS or _fills_a_buffer(run)


def _large_reads_of_several(run: Run) -> bool:
    return run.drives > 1 and _large_reads(run)


def stage_of(run: Run) -> Stage:
    if run.drives > 1 and (_writes(run) or _large_reads(run)):
        return Stage.SEVERAL_DRIVES
    if _mixed(run):
        return Stage.INTERFERENCE
    return Stage.WRITES if _writes(run) else Stage.READS


@dataclass(frozen=True)
class Parameter:
    """A key, which is a number unless it has `choices`."""

    key: str
    shown_by: Callable[[Run], bool]
    """Whether a run's figures can depend on it. No other run is simulated again for it."""
    stages: tuple[Stage, ...]
    """The stages that fit it. If there is no run for any of them, the later stages do."""
    least: float = 0
    most: float = 0
    step: float = 1
    """Values are multiples of this."""
    small: float = 0
    """Changes are by factors of the value plus this, so that it can reach 0 and leave it."""
    choices: tuple[Value, ...] = ()
    flash_only: bool = False
    """Whether it means nothing for a medium that is overwritten in place."""
    needs: Callable[[Run], bool] | None = None
    """The runs without which it is not worth searching for, if they are fewer than `shown_by`."""

    def _clamped(self, value: float) -> float:
        return min(max(value, self.least), self.most)

    def admits(self, value: Value) -> bool:
        """Return whether `value` is a number within bounds. A 0 that means "no limit" is not."""
        return not self.choices and self.least <= float(value) <= self.most

    def position(self, value: Value) -> float:
        """Return where a number is on the logarithmic scale that the search moves on."""
        unlimited = self.least and not value
        return math.log(self.most if unlimited else self._clamped(float(value)) + self.small)

    def value_at(self, position: float) -> Value:
        """Return the permitted value nearest to a position, with three significant digits."""
        exact = self._clamped(math.exp(position) - self.small)
        rounded = round(round(float(f"{exact / self.step:.3g}")) * self.step, 3)
        return self._clamped(rounded)

    def moved(self, value: Value, distance: float) -> Value:
        """Return the value at `distance` from `value`, and at least a step away within bounds."""
        there = self.value_at(self.position(value) + distance)
        if there != value:
            return there
        return self.value_at(self.position(float(value) + math.copysign(self.step, distance)))


_R, _W, _I, _S = Stage

PARAMETERS = (
    Parameter("link_bandwidth", _any, (_R, _W, _I), 200 * MB, 32_000 * MB, MB),
    Parameter("fetch_time", _any, (_R, _W), 50, 20 * US),
    Parameter("fetch_time_per_4k", _any, (_R, _W), 0, 5 * US, small=100, needs=_large_requests),
    Parameter("command_slots", _deep, (_R, _I, _S), LEAST_SLOTS, 4096, 32),
    Parameter("chips_per_channel", _any, (_R,), 1, 32),
    Parameter("read_firmware_time", _reads, (_R,), 0, 200 * US, small=2 * US),
    Parameter("page_read_time", _reads_flash, (_R,), 500, 300 * US, needs=_reads),
    Parameter(
        "slow_page_time",
        _reads_flash,
        (_R,),
        0,
        100 * US,
        small=5 * US,
        flash_only=True,
        needs=_reads,
    ),
    Parameter("split_read_time", _large_reads, (_R,), 0, 200 * US, small=10 * US),
    Parameter("split_read_time_per_page", _large_reads, (_R,), 0, 20 * US, small=500),
    Parameter("write_firmware_time", _writes, (_W, _I), 0, 200 * US, small=2 * US),
    Parameter("partial_write_time", _partial_writes, (_W,), 0, 100 * US, small=2 * US),
    Parameter("merge_time", _partial_writes, (_W,), 0, 100 * US, small=2 * US),
    Parameter("power_loss_protection", _sync_writes, (_W,), choices=(False, True)),
    Parameter("page_program_time", _writes, (_W, _I), 2 * US, 20 * MS),
    Parameter("slc_program_time", _writes, (_W,), 20 * US, 1 * MS, flash_only=True),
    Parameter("buffer_size", _fills_a_buffer, (_W, _I), LEAST_BUFFER, 64 * MIB, 64 * KIB),
    Parameter("spare", _collects, (_W, _I), 0.02, 1, 0.001, flash_only=True),
    Parameter("gc_burst_size", _collects, (_W, _I), 0, 4 * GIB, MIB, 4 * MIB, flash_only=True),
    Parameter("block_erase_time", _collects, (_I,), 1 * MS, 10 * MS, flash_only=True),
    Parameter("concurrent_programs", _writes, (_I,), 2, 512),
    Parameter("backlog", _fills_a_buffer, (_I,), choices=("queues", "drive")),
    Parameter("read_buffer_size", _fills_a_buffer, (_I,), LEAST_BUFFER, 64 * MIB, 16 * KIB),
    Parameter("read_overtaking", _mixed, (_I,), 0, GIB, 64 * KIB, 2 * MIB),
    Parameter("program_suspensions", _mixed, (_I,), 0, 100, small=1, flash_only=True),
    Parameter("erase_suspensions", _collects_beside_reads, (_I,), 0, 100, small=1, flash_only=True),
    Parameter("suspend_time", _mixed, (_I,), 1 * US, 300 * US, small=10 * US, flash_only=True),
    Parameter("resume_time", _mixed, (_I,), 0, 500 * US, small=20 * US, flash_only=True),
    Parameter("suspend_interval", _mixed, (_I,), 0, 5 * MS, small=50 * US, flash_only=True),
    Parameter("read_burst", _mixed, (_I,), 1, 256),
    Parameter("straggler", _large_reads_of_several, (_S,), 0, 1, 0.001, 0.2),
)


def applies_to(parameter: Parameter, device: Device) -> bool:
    """Return whether a drive of this kind has what the parameter describes."""
    if parameter.key == "slc_program_time":
        return bool(device.slc_cache_size) and not device.in_place
    if parameter.key == "slow_page_time" and device.bits_per_cell == 1:
        return False
    return not (parameter.flash_only and device.in_place)
