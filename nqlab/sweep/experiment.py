# SPDX-License-Identifier: GPL-2.0-or-later
"""The schema of an experiment file, and its loader. See docs/experiment-files.md."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, PrivateAttr, ValidationError, model_validator

from nqlab.base.errors import InputError
from nqlab.scenario.load import explain, find, read_toml
from nqlab.scenario.table import KeyProblem, Table, suggest
from nqlab.sweep.grid import Label, as_label


def _as_list(given: Any) -> Any:
    return given if isinstance(given, list) else [given]


def _labels(given: Any) -> list[Label]:
    if any(isinstance(value, list | dict) for value in _as_list(given)):
        raise ValueError("must be numbers or text; for lists and tables, use variants")
    labels = [as_label(value) for value in _as_list(given)]
    if not labels or len(set(labels)) < len(labels):
        raise ValueError("must be one or more values, all different")
    return labels


def _size(given: Any) -> list[float | str]:
    ends: list[Any] = _as_list(given)
    numbers = [end for end in ends if type(end) in (int, float) and not math.isnan(end)]
    if len(ends) > 2 or len(numbers) + sum(type(end) is str for end in ends) < len(ends):
        raise ValueError("must be a number, an expression, or a range such as [2, 4]")
    if ends and numbers == ends and (ends[0] > ends[-1] or all(map(math.isinf, ends))):
        raise ValueError("must have a finite end, and the lower end first")
    return ends


Names = Annotated[list[str], BeforeValidator(_as_list)]
Labels = Annotated[list[Any], BeforeValidator(_labels)]
Keys = dict[str, Any]
"""Scenario keys and their values, nested as in a scenario file."""
Subset = dict[str, Labels]
"""A filter that selects the points with one of the listed labels on each listed axis."""


class Axis(Table):
    """One dimension of the matrix: values for scenario keys, or named sets of keys (variants)."""

    key: Names = []
    """The scenario's key, or keys, that take the values. By default, the axis's name."""
    values: list[Any] = []
    variants: dict[str, Keys] = {}
    title: str = ""

    @model_validator(mode="before")
    @classmethod
    def _accept_bare_list(cls, given: Any) -> Any:
        return {"values": given} if isinstance(given, list) else given

    @model_validator(mode="after")
    def _check_values_or_variants(self) -> Self:
        if bool(self.values) == bool(self.variants) or (self.key and self.variants):
            raise ValueError("must have either a key and its values, or variants")
        _labels(self.values or list(self.variants))
        return self

    @property
    def labels(self) -> list[Label]:
        return _labels(self.values or list(self.variants))


class Adjustment(Table):
    """Scenario keys for a subset of points, such as a duration that depends on several axes."""

    where: Subset
    set: Keys


class WhatIf(Table):
    """A change that tests why a claim misses: an entry of [what_if]."""

    condition: str
    """The change in words, to follow "If"."""
    where: Annotated[list[Subset], BeforeValidator(_as_list)] = Field([{}], min_length=1)
    """The points that run again with the change, if the claim reads them."""
    set: Keys = Field(min_length=1)


class Quick(Table):
    """The overrides that --quick applies to the experiment."""

    set: Keys = {}
    axes: dict[str, Labels] = {}
    only: list[Subset] | None = None


class Figure(Table):
    """A chart, or one chart for each panel: an entry of [[figures]]."""

    title: str
    kind: Literal["line", "bar", "scatter"] = "line"
    x: str
    """The name of an axis, or an expression."""
    y: str
    unit: str = ""
    x_unit: str = ""
    x_title: str = ""
    y_title: str = ""
    log: Literal["", "x", "y", "xy"] = ""
    series: Names | None = None
    """The axes that get a colour for each label. By default, the axes of y that x lacks."""
    panels: Names = []
    """The axes that get a separate chart for each label."""
    stacked: bool = False
    front: str = ""
    """In a scatter plot, an expression that is true for the points to join with a line."""
    caption: str = ""


class Claim(Table):
    """A statement, the measured value (`ours`) and the rule that decides whether it holds."""

    statement: str
    source: str = ""
    published: str = ""
    """The paper's figure. If empty, the claim is the experiment's own."""
    ours: str
    unit: str = ""
    rule: str
    finding: str = ""
    """An explanation that is shown only if the rule does not hold."""
    what_if: Names = []
    """The entries of [what_if] that test the finding. They run only if the rule does not hold."""
    note: str = ""
    """A remark that is shown whether or not the rule holds."""
    direction: str = ""
    """A rule that holds if the effect points the paper's way, whatever its size."""
    size: Annotated[list[float | str], BeforeValidator(_size)] = []
    """The paper's figure in the unit of `ours`, or the two ends of its range."""

    @model_validator(mode="after")
    def _check_direction_and_size(self) -> Self:
        if (self.direction or self.size) and not self.published:
            raise ValueError("direction and size are the paper's, so the claim needs published")
        if self.size and not self.direction:
            raise ValueError('a size needs a direction too, such as direction = "ours > 1"')
        return self


class Column(Table):
    title: str
    value: str = ""
    unit: str = ""
    verdict: str = ""
    published: dict[str, str] = {}
    """The paper's entry for each row, by row name."""

    @model_validator(mode="after")
    def _check_value_or_verdict(self) -> Self:
        if not self.value and not self.verdict:
            raise ValueError("must have a value, a verdict or both")
        return self


class RowTable(Table):
    """A table with a row for each combination of labels on some axes: an entry of [[tables]]."""

    title: str
    rows: Names = Field(min_length=1)
    """The axes that get a row for each combination of labels."""
    columns: list[Column] = Field(min_length=1)
    caption: str = ""


class Experiment(Table):
    title: str = ""
    paper: str = ""
    description: str = ""
    scenario: str | None = None
    set: Keys = {}
    axes: dict[str, Axis] = Field(min_length=1, max_length=16)
    only: list[Subset] = []
    skip: list[Subset] = []
    adjust: list[Adjustment] = []
    what_if: dict[str, WhatIf] = {}
    quick: Quick | None = None
    values: dict[str, str] = {}
    figures: list[Figure] = []
    tables: list[RowTable] = []
    claims: list[Claim] = []

    _file: Path = PrivateAttr()

    @property
    def file(self) -> Path:
        return self._file

    @property
    def name(self) -> str:
        return self._file.stem

    def labels(self) -> dict[str, list[Label]]:
        """Return the labels of each axis, from both the full and the --quick form."""
        quick = self.quick.axes if self.quick else {}
        return {
            name: list(dict.fromkeys(axis.labels + quick.get(name, [])))
            for name, axis in self.axes.items()
        }

    def check_subset(self, key: str, subset: Subset) -> None:
        """Raise KeyProblem at `key` if `subset` names an unknown axis or label."""
        known = self.labels()
        for axis, labels in subset.items():
            if axis not in known:
                raise KeyProblem(key, f"there is no axis {axis}; {suggest(axis, known)}")
            choices = self.axes[axis].labels if self.axes[axis].variants else known[axis]
            for label in labels:
                if label not in choices:
                    advice = suggest(str(label), map(str, choices))
                    raise KeyProblem(key, f"the axis {axis} has no value {label}; {advice}")

    @model_validator(mode="after")
    def _check_names_and_subsets(self) -> Self:
        for table, names in ("axes", self.axes), ("values", self.values), ("what_if", self.what_if):
            for name in names:
                hint = f'; write NAME = {{ key = "{name}", values = [...] }}' if "." in name else ""
                if not re.fullmatch(r"(?!\d)\w+", name):
                    raise KeyProblem(f"{table}.{name}", f"a name is letters, digits and _{hint}")
        for name in self.values.keys() & self.axes.keys():
            raise KeyProblem(f"values.{name}", "is also the name of an axis")
        quick = self.quick or Quick()
        lists = {"only": self.only, "skip": self.skip, "quick.only": quick.only or []}
        lists["adjust.where"] = [adjustment.where for adjustment in self.adjust]
        lists |= {f"what_if.{name}.where": each.where for name, each in self.what_if.items()}
        for key, subsets in {"quick.axes": [quick.axes], **lists}.items():
            for subset in subsets:
                self.check_subset(key, subset)
        for number, claim in enumerate(self.claims):
            for name in (name for name in claim.what_if if name not in self.what_if):
                problem = f"there is no [what_if.{name}]; {suggest(name, self.what_if)}"
                raise KeyProblem(f"claims.{number}.what_if", problem)
        return self


def load_experiment(name: str | Path) -> Experiment:
    """Load and validate an experiment, given its path or the name of a shipped one."""
    file = find("experiment", str(name), Path())
    try:
        experiment = Experiment.model_validate(read_toml(file))
    except ValidationError as invalid:
        problems = (f"{file}: {': '.join(explain(error))}" for error in invalid.errors())
        raise InputError("\n".join(problems)) from None
    experiment._file = file
    return experiment
