# SPDX-License-Identifier: GPL-2.0-or-later
"""Something that a student makes: a scenario that meets a goal, within rules."""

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
    """Whether the goal is met, and what was measured."""
    solution: Mapping[str, object]
    """Values for the scenario's template with which it is."""

    @property
    def _rule(self) -> str:
        return f"You may change only {', '.join(self.free)}."

    @property
    def heading(self) -> str:
        return f"{comment(f'Your goal: {self.goal}')}#\n{comment(self._rule)}\n"

    def mark_unrun(self, theirs: Scenario, given: Scenario) -> Mark | None:
        """The mark of a scenario that is not to be run: untouched, or against the rules.

        So nothing of a student's runs on an instructor's host but values of the free keys.
        """
        new, old = (
            dotted_keys(scenario.model_dump(mode="json", by_alias=True, exclude={"expect"}))
            for scenario in (theirs, given)
        )
        changed = [key for key in old | new if new.get(key) != old.get(key)]
        if not changed:
            return Mark(TASK_FILE, False, "It is as it was handed out.", attempted=False)
        free = tuple(f"{key}." for key in self.free)
        if fixed := [key for key in changed if not f"{key}.".startswith(free)]:
            keys = ", ".join(fixed[:MOST_KEYS_NAMED]) + " and more" * (len(fixed) > MOST_KEYS_NAMED)
            return Mark(TASK_FILE, False, f"It changes {keys}. {self._rule}")
        return None

    def mark(self, result: Result) -> Mark:
        met, measured = self.judge(result)
        return Mark(TASK_FILE, met, measured + f" The goal: {self.goal}" * (not met))
