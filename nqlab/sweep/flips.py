# SPDX-License-Identifier: GPL-2.0-or-later
"""The verdicts that differ between two runs of the same experiments, as with two sets of seeds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from nqlab.sweep.summary import ClaimResult, Summary

Key = tuple[str, str, str, str]
"""What makes two claims the same: the experiment, the statement, the figure and the rule."""


@dataclass(frozen=True)
class ClaimPair:
    """One claim, as each of the two runs judged it."""

    experiment: str
    number: int
    first: ClaimResult
    second: ClaimResult

    @property
    def flips(self) -> bool:
        """Whether the rule holds in one run and fails in the other."""
        return {self.first.holds, self.second.holds} == {True, False}

    @property
    def differs(self) -> bool:
        """Whether the verdicts differ, or what holds does where both runs state it."""
        agreements = {self.first.agreement, self.second.agreement} - {""}
        return self.first.verdict != self.second.verdict or len(agreements) > 1


@dataclass(frozen=True)
class Comparison:
    pairs: list[ClaimPair]
    caveats: list[str]
    """Sentences on what was not compared, and on how else than by their seeds the runs differ."""

    @property
    def changes(self) -> list[ClaimPair]:
        """The claims that were judged differently, starting with those that flip."""
        return sorted((pair for pair in self.pairs if pair.differs), key=lambda p: not p.flips)

    @property
    def flips(self) -> int:
        return sum(pair.flips for pair in self.pairs)

    def __str__(self) -> str:
        return (
            f"Verdicts that flip: {self.flips} of {len(self.pairs)}. "
            f"Other changes: {len(self.changes) - self.flips}."
        )


def _claims(summaries: Sequence[Summary]) -> dict[Key, tuple[int, ClaimResult]]:
    return {
        (summary.experiment, claim.statement, claim.expression, claim.rule): (number, claim)
        for summary in summaries
        for number, claim in enumerate(summary.claims, start=1)
    }


def _caveats(first: Sequence[Summary], second: Sequence[Summary]) -> Iterator[str]:
    others = {summary.experiment: summary for summary in second}
    both = [(one, others[one.experiment]) for one in first if one.experiment in others]
    for caveat, names in {
        "Run by the same command": [a.experiment for a, b in both if a.command == b.command],
        "Run on different builds": [a.experiment for a, b in both if a.builds != b.builds],
        "Run with different points": [
            a.experiment
            for a, b in both
            if {point.name for point in a.points} != {point.name for point in b.points}
        ],
    }.items():
        if names:
            yield f"{caveat}: {', '.join(names)}."


def compare(first: Sequence[Summary], second: Sequence[Summary]) -> Comparison:
    """Pair the claims that both runs have."""
    ours, theirs = _claims(first), _claims(second)
    pairs = [
        ClaimPair(key[0], number, claim, theirs[key][1])
        for key, (number, claim) in ours.items()
        if key in theirs
    ]
    caveats = list(_caveats(first, second))
    if lone := ours.keys() ^ theirs.keys():
        experiments = ", ".join(sorted({key[0] for key in lone}))
        caveats.append(f"Claims that only one run has: {len(lone)}, in {experiments}.")
    return Comparison(pairs, caveats)
