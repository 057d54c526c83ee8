# SPDX-License-Identifier: GPL-2.0-or-later
"""Plotly charts for an experiment's [[figures]]."""

from collections.abc import Iterator, Sequence
from typing import Any

from nqlab.report.page import COLOURS, Chart
from nqlab.sweep.evaluate import Evaluator
from nqlab.sweep.experiment import Experiment, Figure
from nqlab.sweep.formatting import fill, place_text
from nqlab.sweep.grid import Grid, Label, join
from nqlab.sweep.syntax import ExpressionError

# The axis label and scale factor of each unit that is not plotted as written.
SCALES = {"B/s": ("MB/s", 1e-6), "%": ("%", 100), "us": ("µs", 1), "x": ("×", 1)}
# Markers are drawn hollow, because stacks often give the same value and their markers overlap.
SYMBOLS = "circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x"

Place = tuple[Label, ...]


def _scaled(cell: Any, unit: str) -> Any:
    if cell is None or isinstance(cell, str):
        return cell
    return float(f"{cell * SCALES.get(unit, (unit, 1))[1]:.6g}")


def _axis(title: str, unit: str, is_log: bool) -> dict[str, Any]:
    unit = SCALES.get(unit, (unit, 1))[0]
    text = f"{title} ({unit})" if title and unit else title or unit
    scale = {"type": "log", "dtick": "D2"} if is_log else {"rangemode": "tozero"}
    return {"title": {"text": text}, "exponentformat": "none", **scale}


def _traces(
    figure: Figure, data: Grid, places: Sequence[Place], name: str, number: int, front: set[Place]
) -> Iterator[dict[str, Any]]:
    """Yield the trace of one series and, in a scatter plot, the line through its front."""
    colour = COLOURS[number % len(COLOURS)]

    def trace_of(places: Sequence[Place]) -> dict[str, Any]:
        return {
            "name": name,
            "legendgroup": name,
            "x": [_scaled(data.cells[place][0], figure.x_unit) for place in places],
            "y": [_scaled(data.cells[place][1], figure.unit) for place in places],
        }

    if figure.kind == "bar":
        yield trace_of(places) | {"type": "bar", "marker": {"color": colour}}
        return
    marker = {"color": colour, "size": 9, "symbol": f"{SYMBOLS[number % len(SYMBOLS)]}-open"}
    trace = trace_of(places) | {"type": "scatter", "marker": marker, "line": {"color": colour}}
    if figure.kind == "line":
        yield trace | {"mode": "lines+markers" if len(places) < 40 else "lines"}
        return
    yield trace | {"mode": "markers", "hovertext": [place_text(data.axes, p) for p in places]}
    if best := sorted(front.intersection(places), key=data.cells.__getitem__):
        yield trace | trace_of(best) | {"mode": "lines", "showlegend": False, "hoverinfo": "skip"}


def _layout(figure: Figure, x_title: str, traces: list[dict[str, Any]]) -> dict[str, Any]:
    layout: dict[str, Any] = {
        "xaxis": _axis(x_title, figure.x_unit, "x" in figure.log),
        "yaxis": _axis(figure.y_title, figure.unit, "y" in figure.log),
        "showlegend": any(trace["name"] for trace in traces),
        "barmode": "stack" if figure.stacked else "group",
    }
    if figure.kind == "bar" or any(isinstance(x, str) for trace in traces for x in trace["x"]):
        layout["xaxis"] = {"title": layout["xaxis"]["title"], "type": "category"}
    return layout


def charts(experiment: Experiment, figure: Figure, evaluate: Evaluator) -> list[Chart]:
    """Return a chart for each panel of `figure`, skipping panels that have no points."""
    y = evaluate(figure.y)
    if figure.x in y.axes:
        x = Grid((figure.x,), {at: at[0] for at in y.groups([figure.x])})
    elif figure.x in experiment.axes:
        raise ExpressionError(f"x is {figure.x}, but y has no such axis")
    else:
        x = evaluate(figure.x)
    data = join(y, x, evaluate(figure.front) if figure.front else Grid.single(False))
    data = Grid(data.axes, {at: (x, y, front) for at, (y, x, front) in data.cells.items()})
    front = {at for at, cells in data.cells.items() if cells[2] and None not in cells}

    series = figure.series
    if series is None:
        series = [axis for axis in y.axes if axis not in (*x.axes, *figure.panels)]
    if unknown := [axis for axis in (*series, *figure.panels) if axis not in data.axes]:
        raise ExpressionError(f"neither x nor y has an axis {unknown[0]}")

    axis = experiment.axes.get(figure.x)
    x_title = figure.x_title or (axis and axis.title) or figure.x
    caption, numbers = fill(figure.caption, evaluate), list(data.groups(series))
    if len(series) == 1 and series[0] in evaluate.axes:  # keep a label's colour across figures
        numbers = [(label,) for label in evaluate.axes[series[0]]]
    drawn = []
    for panel, places in data.groups(figure.panels).items():
        part = Grid(data.axes, {place: data.cells[place] for place in places})
        traces = [
            trace
            for at, line in sorted(part.groups(series).items(), key=lambda g: numbers.index(g[0]))
            for trace in _traces(
                figure, part, line, place_text(series, at), numbers.index(at), front
            )
        ]
        title = f"{figure.title}: {place_text(figure.panels, panel)}" if panel else figure.title
        drawn.append(
            Chart(title, caption, {"data": traces, "layout": _layout(figure, x_title, traces)})
        )
    return drawn
