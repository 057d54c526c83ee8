# SPDX-License-Identifier: GPL-2.0-or-later
"""Charts, tables and sentences that break a request's latency down by stage.

A kind of command is an operation and a size: one row of the result's breakdown.
"""

from collections.abc import Iterator, Mapping, Sequence

from nqlab.analysis.figures import time_text
from nqlab.base.units import SIZE
from nqlab.report.bars import stacked_bars
from nqlab.report.page import Chart, Figure, Table
from nqlab.result import Breakdown, Result

MAX_KINDS = 12
MAX_KINDS_COMPARED = 4
MAX_TENANTS_NAMED = 3

# For each stage: its label, its colour, and a phrase for what the request was doing.
STAGES = {
    "host": ("host", "#555555", "in the kernel"),
    "queue": ("waiting in the SQ", "#d55e00", "waiting in the SQ"),
    "fetch": ("fetch", "#e69f00", "being fetched"),
    "buffer": ("buffer", "#cc79a7", "waiting for room in the drive's buffer"),
    "firmware": ("firmware", "#999933", "in the firmware"),
    "flash": ("flash", "#0072b2", "in the flash"),
    "link": ("link", "#56b4e9", "crossing the link"),
    "completion": ("completion", "#009e73", "waiting for room in the CQ"),
}

JOURNEY = (
    "A request passes through the kernel (host), waits in an SQ, is fetched by the drive, "
    "gets room in its buffer, is served by firmware and flash, has its data carried over the "
    "link, and is completed."
)


def _times(kind: Breakdown) -> dict[str, float]:
    """Return the mean microseconds in each stage that has a known time, in the stages' order."""
    times = {"host": kind.host_us} | kind.stage_us
    return {stage: max(time, 0) for stage in STAGES if (time := times.get(stage)) is not None}


def total_us(kind: Breakdown) -> float:
    return sum(_times(kind).values())


def _kind_name(kind: Breakdown) -> str:
    """Return a name such as "4KiB reads". A size of 0 or 1 means that no data was moved."""
    if kind.operation == "other":
        return f"{SIZE.format(kind.size)} others" if kind.size > 1 else "other commands"
    return f"{SIZE.format(kind.size)} {kind.operation}s"


def kind_label(kind: Breakdown) -> str:
    ellipsis = ["…"] if len(kind.tenants) > MAX_TENANTS_NAMED else []
    names = kind.tenants[:MAX_TENANTS_NAMED] + ellipsis
    return f"{_kind_name(kind)} ({', '.join(names)})" if names else _kind_name(kind)


def _commonest(kinds: Sequence[Breakdown], most: int) -> list[Breakdown]:
    """Return the `most` commonest kinds that took any time, by size, with "other" last."""
    common = sorted(filter(total_us, kinds), key=lambda kind: -kind.commands)[:most]
    return sorted(common, key=lambda kind: (kind.operation == "other", kind.size, kind.operation))


def commonest_reads(result: Result) -> list[Breakdown]:
    """Return the two commonest kinds of read, the smaller first."""
    return _commonest([kind for kind in result.breakdown if kind.operation == "read"], 2)


def headline(result: Result) -> str:
    """Return a suffix for a run's label: the latency of the smaller of its two commonest kinds."""
    kinds = _commonest(result.breakdown, 2)
    return f": {_kind_name(kinds[0])} take {time_text(total_us(kinds[0]))}" if kinds else ""


def finding(result: Result) -> list[str]:
    """Describe where the two commonest kinds of command spent most time, the smaller first."""
    sentences = []
    for kind in _commonest(result.breakdown, 2):
        stage, time = max(_times(kind).items(), key=lambda pair: pair[1])
        sentences.append(
            f"{kind_label(kind)} took {time_text(total_us(kind))} on average"
            f"{' in the drive' if kind.host_us is None else ''}, and spent "
            f"{time / total_us(kind):.1%} of that {STAGES[stage][2]}."
        )
    return sentences


def stage_parts(result: Result) -> Iterator[Chart | Table]:
    """Yield a chart and a table of the time that each kind of command spent in each stage."""
    if not (kinds := _commonest(result.breakdown, MAX_KINDS)):
        return
    truncated = len(result.breakdown) > MAX_KINDS
    axis: Figure = {"title": {"text": "share of the mean latency"}, "ticksuffix": "%"}
    yield stacked_bars(
        "Where a request's time went",
        f"{JOURNEY} Each bar divides the mean latency of one kind of request among those steps."
        + (f" These are the {MAX_KINDS} commonest kinds." if truncated else ""),
        STAGES,
        {kind_label(kind): _times(kind) for kind in kinds},
        [total_us(kind) / 100 for kind in kinds],
        axis,
    )
    yield Table(
        "Time in each step",
        "Means, with sizes rounded up to a power of two. The host's part is the tenants' latency "
        "less the drive's, and is left out where requests and commands are not one to one.",
        ["kind", "commands", *(name for name, _, _ in STAGES.values())],
        [
            [kind_label(kind), f"{kind.commands:,}", *map(time_text, map(_times(kind).get, STAGES))]
            for kind in _commonest(result.breakdown, len(result.breakdown))
        ],
    )


def stage_comparisons(results: Mapping[str, Result]) -> Iterator[Chart]:
    """Yield a chart for each of the commonest kinds of command, with a bar for each run.

    A kind is ranked by its count in the run that has most of it.
    """
    kinds = sorted((k for r in results.values() for k in r.breakdown), key=lambda k: k.commands)
    distinct = list({_kind_name(kind): kind for kind in kinds}.values())
    explanation = "Each bar divides a run's mean latency into its steps."
    for number, example in enumerate(_commonest(distinct, MAX_KINDS_COMPARED)):
        rows = {
            label: kind
            for label, result in results.items()
            for kind in result.breakdown
            if _kind_name(kind) == _kind_name(example)
        }
        unit, per = ("ms", 1000) if max(map(total_us, rows.values())) >= 1000 else ("µs", 1)
        yield stacked_bars(
            f"Where the time of {kind_label(example)} went",
            f"{JOURNEY} {explanation}" if number == 0 else explanation,
            STAGES,
            {label: _times(kind) for label, kind in rows.items()},
            [per] * len(rows),
            {"title": {"text": f"mean latency ({unit})"}},
        )
