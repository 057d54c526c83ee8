# SPDX-License-Identifier: GPL-2.0-or-later
"""A chart of horizontal bars, each of which divides a time into parts."""

from collections.abc import Mapping, Sequence

from nqlab.analysis.figures import time_text
from nqlab.report.axes import MAX_TICKS, wrapped
from nqlab.report.page import Chart, Figure

# The characters in a line of a bar's label, in a wide window and in a narrow one.
WIDE_COLUMNS, NARROW_COLUMNS = 48, 14
# In pixels.
LEAST_ROW, LINE = 48, 18


def _row_layout(labels: Sequence[str], columns: int) -> Figure:
    """Return the y axis and height for bars whose labels are wrapped at `columns`."""
    texts = [wrapped(label, columns) for label in labels]
    row = max(LEAST_ROW, LINE * (1 + max(text.count("\n") for text in texts)) + LINE // 2)
    axis = {"type": "category", "autorange": "reversed", "ticklabelstandoff": 8}
    return {
        "height": 110 + row * len(labels),
        "yaxis": axis | {"tickvals": list(range(len(labels))), "ticktext": texts},
    }


def stacked_bars(
    title: str,
    explanation: str,
    parts: Mapping[str, Sequence[str]],
    rows: Mapping[str, Mapping[str, float]],
    per: Sequence[float],
    axis: Figure,
) -> Chart:
    """Draw a bar for each row of microseconds by part, divided by the row's entry in `per`.

    Each entry of `parts` starts with the part's label and its colour.
    """
    times = list(rows.values())
    data = [
        {
            **{"type": "bar", "orientation": "h", "name": name, "marker": {"color": colour}},
            "x": [round(t.get(part, 0) / unit, 4) for t, unit in zip(times, per, strict=True)],
            "y": list(rows),
            "text": [time_text(t.get(part, 0)) for t in times],
            **{"textposition": "inside", "insidetextanchor": "middle", "textangle": 0},
            "hovertemplate": "%{text}",
        }
        for part, (name, colour, *_) in parts.items()
        if any(part in t for t in times)
    ]
    sums = [sum(t.values()) for t in times]
    ends = [round(total / unit, 4) for total, unit in zip(sums, per, strict=True)]
    totals = [
        {"text": time_text(total), "x": ends[row], "y": row}
        | {"xanchor": "left", "xshift": 4, "showarrow": False, "font": {"weight": 700}}
        for row, total in enumerate(sums)
    ]
    layout = {
        **{"barmode": "stack", "margin": {"r": 80}} | _row_layout([*rows], WIDE_COLUMNS),
        **{"legend": {"traceorder": "normal"}, "uniformtext": {"mode": "hide", "minsize": 11}},
        "annotations": totals,
        "xaxis": axis | {"range": [0, max(ends) * 1.001], "nticks": MAX_TICKS},
    }
    narrow = _row_layout([*rows], NARROW_COLUMNS)
    return Chart(title, explanation, {"data": data, "layout": layout}, narrow)
