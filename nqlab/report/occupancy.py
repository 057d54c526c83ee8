# SPDX-License-Identifier: GPL-2.0-or-later
"""The heat map of SQ occupancy: a column for each run, with a band for each kind of traffic."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache

from nqlab.analysis.figures import time_text
from nqlab.base.units import KIB, US
from nqlab.report.axes import TIME_TITLE, caption, milliseconds
from nqlab.report.page import Chart, Figure
from nqlab.report.stages import headline
from nqlab.report.traffic import SMALL, Traffic, traffic_by_queue
from nqlab.result import Result
from nqlab.result.timeline import QueueSeries, Timeline

# In pixels.
ROW, LEAST_BAND, MOST_BAND, CAPTION = 12, 70, 300, 30
LEAST_HEIGHT = 260
MARGIN = {"l": 60, "r": 20, "t": 16, "b": 50}
COLUMN_GAP = 0.08

# Grey for an empty SQ, followed by ColorBrewer's YlOrRd scale.
SHADES = "#f4f5f6", "#fed976", "#fd8d3c", "#e31a1c", "#67001f"
ALARM = "#a50e0e"

EXPLANATION = (
    "Each row is a submission queue (SQ), and the darker it is, the more commands were waiting in "
    f"it. An SQ is first come, first served, so a small command (up to {SMALL // KIB} KiB) that "
    "joins a dark row waits for all the bulky ones ahead of it: that is head-of-line blocking."
)


@dataclass(frozen=True)
class Band:
    """The heat map's rows for the SQs that carried one kind of traffic."""

    traffic: Traffic
    queues: list[QueueSeries]
    wait_us: float | None

    @property
    def height(self) -> int:
        return min(max(ROW * len(self.queues), LEAST_BAND), MOST_BAND)

    @property
    def title(self) -> str:
        count = f"{len(self.queues):,} {'SQs' if len(self.queues) > 1 else 'SQ'}"
        wait = "" if self.wait_us is None else f": mean wait {time_text(self.wait_us)}"
        return f"{count} with {self.traffic.value}{wait}"


def _bands(result: Result, timeline: Timeline) -> list[Band]:
    """Group the queues by what they carried: small commands, bulky ones, both or none."""
    traffic, bands = traffic_by_queue(result), []
    for kind in Traffic:
        series = [q for q in timeline.queues if traffic.get((q.drive, q.sq), Traffic.NONE) is kind]
        totals = [q for q in result.queues if traffic[q.drive, q.sq] is kind]
        waited = sum(queue.stage_ns.get("queue", 0) for queue in totals) / US
        commands = sum(queue.commands for queue in totals)
        if series:
            bands.append(Band(kind, series, waited / commands if commands else None))
    return bands


@cache
def _shade(commands: float) -> float:
    """Map a count to a logarithmic shade, so that one command is visible beside a thousand."""
    return round(math.log10(1 + max(commands, 0)), 2)


def _heat_map(band: Band, timeline: Timeline, drives: int) -> Figure:
    """Return the Plotly trace of one band: the mean number of commands waiting in each queue."""
    waiting = [[round(value * 10) / 10 for value in queue.waiting] for queue in band.queues]
    return {
        "type": "heatmap",
        "coloraxis": "coloraxis",
        "x": [milliseconds(edge) for edge in timeline.edges_ns],
        "y": [f"drive {q.drive} SQ {q.sq}" if drives > 1 else f"SQ {q.sq}" for q in band.queues],
        "z": [list(map(_shade, row)) for row in waiting],
        "customdata": waiting,
        "ygap": int(band.height >= 6 * len(band.queues)),
        "hovertemplate": "%{y}: %{customdata} waiting at %{x:,.1f} ms<extra></extra>",
    }


def _colour_axis(data: list[Figure]) -> Figure:
    darkest = max(max(row, default=0) for trace in data for row in trace["z"])
    ticks = 0, 1, 3, 10, 30, 100, 300, 1000, 3000, 10_000, 30_000
    return {
        "colorscale": [[n / (len(SHADES) - 1), shade] for n, shade in enumerate(SHADES)],
        "cmin": 0,
        # Extend the scale to at least 100 commands, so that nearly empty SQs do not look blocked.
        "cmax": max(darkest, _shade(100)),
        "colorbar": {
            **{"title": {"text": "commands waiting", "side": "right"}, "thickness": 14},
            **{"tickvals": list(map(_shade, ticks)), "ticktext": [f"{t:,}" for t in ticks]},
            "outlinewidth": 0,
        },
    }


def occupancy_chart(runs: Mapping[str, tuple[Result, Timeline | None]]) -> Chart | None:
    """Chart the runs' SQ occupancy side by side, on one colour scale.

    Each run is headed by its label, unless that is empty. Return None if no run has SQ samples.
    """
    columns = [
        (label, result, timeline, _bands(result, timeline))
        for label, (result, timeline) in runs.items()
        if timeline and timeline.queues
    ]
    if not columns:
        return None
    heading = CAPTION if any(runs) else 0
    height = heading + max(sum(CAPTION + band.height for band in bands) for *_, bands in columns)
    height = max(height, LEAST_HEIGHT)
    width = (1 + COLUMN_GAP) / len(columns)

    data: list[Figure] = []
    layout: Figure = {"annotations": [], "margin": MARGIN}
    for column, (label, result, timeline, bands) in enumerate(columns):
        left, top = column * width, 1 - heading / height
        if label:
            label += headline(result)
            layout["annotations"].append(
                caption(label, left, top, font={"size": 15, "weight": 700})
            )
        stretch = (height - heading - CAPTION * len(bands)) / sum(band.height for band in bands)
        # Plotly calls its axes x, x2, x3 and so on.
        x = f"{column + 1}" if column else ""
        for band in bands:
            y = f"{len(data) + 1}" if data else ""
            top -= CAPTION / height
            font = {"color": ALARM, "weight": 700} if band.traffic is Traffic.MIXED else {}
            layout["annotations"].append(caption(band.title, left, top, font=font))
            bottom = max(top - stretch * band.height / height, 0)
            layout[f"yaxis{y}"] = {
                **{"domain": [round(bottom, 4), round(top, 4)], "anchor": f"x{x}"},
                **{"type": "category", "autorange": "reversed", "showgrid": False},
                **{"tickfont": {"size": 11}, "ticks": ""},
                "dtick": math.ceil(len(band.queues) * 15 / (stretch * band.height)),
            }
            axes = {"xaxis": f"x{x}", "yaxis": f"y{y}"}
            data.append(_heat_map(band, timeline, len(result.drives)) | axes)
            top = bottom
        layout[f"xaxis{x}"] = {
            "domain": [round(left, 4), round(left + width - COLUMN_GAP, 4)],
            **{"anchor": f"y{y}", "title": {"text": TIME_TITLE}, "showgrid": False},
        }
    layout |= {"coloraxis": _colour_axis(data), "height": height + MARGIN["t"] + MARGIN["b"]}
    return Chart("Commands waiting in each SQ", EXPLANATION, {"data": data, "layout": layout})
