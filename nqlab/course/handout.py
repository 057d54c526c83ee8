# SPDX-License-Identifier: GPL-2.0-or-later
"""A lab whose scenario is a template, filled in with each student's own values."""

import copy
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from nqlab.base.errors import InputError
from nqlab.base.paths import CONFIGS
from nqlab.course.lab import Lab
from nqlab.course.student import draw

HANDOUTS = CONFIGS / "labs"

Values = dict[str, int]


def render(name: str, values: Mapping[str, object]) -> str:
    """Fill in the template configs/labs/NAME.j2."""
    source = (HANDOUTS / f"{name}.j2").read_text(encoding="utf-8")
    template = jinja2.Template(
        source, undefined=jinja2.StrictUndefined, keep_trailing_newline=True, trim_blocks=True
    )
    return str(template.render(values))


def require_files(folder: Path, names: Sequence[str]) -> None:
    for name in names:
        if not (folder / name).is_file():
            raise InputError(f"{folder / name} is missing; 'nqlab lab start' puts it back")


class Handout(Lab):
    """A lab that hands out a scenario rendered with the student's own parameter values."""

    scenario: str
    """The scenario's file name, NAME. Its template is configs/labs/NAME.j2."""
    parameters: Mapping[str, Sequence[int]]
    """The template's variables, each with the choices from which a student's value is drawn."""

    def values(self, seed: int) -> Values:
        """Return the parameter values of the student with this seed."""
        return {
            name: draw(seed, f"{self.number} {name}", choices)
            for name, choices in self.parameters.items()
        }

    def shown_values(self, seed: int) -> Values:
        return self.values(seed)

    def as_handed_out(self, values: Mapping[str, int], folder: Path) -> Lab:
        if any(values.get(name) not in choices for name, choices in self.parameters.items()):
            raise InputError(f"{folder}: lab.toml has been edited; ask your instructor for another")
        fixed = copy.copy(self)
        fixed.parameters = {name: [values[name]] for name in self.parameters}
        return fixed

    def scenario_text(self, values: Mapping[str, object]) -> str:
        return render(self.scenario, values)
