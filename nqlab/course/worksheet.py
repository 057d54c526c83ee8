# SPDX-License-Identifier: GPL-2.0-or-later
"""A lab that consists of a scenario, a sheet of questions about it, and an optional task.

The scenario is a template, filled in with values that are drawn from each student's seed. A task
asks the student to edit the scenario until it meets a goal.
"""

import functools
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from nqlab.base.scratch import scratch_folder
from nqlab.course.handout import HANDOUTS, Handout, Values, require_files
from nqlab.course.lab import Mark
from nqlab.course.sheet import SHEET_FILE, Question, read_sheet, sheet_text, unanswered
from nqlab.course.task import TASK_FILE, Task
from nqlab.run.result_cache import cached_results
from nqlab.run.runner import prepare_run
from nqlab.scenario import Scenario, load_scenario


class Worksheet(Handout):
    tools: Sequence[str] = ()
    """Files in configs/labs/ that are handed out unchanged."""
    questions: Sequence[Question]

    def task(self, values: Values) -> Task | None:
        """Return the lab's task for a student's parameter values, or None if it has no task."""
        return None

    def _load(self, values: Values, wanted: Mapping[str, Sequence[str]]) -> dict[str, Scenario]:
        """Return a scenario for each name in `wanted`, with that name's settings applied.

        The scenarios come from the template, never from the student's copy.
        """
        with tempfile.TemporaryDirectory() as folder:
            file = Path(folder, self.scenario)
            file.write_text(self.scenario_text(values), encoding="utf-8")
            load = functools.cache(functools.partial(load_scenario, file))
            return {name: load(tuple(settings)) for name, settings in wanted.items()}

    def _sheet(self, answers: Mapping[str, str]) -> str:
        return sheet_text(f"Lab {self.number}: {self.title}", self.questions, answers)

    def files(self, seed: int) -> dict[str, str]:
        """Return the files that the student with this seed is handed, by name."""
        values = self.values(seed)
        files = {self.scenario: self.scenario_text(values), SHEET_FILE: self._sheet({})}
        if task := self.task(values):
            files[TASK_FILE] = task.heading + files[self.scenario]
        return files | {name: (HANDOUTS / name).read_text(encoding="utf-8") for name in self.tools}

    def check(self, seed: int, folder: Path, jobs: int | None = None) -> list[Mark]:
        """Mark the answers and the task in a student's `folder`, running the scenarios needed."""
        values = self.values(seed)
        task = self.task(values)
        require_files(folder, [SHEET_FILE, TASK_FILE] if task else [SHEET_FILE])

        answers = read_sheet(folder / SHEET_FILE, self.questions)
        wanted = {q.name: q.settings for q in self.questions if q.name in answers}
        runs = self._load(values, wanted | {TASK_FILE: ()} if task else wanted)
        rejection = None
        if task:
            theirs = load_scenario(folder / TASK_FILE)
            # mark_unrun rejects, without a run, a scenario with changes that the task forbids.
            if not (rejection := task.mark_unrun(theirs, runs.pop(TASK_FILE))):
                with scratch_folder() as scratch:
                    prepare_run(theirs, scratch)  # has fio check the student's options
                runs[TASK_FILE] = theirs
        results = cached_results(runs, jobs)

        marks = [
            question.mark(answers[question.name], results[question.name])
            if question.name in answers
            else unanswered(question)
            for question in self.questions
        ]
        return [*marks, rejection or task.mark(results[TASK_FILE])] if task else marks

    def key(self, seed: int) -> dict[str, str]:
        """Return the answer key: a completed sheet and the solved task, by file name."""
        values = self.values(seed)
        results = cached_results(self._load(values, {q.name: q.settings for q in self.questions}))
        answers = {q.name: q.answer(results[q.name]) for q in self.questions}
        files = {SHEET_FILE: self._sheet(answers)}
        if task := self.task(values):
            files[TASK_FILE] = task.heading + self.scenario_text({**values, **task.solution})
        return files
