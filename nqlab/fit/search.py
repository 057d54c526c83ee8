# SPDX-License-Identifier: GPL-2.0-or-later
"""The search for the values that fit a set of runs best, and for those that the runs leave open.

A drive's figures follow from whichever of its parts is the bottleneck, so a value has no effect
over wide ranges, and a local method alone would stay there. Each round therefore refines all the
values together by least squares, and then tries far values of one parameter at a time.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import least_squares

from nqlab.fit.objective import Objective, Vector, loss
from nqlab.fit.parameters import Parameter, Values
from nqlab.measured.model import Run

# A simulation is rough on a small scale, so slopes are taken over these distances: 20%, then 5%.
COARSE, FINE = 0.2, 0.05
# Steps of one refinement.
MAX_STEPS = 6
# Another value is taken only if it takes this share off the loss, so that noise moves nothing.
GAIN = 0.005
# The pull towards the starting values, which holds those that the runs leave open.
PULL = 0.3
# A value is undetermined if its standard error is more than this factor.
UNDETERMINED = 1.5


def left_open(keys: Sequence[str], residuals: Vector, slopes: Vector, pull: float) -> set[str]:
    """Return the keys whose standard error is more than the factor UNDETERMINED.

    `slopes` has a column for the logarithm of each key. `pull` holds a key that no residual shows.
    """
    weights = (1 + residuals**2) ** -0.75  # the square root of the loss's curvature
    weighted = slopes * weights[:, np.newaxis]
    covariance = np.linalg.inv(weighted.T @ weighted + pull**2 * np.eye(len(keys)))
    errors = zip(keys, np.sqrt(np.diag(covariance)), strict=True)
    return {key for key, error in errors if error > math.log(UNDETERMINED)}


@dataclass
class Search:
    objective: Objective
    runs: Sequence[Run]
    parameters: Sequence[Parameter]
    values: Values
    """The best so far, with an entry for each parameter."""

    def _losses(self, drives: Sequence[Values]) -> list[float]:
        return [loss(each) for each in self.objective.residuals(self.runs, drives)]

    @property
    def loss(self) -> float:
        return self._losses([self.values])[0]

    def _numbers(self) -> list[Parameter]:
        return [each for each in self.parameters if each.admits(self.values[each.key])]

    def _take_best(self, drives: Sequence[Values], gain: float) -> None:
        losses = self._losses(drives)
        if min(losses) < self.loss * (1 - gain):
            self.values = drives[losses.index(min(losses))]

    def scan(self, random: np.random.Generator) -> None:
        """Try far values of each parameter in turn. `random` gives the order and the distance."""
        for index in random.permutation(len(self.parameters)):
            parameter, far = self.parameters[index], random.uniform(0.4, 0.9)
            value = self.values[parameter.key]
            others = list(parameter.choices) or [
                parameter.moved(value, distance) for distance in (-3.5 * far, -far, far, 3.5 * far)
            ]
            if parameter.admits(0):
                others.append(0)
            self._take_best([self.values | {parameter.key: other} for other in others], GAIN)

    def take_back(self, start: Values) -> None:
        """Undo each change since `start` that has gained next to nothing."""
        for each in self.parameters:
            self._take_best([self.values | {each.key: start[each.key]}], -2 * GAIN)

    def polish(self) -> None:
        """Try near values of each number in turn, for the corners where slopes mislead."""
        for each in self._numbers():
            near = (each.moved(self.values[each.key], d) for d in (-FINE / 2, FINE / 2))
            self._take_best([self.values | {each.key: value} for value in near], GAIN)

    def _slopes(self, numbers: Sequence[Parameter], at: Values, distance: float) -> Vector:
        """Return the Jacobian, by a step of `distance`, or the other way at a bound."""
        moved = []
        for each in numbers:
            there = each.moved(at[each.key], distance)
            moved.append(there if there != at[each.key] else each.moved(at[each.key], -distance))
        drives = [at | {each.key: there} for each, there in zip(numbers, moved, strict=True)]
        here, *others = self.objective.residuals(self.runs, [at, *drives])
        return np.column_stack(
            [
                (other - here) / (each.position(there) - each.position(at[each.key]) or distance)
                for each, there, other in zip(numbers, moved, others, strict=True)
            ]
        )

    def refine(self, distance: float) -> None:
        """Move the numbers together. In a fine search, those with coarse steps stay."""
        numbers = self._numbers()
        if distance < COARSE:
            numbers = [
                n for n in numbers if n.step < distance * (float(self.values[n.key]) + n.small)
            ]
        if not numbers:
            return
        start = np.array([each.position(self.values[each.key]) for each in numbers])
        bounds = np.array([(n.position(n.least), n.position(n.most)) for n in numbers]).T - start
        pull = PULL * np.eye(len(numbers))

        def drive(offsets: Vector) -> Values:
            places = zip(numbers, start + offsets, strict=True)
            return self.values | {each.key: each.value_at(place) for each, place in places}

        def residuals(offsets: Vector) -> Vector:
            return np.append(self.objective.residuals(self.runs, [drive(offsets)]), pull @ offsets)

        found = least_squares(
            residuals,
            np.zeros(len(numbers)),
            lambda offsets: np.vstack([self._slopes(numbers, drive(offsets), distance), pull]),
            (bounds[0] - FINE, bounds[1] + FINE),
            loss="soft_l1",
            ftol=0.01,
            xtol=0.01,
            max_nfev=MAX_STEPS,
        )
        self._take_best([drive(found.x)], 0)

    def undetermined(self) -> set[str]:
        """Return the keys that could be far off, in either direction, without the runs showing it.

        That includes values that others can make up for.
        """
        numbers = self._numbers()
        keys = {each.key for each in self.parameters if not each.choices and each not in numbers}
        for each in self.parameters:
            if each.choices:
                losses = sorted(self._losses([self.values | {each.key: c} for c in each.choices]))
                keys |= {each.key} if losses[1] - losses[0] < 1 + GAIN * losses[0] else set()

        (here,) = self.objective.residuals(self.runs, [self.values])
        for distance in (-COARSE, COARSE) if numbers else ():
            slopes = self._slopes(numbers, self.values, distance)
            keys |= left_open([each.key for each in numbers], here, slopes, PULL)
        return keys
