# SPDX-License-Identifier: GPL-2.0-or-later
"""The scoreboard: every experiment's claims on one page of Markdown."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.text import printable
from nqlab.result import read_model
from nqlab.sweep.flips import Comparison
from nqlab.sweep.outputs import SUMMARY_FILE, aspects_text, seeds_text
from nqlab.sweep.rules import AGREEMENTS, FIRM_SEEDS, SIZE_TOLERANCE
from nqlab.sweep.summary import ClaimResult, Summary, TableResult

INTRODUCTION = f"""# Scoreboard

`nqlab scoreboard RESULTS_DIR` writes this page from the summaries of [sweeps](experiments.md).
Do not edit it.

Every figure under "ours" is modelled; none was measured on a real drive. A claim is reproduced if
its own rule holds, and some rules allow a factor of two. So a claim also says what holds: only the
direction of the paper's effect, or also its size, to within {SIZE_TOLERANCE:.0%}.
[How a claim is judged](experiments.md#how-a-claim-is-judged) has the details.
"""

NOTES = """\
A claim with no published figure is the experiment's own. The names in a rule are defined in the
experiment's file, in [`configs/experiments/`](../configs/experiments/). A drive whose name ends in
`-datasheet` [flatters separate queues](accuracy.md#what-separate-queues-gain).
"""

VERDICTS = "reproduced", "not reproduced", "holds", "does not hold", "undecided", "not measured"


def escaped(text: str) -> str:
    """Return `text` on one line, with Markdown's special characters escaped."""
    return re.sub(r"([\\`*_<>\[\]|&~#$])", r"\\\1", printable(" ".join(text.split())))


def _code(text: str) -> str:
    """Format `text` as inline code that is safe in a Markdown table cell."""
    return "`" + printable(" ".join(text.split())).replace("`", "'").replace("|", "\\|") + "`"


def _table(headings: Sequence[str], rows: Iterable[Iterable[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def load_summaries(folder: Path) -> list[Summary]:
    """Load one summary per experiment from `folder` and its immediate subdirectories.

    If an experiment has several summaries, that of its full form is preferred, then that with the
    most seeds, and then that of the first set of seeds.
    """
    files = sorted([*folder.glob(SUMMARY_FILE), *folder.glob(f"*/{SUMMARY_FILE}")])
    if not files:
        raise InputError(f"{folder}: found no {SUMMARY_FILE} in it or its immediate subdirectories")
    summaries = sorted(
        (read_model(Summary, file) for file in files), key=lambda s: (s.whole, s.seeds, -s.seed_set)
    )
    chosen = {summary.experiment: summary for summary in summaries}
    return sorted(chosen.values(), key=lambda s: (not s.paper, s.paper, s.experiment))


def _counts(summaries: Sequence[Summary]) -> Iterator[str]:
    """Yield the counts of the published claims, by verdict and by what holds."""
    claims = [claim for summary in summaries for claim in summary.claims if claim.published]
    total = Counter(claim.verdict for claim in claims)
    shown = [verdict for verdict in VERDICTS if total[verdict]]
    if claims:
        shares = (f"{total[v]} {v} ({total[v] / len(claims):.0%})" for v in shown)
        yield f"**Published claims: {len(claims)}.** Verdicts: {', '.join(shares)}.\n"
    if any(claim.agreement for claim in claims):
        counts = {
            each or "not stated": Counter(c.verdict for c in claims if c.agreement == each)
            for each in (*AGREEMENTS, "")
        }
        yield _table(
            ["what holds", "claims", *shown],
            (
                [name, str(count.total()), *(str(count[v]) for v in shown)]
                for name, count in counts.items()
                if count
            ),
        )
    if tested := [claim for claim in claims if claim.what_if]:
        mended = sum(any(test.holds for test in claim.what_if) for claim in tested)
        yield (
            f"Misses whose explanation was [tested](experiment-files.md#testing-an-explanation) by "
            f"changing the cause: {len(tested)}. Those whose rule then holds: {mended}.\n"
        )
    if few := sum(bool(c.published) for s in summaries if s.seeds < FIRM_SEEDS for c in s.claims):
        yield f"Verdicts that are provisional, as they rest on under {FIRM_SEEDS} seeds: {few}.\n"


def _second_run(comparison: Comparison) -> Iterator[str]:
    yield escaped(" ".join([f"Against a second run. {comparison}", *comparison.caveats])) + "\n"
    if comparison.changes:
        yield _table(
            ["experiment", "claim", "here", "in the second run"],
            (
                [
                    escaped(pair.experiment),
                    escaped(f"{pair.number}. {pair.first.statement}"),
                    *(escaped(f"{c.outcome}: {c.ours}") for c in (pair.first, pair.second)),
                ]
                for pair in comparison.changes
            ),
        )


def _overview(summaries: Sequence[Summary]) -> str:
    counts = [Counter(claim.verdict for claim in summary.claims) for summary in summaries]
    total = sum(counts, Counter[str]())
    shown = [verdict for verdict in VERDICTS if total[verdict]]
    names = [*(_code(summary.command) for summary in summaries), "all"]
    points = [len(summary.points) for summary in summaries]
    rows = zip(names, [*points, sum(points)], [*counts, total], strict=True)
    return _table(
        ["command", "points", *shown],
        ([name, str(size), *(str(count[v]) for v in shown)] for name, size, count in rows),
    )


def _claims(claims: Sequence[ClaimResult]) -> str:
    """Return an experiment's table of claims. It says what holds only if some claim does."""
    headings = ["", "claim", "source", "published", "ours", "rule", "verdict"]
    headings += ["what holds"] if any(claim.agreement for claim in claims) else []
    rows = (
        [
            str(number),
            *map(escaped, (claim.statement, claim.source, claim.published, claim.ours)),
            _code(claim.rule) + aspects_text(claim, _code),
            claim.verdict if claim.holds else f"**{claim.verdict}**",
            claim.agreement,
        ]
        for number, claim in enumerate(claims, start=1)
    )
    return _table(headings, (row[: len(headings)] for row in rows))


def _findings(claims: Sequence[ClaimResult]) -> Iterator[str]:
    for number, claim in enumerate(claims, start=1):
        if claim.finding or claim.what_if:
            yield f"- Claim {number}: {escaped(claim.finding)}".rstrip() + "\n"
            yield from (f"  - {escaped(str(test))}\n" for test in claim.what_if)


def _section(summary: Summary) -> Iterator[str]:
    yield f"### {escaped(summary.title)}\n"
    yield printable(f"    {' '.join(summary.command.splitlines())}\n")
    if summary.description:
        yield f"{escaped(summary.description)}\n"
    if summary.drives:
        drives, hosts = (", ".join(map(_code, names)) for names in (summary.drives, summary.hosts))
        yield f"Drive: {drives}. [Host](host.md): {hosts}.\n"
    if explained := seeds_text(summary):
        yield f"{explained}\n"
    if failed := sum(1 for point in summary.points if point.error):
        yield f"**{failed} of its {len(summary.points)} points failed.**\n"
    if summary.claims:
        yield _claims(summary.claims)
    if findings := "".join(_findings(summary.claims)):
        yield findings


def _tables(summaries: Iterable[Summary]) -> Iterator[str]:
    """Yield the experiments' tables as Markdown, merging the columns of those with one title."""
    merged: dict[str, TableResult] = {}
    for table in (table for summary in summaries for table in summary.tables):
        whole = merged.setdefault(table.title, table.model_copy(deep=True))
        for title, column in table.columns.items():
            whole.columns.setdefault(title, {}).update(column)
        if table.caption not in whole.caption:
            whole.caption += f" {table.caption}"
    for table in merged.values():
        yield f"### {escaped(table.title)}\n"
        if table.caption:
            yield f"{escaped(table.caption)}\n"
        headings = list(map(escaped, [table.row_title, *table.columns]))
        yield _table(headings, (map(escaped, row) for row in table.rows()))


def scoreboard(summaries: Sequence[Summary], comparison: Comparison | None = None) -> str:
    """Return the scoreboard page as Markdown, with the experiments grouped by paper."""
    parts = [INTRODUCTION, *_counts(summaries)]
    parts += _second_run(comparison) if comparison else []
    parts += [_overview(summaries), NOTES]
    for paper in dict.fromkeys(summary.paper for summary in summaries):
        own = [summary for summary in summaries if summary.paper == paper]
        parts += [f"## {escaped(paper) or 'Beyond the papers'}\n", *_tables(own)]
        parts += [part for summary in own for part in _section(summary)]
    builds = dict.fromkeys(
        tuple(_code(sha256[:12]) for sha256 in (build.emulator, build.kernel, build.image))
        for summary in summaries
        for build in summary.builds
    )
    return "\n".join([*parts, "## Builds\n", _table(["emulator", "kernel", "image"], builds)])
