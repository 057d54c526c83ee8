# SPDX-License-Identifier: GPL-2.0-or-later
"""What every table of a scenario has in common."""

import difflib
from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator


class KeyProblem(ValueError):
    """Raised by a table's validator to blame one of its keys."""

    def __init__(self, key: str, problem: str) -> None:
        super().__init__(problem)
        self.key = key


def suggest(word: str, choices: Iterable[str]) -> str:
    choices = list(choices)
    folded = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), folded, n=1):
        return f"did you mean {folded[nearest[0]]}?"
    return f"choose from {', '.join(choices)}"


def written(default: str) -> Any:
    """The default of a quantity, as a user would write it."""
    return Field(default)


class Table(BaseModel):
    model_config = ConfigDict(
        extra="forbid", strict=True, validate_default=True, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _keys_are_known(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise KeyProblem(key, f"there is no such key; {suggest(key, cls.model_fields)}")
        return given
