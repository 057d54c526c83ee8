# SPDX-License-Identifier: GPL-2.0-or-later
"""A lab whose scenario is a template, filled in with each student's own values."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2

from nqlab.base.errors import InputError
from nqlab.base.paths import CONFIGS
from nqlab.course.lab import Lab
from nqlab.course.student import draw

HANDOUTS = CONFIGS / "labs"

Values = dict[str, int]


def require_files(folder: Path, names: Sequence[str]) -> None:
    for name in names:
        if not (folder / name).is_file():
            raise InputError(f"{folder / name} is missing; 'nqlab lab start' puts it back")


class Handout(Lab):
    scenario: str
    """The name under which configs/labs/NAME.j2 is handed out."""
    parameters: Mapping[str, Sequence[int]]
    """The template's variables, and the values from which a student's are drawn."""

    def values(self, seed: int) -> Values:
        return {
            name: draw(seed, f"{self.number} {name}", choices)
            for name, choices in self.parameters.items()
        }

    def scenario_text(self, values: Mapping[str, object]) -> str:
        source = (HANDOUTS / f"{self.scenario}.j2").read_text(encoding="utf-8")
        template = jinja2.Template(
            source, undefined=jinja2.StrictUndefined, keep_trailing_newline=True, trim_blocks=True
        )
        return str(template.render(values))
