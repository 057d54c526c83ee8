# SPDX-License-Identifier: GPL-2.0-or-later
"""The top level of a sweep: plan the points, run them and write the outputs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from nqlab.base.destination import Destination
from nqlab.base.errors import InputError
from nqlab.simulate.plan import plan as check_simulation
from nqlab.sweep.experiment import Experiment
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
from nqlab.sweep.store import open_store
from nqlab.sweep.what_if import explain_misses


def plan(experiment: Experiment, form: Form = FULL) -> list[Point]:
    """Validate every scenario and expression, and return the points to run."""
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


def _errors_by_point(
    replicates: Sequence[Sequence[Point]], failures: Mapping[str, str]
) -> dict[str, str]:
    """Return the error of each point's first failed replicate, given the errors of the runs."""
    errors: dict[str, str] = {}
    for runs in zip(*replicates, strict=True):
        if failed := next((run for run in runs if run.name in failures), None):
            errors[runs[0].name] = f"with seed {failed.scenario.seed}: {failures[failed.name]}"
    return errors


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
    replicates = replicates_of(points, form.seeds)
    destination = Destination(out, is_sweep_output)
    destination.check([CSV_FILE, PAGE_FILE, SUMMARY_FILE])
    with open_store(out, experiment.name) as store:

        def run(chosen: Sequence[Point]) -> dict[str, str]:
            if form.simulate:
                return simulate_points(chosen, store, jobs)
            return run_points(chosen, store, jobs, scheduler)

        failures = run([point for replicate in replicates for point in replicate])
        errors = _errors_by_point(replicates, failures) if form.seeds else failures
        readings, *others = (
            {
                point.name: Reading(store.folder(each.folder))
                for point, each in zip(points, replicate, strict=True)
                if point.name not in errors
            }
            for replicate in replicates
        )
        analysis = analyse(experiment, form, points, readings, errors, others)
        explain_misses(experiment, form, points, readings, analysis.summary, store, run)
        destination.deliver(output_files(experiment, analysis))
    return analysis
