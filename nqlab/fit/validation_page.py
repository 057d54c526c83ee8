# SPDX-License-Identifier: GPL-2.0-or-later
"""validation.html: plots of modelled against real figures, and a table of every row."""

from collections.abc import Iterator
from itertools import product

from nqlab.fit import validation_text as text
from nqlab.fit.comparison import Bounds, Comparison
from nqlab.fit.validate import Validation
from nqlab.report.axes import latency_axis, log_axis
from nqlab.report.page import COLOURS, Chart, Figure, Part, Table, page

HEIGHT = 480
HOVER = "%{text}<br>real %{x:,.1f}<br>modelled %{y:,.1f}<extra></extra>"


def _guides(bounds: Bounds, column: text.Column, low: float, high: float) -> Iterator[Figure]:
    """Yield the band in which a figure is met, if it is judged, and the line of equality."""
    guide = {"mode": "lines", "hoverinfo": "skip"}
    if name := text.bound_texts(bounds).get(column):
        least, most = 1 - bounds.iops, 1 + bounds.iops
        if column is text.P99 and bounds.p99:
            least, most = 1 / bounds.p99, bounds.p99
        yield guide | {
            **{"name": name, "fill": "toself", "fillcolor": "#e8eaed", "line": {"width": 0}},
            "x": [low, high, high, low],
            "y": [low * least, high * least, high * most, low * most],
        }
    line = {"color": "#5f6368", "width": 1}
    yield guide | {"name": "equal", "x": [low, high], "y": [low, high], "line": line}


def _points(column: text.Column, comparisons: list[Comparison]) -> Iterator[Figure]:
    """Yield the points, in a colour for each side of the fit, with crosses for misses."""
    for is_set_aside, is_miss in product((False, True), repeat=2):
        kind = is_set_aside, is_miss
        if rows := [e for e in comparisons if (e.run.is_set_aside, column.is_miss(e)) == kind]:
            marker = {"color": COLOURS[is_set_aside], "symbol": "x" if is_miss else "circle"}
            yield {
                "name": ("set aside" if is_set_aside else "not set aside") + ", missed" * is_miss,
                **{"mode": "markers", "hovertemplate": HOVER},
                "x": [column.of(each).real for each in rows],
                "y": [column.of(each).modelled for each in rows],
                "text": [f"{each.run.name}\n{text.workload_text(each.row)}" for each in rows],
                "marker": marker | {"size": 8, "opacity": 0.8},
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
    ends = (10**power for power in layout["xaxis"]["range"])
    data = [*_guides(validation.bounds, column, *ends), *_points(column, rows)]
    explanation = "Each point is a row. Above the line, the modelled figure is too high."
    return Chart(title, explanation, {"data": data, "layout": layout | {"height": HEIGHT}})


def _every_row(validation: Validation) -> Table:
    """Return the table of rows. Their descriptions share a cell, so that the figures fit."""
    names, rows = len(text.ROW_NAMES), []
    for each in validation.comparisons:
        cells = text.row_cells(validation, each)
        rows.append([" · ".join(filter(None, cells[:names])), *cells[names:]])
    misses = frozenset(n for n, each in enumerate(validation.comparisons) if not each.met)
    headings = ["row", *text.ROW_HEADINGS[names:]]
    return Table("Every row", text.CELLS_EXPLAINED, headings, rows, marked=misses)


def validation_page(validation: Validation) -> str:
    headings, summary = text.summary_headings(validation), list(text.summary_rows(validation))
    parts: list[Part] = [
        Table("Summary", text.rules(validation), ["runs", *headings], summary),
        *(_chart(validation, column) for column in text.COLUMNS),
        _every_row(validation),
    ]
    notes = list(text.notes(validation))
    return page(text.title(validation), parts, notes, text.modelled_notice(validation))
