# SPDX-License-Identifier: GPL-2.0-or-later
"""The answer sheet: its questions, its text, and the marks for what is written on it."""

import re
import textwrap
import unicodedata
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nqlab.base.errors import InputError
from nqlab.course.lab import Mark
from nqlab.course.quantities import Measure
from nqlab.scenario.table import suggest
from nqlab.scenario.text import read_text

SHEET_FILE = "answers.txt"
LONGEST_ANSWER = 60

# The default tolerance, for a figure that is read from a run's output. Rounding changes a figure
# by up to 0.5%, and a different build by about 1%.
READ_OFF = 0.03

INSTRUCTIONS = (
    "Write each answer after its =, and then run: nqlab lab check. A number may have a unit; "
    "without one it is in the unit that the question names. A # starts a comment."
)

# What a question's answer is worked out from. On a Worksheet it is the Result of a run.
Evidence = Any

_QUOTES = str.maketrans("\u2018\u2019\u201a\u201c\u201d\u201e\u00ab\u00bb", '\'\'\'"""""')


@dataclass(frozen=True)
class Figure:
    """A question whose answer is a number."""

    name: str
    asks: str
    settings: Sequence[str]
    """The --set overrides of the run that gives the answer."""
    truth: Callable[[Evidence], float]
    measure: Measure
    hint: str
    tolerance: float = READ_OFF

    @property
    def form(self) -> str:
        """Return the sentence that tells the student the answer's unit and tolerance."""
        if not self.tolerance:
            return "Exactly."
        unit = f"In {self.measure.unit}, to" if self.measure.unit else "To"
        return f"{unit} within {self.tolerance:.0%}."

    def validate(self, answer: str) -> None:
        self.measure.read(answer)

    def answer(self, result: Evidence) -> str:
        return self.measure.text(self.truth(result))

    def mark(self, answer: str, result: Evidence) -> Mark:
        # An answer such as 1,500 can be read in two ways, and either counts.
        truth, readings = self.truth(result), self.measure.read(answer)

        def near(value: float) -> bool:
            return abs(value - truth) <= self.tolerance * truth

        if right := list(filter(near, readings)):
            return Mark(self.name, True, self.measure.text(right[0]))
        given = readings[0]
        hint = self.hint
        if near(given * 1000) or near(given / 1000):
            hint = "Check its unit. A point is read as a decimal point."
        side = "high" if given > truth else "low"
        return Mark(self.name, False, f"{self.measure.text(given)} is too {side}. {hint}")


@dataclass(frozen=True)
class Choice:
    """A multiple-choice question, whose answer is one of `words`."""

    name: str
    asks: str
    settings: Sequence[str]
    answer: Callable[[Evidence], str]
    words: Sequence[str]
    hint: str

    @property
    def form(self) -> str:
        return f"One of: {', '.join(self.words)}."

    @staticmethod
    def _normalize(answer: str) -> str:
        return answer.lower().removesuffix(".")

    def validate(self, answer: str) -> None:
        if self._normalize(answer) not in self.words:
            raise ValueError(f"must be one of {', '.join(self.words)}")

    def mark(self, answer: str, result: Evidence) -> Mark:
        right = (word := self._normalize(answer)) == self.answer(result)
        return Mark(self.name, right, word if right else f"It is not {word}. {self.hint}")


Question = Figure | Choice


def comment(text: str) -> str:
    """Return `text` wrapped into lines that start with '#'."""
    lines = textwrap.wrap(text, 78, break_on_hyphens=False, break_long_words=False)
    return "".join(f"# {line}\n" for line in lines)


def sheet_text(title: str, questions: Sequence[Question], answers: Mapping[str, str]) -> str:
    parts = [
        f"{comment(f'{question.asks} {question.form}')}{question.name} = "
        f"{answers.get(question.name, '')}\n"
        for question in questions
    ]
    return "\n".join([f"{comment(title)}#\n{comment(INSTRUCTIONS)}", *parts])


def unanswered(question: Question) -> Mark:
    return Mark(question.name, False, f"It has no answer in {SHEET_FILE}.", attempted=False)


def _parse_line(line: str, questions: Mapping[str, Question]) -> tuple[str, str]:
    """Parse and validate one line of the sheet, and return the question's name and the answer."""
    if not (match := re.fullmatch(r"([^=:]+)[=:](.*)", line)):
        raise ValueError("must be NAME = ANSWER on one line; put a # before a note")
    name = re.sub("[ -]", "_", match[1].strip().lower()[:LONGEST_ANSWER])
    if name not in questions:
        raise ValueError(f"there is no question {name!r}; {suggest(name, questions)}")
    if len(answer := match[2].strip("\"'` ")) > LONGEST_ANSWER:
        raise ValueError(f"{name}: an answer is at most {LONGEST_ANSWER} characters")
    try:
        if answer:
            questions[name].validate(answer)
    except ValueError as problem:
        raise ValueError(f"{name}: {problem}; got {answer!r}") from None
    return name, answer


def read_sheet(file: Path, questions: Sequence[Question]) -> dict[str, str]:
    """Return the non-empty answers by question name. Raise InputError for the first bad lines."""
    by_name = {question.name: question for question in questions}
    answers: dict[str, str] = {}
    problems = []
    for number, raw in enumerate(read_text(file).split("\n"), start=1):
        # NFKC maps the micro sign to Greek mu, and variant digits and spaces to ASCII.
        plain = unicodedata.normalize("NFKC", raw).translate(_QUOTES)
        if not (line := " ".join(plain.partition("#")[0].split())):
            continue
        try:
            name, answer = _parse_line(line, by_name)
            if answer and answers.setdefault(name, answer) != answer:
                raise ValueError(f"{name} already has a different answer above; keep one")
        except ValueError as problem:
            problems.append(f"{file}, line {number}: {problem}")
    if problems:
        raise InputError("\n".join(problems[: len(questions)]))
    return answers
