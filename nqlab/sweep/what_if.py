# SPDX-License-Identifier: GPL-2.0-or-later
"""Testing why a claim misses, by running its points again with one cause changed."""

from collections.abc import Callable, Sequence

from nqlab.sweep.evaluate import Evaluator
from nqlab.sweep.experiment import Experiment
from nqlab.sweep.formatting import grid_text
from nqlab.sweep.needs import Needs
from nqlab.sweep.points import Form, Point, expand
from nqlab.sweep.readings import Reading, Readings
from nqlab.sweep.rules import decide_rule
from nqlab.sweep.store import Store
from nqlab.sweep.summary import Summary, WhatIfResult, cells_by_place


def explain_misses(
    experiment: Experiment,
    form: Form,
    points: Sequence[Point],
    readings: dict[str, Reading],
    summary: Summary,
    store: Store,
    run: Callable[[Sequence[Point]], dict[str, str]],
) -> None:
    """Run the what-ifs of the claims that miss, and add their outcomes to `summary`.

    `readings` are the first seed's, by point name. `run` puts points into `store`, and returns the
    errors of those that fail, by name.
    """
    needs = Needs(experiment, points, readings)
    variants = {name: expand(experiment, form, name) for name in experiment.what_if}
    tests = [
        (claim, result, name, changed)
        for claim, result in zip(experiment.claims, summary.claims, strict=True)
        if result.holds is False and claim.what_if and (needed := needs.of(claim))
        for name in claim.what_if
        if (changed := [each for each in variants[name] if each.place in needed])
    ]
    runs = {point.name: point for *_, changed in tests for point in changed}
    errors = run([*runs.values()]) if runs else {}

    for claim, result, name, changed in tests:
        mixed = dict(readings)
        for point in changed:
            if point.name in errors:
                mixed.pop(point.place, None)
            else:
                mixed[point.place] = Reading(store.folder(point.folder))
        evaluate = Evaluator(Readings(points, mixed), experiment.labels(), experiment.values)
        ours = evaluate(claim.ours)
        decision = decide_rule(evaluate(claim.rule, ours=ours))
        result.what_if.append(
            WhatIfResult(
                name=name,
                condition=" ".join(experiment.what_if[name].condition.split()),
                ours=grid_text(ours, claim.unit),
                values=cells_by_place(ours),
                holds=decision.met if decision else None,
                failed=[point.name for point in changed if point.name in errors],
            )
        )
