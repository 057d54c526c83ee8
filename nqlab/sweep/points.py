# SPDX-License-Identifier: GPL-2.0-or-later
"""Expansion of an experiment's axes into points, each with its own scenario."""

import copy
import functools
import itertools
import math
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from nqlab.base.errors import InputError
from nqlab.base.hashing import digest_of
from nqlab.result.replicates import MAX_SEEDS
from nqlab.run.replicates import SEED_LIMIT, with_seeds
from nqlab.scenario import Scenario, load_scenario
from nqlab.scenario.fallback import require_stack
from nqlab.scenario.load import DEFAULT_PROFILES, anchor_paths, assign, find, shipped
from nqlab.scenario.table import KeyProblem, suggest
from nqlab.sweep.experiment import Experiment, Keys, Quick, Subset
from nqlab.sweep.grid import Label, as_label

MAX_POINTS = 2000
MAX_SIMULATED_POINTS = 20_000
MAX_RUNS = 20_000
"""The most points times seeds."""
MAX_COMBINATIONS = 100_000
"""The maximum size of the matrix before `only` and `skip` filter it."""

Assignment = tuple[tuple[str, ...], Any]


@dataclass(frozen=True)
class Form:
    """The command-line options that change an experiment, such as --quick and --set."""

    quick: bool = False
    settings: Sequence[str] = ()
    only: Sequence[str] = ()
    simulate: bool = False
    seeds: int | None = None
    seed_set: int = 1
    """Each set's seeds are MAX_SEEDS above the previous set's, so no two sets share one."""
    claims_only: bool = False
    """Whether the seeds after the first are only for the points that a claim reads."""

    def command(self, experiment: Experiment) -> str:
        """Return the `nqlab sweep` command line that runs `experiment` in this form."""
        is_shipped = shipped("experiment").get(experiment.name) == experiment.file.resolve()
        words = ["nqlab", "sweep", experiment.name if is_shipped else experiment.file.name]
        words += ["--quick"] if self.quick else []
        words += ["--simulate"] if self.simulate else []
        words += ["--seeds", str(self.seeds)] if self.seeds else []
        words += ["--claims-only"] if self.claims_only else []
        words += ["--seed-set", str(self.seed_set)] if self.seed_set != 1 else []
        words += [word for setting in self.settings for word in ("--set", setting)]
        words += [word for choice in self.only for word in ("--only", choice)]
        return shlex.join(words)


FULL = Form()


@dataclass(frozen=True)
class Point:
    """One run of a sweep: a label on each axis, and the scenario that they select."""

    labels: dict[str, Label]
    scenario: Scenario
    replicate: int = 0
    """Counted from 0. The first has the name that the point has without --seeds."""
    what_if: str = ""
    """The entry of the experiment's [what_if] that has changed the scenario, if one has."""

    @property
    def place(self) -> str:
        """The name of the point that this one repeats or changes, or else its own."""
        return _name(self.labels)

    @property
    def name(self) -> str:
        name = _name(self.labels, self.what_if)
        return name + (f",seed={self.scenario.seed}" if self.replicate else "")

    @property
    def folder(self) -> str:
        """Return the point's directory name: its name, sanitised and hashed if unsafe or long."""
        safe = re.sub(r"[^\w.=,+-]", "_", self.name, flags=re.ASCII)[:150]
        return safe if safe == self.name else f"{safe}-{digest_of([self.name])[:8]}"


def _name(labels: dict[str, Label], what_if: str = "") -> str:
    parts = labels | ({"what-if": what_if} if what_if else {})
    return ",".join(f"{axis}={label}" for axis, label in parts.items())


def _leaves(keys: Keys, path: tuple[str, ...] = ()) -> Iterator[Assignment]:
    """Flatten `keys` into (path, value) assignments, so that tables merge into the scenario's.

    A list, a scalar or an empty table is a leaf, and replaces the scenario's value.
    """
    for key, value in keys.items():
        # No top-level scenario key contains a dot, so a quoted "a.b" there is split into a path.
        here = (*path, key) if path else tuple(key.split("."))
        if value and isinstance(value, dict):
            yield from _leaves(value, here)
        else:
            yield here, value


def _assignments(experiment: Experiment, name: str, label: Label) -> list[Assignment]:
    """Return the scenario keys that the axis `name` sets for `label`, with their values.

    A label that only the --quick form lists is its own value.
    """
    axis = experiment.axes[name]
    if axis.variants:
        return list(_leaves(list(axis.variants.values())[axis.labels.index(label)]))
    value = axis.values[axis.labels.index(label)] if label in axis.labels else label
    return [(tuple(key.split(".")), value) for key in axis.key or [name]]


def _parse_only(experiment: Experiment, choices: Sequence[str]) -> Subset:
    """Parse the --only arguments into a subset."""
    subset: Subset = {}
    for choice in choices:
        axis, equals, text = (part.strip() for part in choice.partition("="))
        if not equals:
            raise InputError(f"--only {choice}: write AXIS=VALUE, as in --only stack=vanilla")
        subset.setdefault(axis, []).append(as_label(text))
    try:
        experiment.check_subset("--only", subset)
    except KeyProblem as problem:
        raise InputError(f"--only: {problem}") from None
    return subset


def _within(labels: dict[str, Label], subsets: list[Subset]) -> bool:
    """Return whether a point matches any of `subsets`, each of which lists labels by axis.

    An empty subset matches every point.
    """
    return any(all(labels[axis] in subset[axis] for axis in subset) for subset in subsets)


def combinations(experiment: Experiment, form: Form) -> list[dict[str, Label]]:
    """Return the labels of each point that remains after `only`, `skip` and --only."""
    if form.quick and not experiment.quick:
        raise InputError(f"{experiment.file}: has no [quick] table, and so no --quick form")
    quick = experiment.quick if form.quick and experiment.quick else Quick()
    axes = {name: quick.axes.get(name, axis.labels) for name, axis in experiment.axes.items()}
    most = MAX_SIMULATED_POINTS if form.simulate else MAX_POINTS
    if (total := math.prod(map(len, axes.values()))) > MAX_COMBINATIONS:
        raise InputError(
            f"{experiment.file}: the axes make {total:,} combinations; the limits are "
            f"{most:,} points, chosen from {MAX_COMBINATIONS:,} combinations"
        )
    only = (experiment.only if quick.only is None else quick.only) or [{}]
    chosen = _parse_only(experiment, form.only)

    every = (dict(zip(axes, labels, strict=True)) for labels in itertools.product(*axes.values()))
    kept = [
        labels
        for labels in every
        if _within(labels, only)
        and _within(labels, [chosen])
        and not _within(labels, experiment.skip)
    ]
    if not kept:
        raise InputError(f"{experiment.file}: only and skip leave no point to run")
    if len(kept) > most:
        raise InputError(f"{experiment.file}: has {len(kept):,} points; the limit is {most:,}")
    return kept


def _keys_in(path: Sequence[str], value: Any) -> Iterator[Sequence[str]]:
    """Yield the path of each scalar, or empty table or list, that `value` puts at `path`."""
    if value and isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _keys_in([*path, *str(key).split(".")], item)
    else:
        yield path


def _covers(key: Sequence[str], path: Sequence[str]) -> bool:
    """Return whether setting `key` changes the value at `path`, or an entry of a list there.

    As in `assign`, a path that gives no index into a list applies to each of its entries.
    """
    if not key or not path:
        return not key or key[0].isdecimal()
    if key[:1] == path[:1] == ["tenants"] and key[1:] and path[1:]:  # a name may be a number
        return key[1] == path[1] and _covers(key[2:], path[2:])
    match key[0].isdecimal(), path[0].isdecimal():
        case True, True:
            return int(key[0]) == int(path[0]) and _covers(key[1:], path[1:])
        case True, False:
            return _covers(key[1:], path)
        case False, True:
            return _covers(key, path[1:])
    return key[0] == path[0] and _covers(key[1:], path[1:])


def _refuse_overrides(experiment: Experiment, settings: Sequence[str]) -> None:
    """Reject a --set of a key that an axis varies, since the points' labels would be wrong."""
    varied = [
        (name, path)
        for name, axis in experiment.axes.items()
        for label in axis.labels
        for root, value in _assignments(experiment, name, label)
        for path in _keys_in(".".join(root).split("."), value)
    ]
    for key in (setting.partition("=")[0].strip() for setting in settings):
        for name, path in varied:
            if _covers(key.split("."), path):
                raise InputError(
                    f"--set {key}: the axis {name} sets this; to run part of it, "
                    f"use --only {name}=VALUE"
                )


def _edit(
    experiment: Experiment, form: Form, labels: dict[str, Label], what_if: str, document: Keys
) -> None:
    """Turn `document`, the base scenario, into the scenario of the point with `labels`."""
    steps = [(False, *leaf) for leaf in _leaves(experiment.set)]
    for name, label in labels.items():
        is_axis_key = not experiment.axes[name].variants
        steps += [(is_axis_key, *leaf) for leaf in _assignments(experiment, name, label)]
    for adjustment in experiment.adjust:
        if _within(labels, [adjustment.where]):
            steps += [(False, *leaf) for leaf in _leaves(adjustment.set)]
    if form.quick and experiment.quick:
        steps += [(False, *leaf) for leaf in _leaves(experiment.quick.set)]
    if what_if:
        steps += [(False, *leaf) for leaf in _leaves(experiment.what_if[what_if].set)]

    for is_axis_key, path, value in steps:
        try:
            # A `set` table or a variant may add a tenant, but an axis key that names an unknown
            # tenant is a typo.
            tenants = document.get("tenants", {})
            if is_axis_key and path[0] == "tenants" and path[2:] and path[1] not in tenants:
                raise ValueError(f"there is no tenant {path[1]}; {suggest(path[1], tenants)}")
            assign(document, list(path), copy.deepcopy(value))
        except (ValueError, TypeError) as error:
            raise InputError(f"{'.'.join(path)}: {error}") from None
        profile = experiment.file.parent / str(value)
        if path[0] in DEFAULT_PROFILES and path[1:] == ("profile",):
            if not profile.is_file() and not experiment.scenario:
                # Resolve a shipped profile here, or the current directory would be searched first.
                profile = shipped(path[0]).get(str(value), profile)
            if profile.is_file():
                document[path[0]]["profile"] = str(profile.absolute())
    anchor_paths(document, experiment.file.parent.absolute())


def _first_seed(scenario: Scenario, seed_set: int) -> int:
    """Return the seed that takes the place of the scenario's own in `seed_set`."""
    seed = scenario.seed + (seed_set - 1) * MAX_SEEDS
    if seed_set < 1 or seed >= SEED_LIMIT:
        raise InputError(f"--seed-set: must be 1 or more, and keep the seeds below {SEED_LIMIT:,}")
    return seed


def expand(experiment: Experiment, form: Form = FULL, what_if: str = "") -> list[Point]:
    """Return the experiment's points, each with a validated scenario.

    With `what_if`, return only the points that this entry of [what_if] changes, as it changes them.
    A scenario that modifies a user's image is refused.
    """
    matrix, folder = combinations(experiment, form), experiment.file.parent.absolute()
    if what_if:
        # A --set would override the change, or might not go with it.
        where = [] if form.settings else experiment.what_if[what_if].where
        matrix = [labels for labels in matrix if _within(labels, where)]
    _refuse_overrides(experiment, form.settings)
    try:
        base = find("scenario", experiment.scenario, folder) if experiment.scenario else None
    except InputError as error:
        raise InputError(f"{experiment.file}: scenario: {error}") from None

    points = []
    for labels in matrix:
        origin = f"{experiment.file}: point {_name(labels, what_if)}"
        try:
            edit = functools.partial(_edit, experiment, form, labels, what_if)
            scenario = load_scenario(base, form.settings, edit)
        except InputError as error:
            problem = str(error).replace(f"{base or 'the default scenario'}: ", "")
            raise InputError(f"{origin}: {problem}") from None
        scenario = scenario.model_copy(update={"seed": _first_seed(scenario, form.seed_set)})
        scenario._origin = origin
        scenario.require_repeatable("point")
        require_stack(scenario)
        points.append(Point(labels, scenario, what_if=what_if))
    return points


def replicates_of(points: Sequence[Point], seeds: int | None) -> list[Sequence[Point]]:
    """Return all the points once for each seed, starting with the points as they are."""
    if seeds is None:
        return [points]
    if seeds <= MAX_SEEDS and (runs := len(points) * seeds) > MAX_RUNS:
        raise InputError(
            f"--seeds: {len(points):,} points would take {runs:,} runs; the limit is {MAX_RUNS:,}"
        )
    scenarios = [with_seeds(point.scenario, seeds) for point in points]
    return [
        [Point(point.labels, own[n], n) for point, own in zip(points, scenarios, strict=True)]
        for n in range(seeds)
    ]
