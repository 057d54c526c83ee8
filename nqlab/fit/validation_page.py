# SPDX-License-Identifier: GPL-2.0-or-later
"""validation.html: plots of modelled against real figures, and a table of every row."""

from collections.abc import Iterator

from nqlab.fit import validation_text as text
from nqlab.fit.comparison import IOPS_TOLERANCE, P99_FACTOR, Comparison
from nqlab.fit.validate import Validation
from nqlab.report.axes import latency_axis, log_axis
from nqlab.report.page import COLOURS, Chart, Figure, Part, Table, page

# The ratios between which a figure is met, and those bounds in words.
BANDS = {
    text.IOPS: (1 - IOPS_TOLERANCE, 1 + IOPS_TOLERANCE, text.IOPS_BOUND),
    text.P99: (1 / P99_FACTOR, P99_FACTOR, text.P99_BOUND),
}

HOVER = "%{text}<br>real %{x:,.1f}<br>modelled %{y:,.1f}<extra></extra>"


def _guides(column: text.Column, low: float, high: float) -> Iterator[Figure]:
    """Yield the band in which a figure is met, if it is judged, and the line of equality."""
    guide = {"mode": "lines", "hoverinfo": "skip"}
    if column in BANDS:
        least, most, name = BANDS[column]
        yield guide | {
            **{"name": name, "fill": "toself", "fillcolor": "#e8eaed", "line": {"width": 0}},
            "x": [low, high, high, low],
            "y": [low * least, high * least, high * most, low * most],
        }
    line = {"color": "#5f6368", "width": 1}
    yield guide | {"name": "equal", "x": [low, high], "y": [low, high], "line": line}


def _points(column: text.Column, rows: list[Comparison], name: str, colour: str) -> Figure:
    symbols = ["x" if column.is_miss(each) else "circle" for each in rows]
    return {
        **{"name": name, "mode": "markers", "hovertemplate": HOVER},
        "x": [column.of(each).real for each in rows],
        "y": [column.of(each).modelled for each in rows],
        "text": [f"{each.run.name}\n{text.workload_text(each.row)}" for each in rows],
        "marker": {"color": colour, "size": 8, "opacity": 0.8, "symbol": symbols},
    }


def _chart(validation: Validation, column: text.Column) -> Chart:
    is_rate = column is text.IOPS
    title = column.heading if is_rate else f"Latency, {column.heading}"
    rows = [each for each in validation.comparisons if column.of(each).ratio]
    if not rows:
        return Chart(title, "No row has this figure both as measured and as modelled.", {})

    values = [v for each in rows for v in (column.of(each).real, column.of(each).modelled)]
    axis = log_axis if is_rate else latency_axis
    layout = {
        "xaxis": axis(f"real {column.heading}", values),
        "yaxis": axis(f"modelled {column.heading}", values),
    }
    data = list(_guides(column, *(10**power for power in layout["xaxis"]["range"])))
    for aside, name, colour in (
        (False, "not set aside", COLOURS[0]),
        (True, "set aside", COLOURS[1]),
    ):
        if side := [each for each in rows if each.run.is_set_aside == aside]:
            data.append(_points(column, side, name, colour))

    explanation = "Each point is a row. Above the line, the modelled figure is too high."
    if column in BANDS:
        explanation += " A cross is a miss."
    return Chart(title, explanation, {"data": data, "layout": layout})


def validation_page(validation: Validation) -> str:
    summary = list(text.summary_rows(validation))
    rows = [text.row_cells(validation, each) for each in validation.comparisons]
    misses = frozenset(n for n, each in enumerate(validation.comparisons) if not each.met)
    parts: list[Part] = [
        Table("Summary", text.RULES, ["runs", *text.SUMMARY_HEADINGS], summary),
        *(_chart(validation, column) for column in text.COLUMNS),
        Table(
            "Every row", text.CELLS_EXPLAINED, text.ROW_HEADINGS, rows, len(text.ROW_NAMES), misses
        ),
    ]
    notes = list(text.notes(validation))
    return page(text.title(validation), parts, notes, text.modelled_notice(validation))
