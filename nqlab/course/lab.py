# SPDX-License-Identifier: GPL-2.0-or-later
"""The interface between a lab and the commands that hand it out and mark it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from nqlab.base.paths import PROJECT

PAGES = PROJECT / "docs" / "course"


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
    def check(self, seed: int, folder: Path) -> list[Mark]:
        """Run the work in `folder` and mark it. Raise any InputError before a VM starts.

        Print only to standard error, because standard output may carry JSON.
        """

    @abstractmethod
    def key(self, seed: int) -> dict[str, str]:
        """Return the answer key: each file that a student edits, with text that gets full marks."""
