# SPDX-License-Identifier: GPL-2.0-or-later
"""Plotly charts for an experiment's [[figures]]."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from nqlab.report.axes import log_axis, wrapped
from nqlab.report.page import COLOURS, Chart
from nqlab.report.stages import STAGES
from nqlab.sweep.evaluate import Evaluator
from nqlab.sweep.experiment import Experiment, Figure
from nqlab.sweep.formatting import fill, place_text
from nqlab.sweep.grid import Grid, Label, join
from nqlab.sweep.means import Mean
from nqlab.sweep.reasons import NOT_RUN, Explainer
from nqlab.sweep.syntax import ExpressionError

# The axis label and scale factor of each unit that is not plotted as written.
SCALES = {"B/s": ("MB/s", 1e-6), "%": ("%", 100), "us": ("µs", 1), "x": ("×", 1)}
# Markers are drawn hollow, because stacks often give the same value and their markers overlap.
SYMBOLS = "circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "x"
# Lines are dashed once the colours have run out.
DASHES = "solid", "dash", "dot"

Place = tuple[Label, ...]


class Style(NamedTuple):
    name: str
    colour: str
    number: int
    """The series' place in the legend, which also chooses its marker."""


def _scaled(cell: Any, unit: str) -> Any:
    if cell is None or isinstance(cell, str):
        return cell
    return float(f"{cell * SCALES.get(unit, (unit, 1))[1]:.6g}")


def _error_bars(key: str, cells: Sequence[Any], unit: str) -> dict[str, Any]:
    """Return a trace's entry `key` with the intervals of the cells, if any has one."""
    halves = [_scaled(c.high - c, unit) if isinstance(c, Mean) else None for c in cells]
    return {key: {"type": "data", "array": halves, "thickness": 1}} if any(halves) else {}


def _axis(title: str, unit: str, is_log: bool, values: list[Any]) -> dict[str, Any]:
    unit = SCALES.get(unit, (unit, 1))[0]
    text = wrapped(f"{title} ({unit})" if title and unit else title or unit)
    if any(isinstance(value, str) for value in values):
        return {"title": {"text": text}, "type": "category"}
    scale = log_axis(text, values) if is_log else {"title": {"text": text}, "rangemode": "tozero"}
    return scale | {"exponentformat": "none", "separatethousands": True}


def _styles(series: Sequence[str], places: Sequence[Place]) -> dict[Place, Style]:
    """Give each series its name and colour. Stages have those that they have in a run's report."""
    if all(len(at) == 1 and at[0] in STAGES for at in places):
        return {at: Style(*STAGES[str(at[0])][:2], n) for n, at in enumerate(places)}
    return {
        at: Style(wrapped(place_text(series, at)), COLOURS[n % len(COLOURS)], n)
        for n, at in enumerate(places)
    }


def _traces(
    figure: Figure, data: Grid, places: Sequence[Place], style: Style, front: set[Place]
) -> Iterator[dict[str, Any]]:
    """Yield the trace of one series and, in a scatter plot, the line through its front."""
    name, colour, number = style

    def trace_of(places: Sequence[Place]) -> dict[str, Any]:
        x, y = ([data.cells[place][number] for place in places] for number in (0, 1))
        return {
            "name": name,
            "legendgroup": name,
            "x": [_scaled(cell, figure.x_unit) for cell in x],
            "y": [_scaled(cell, figure.unit) for cell in y],
            **_error_bars("error_x", x, figure.x_unit),
            **_error_bars("error_y", y, figure.unit),
        }

    if figure.kind == "bar":
        yield trace_of(places) | {"type": "bar", "marker": {"color": colour}}
        return
    marker = {"color": colour, "size": 9, "symbol": f"{SYMBOLS[number % len(SYMBOLS)]}-open"}
    line = {"color": colour, "dash": DASHES[number // len(COLOURS) % len(DASHES)]}
    trace = trace_of(places) | {"type": "scatter", "marker": marker, "line": line}
    if figure.kind == "line":
        yield trace | {"mode": "lines+markers" if len(places) < 40 else "lines"}
        return
    yield trace | {"mode": "markers", "hovertext": [place_text(data.axes, p) for p in places]}
    if best := sorted(front.intersection(places), key=data.cells.__getitem__):
        front_line = {
            k: v for k, v in (trace | trace_of(best)).items() if not k.startswith("error")
        }
        yield front_line | {"mode": "lines", "showlegend": False, "hoverinfo": "skip"}


def _layout(figure: Figure, x_title: str, traces: list[dict[str, Any]]) -> dict[str, Any]:
    x, y = ([value for trace in traces for value in trace[name]] for name in "xy")
    if figure.kind == "bar":
        if figure.stacked and "y" in figure.log:  # the axis must reach the top of each stack
            y += [sum(v or 0 for at, v in zip(x, y, strict=True) if at == bar) for bar in set(x)]
        x = list(map(str, x))
    return {
        "xaxis": _axis(x_title, figure.x_unit, "x" in figure.log, x),
        "yaxis": _axis(figure.y_title, figure.unit, "y" in figure.log, y),
        "showlegend": any(trace["name"] for trace in traces),
        "barmode": "stack" if figure.stacked else "group",
    }


def _gaps(figure: Figure, part: Grid, explain: Explainer | None) -> str:
    """Say why a panel lacks the x or y of some of its points, or has no points."""
    unknown = Grid(part.axes, {at: None for at, cells in part.cells.items() if None in cells[:2]})
    if not explain or (part.cells and not unknown.cells):
        return ""
    expressions = [figure.y] if figure.x in part.axes else [figure.y, figure.x]
    reason = next(filter(None, (explain.why(text, unknown) for text in expressions)), "")
    return f"Not measured: {reason or NOT_RUN}." if reason or not part.cells else ""


def charts(
    experiment: Experiment, figure: Figure, evaluate: Evaluator, explain: Explainer | None = None
) -> list[Chart]:
    """Return a chart for each panel of `figure`, skipping panels that have no points.

    A figure with no points, or a panel with no known values, gets a chart with nothing to draw.
    With `explain`, a chart's caption says why any values are missing.
    """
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
    drawn, styles = [], _styles(series, numbers)
    for panel, places in (data.groups(figure.panels) or {(): []}).items():
        part = Grid(data.axes, {place: data.cells[place] for place in places})
        traces = [
            trace
            for at, line in sorted(part.groups(series).items(), key=lambda g: styles[g[0]].number)
            for trace in _traces(figure, part, line, styles[at], front)
        ]
        title = f"{figure.title}: {place_text(figure.panels, panel)}" if panel else figure.title
        plot = {"data": traces, "layout": _layout(figure, x_title, traces)}
        has_values = any(None not in cells[:2] for cells in part.cells.values())
        explanation = f"{caption} {_gaps(figure, part, explain)}".strip()
        drawn.append(Chart(title, explanation, plot if has_values else {}))
    return drawn
