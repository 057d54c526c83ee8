# SPDX-License-Identifier: GPL-2.0-or-later
"""One HTML file of charts and tables, which needs no network.

A chart is the plain dict that plotly.js takes. The plotly package only supplies that script:
importing it and validating figures would take longer than the rest of a report.
"""

import functools
import html
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from nqlab.base.late import LateModule
from nqlab.base.text import printable

if TYPE_CHECKING:
    import jinja2
else:
    jinja2 = LateModule("jinja2")

Figure = dict[str, Any]

# Okabe and Ito's colours, which colour-blind readers can tell apart, and three of Paul Tol's.
COLOURS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"),
    *("#56b4e9", "#332288", "#999933", "#882255", "#555555"),
)

_AXIS = {"automargin": True, "gridcolor": "#e8eaed", "zeroline": False, "title": {"standoff": 10}}
THEME = {
    "layout": {
        "colorway": COLOURS,
        "font": {"family": "system-ui, sans-serif", "size": 13, "color": "#202124"},
        "margin": {"l": 70, "r": 20, "t": 36, "b": 50},
        # A legend never scrolls: charts.js makes room for it.
        "legend": {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom", "maxheight": 10_000},
        "hoverlabel": {"namelength": -1},
        "xaxis": _AXIS | {"autotickangles": [0, 90]},
        "yaxis": _AXIS | {"ticklabelstandoff": 5},
    }
}

MAX_OPEN_ROWS = 64
# A cell of up to this many characters stays on one line.
MAX_UNWRAPPED = 24

# These keys hold Plotly markup and are not escaped, so they must never contain a user's strings.
_MARKUP = "hovertemplate", "texttemplate"

NO_GUEST_NOTICE = (
    "Every figure here is modelled by nqlab with no guest: the drive was simulated alone, with a "
    "fixed cost for the host. None was measured on a real drive."
)


@dataclass(frozen=True)
class Chart:
    title: str
    explanation: str
    figure: Figure
    """Plotly's `data` and `layout`. Strings are shown literally, except under _MARKUP's keys.

    If it is empty, only the title and the explanation are shown.
    """
    narrow: Figure = field(default_factory=dict)
    """Entries that replace those of the layout in a window of under about 1,000 pixels."""


@dataclass(frozen=True)
class Table:
    title: str
    explanation: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    names: int = 1
    """The number of leading columns that hold text. The others hold numbers."""
    marked: frozenset[int] = field(default_factory=frozenset)
    """The indices of the rows to highlight as failures."""
    folded: bool = False

    @property
    def is_long(self) -> bool:
        """Whether to collapse the table for its length. One with marked rows stays open."""
        return len(self.rows) > MAX_OPEN_ROWS and not self.marked


Part = Chart | Table


def _escape_labels(node: Any) -> Any:
    """Escape a figure's strings, because Plotly interprets HTML tags and entities in labels."""
    if isinstance(node, str):
        return html.escape(printable(node), quote=False).replace("\n", "<br>")
    if isinstance(node, dict):
        return {
            key: value if key in _MARKUP else _escape_labels(value) for key, value in node.items()
        }
    if isinstance(node, list | tuple) and not {*map(type, node)} <= {int, float, type(None)}:
        return [_escape_labels(entry) for entry in node]
    return node


def _script_json(chart: Chart) -> str:
    """Serialise a chart, with the theme applied, as JSON that is safe in a <script>."""
    layout = {"template": THEME} | chart.figure.get("layout", {})
    themed = _escape_labels(chart.figure | {"layout": layout, "narrow": chart.narrow})
    return to_json(themed, inf_nan_mode="null").decode().replace("<", "\\u003c")


@functools.cache
def _plotly_js() -> str:
    package = find_spec("plotly")
    assert package and package.origin
    return (Path(package.origin).parent / "package_data/plotly.min.js").read_text(encoding="utf-8")


@functools.cache
def _environment() -> "jinja2.Environment":
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("nqlab.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["script_json"] = _script_json
    environment.tests["chart"] = lambda part: isinstance(part, Chart)
    return environment


@functools.cache
def preload() -> None:
    """Load and compile what all pages have in common, for a caller that has time to spare."""
    _plotly_js()
    for name in _environment().list_templates():
        _environment().get_template(name)


def notice_for(guest: bool) -> str:
    """Return the `notice` of a page whose runs had a guest, or had none."""
    return "" if guest else NO_GUEST_NOTICE


def page(
    title: str, parts: Sequence[Part], introduction: Sequence[str] = (), notice: str = ""
) -> str:
    """Render charts and tables as a self-contained HTML page.

    Every page states that its figures are modelled. One that also has real figures says which in
    `notice`. The same arguments give the same bytes.
    """
    plotly = _plotly_js() if any(isinstance(part, Chart) for part in parts) else ""
    return (
        _environment()
        .get_template("page.html")
        .render(
            title=title,
            notice=notice,
            introduction=introduction,
            parts=parts,
            plotly=plotly,
            unwrapped=MAX_UNWRAPPED,
        )
    )
