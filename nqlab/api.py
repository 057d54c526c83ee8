# SPDX-License-Identifier: GPL-2.0-or-later
"""The Python interface, which docs/python.md describes. Import these names from `nqlab`."""

from collections.abc import Sequence
from pathlib import Path

from nqlab.analysis import verdict
from nqlab.analysis.comparison import Comparison, compare_results
from nqlab.analysis.figures import figure
from nqlab.analysis.replicated_verdict import baseline_of, judge_replicates
from nqlab.analysis.verdict import DEFAULT_TOLERANCE, Verdict
from nqlab.base.errors import BuildError, GuestError, InputError, NqlabError
from nqlab.result import Result, load_result
from nqlab.result.replicates import Estimate, Replicates, load_replicates
from nqlab.result.timeline import Timeline, load_timeline
from nqlab.run.replicates import run_replicates
from nqlab.run.runner import run_scenario
from nqlab.scenario import Scenario, load_scenario
from nqlab.simulate.runner import simulate_replicates, simulate_scenario
from nqlab.sweep.experiment import load_experiment
from nqlab.sweep.outputs import SweepResult
from nqlab.sweep.points import Form
from nqlab.sweep.sweep import sweep

__all__ = [
    "BuildError",
    "Comparison",
    "Estimate",
    "GuestError",
    "InputError",
    "NqlabError",
    "Replicates",
    "Result",
    "Scenario",
    "SweepResult",
    "Timeline",
    "Verdict",
    "compare_results",
    "figure",
    "judge",
    "load_replicates",
    "load_result",
    "load_scenario",
    "load_timeline",
    "run_replicates",
    "run_scenario",
    "run_sweep",
    "simulate_replicates",
    "simulate_scenario",
]


def judge(
    result: Result | Replicates,
    baseline: Result | Replicates | None = None,
    tolerance: float = DEFAULT_TOLERANCE,
) -> Verdict:
    """Check `result` against its scenario's [expect] and, if one is given, against `baseline`.

    A figure may be `tolerance` per cent worse than the baseline's.
    """
    reference = None if baseline is None else baseline_of("result", baseline, tolerance)
    if reference:
        reference.check_usable(result.scenario["tenants"])
    if isinstance(result, Replicates):
        return judge_replicates(result, reference)
    return verdict.judge(result, reference)


def run_sweep(
    experiment: str | Path,
    out: str | Path,
    settings: Sequence[str] = (),
    *,
    quick: bool = False,
    only: Sequence[str] = (),
    jobs: int | None = None,
    scheduler: str | None = None,
    simulate: bool = False,
    seeds: int | None = None,
    seed_set: int = 1,
    claims_only: bool = False,
) -> SweepResult:
    """Run an experiment file, or a shipped experiment, into `out`, as `nqlab sweep` does.

    A point that fails raises nothing: its record has the `point.status` "failed".
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs: must be 1 or more; got {jobs}")
    form = Form(quick, settings, only, simulate, seeds, seed_set, claims_only)
    return sweep(load_experiment(experiment), Path(out), form, jobs, scheduler)
