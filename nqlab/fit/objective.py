# SPDX-License-Identifier: GPL-2.0-or-later
"""How far a modelled drive is from the measurements: the residuals that a fit makes small."""

import math
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from nqlab.base.errors import NqlabError
from nqlab.fit.comparison import Comparison, Pair, compare, failed
from nqlab.fit.parameters import PARAMETERS, Values
from nqlab.measured.model import Run
from nqlab.measured.replay import Rig, device_for, scenario_for
from nqlab.scenario import Device
from nqlab.simulate.program import find_program
from nqlab.simulate.runner import simulate_scenario

Vector = NDArray[np.float64]

# A residual is the logarithm of modelled over real, in units of how well a figure repeats.
RATE_SCALE, PERCENTILE_SCALE, P999_SCALE = 0.03, 0.15, 0.6
# The IOPS of a replay that completed nothing count as wrong by this factor.
MISSING = 100


def _residual(pair: Pair, scale: float) -> float:
    """A short replay may have too few requests for a percentile, which then says nothing."""
    return math.log(pair.ratio) / scale if pair.ratio else 0


def _residuals(row: Comparison) -> list[float]:
    """Without a rate limit, the mean latency says the same as the IOPS."""
    return [
        math.log(row.iops.ratio or 1 / MISSING) / RATE_SCALE,
        _residual(row.mean_us, PERCENTILE_SCALE) if row.row.rate else 0,
        _residual(row.p50_us, PERCENTILE_SCALE),
        _residual(row.p99_us, PERCENTILE_SCALE),
        _residual(row.p999_us, P999_SCALE),
    ]


def loss(residuals: Vector) -> float:
    """Return SciPy's soft L1 loss, under which a row that no value explains pulls only weakly."""
    return float(np.sum(np.sqrt(1 + residuals**2) - 1))


class Objective:
    """Simulates runs on one drive with some values replaced, and remembers the outcomes."""

    def __init__(
        self,
        rig: Rig,
        shares: Mapping[Run, float],
        seed: int,
        pool: Executor,
        on_simulation: Callable[[], None],
    ) -> None:
        """`shares` has the runs, each with the share of its replay to simulate."""
        self.rig, self.seed, self.pool, self.on_simulation = rig, seed, pool, on_simulation
        self.drive: Device = rig.drive()
        self._scenarios = {
            run: scenario_for(run, replace(rig, effort=share), simulated=True)
            for run, share in shares.items()
        }
        self._program = find_program()
        self._outcomes: dict[tuple[object, ...], list[Comparison]] = {}

    def _simulate(self, run: Run, values: Values) -> list[Comparison]:
        device = device_for(run, self.drive.model_copy(update=values))
        scenario = self._scenarios[run].model_copy(update={"device": device, "seed": self.seed})
        try:
            return compare(run, simulate_scenario(scenario, program=self._program))
        except NqlabError as error:  # such as a drive too slow to complete anything
            return failed(run, str(error))

    def _key(self, run: Run, values: Values) -> tuple[object, ...]:
        shown = (each.key for each in PARAMETERS if each.shown_by(run))
        return run, *(values.get(key, getattr(self.drive, key)) for key in shown)

    def compare(self, runs: Sequence[Run], drives: Sequence[Values]) -> list[list[Comparison]]:
        """Return the rows of `runs` beside those of each of the drives."""
        keys = [[self._key(run, values) for run in runs] for values in drives]
        wanted = {
            key: (run, values)
            for values, its_keys in zip(drives, keys, strict=True)
            for run, key in zip(runs, its_keys, strict=True)
            if key not in self._outcomes
        }
        outcomes = self.pool.map(lambda job: self._simulate(*job), wanted.values())
        for key, outcome in zip(wanted, outcomes, strict=True):
            self._outcomes[key] = outcome
            self.on_simulation()
        return [[row for key in its_keys for row in self._outcomes[key]] for its_keys in keys]

    def residuals(self, runs: Sequence[Run], drives: Sequence[Values]) -> list[Vector]:
        return [
            np.array([each for row in rows for each in _residuals(row)])
            for rows in self.compare(runs, drives)
        ]
