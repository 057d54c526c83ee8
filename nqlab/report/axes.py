# SPDX-License-Identifier: GPL-2.0-or-later
"""Axes and labels that several charts share."""

import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable
from decimal import Decimal

from nqlab.analysis.figures import time_text
from nqlab.base.units import MS
from nqlab.report.page import Figure
from nqlab.result.timeline import Timeline

TIME_TITLE = "modelled guest time (ms)"

# The characters in a line of a legend or an axis title, and the ticks, that fit a phone's screen.
LABEL_COLUMNS = 28
MAX_TICKS = 6

# The ticks within each power of ten, from the finest to the coarsest.
_STEPS = (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)


def milliseconds(nanoseconds: float) -> float:
    return round(nanoseconds / MS, 4)


def wrapped(label: str, columns: int = LABEL_COLUMNS) -> str:
    """Break a label into lines after spaces or punctuation, since Plotly never does.

    A name is split only if it is longer than a line, and then at a hyphen if it has one.
    """
    some = f".{{1,{columns}}}"
    line = rf"{some}(?:\Z|(?<=[ /,]))|{some}(?<=[=_-])|{some}"
    return "\n".join(re.findall(line, label, re.DOTALL))


def plain_number(value: float) -> str:
    """Format a tick's value in full, with neither an exponent nor a prefix."""
    return f"{Decimal(f'{value:.6g}'):,f}"


def _log_ticks(low: float, high: float) -> list[float]:
    """Return the finest round values that enclose `low` and `high` in at most MAX_TICKS."""
    first, last = math.floor(math.log10(low)), math.ceil(math.log10(high))
    for steps in _STEPS:
        ticks = [float(f"{step}e{power}") for power in range(first, last + 1) for step in steps]
        ticks = ticks[max(bisect_right(ticks, low) - 1, 0) : bisect_left(ticks, high) + 1]
        if len(ticks) <= MAX_TICKS:
            return ticks
    decades = math.ceil((last - first) / (MAX_TICKS - 1))
    return [float(f"1e{power}") for power in range(first, last + decades, decades)]


def log_axis(
    title: str, values: Iterable[float | None], text: Callable[[float], str] = plain_number
) -> Figure:
    """Return a logarithmic axis with a labelled tick at or beyond each end of the values.

    Plotly's own ticks label only the powers of ten in full, and an axis may have none of those.
    """
    positive = [value for value in values if value and 0 < value < math.inf] or [1]
    # Even a lone value gets two ticks.
    ticks = _log_ticks(min(*positive, max(positive) / 1.1), max(positive))
    low, high = math.log10(ticks[0]), math.log10(ticks[-1])
    margin = (high - low) / 25
    return {
        "type": "log",
        "title": {"text": title},
        "range": [round(low - margin, 3), round(high + margin, 3)],
        "tickvals": ticks,
        "ticktext": [text(tick) for tick in ticks],
        # For the ticks that charts.js lets Plotly choose after a zoom.
        **{"minorloglabels": "complete", "exponentformat": "none"},
    }


def latency_axis(title: str, microseconds: Iterable[float | None]) -> Figure:
    """Return a logarithmic axis that spans the latencies, with a unit on each tick."""
    return log_axis(title, microseconds, time_text) | {"ticksuffix": " µs"}


def over_time(timeline: Timeline) -> Figure:
    """Return the layout of a time-series chart, with the warm-up shaded."""
    end = milliseconds(max(timeline.edges_ns, default=0))
    warmup = {
        **{"type": "rect", "layer": "below", "fillcolor": "#f1f3f4", "line": {"width": 0}},
        **{"x0": 0, "x1": milliseconds(timeline.warmup_ns), "yref": "paper", "y0": 0, "y1": 1},
    }
    return {
        "xaxis": {"title": {"text": TIME_TITLE}, "range": [0, end]},
        "shapes": [warmup] if timeline.warmup_ns else [],
        "showlegend": True,
    }


def caption(text: str, x: float, y: float, **more: object) -> Figure:
    """Return a label above and to the right of (x, y), given as fractions of the chart."""
    place = {"xref": "paper", "yref": "paper", "xanchor": "left", "yanchor": "bottom"}
    return {"text": text, "x": round(x, 4), "y": round(y, 4), "showarrow": False} | place | more
