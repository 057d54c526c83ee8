# SPDX-License-Identifier: GPL-2.0-or-later
"""The search for the [machine] values with which the guest gives the measured IOPS.

Only a guest can run a scheduler or fight for a lock, and a replay there takes seconds. But the
time of a request is nearly a sum of what it pays for: so many instructions, so many interrupts.
One replay with each value raised gives those counts, and the search then runs on the sum. Each
round replays the runs once more, to correct the sum where it has led.
"""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares

from nqlab.base.errors import GuestError, InputError
from nqlab.base.units import US
from nqlab.fit.comparison import HOST_BOUNDS, Comparison
from nqlab.fit.host_runs import Replays
from nqlab.fit.objective import Vector, loss
from nqlab.fit.search import left_open
from nqlab.fit.selection import median_run
from nqlab.fit.validate import replay_and_compare
from nqlab.measured.model import Run
from nqlab.scenario import load_scenario
from nqlab.scenario.table import suggest

# A residual is the logarithm of a time's error, in units of how well two such hosts agree.
SCALE = 0.05
# Moving a value by a factor of e from the usual one counts as a residual of this much.
PULL = 1.5
# With PULL itself, the usual values would seem to determine what the runs do not.
FAINT_PULL = 0.1
# Slopes are taken by raising a time by this factor.
RAISED = 1.5
# The share of a full replay that is run. A host's pace is steady within milliseconds.
EFFORT = 0.3
# More jobs take longer to start than to replay.
MAX_JOBS = 16


@dataclass(frozen=True)
class Parameter:
    """A key, with its physical bounds and its usual value on a server of about 2020."""

    key: str
    least: int
    usual: int
    most: int

    def time(self, value: float) -> float:
        """Return the nanoseconds that a value stands for. This is its own inverse."""
        return US / value if self.key == "mips" else value


PARAMETERS = (
    Parameter("mips", 1000, 3500, 20_000),
    Parameter("kernel_entry_time", 20, 100, 1000),
    Parameter("interrupt_time", 100, 400, 2000),
    Parameter("wake_time", 50, 800, 10_000),
    Parameter("mmio_write_time", 10, 80, 500),
    Parameter("locked_instruction_time", 2, 8, 40),
    Parameter("line_transfer_time", 30, 80, 300),
    Parameter("lock_handover_time", 30, 300, 2000),
)

# A replay's jobs are threads of one process, and the I/O path reads no register.
ASSUMED = {"address_space_switch_time": 400, "mmio_read_time": 700}

Values = dict[str, int]


@dataclass(frozen=True)
class HostFit:
    given: Values
    values: Values
    undetermined: set[str]
    rows: list[Comparison]


def _is_usable(run: Run) -> bool:
    """A run under SPDK pays few of the host's costs, and is left to check the fit with."""
    is_plain = len(run.rows) == 1 and run.rows[0].jobs <= MAX_JOBS
    return is_plain and not run.excluded and run.engine != "spdk"


def distinct(replays: Replays) -> Replays:
    """Return the runs to fit to. Of those that differ only in depth, take the median in IOPS."""
    alike = defaultdict(list)
    for run, rig in replays.items():
        if _is_usable(run):
            row = replace(run.rows[0], iodepth=min(run.rows[0].iodepth, 2))
            alike[rig.profile, replace(run, rows=(row,)).set_up].append(run)
    if not alike:
        raise InputError(
            f"a host is fitted to runs of up to {MAX_JOBS} equal jobs under Linux, and none of "
            "those shows it; `nqlab measure --host` prints what to run"
        )
    return {run: replays[run] for run in map(median_run, alike.values())}


def as_keys(values: Mapping[str, int]) -> dict[str, int | str]:
    """Return values as a scenario writes them."""
    return {key: value if key == "mips" else f"{value}ns" for key, value in values.items()}


def checked_values(keys: Mapping[str, object]) -> Values:
    """Return the values of a host's keys as a user wrote them, or raise InputError."""
    known = [*(each.key for each in PARAMETERS), *ASSUMED]
    for key in keys.keys() - set(known):
        raise InputError(f"--set {key}: not a host's speed or cost; {suggest(key, known)}")
    machine = load_scenario(None, edit=lambda it: it.update(machine=dict(keys))).machine
    if len(machine.mips) > 1:
        raise InputError("--set mips: give one speed")
    return {key: machine.mips[0] if key == "mips" else getattr(machine, key) for key in keys}


def _slowness(rows: list[Comparison]) -> Vector:
    """Return each row's modelled time for a request, over the real one."""
    for each in rows:
        if not each.iops.ratio:
            raise GuestError(f"cannot replay {each.run.name}: {each.failure or 'it did no I/O'}")
    return np.array([1 / (each.iops.ratio or 1) for each in rows])


@dataclass(frozen=True)
class _Search:
    replays: Replays
    parameters: list[Parameter]
    given: Values
    jobs: int

    def times(self, values: Values) -> Vector:
        return np.array([each.time(values[each.key]) for each in self.parameters])

    def values(self, times: Vector) -> Values:
        return {p.key: round(p.time(t)) for p, t in zip(self.parameters, times, strict=True)}

    def replay(self, values: Values, title: str) -> list[Comparison]:
        machine = as_keys(ASSUMED | values | self.given)
        rigs = {r: replace(rig, machine=machine, effort=EFFORT) for r, rig in self.replays.items()}
        return replay_and_compare(rigs, HOST_BOUNDS, jobs=self.jobs, title=title)

    def slopes(self, values: Values, slowness: Vector) -> Vector:
        """Return the change of each row's slowness for a nanosecond more of each parameter."""
        columns = []
        for number, each in enumerate(self.parameters, start=1):
            before = each.time(values[each.key])
            raised = round(each.time(before * RAISED))
            title = f"Varying {each.key} ({number} of {len(self.parameters)}) in"
            after = _slowness(self.replay(values | {each.key: raised}, title))
            columns.append((after - slowness) / (each.time(raised) - before))
        return np.column_stack(columns)

    def pull(self, times: Vector) -> Vector:
        return PULL * np.log(times / self.times({each.key: each.usual for each in PARAMETERS}))

    def loss(self, values: Values, slowness: Vector) -> float:
        return loss(np.append(np.log(slowness) / SCALE, self.pull(self.times(values))))

    def solve(self, values: Values, slowness: Vector, slopes: Vector) -> Values:
        """Return the best values, if slowness goes on from `values` by `slopes`."""
        start = self.times(values)
        ends = np.log([sorted([p.time(p.least), p.time(p.most)]) for p in self.parameters]).T

        def residuals(logarithms: Vector) -> Vector:
            times = np.exp(logarithms)
            expected = np.maximum(slowness + slopes @ (times - start), slowness / 10)
            return np.append(np.log(expected) / SCALE, self.pull(times))

        found = least_squares(residuals, np.clip(np.log(start), *ends), bounds=ends, loss="soft_l1")
        return self.values(np.exp(found.x))

    def undetermined(self, values: Values, slowness: Vector, slopes: Vector) -> set[str]:
        """Return the keys that the runs alone leave open, or that others can make up for."""
        by_logarithm = slopes * self.times(values) / (slowness * SCALE)[:, np.newaxis]
        keys = [each.key for each in self.parameters]
        return left_open(keys, np.log(slowness) / SCALE, by_logarithm, FAINT_PULL)


def fit_host(replays: Replays, given: Values, rounds: int, jobs: int) -> HostFit:
    """Fit the keys that are not `given`. Raise GuestError if a replay fails."""
    search = _Search(replays, [each for each in PARAMETERS if each.key not in given], given, jobs)
    values = {each.key: each.usual for each in search.parameters}
    rows = search.replay(values, "Trying the usual values on")
    if not values:
        return HostFit(given, {}, set(), rows)
    slopes = search.slopes(values, _slowness(rows))
    for number in range(1, rounds + 1):
        found = search.solve(values, _slowness(rows), slopes)
        its_rows = search.replay(found, f"Round {number} of at most {rounds}, with")
        if search.loss(found, _slowness(its_rows)) >= search.loss(values, _slowness(rows)):
            break
        values, rows = found, its_rows
    return HostFit(given, values, search.undetermined(values, _slowness(rows), slopes), rows)
