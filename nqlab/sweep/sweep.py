# SPDX-License-Identifier: GPL-2.0-or-later
"""The top level of a sweep: plan the points, run them and write the outputs."""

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
from nqlab.sweep.points import FULL, Form, Point, expand
from nqlab.sweep.readings import Reading
from nqlab.sweep.runner import run_points, simulate_points
from nqlab.sweep.signatures import is_sweep_output
from nqlab.sweep.store import open_store


def plan(experiment: Experiment, form: Form = FULL) -> list[Point]:
    """Validate every scenario and expression, and return the points to run."""
    points = expand(experiment, form)
    for point in points if form.simulate else ():
        check_simulation(point.scenario)
    # Check against the full form too: an expression may name a tenant or a key that only the
    # points left out by --quick or --only have.
    full = Form(settings=form.settings, simulate=form.simulate)
    others = expand(experiment, full) if form.quick or form.only else []
    analyse(experiment, form, [*points, *others], None, {})
    return points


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
    destination = Destination(out, is_sweep_output)
    destination.check([CSV_FILE, PAGE_FILE, SUMMARY_FILE])
    with open_store(out, experiment.name) as store:
        if form.simulate:
            errors = simulate_points(points, store, jobs)
        else:
            errors = run_points(points, store, jobs, scheduler)
        readings = {p.name: Reading(store.folder(p.folder)) for p in points if p.name not in errors}
        analysis = analyse(experiment, form, points, readings, errors)
        destination.deliver(output_files(experiment, analysis))
    return analysis
