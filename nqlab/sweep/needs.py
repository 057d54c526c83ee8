# SPDX-License-Identifier: GPL-2.0-or-later
"""Which of a sweep's points a claim's verdict depends on."""

from collections.abc import Sequence
from dataclasses import replace

from nqlab.sweep.evaluate import Evaluator
from nqlab.sweep.experiment import Claim, Experiment
from nqlab.sweep.grid import Grid, Label
from nqlab.sweep.points import Point
from nqlab.sweep.readings import Reading, Readings
from nqlab.sweep.reasons import ANYWHERE, Explainer
from nqlab.sweep.syntax import parse


class Needs(Explainer):
    """Takes every figure as unknown, so that each point that an expression reads is a cause."""

    def __init__(
        self, experiment: Experiment, points: Sequence[Point], readings: dict[str, Reading]
    ) -> None:
        evaluate = Evaluator(Readings(points, readings), experiment.labels(), experiment.values)
        super().__init__(evaluate, points, readings, {})

    def of(self, claim: Claim) -> set[str]:
        """Return the names of the points that the claim's figure, rule, direction or size read."""
        texts = [claim.ours, claim.rule, claim.direction, *claim.size]
        causes = {
            cause
            for text in texts
            if text and isinstance(text, str)
            for cause in self._causes(parse(text), ANYWHERE, {"ours": claim.ours})
        }
        return causes & {point.name for point in self.points.values()}

    def _read_every_point(self, key: str) -> Grid:
        grid = self.evaluate.read(key)
        return replace(grid, cells=dict.fromkeys(grid.cells))

    def _at_point(self, key: str, place: tuple[Label, ...]) -> str:
        return self.points[place[: len(self.axes)]].name
