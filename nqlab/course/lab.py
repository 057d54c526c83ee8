# SPDX-License-Identifier: GPL-2.0-or-later
"""The interface between a lab and the commands that hand it out and mark it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.paths import PROJECT

PAGES = PROJECT / "docs" / "course"

# The seed for a lab from `Lab.as_handed_out`, whose parameters are already fixed.
ANY_SEED = 0


@dataclass(frozen=True)
class Mark:
    """The result of one question or task, which is worth one point."""

    name: str
    right: bool
    feedback: str
    """A remark for the student. If the work is wrong, it says how without giving the answer."""
    attempted: bool = True


class Lab(ABC):
    """One lab of the course. It knows a student only by the seed derived from their name."""

    number: int
    title: str
    page: str
    """The file in docs/course/ with the lab's instructions, which is handed out too."""

    @abstractmethod
    def files(self, seed: int) -> dict[str, str]:
        """Return the name and text of each file to hand out."""

    @abstractmethod
    def check(self, seed: int, folder: Path, jobs: int | None = None) -> list[Mark]:
        """Run the work in `folder` and mark it. Raise any InputError before a VM starts.

        Run at most `jobs` VMs at once, by default one a core. Print only to standard error,
        because standard output may carry JSON.
        """

    @abstractmethod
    def key(self, seed: int) -> dict[str, str]:
        """Return the answer key: each file that a student edits, with text that gets full marks."""

    def shown_values(self, seed: int) -> dict[str, int]:
        """Return the parameter values that the student's files give away in any case."""
        return {}

    def as_handed_out(self, values: Mapping[str, int], folder: Path) -> "Lab":
        """Return this lab as `folder` has it, for a student who does not know their seed.

        `values` are the `shown_values`. Raise InputError if they are not this lab's.
        """
        raise InputError(f"only the instructor, who has the secret, can mark lab {self.number}")
