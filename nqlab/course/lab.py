# SPDX-License-Identifier: GPL-2.0-or-later
"""What every lab is to the commands that hand it out and mark it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from nqlab.base.paths import PROJECT

PAGES = PROJECT / "docs" / "course"


@dataclass(frozen=True)
class Mark:
    """One point, won or not."""

    name: str
    right: bool
    feedback: str
    """What is off, without the answer."""
    attempted: bool = True


class Lab(ABC):
    """A seed stands for a student, and is all that a lab knows of them."""

    number: int
    title: str
    page: str
    """Its text: a file in docs/course/, which is handed out too."""

    @abstractmethod
    def files(self, seed: int) -> dict[str, str]:
        """The name and text of each file to hand out."""

    @abstractmethod
    def check(self, seed: int, folder: Path) -> list[Mark]:
        """Run the work in `folder` and mark it. InputError comes before any VM starts.

        Whatever else is shown goes to standard error: standard output may be JSON.
        """

    @abstractmethod
    def key(self, seed: int) -> dict[str, str]:
        """The files that a student changes, with a text that wins every point."""
