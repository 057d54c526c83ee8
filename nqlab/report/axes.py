# SPDX-License-Identifier: GPL-2.0-or-later
"""Axes and labels that several charts share."""

import math
from collections.abc import Iterable

from nqlab.analysis.figures import time_text
from nqlab.base.units import MS
from nqlab.report.page import Figure
from nqlab.result.timeline import Timeline

TIME_TITLE = "modelled guest time (ms)"


def milliseconds(nanoseconds: float) -> float:
    return round(nanoseconds / MS, 4)


def latency_axis(title: str, microseconds: Iterable[float | None]) -> Figure:
    """Return a logarithmic axis that spans the latencies, with a unit on each tick."""
    values = [value for value in microseconds if value and value > 0] or [1]
    low, high = math.log10(min(values)) - 0.15, math.log10(max(values)) + 0.15
    steps = (1,) if high - low > 3.5 else (1, 2, 5) if high - low > 1 else (1, 1.5, 2, 3, 5, 7)
    ticks = [s * 10.0**power for power in range(math.floor(low), math.ceil(high)) for s in steps]
    return {
        "type": "log",
        "title": {"text": title},
        "range": [round(low, 3), round(high, 3)],
        "tickvals": ticks,
        "ticktext": [time_text(tick) for tick in ticks],
    }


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
