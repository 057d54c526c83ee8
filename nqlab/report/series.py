# SPDX-License-Identifier: GPL-2.0-or-later
"""Charts of tenants' latency distributions, and of their latency and throughput over time.

A line is a tenant in a report, and a tenant of one run in a comparison.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from typing import Literal

from nqlab.base.units import MB, SECOND, US
from nqlab.report.axes import latency_axis, log_axis, milliseconds, over_time, plain_number, wrapped
from nqlab.report.page import COLOURS, Chart, Figure
from nqlab.report.rates import Span, group_intervals
from nqlab.result import TenantResult
from nqlab.result.timeline import TenantSeries, Timeline

# Each line needs a colour of its own.
MAX_LINES = len(COLOURS)


@dataclass(frozen=True)
class Line:
    """The data for one line of a chart: one tenant of one run."""

    label: str
    tenant: TenantResult
    timeline: Timeline | None
    name: str
    """The tenant's name in the timeline."""
    colour: int | None = None
    """An index into COLOURS, to give a run the same colour in every tenant's charts."""

    @property
    def series(self) -> TenantSeries | None:
        return self.timeline.tenants.get(self.name) if self.timeline else None

    @property
    def spans(self) -> list[Span]:
        return list(pairwise(self.timeline.edges_ns)) if self.timeline else []

    @property
    def groups(self) -> list[tuple[slice, Span]]:
        """The intervals that make each point of a chart over time, and the time that they span."""
        spans = self.spans
        parts = group_intervals(self.series, spans) if self.series else []
        return [(part, (spans[part][0][0], spans[part][-1][1])) for part in parts]


def _extremes(lines: Sequence[Line]) -> list[Line]:
    """Select at most MAX_LINES lines: those with the lowest and the highest mean latency."""
    ranked = sorted(range(len(lines)), key=lambda n: lines[n].tenant.latency_us.mean or 0)
    return [lines[n] for n in sorted({*ranked[: MAX_LINES // 2], *ranked[-MAX_LINES // 2 :]})]


def _trace(line: Line, colour: str, x: object, y: object, hover: str, **style: object) -> Figure:
    return {
        **{"type": "scatter", "mode": "lines", "x": x, "y": y},
        **{"name": wrapped(line.label), "legendgroup": line.label, "hovertemplate": hover},
        "legendrank": COLOURS.index(colour),
        "line": {"color": colour, "width": 2} | style,
    }


def _distribution(lines: Sequence[tuple[Line, str]]) -> Chart | None:
    data = []
    for line, colour in lines:
        if not line.series or not (buckets := [b for b in line.series.histogram if b[1] > 0]):
            continue
        latencies = [round(nanoseconds / US, 3) for nanoseconds, _ in buckets]
        done = [0, *accumulate(count for _, count in buckets)]
        within = [round(100 * count / done[-1], 4) for count in done]
        beyond = [float(f"{100 * (done[-1] - count) / done[-1]:.4g}") for count in done[:-1]]
        hover = "%{y:.6~f}% took at most %{x:,} µs"
        data.append(_trace(line, colour, latencies[:1] + latencies, within, hover, shape="hv"))
        # End the tail at the share of one request, because a logarithmic axis has no zero.
        x, y = latencies + latencies[-1:], [*beyond, float(f"{100 / done[-1]:.4g}")]
        tail = _trace(line, colour, x, y, "%{y:.6~f}% took %{x:,} µs or more", shape="vh")
        data.append(tail | {"xaxis": "x2", "yaxis": "y2", "showlegend": False})
    if not data:
        return None
    axis = latency_axis("latency", (x for trace in data for x in trace["x"]))
    shares = (y for trace in data if "yaxis" in trace for y in trace["y"])
    at_most = {"title": {"text": "took at most this long"}, "ticksuffix": "%", "range": [-4, 104]}
    at_least = log_axis("took at least this long", shares, lambda y: f"{plain_number(y)}%")
    at_least["ticksuffix"] = "%"
    beside = {
        "xaxis": axis | {"domain": [0, 0.44]},
        "xaxis2": axis | {"domain": [0.56, 1], "anchor": "y2"},
        "yaxis": at_most,
        "yaxis2": at_least | {"anchor": "x2"},
    }
    stacked = {
        "xaxis": axis,
        "xaxis2": axis | {"anchor": "y2"},
        "yaxis": at_most | {"domain": [0.59, 1]},
        "yaxis2": at_least | {"domain": [0, 0.41], "anchor": "x2"},
    }
    return Chart(
        "Latency distributions",
        "The first chart gives the share of requests that were done within a given time: the "
        "further left a line, the quicker they were. The second magnifies the slowest "
        "requests; a line crosses 1% at its p99.",
        {"data": data, "layout": beside | {"showlegend": True}},
        narrow=stacked | {"height": 700},
    )


def _percentiles(lines: Sequence[tuple[Line, str]]) -> Chart | None:
    data = []
    for line, colour in lines:
        figures = line.tenant.latency_us.model_dump(by_alias=True, exclude={"mean"})
        if any(figures.values()):
            trace = _trace(line, colour, [*figures], [*figures.values()], "%{x}: %{y:,} µs")
            data.append(trace | {"mode": "lines+markers", "connectgaps": True})
    axis = latency_axis("latency", (y for trace in data for y in trace["y"]))
    explanation = (
        "Half of the requests took at most p50, 99 in 100 at most p99, and so on. A point is "
        "missing where there were too few requests."
    )
    figure = {"data": data, "layout": {"yaxis": axis, "showlegend": True}}
    return Chart("Latency percentiles", explanation, figure) if data else None


def _over_time(
    line: Line, colour: str, y: Sequence[float | None], hover: str, spans: Sequence[Span]
) -> Figure:
    middles = [milliseconds((start + end) / 2) for start, end in spans]
    trace = _trace(line, colour, middles, y, f"{hover} at %{{x:,}} ms", width=1.5)
    # A line alone would not show a value between two gaps.
    gaps = sum(before is not None and after is None for before, after in pairwise(y))
    return trace | {"mode": "lines+markers", "marker": {"size": 7 if gaps > 2 else 4}}


def _mean_us(series: TenantSeries, part: slice) -> float | None:
    timed = [(n, us) for n, us in zip(series.ios[part], series.mean_us[part], strict=True) if us]
    requests = sum(n for n, _ in timed)
    return round(sum(n * us for n, us in timed) / requests, 3) if requests else None


def _latency(lines: Sequence[tuple[Line, str]], layout: Figure) -> Chart | None:
    data = []
    for line, colour in lines:
        if line.series and any(line.series.mean_us):
            worst = _over_time(line, colour, line.series.max_us, "at most %{y:,} µs", line.spans)
            data.append(
                worst
                | {"mode": "markers", "marker": {"size": 4}, "opacity": 0.3, "showlegend": False}
            )
            means = {span: _mean_us(line.series, part) for part, span in line.groups}
            data.append(_over_time(line, colour, [*means.values()], "mean %{y:,} µs", [*means]))
    axis = latency_axis("latency", (y for trace in data for y in trace["y"]))
    explanation = (
        "The mean latency of the requests that ended in each interval and, as pale dots, the "
        "longest. A slow tenant's points cover several intervals, here and below. A gap means "
        "that no request ended. The shaded warm-up counts towards no other figure."
    )
    figure = {"data": data, "layout": layout | {"yaxis": axis}}
    return Chart("Latency over time", explanation, figure) if data else None


def _rates(
    lines: Sequence[tuple[Line, str]], field: Literal["ios", "bytes"], per: int, unit: str
) -> list[Figure]:
    data = []
    for line, colour in lines:
        if line.series:
            counts = getattr(line.series, field)
            rates = {
                (start, end): round(sum(counts[part]) * SECOND / (end - start) / per, 3)
                for part, (start, end) in line.groups
                if end > start
            }
            data.append(_over_time(line, colour, [*rates.values()], f"%{{y:,}} {unit}", [*rates]))
    return data


def _charts(lines: Sequence[tuple[Line, str]]) -> Iterator[Chart | None]:
    yield _distribution(lines)
    if any(not line.series for line, _ in lines):
        yield _percentiles(lines)
    timelines = [line.timeline for line, _ in lines if line.timeline and line.series]
    if not any(any(line.series.ios) for line, _ in lines if line.series):
        return
    layout = over_time(max(timelines, key=lambda timeline: timeline.edges_ns[-1:]))
    yield _latency(lines, layout)
    throughput = {"title": {"text": "MB/s"}, "rangemode": "tozero", "tickformat": ",~g"}
    yield Chart(
        "Throughput over time",
        "The data moved in a second. A tenant that makes small requests moves little even when "
        "it is served well, so look for it in the next chart.",
        {"data": _rates(lines, "bytes", MB, "MB/s"), "layout": layout | {"yaxis": throughput}},
    )
    requests = _rates(lines, "ios", 1, "IOPS")
    iops = log_axis("IOPS", (y for trace in requests for y in trace["y"]))
    yield Chart(
        "Requests over time",
        "The requests completed in a second, on a logarithmic scale. A tenant that "
        "waits for each request before it makes the next gets fewer as its latency rises.",
        {"data": requests, "layout": layout | {"yaxis": iops}},
    )


def tenant_charts(lines: Sequence[Line]) -> list[Chart]:
    """Return the latency and throughput charts of `lines`, omitting charts without data."""
    busy = [line for line in lines if line.tenant.ios or (line.series and any(line.series.ios))]
    shown = _extremes(busy)
    selection = f"these are the {len(shown)} with the lowest and the highest mean latencies"
    note = f" Of {len(busy):,} tenants, {selection}." if len(shown) < len(busy) else ""
    colours = [COLOURS[n if line.colour is None else line.colour] for n, line in enumerate(shown)]
    # Draw the lines with the fewest requests last, so that the others do not hide them.
    charts = _charts(sorted(zip(shown, colours, strict=True), key=lambda pair: -pair[0].tenant.ios))
    return [replace(c, explanation=c.explanation + note) for c in charts if c]
