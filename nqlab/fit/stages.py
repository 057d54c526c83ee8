# SPDX-License-Identifier: GPL-2.0-or-later
"""A whole fit: reads first, then writes, then the two together, then several drives."""

from collections.abc import Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np

from nqlab.base.progress import Report
from nqlab.fit.comparison import Comparison
from nqlab.fit.objective import Objective, loss
from nqlab.fit.parameters import PARAMETERS, Parameter, Stage, Values, applies_to, stage_of
from nqlab.fit.sampling import spread
from nqlab.fit.search import COARSE, FINE, Search
from nqlab.measured.model import Run
from nqlab.measured.replay import Rig
from nqlab.simulate.program import find_program

# A stage ends early when a round takes less than this share off the loss.
WORTH_A_ROUND = 0.05


@dataclass(frozen=True)
class Fit:
    start: Rig
    """The profile that the fit started from, with the keys that the user gave."""
    values: Values
    """The values that the search set."""
    undetermined: set[str]
    """The keys that no run shows, and those of `values` that the runs leave open."""
    rows: list[Comparison]
    """The rows that were fitted to, beside the fitted drive."""


def _free(stage: Stage, runs: Sequence[Run], open_: Sequence[Parameter], done: Collection[str]) -> list[Parameter]:
    """Return the parameters that `stage` fits: its own, and those that no earlier stage could."""
    return [
        each
        for each in open_
        if any(map(each.shown_by, runs))
        and (stage in each.stages or (stage > min(each.stages) and each.key not in done))
    ]


def _search(search: Search, rounds: int, random: np.random.Generator, report: Report) -> None:
    for number in range(1, rounds + 1):
        before = search.loss
        report(f"round {number} of at most {rounds}, loss {before:.1f}")
        search.refine(COARSE)
        search.scan(random)
        if search.loss > (1 - WORTH_A_ROUND) * before - 0.1:
            break
    report(f"last round, loss {search.loss:.1f}")
    search.refine(FINE)


def fit(
    runs: Sequence[Run],
    starts: Sequence[Rig],
    seed: int,
    rounds: int,
    jobs: int,
    progress: "Progress",
) -> Fit:
    """Fit a drive to `runs`, from whichever of `starts` is nearest to them.

    The same arguments give the same fit, whatever the number of `jobs`.
    """
    program, random = find_program(), np.random.default_rng(seed)
    stages = {stage: spread([run for run in runs if stage_of(run) == stage]) for stage in Stage}
    stages = {stage: its_runs for stage, its_runs in stages.items() if its_runs}
    used = [run for its_runs in stages.values() for run in its_runs]

    pool = ThreadPoolExecutor(jobs)
    try:
        objectives = [Objective(rig, seed, program, pool, progress.simulated) for rig in starts]
        progress.begin("choosing a profile to start from", len(stages))
        objective = min(objectives, key=lambda each: loss(each.residuals(used, [{}])[0]))
        drive, given = objective.drive, objective.rig.device
        open_ = [each for each in PARAMETERS if applies_to(each, drive) and each.key not in given]

        values: Values = {}
        undetermined = {each.key for each in open_}
        for stage, its_runs in stages.items():
            progress.next_stage(stage.name.lower().replace("_", " "))
            free = _free(stage, its_runs, open_, values)
            values = {each.key: getattr(drive, each.key) for each in free} | values
            so_far = [run for run in used if stage_of(run) <= stage]
            shown = [run for run in so_far if any(each.shown_by(run) for each in free)]
            if free:
                search = Search(objective, shown, free, values)
                _search(search, rounds, random, progress.detail)
                values = search.values
                undetermined -= {each.key for each in free} - search.undetermined()
        return Fit(objective.rig, values, undetermined, objective.compare(used, [values])[0])
    finally:
        pool.shutdown(cancel_futures=True)
