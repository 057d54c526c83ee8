# SPDX-License-Identifier: GPL-2.0-or-later
"""Charts of tenants' latency distributions, and of their latency and throughput over time.

A line is a tenant in a report, and a tenant of one run in a comparison.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Literal

from nqlab.base.units import MB, SECOND, US
from nqlab.report.axes import latency_axis, milliseconds, over_time
from nqlab.report.page import COLOURS, Chart, Figure
from nqlab.result import TenantResult
from nqlab.result.timeline import TenantSeries, Timeline

# Each line needs a colour of its own.
MAX_LINES = len(COLOURS)

# A rate over fewer requests than this is noise: it reflects when each happened to complete.
# Intervals are merged to reach this count, but never into fewer than LEAST_RATES points.
REQUESTS_PER_RATE = 16
LEAST_RATES = 16

Span = tuple[int, int]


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


def _extremes(lines: Sequence[Line]) -> list[Line]:
    """Select at most MAX_LINES lines: those with the lowest and the highest mean latency."""
    ranked = sorted(range(len(lines)), key=lambda n: lines[n].tenant.latency_us.mean or 0)
    return [lines[n] for n in sorted({*ranked[: MAX_LINES // 2], *ranked[-MAX_LINES // 2 :]})]


def _trace(line: Line, colour: str, x: object, y: object, hover: str, **style: object) -> Figure:
    return {
        **{"type": "scatter", "mode": "lines", "x": x, "y": y},
        **{"name": line.label, "legendgroup": line.label, "hovertemplate": hover},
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
        hover = "%{y}% took at most %{x:,} µs"
        data.append(_trace(line, colour, latencies[:1] + latencies, within, hover, shape="hv"))
        # End the tail at the share of one request, because a logarithmic axis has no zero.
        x, y = latencies + latencies[-1:], [*beyond, float(f"{100 / done[-1]:.4g}")]
        tail = _trace(line, colour, x, y, "%{y}% took %{x:,} µs or more", shape="vh")
        data.append(tail | {"xaxis": "x2", "yaxis": "y2", "showlegend": False})
    if not data:
        return None
    axis = latency_axis("latency", (x for trace in data for x in trace["x"]))
    shares = [10.0**power for power in range(-7, 3)]
    layout = {
        "showlegend": True,
        "xaxis": axis | {"domain": [0, 0.45]},
        "xaxis2": axis | {"domain": [0.55, 1], "anchor": "y2"},
        "yaxis": {"title": {"text": "took at most this long"}, "ticksuffix": "%"},
        "yaxis2": {
            **{"title": {"text": "took at least this long"}, "type": "log", "anchor": "x2"},
            **{"tickvals": shares, "ticktext": [f"{share:g}%" for share in shares]},
        },
    }
    return Chart(
        "Latency distributions",
        "The left chart gives the share of requests that were done within a given time: the "
        "further left a line, the quicker they were. The right one magnifies the slowest "
        "requests; a line crosses 1% at its p99.",
        {"data": data, "layout": layout},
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
    line: Line, colour: str, y: Sequence[float | None], hover: str, spans: Sequence[Span] = ()
) -> Figure:
    middles = [milliseconds((start + end) / 2) for start, end in spans or line.spans]
    trace = _trace(line, colour, middles, y, f"{hover} at %{{x:,}} ms", width=1.5)
    # A line alone would not show a value between two gaps.
    gaps = sum(before is not None and after is None for before, after in pairwise(y))
    return trace | {"mode": "lines+markers", "marker": {"size": 7 if gaps > 2 else 4}}


def _latency(lines: Sequence[tuple[Line, str]], layout: Figure) -> Chart | None:
    data = []
    for line, colour in lines:
        if line.series and any(line.series.mean_us):
            worst = _over_time(line, colour, line.series.max_us, "at most %{y:,} µs")
            data.append(
                worst
                | {"mode": "markers", "marker": {"size": 4}, "opacity": 0.3, "showlegend": False}
            )
            data.append(_over_time(line, colour, line.series.mean_us, "mean %{y:,} µs"))
    axis = latency_axis("latency", (y for trace in data for y in trace["y"]))
    explanation = (
        "The mean latency of the requests that ended in each interval and, as pale dots, the "
        "longest. A gap means that none ended. The shaded warm-up counts towards no other figure."
    )
    figure = {"data": data, "layout": layout | {"yaxis": axis}}
    return Chart("Latency over time", explanation, figure) if data else None


def _group_intervals(series: TenantSeries, spans: Sequence[Span]) -> list[slice]:
    """Group the intervals for computing rates: one per group, unless requests are rare."""
    counts = [count for count in series.ios if count > 0] or [REQUESTS_PER_RATE]
    per_group = math.ceil(REQUESTS_PER_RATE * len(counts) / sum(counts))
    groups = max(len(spans) // per_group, min(len(spans), LEAST_RATES))
    return [slice(n * len(spans) // groups, (n + 1) * len(spans) // groups) for n in range(groups)]


def _rates(
    lines: Sequence[tuple[Line, str]], field: Literal["ios", "bytes"], per: int, unit: str
) -> list[Figure]:
    data = []
    for line, colour in lines:
        if line.series:
            intervals, counts = line.spans, getattr(line.series, field)
            groups = _group_intervals(line.series, intervals)
            spans = [(intervals[part][0][0], intervals[part][-1][1]) for part in groups]
            rates = [
                round(sum(counts[part]) * SECOND / (end - start) / per, 3) if end > start else None
                for part, (start, end) in zip(groups, spans, strict=True)
            ]
            data.append(_over_time(line, colour, rates, f"%{{y:,}} {unit}", spans))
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
    iops = {"title": {"text": "IOPS"}, "type": "log", "dtick": "D2", "minorloglabels": "complete"}
    yield Chart(
        "Requests over time",
        "The requests completed in a second, on a logarithmic scale. A tenant that "
        "waits for each request before it makes the next gets fewer as its latency rises.",
        {"data": _rates(lines, "ios", 1, "IOPS"), "layout": layout | {"yaxis": iops}},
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
    return [Chart(c.title, c.explanation + note, c.figure) for c in charts if c]
