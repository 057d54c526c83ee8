# SPDX-License-Identifier: GPL-2.0-or-later
"""The judging of a claim's rule, and of the direction and the size of the paper's effect.

A paper finds 33×. Its direction is that there is a gain at all, and its size is 24.75× to 41.25×.
So 20× has the direction only, although a rule that allows a factor of two calls it reproduced.
"""

import math

from pydantic import BaseModel, Field

from nqlab.analysis.intervals import Decision, all_met
from nqlab.sweep.evaluate import Evaluator
from nqlab.sweep.experiment import Claim
from nqlab.sweep.formatting import grid_text
from nqlab.sweep.grid import Grid
from nqlab.sweep.kinds import Kind
from nqlab.sweep.means import Undecided
from nqlab.sweep.replicated import as_decision
from nqlab.sweep.syntax import ExpressionError

SIZE_TOLERANCE = 0.25

# A yes or no, a count or a percentile may be the same for every seed by chance, and then has no
# interval. Two sets of n tosses of a coin fall wholly on opposite sides once in 2 ** (2n - 1)
# times. From n = 5 that is about as rare as two 95% intervals on opposite sides of their mean.
FIRM_SEEDS = 5

# How far ours agrees with the paper, from the most to the least.
AGREEMENTS = (
    BOTH := "direction and size",
    SIZE_UNDECIDED := "direction; size undecided",
    NO_SIZE := "direction; no size given",
    ONLY_DIRECTION := "direction only",
    DIRECTION_UNDECIDED := "direction undecided",
    NEITHER := "not the direction",
    NOT_MEASURED := "not measured",
)


class Aspect(BaseModel):
    """The outcome for a claim's direction, or for its size."""

    wanted: str
    """The direction's rule, or the published size."""
    holds: bool | None
    """None if a figure is missing, or if it is undecided."""
    undecided: bool = Field(False, exclude_if=lambda undecided: not undecided)


def decide_rule(rule: Grid) -> Decision | None:
    """Decide whether the rule is true in every cell. None means no cells, or an unknown one."""
    cells = list(rule.cells.values())
    are_truths = all(isinstance(cell, bool | Undecided | None) for cell in cells)
    if Kind.TRUTH not in rule.kind or not are_truths:
        raise ExpressionError("a rule must be a comparison, such as ours >= 2")
    return None if not cells or None in cells else all_met(map(as_decision, cells))


def _aspect(wanted: str, rule: Grid) -> Aspect:
    if not (decision := decide_rule(rule)):
        return Aspect(wanted=wanted, holds=None)
    return Aspect(wanted=wanted, holds=decision.met, undecided=decision.met is None)


def direction_of(claim: Claim, evaluate: Evaluator) -> Aspect | None:
    if not claim.direction:
        return None
    rule = evaluate(claim.direction, ours=evaluate(claim.ours))
    return _aspect(" ".join(claim.direction.split()), rule)


def size_of(claim: Claim, evaluate: Evaluator) -> Aspect | None:
    """Judge whether each cell of `ours` is within SIZE_TOLERANCE of the published size."""
    if not claim.size:
        return None
    ends = {
        name: evaluate(end) if isinstance(end, str) else Grid.single(end)
        for name, end in (("least", claim.size[0]), ("most", claim.size[-1]))
        if isinstance(end, str) or math.isfinite(end)
    }
    ours = evaluate(claim.ours)
    if any(Kind.NUMBER not in grid.kind for grid in (ours, *ends.values())):
        raise ExpressionError("ours and its size must both be numbers")
    tests = {
        "least": f"ours >= least - abs(least) * {SIZE_TOLERANCE}",
        "most": f"ours <= most + abs(most) * {SIZE_TOLERANCE}",
    }
    rule = evaluate(" and ".join(tests[name] for name in ends), ours=ours, **ends)
    wanted = " to ".join(dict.fromkeys(grid_text(end, claim.unit) for end in ends.values()))
    return _aspect(wanted if len(ends) == 2 else f"at {next(iter(ends))} {wanted}", rule)


def agreement(direction: Aspect, size: Aspect | None) -> str:
    """Return one of AGREEMENTS. The size counts only where the direction holds."""
    if direction.holds is None:
        return DIRECTION_UNDECIDED if direction.undecided else NOT_MEASURED
    if not direction.holds:
        return NEITHER
    if not size:
        return NO_SIZE
    if size.holds is None:
        return SIZE_UNDECIDED if size.undecided else NOT_MEASURED
    return BOTH if size.holds else ONLY_DIRECTION
