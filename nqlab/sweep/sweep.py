# SPDX-License-Identifier: GPL-2.0-or-later
"""A sweep from start to end."""

from pathlib import Path

from nqlab.base.publish import publish
from nqlab.sweep.experiment import Experiment
from nqlab.sweep.outputs import SweepResult, analyse, output_files
from nqlab.sweep.points import FULL, Form, Point, expand
from nqlab.sweep.readings import Reading
from nqlab.sweep.runner import run_points
from nqlab.sweep.store import open_store


def plan(experiment: Experiment, form: Form = FULL) -> list[Point]:
    """The points, once each scenario and each expression has been found valid."""
    points = expand(experiment, form)
    # A tenant or a key that an expression names may be in only some of the points.
    others = expand(experiment, Form(settings=form.settings)) if form.quick or form.only else []
    analyse(experiment, form, [*points, *others], None, {})
    return points


def sweep(
    experiment: Experiment,
    out: Path,
    form: Form = FULL,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> SweepResult:
    """Points that fail are in the summary, and raise nothing."""
    points = plan(experiment, form)
    with open_store(out, experiment.name) as store:
        errors = run_points(points, store, jobs, scheduler)
        readings = {p.name: Reading(store.folder(p.folder)) for p in points if p.name not in errors}
        analysis = analyse(experiment, form, points, readings, errors)
        publish({out / name: text for name, text in output_files(experiment, analysis).items()})
    return analysis
