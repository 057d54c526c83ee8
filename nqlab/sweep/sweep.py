# SPDX-License-Identifier: GPL-2.0-or-later
"""The top level of a sweep: plan the points, run them and write the outputs."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path

from nqlab.base.destination import Destination
from nqlab.base.errors import InputError
from nqlab.simulate.plan import plan as check_simulation
from nqlab.sweep.experiment import Experiment
from nqlab.sweep.needs import Needs
from nqlab.sweep.outputs import (
    CSV_FILE,
    PAGE_FILE,
    SUMMARY_FILE,
    SweepResult,
    analyse,
    output_files,
)
from nqlab.sweep.points import FULL, Form, Point, expand, replicates_of
from nqlab.sweep.readings import Reading
from nqlab.sweep.runner import run_points, simulate_points
from nqlab.sweep.signatures import is_sweep_output
from nqlab.sweep.store import Store, open_store
from nqlab.sweep.what_if import explain_misses


def plan(experiment: Experiment, form: Form = FULL) -> list[Point]:
    """Validate every scenario and expression, and return the points to run."""
    if form.claims_only and not form.seeds:
        raise InputError("--claims-only: says which points to replicate, so it needs --seeds")
    points = expand(experiment, form)
    changed = [point for name in experiment.what_if for point in expand(experiment, form, name)]
    for point in [*points, *changed] if form.simulate else ():
        check_simulation(point.scenario)
    # Check against the full form too: an expression may name a tenant or a key that only the
    # points left out by --quick or --only have.
    full = Form(settings=form.settings, simulate=form.simulate)
    others = expand(experiment, full) if form.quick or form.only else []
    analyse(experiment, form, [*points, *others], None, {})
    return points


def _errors_by_point(runs: Sequence[Point], failures: Mapping[str, str]) -> dict[str, str]:
    """Return the error of each point's first failed replicate, given the errors of the runs."""
    failed = [run for run in reversed(runs) if run.name in failures]
    return {run.place: f"with seed {run.scenario.seed}: {failures[run.name]}" for run in failed}


def _readings(store: Store, runs: Sequence[Point], errors: Mapping[str, str]) -> dict[str, Reading]:
    return {run.place: Reading(store.folder(run.folder)) for run in runs if run.place not in errors}


def sweep(
    experiment: Experiment,
    out: Path,
    form: Form = FULL,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> SweepResult:
    """Run an experiment, and write its results and outputs to `out`.

    A point that fails is recorded in the summary, and does not raise an exception.
    """
    if form.simulate and scheduler:
        raise InputError("--scheduler: points are simulated on this machine; leave it out")
    points = plan(experiment, form)
    _, *later = replicates_of(points, form.seeds)
    destination = Destination(out, is_sweep_output)
    destination.check([CSV_FILE, PAGE_FILE, SUMMARY_FILE])
    with open_store(out, experiment.name) as store:

        def run(chosen: Sequence[Point]) -> dict[str, str]:
            if form.simulate:
                return simulate_points(chosen, store, jobs)
            return run_points(chosen, store, jobs, scheduler)

        if form.claims_only:
            failures = run(points)
            needs = Needs(experiment, points, _readings(store, points, failures))
            needed = {name for claim in experiment.claims for name in needs.of(claim)}
            later = [[each for each in replicate if each.place in needed] for replicate in later]
            failures |= run([*chain(*later)])
        else:
            failures = run([*points, *chain(*later)])
        errors = _errors_by_point([*points, *chain(*later)], failures) if form.seeds else failures
        readings = _readings(store, points, errors)
        others = [readings | _readings(store, replicate, errors) for replicate in later]
        analysis = analyse(experiment, form, points, readings, errors, others)
        explain_misses(experiment, form, points, readings, analysis.summary, store, run)
        destination.deliver(output_files(experiment, analysis))
    return analysis
