# SPDX-License-Identifier: GPL-2.0-or-later
"""Lookup of the results of a sweep's points by dotted key. A * in a key becomes an axis."""

import json
from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

from nqlab.analysis.figures import RATES
from nqlab.base.units import MS, SECOND
from nqlab.result import TENANT_OPERATIONS, Result, load_result
from nqlab.result.timeline import load_timeline
from nqlab.scenario import expect
from nqlab.scenario.table import suggest
from nqlab.sweep.grid import Grid, Label, as_label
from nqlab.sweep.kinds import Kind, kind_in_result, kind_of
from nqlab.sweep.points import Point
from nqlab.sweep.syntax import ExpressionError

# The per-tenant figures that are computed here, in addition to those in result.json.
DERIVED = {
    "stages": ("host", *expect.STAGES),
    "timeline": ("iops", "bytes_per_s", "mean_us", "max_us"),
}
ROOTS = *Result.model_fields, *DERIVED, "fio"
TIME_AXIS = "time"

Cells = dict[tuple[Label, ...], Any]
"""One point's values for a key, indexed by the names that each * matched."""


def _stages(result: Result, tenant: str) -> dict[str, float | None]:
    """Return a tenant's mean microseconds in the guest and in each of the drive's stages.

    The mean is over the rows of the result's breakdown, weighted by their commands.
    """
    kinds = [kind for kind in result.breakdown if tenant in kind.tenants and kind.commands]

    def mean(stage: str) -> float | None:
        times = [kind.host_us if stage == "host" else kind.stage_us.get(stage, 0) for kind in kinds]
        if None in times or not times:
            return None
        total = sum((time or 0) * kind.commands for time, kind in zip(times, kinds, strict=True))
        return total / sum(kind.commands for kind in kinds)

    return {stage: mean(stage) for stage in DERIVED["stages"]}


class Reading:
    """The results in one point's directory."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.result = folder, load_result(folder)

    @cached_property
    def _dump(self) -> dict[str, Any]:
        """The result as a dict, in which a rate that was not measured is unknown, and not 0."""
        dump = self.result.model_dump(by_alias=True)
        for tenant in (each for each in dump["tenants"].values() if not each["rates_measured"]):
            for figures in filter(None, (tenant, *map(tenant.get, TENANT_OPERATIONS))):
                figures.update(dict.fromkeys(RATES))
        return dump

    def _timeline(self) -> dict[str, Any]:
        if not (timeline := load_timeline(self.folder)):
            return {}
        spans = list(pairwise(timeline.edges_ns))

        def over_time(values: Sequence[float | None], is_count: bool = False) -> dict[str, float]:
            """Key `values` by each interval's end in ms. A count becomes a rate per second."""
            return {
                f"{end / MS:.3f}": value * SECOND / (end - start) if is_count else value
                for (start, end), value in zip(spans, values, strict=False)
                if value is not None and end > start
            }

        return {
            name: {
                "iops": over_time(series.ios, is_count=True),
                "bytes_per_s": over_time(series.bytes, is_count=True),
                "mean_us": over_time(series.mean_us),
                "max_us": over_time(series.max_us),
            }
            for name, series in timeline.tenants.items()
        }

    def tree(self, root: str) -> Any:
        """Return the nested data under `root`, the first component of a dotted key."""
        if root == "stages":
            return {tenant: _stages(self.result, tenant) for tenant in self.result.tenants}
        if root == "fio":
            return json.loads((self.folder / "fio.json").read_bytes())
        return self._timeline() if root == "timeline" else self._dump[root]


def _walk(node: Any, path: list[str]) -> Iterator[tuple[tuple[Label, ...], Any]]:
    """Yield (the names that each * matched, the value) for each match of `path` under `node`."""
    if isinstance(node, list):
        node = {str(number): entry for number, entry in enumerate(node)}
    if not path and isinstance(node, dict):
        raise ExpressionError(f"is a table, not a figure; it has {', '.join(list(node)[:12])}")
    if not path:
        yield (), node
    elif not isinstance(node, dict):
        return
    elif "*" in path[0]:
        for name in node:
            if fnmatchcase(name, path[0]):
                yield from (
                    ((as_label(name), *at), cell) for at, cell in _walk(node[name], path[1:])
                )
    elif len(path) > 1 and (dotted := ".".join(path[:2])) in node:  # a key such as p99.9
        yield from _walk(node[dotted], path[2:])
    elif path[0] in node:
        yield from _walk(node[path[0]], path[1:])


def _check(key: str, points: Sequence[Point]) -> None:
    """Refuse a key that no point's result can hold. Keys of fio.json are not checked."""
    root, member, name = expect.split_key(key)
    if root not in ROOTS:
        raise ExpressionError(f"a result has no {root}; {suggest(root, ROOTS)}")
    if root in ("tenants", *DERIVED):
        tenants = sorted({tenant for point in points for tenant in point.scenario.tenants})
        if not any(fnmatchcase(tenant, member) for tenant in tenants):
            raise ExpressionError(f"there is no tenant {member}; {suggest(member, tenants)}")
    if root in DERIVED and not any(fnmatchcase(known, name) for known in DERIVED[root]):
        raise ExpressionError(f"there is no such figure; {suggest(name, DERIVED[root])}")
    if root == "scenario":
        dumps = (point.scenario.model_dump(mode="json") for point in points)
        if not any(list(_walk(dump, key.split(".")[1:])) for dump in dumps):
            raise ExpressionError("no point's scenario has this key")
    if root in expect.FIGURES and not any(fnmatchcase(k, name) for k in expect.FIGURES[root]):
        try:
            expect.check_key(f"{root}.{'0' if '*' in member else member}.{name}")
        except ValueError as problem:
            raise ExpressionError(str(problem)) from None


def _star_axes(root: str, path: list[str]) -> list[str]:
    """Name the axis of each * in `path` after the component before it.

    Under `stages` and `timeline`, the components are instead the tenant, the figure and the time.
    """
    before = ["tenants", root, TIME_AXIS] if root in DERIVED else [root, *path]
    return [name for name, part in zip(before, path, strict=False) if "*" in part]


def _kind(root: str, path: list[str], cells: Cells) -> Kind:
    """Return the types that a key's values may have."""
    if root == "scenario":
        return kind_of(cells.values())
    if root == "fio":
        return Kind.NUMBER | Kind.TEXT
    return Kind.NUMBER if root in DERIVED else kind_in_result([root, *path])


class Readings:
    """A callable that returns the value of a dotted key at every point, as a Grid."""

    def __init__(self, points: Sequence[Point], readings: dict[str, Reading] | None) -> None:
        """Take `readings` by point name, or None to check keys before any point has run."""
        self.points, self.readings, self.checks = points, readings or {}, readings is None

    def __call__(self, key: str) -> Grid:
        try:
            if self.checks:
                _check(key, self.points)
            return self._grid(*key.split("."))
        except ExpressionError as problem:
            raise ExpressionError(f"{key}: {problem}") from None

    def _known_beforehand(self, root: str, path: list[str]) -> dict[str, Cells]:
        """Return the cells that are known before any run, by point name.

        A scenario's keys are known. A point that lacks the key's tenant gets no cells at all. Other
        points are left out, and their cells count as unknown.
        """
        if root == "scenario":
            return {
                point.name: dict(_walk(point.scenario.model_dump(mode="json"), path))
                for point in self.points
            }
        if root in ("tenants", *DERIVED):
            return {
                point.name: {} for point in self.points if path[0] not in point.scenario.tenants
            }
        return {}

    def _grid(self, root: str, *parts: str) -> Grid:
        """Return a key's values, with the experiment's axes and one more for each * in the key."""
        path = [*parts, "*"] if root == "timeline" else list(parts)
        stars = _star_axes(root, path)
        axes = (*self.points[0].labels, *stars)
        if duplicates := [axis for axis in stars if axes.count(axis) > 1]:
            raise ExpressionError(f"the * would add a second axis named {duplicates[0]}")

        found = {name: dict(_walk(own.tree(root), path)) for name, own in self.readings.items()}
        if self.checks:
            found = self._known_beforehand(root, path)
        # A point that has no result gets None wherever another point has a value.
        unknown = dict.fromkeys([at for cells in found.values() for at in cells] if stars else [()])
        cells = {
            (*point.labels.values(), *at): cell
            for point in self.points
            for at, cell in found.get(point.name, unknown).items()
        }
        return Grid(axes, cells, _kind(root, path, cells))
