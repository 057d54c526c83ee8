# SPDX-License-Identifier: GPL-2.0-or-later
"""A sweep that no VM ran, for testing what is drawn from one."""

import random

from nqlab.result import LAYER_NAMES
from nqlab.sweep.outputs import analyse
from nqlab.sweep.points import FULL
from nqlab.sweep.readings import Reading
from nqlab.sweep.sweep import plan
from nqlab.tests import made_up


def noise(point):
    """Return a result with the point's tenants, whose figures span two powers of ten."""
    draw = random.Random(point.name)
    tenants = {
        name: made_up.tenant(int(10 ** draw.uniform(3, 5)), mean=10 ** draw.uniform(2, 4))
        for name in point.scenario.tenants
    }
    result = made_up.result(**tenants)
    result.scenario = point.scenario.model_dump(mode="json")
    result.layer_instructions = {layer: draw.randrange(10**8) for layer in LAYER_NAMES}
    return result


def analysed(experiment, folder, form=FULL, failed=(), measure=noise):
    """Analyse the results that `measure` gives for each point, but for those named in `failed`."""
    points, readings = plan(experiment, form), {}
    for point in (point for point in points if point.name not in failed):
        result = measure(point)
        stored = made_up.store(folder / point.folder, result, made_up.timeline(result))
        (stored / "fio.json").write_text("{}")
        readings[point.name] = Reading(stored)
    return analyse(experiment, form, points, readings, dict.fromkeys(failed, "it crashed"))
