# SPDX-License-Identifier: GPL-2.0-or-later
"""A lab's task: the student edits certain keys of a scenario until it meets a goal."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from nqlab.analysis.differences import dotted_keys
from nqlab.course.lab import Mark
from nqlab.course.sheet import comment
from nqlab.result import Result
from nqlab.scenario import Scenario

TASK_FILE = "mine.toml"
MOST_KEYS_NAMED = 4


@dataclass(frozen=True)
class Task:
    goal: str
    free: Sequence[str]
    """The keys and tables that may change. All others stay as they were handed out."""
    judge: Callable[[Result], tuple[bool, str]]
    """Returns whether a result meets the goal, and a sentence that says what was measured."""
    solution: Mapping[str, object]
    """Values for the scenario's template that meet the goal."""

    @property
    def _rule(self) -> str:
        return f"You may change only {', '.join(self.free)}."

    @property
    def heading(self) -> str:
        return f"{comment(f'Your goal: {self.goal}')}#\n{comment(self._rule)}\n"

    def mark_unrun(self, theirs: Scenario, given: Scenario) -> Mark | None:
        """Return a failing mark if `theirs` equals `given` or changes a fixed key, else None.

        Such a scenario is not run, so a student controls only the values of the `free` keys in
        what runs on an instructor's host.
        """
        new, old = (
            dotted_keys(scenario.model_dump(mode="json", by_alias=True, exclude={"expect"}))
            for scenario in (theirs, given)
        )
        changed = [key for key in old | new if new.get(key) != old.get(key)]
        if not changed:
            return Mark(TASK_FILE, False, "It is as it was handed out.", attempted=False)
        free = tuple(f"{key}." for key in self.free)
        fixed = [key for key in changed if not f"{key}.".startswith(free)]
        more = " and more" if len(fixed) > MOST_KEYS_NAMED else ""
        keys = ", ".join(fixed[:MOST_KEYS_NAMED]) + more
        return Mark(TASK_FILE, False, f"It changes {keys}. {self._rule}") if fixed else None

    def mark(self, result: Result) -> Mark:
        met, measured = self.judge(result)
        return Mark(TASK_FILE, met, measured if met else f"{measured} The goal: {self.goal}")
