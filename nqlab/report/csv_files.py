# SPDX-License-Identifier: GPL-2.0-or-later
"""Tables as CSV, in result.json's names and units."""

import csv
import io
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise, zip_longest

from pydantic_core import to_json

from nqlab.analysis.figures import is_rate
from nqlab.base.text import printable
from nqlab.base.units import SECOND
from nqlab.result import Result, TenantResult
from nqlab.result.timeline import Timeline
from nqlab.scenario.expect import FIGURES, STAGES, leaves

Cell = str | float | None

# The memory figures get columns only in a run that has them.
TENANT_COLUMNS = [key for key in FIGURES["tenants"] if not key.startswith("memory.")]


def _escape(text: str) -> str:
    """Prefix an apostrophe to a string that a spreadsheet would evaluate as a formula."""
    return ("'" if text.lstrip().startswith(("=", "+", "-", "@")) else "") + printable(text)


def csv_text(headings: Sequence[str], rows: Iterable[Sequence[Cell]]) -> str:
    """Format rows as CSV, with an empty cell for None.

    Strings that look like formulas are escaped, "-1" included, so pass numbers as numbers.
    """
    stream = io.StringIO()
    writer = csv.writer(stream, lineterminator="\n")
    writer.writerow(map(_escape, headings))
    writer.writerows([_escape(c) if isinstance(c, str) else c for c in row] for row in rows)
    return stream.getvalue()


def _cell(value: Cell | list[Cell]) -> Cell:
    return " ".join(map(str, value)) if isinstance(value, list) else value


def _records_csv(headings: Sequence[str], records: Iterable[Mapping[str, object]]) -> str:
    """Format records as CSV, with a column for each of `headings` and for any other key."""
    flat = [{key: _cell(value) for key, value in leaves(r) if value != {}} for r in records]
    keys = list(dict.fromkeys([*headings, *(key for record in flat for key in record)]))
    return csv_text(keys, ([record.get(key) for key in keys] for record in flat))


def _tenant_record(tenant: TenantResult) -> dict[str, object]:
    """Return a tenant's figures by dotted key, leaving out those that were not measured."""
    figures = leaves(
        tenant.model_dump(by_alias=True, exclude_none=True, exclude={"rates_measured"})
    )
    return {key: value for key, value in figures if tenant.rates_measured or not is_rate(key)}


def _tenant_records(result: Result) -> list[dict[str, object]]:
    return [{"tenant": name} | _tenant_record(tenant) for name, tenant in result.tenants.items()]


def tenants_csv(result: Result) -> str:
    return _records_csv(["tenant", *TENANT_COLUMNS], _tenant_records(result))


def comparison_csv(results: Mapping[str, Result]) -> str:
    records = [{"run": run} | r for run, result in results.items() for r in _tenant_records(result)]
    return _records_csv(["run", "tenant", *TENANT_COLUMNS], records)


def queues_csv(result: Result) -> str:
    return _records_csv(FIGURES["queues"], (queue.model_dump() for queue in result.queues))


def breakdown_csv(result: Result) -> str:
    headings = ["operation", "size", "commands", "tenants", "host_us"]
    records = (kind.model_dump() for kind in result.breakdown)
    return _records_csv([*headings, *(f"stage_us.{stage}" for stage in STAGES)], records)


def timeline_csv(timeline: Timeline | None) -> str:
    """Format a timeline as CSV, with a row per interval and a column per series."""
    columns: dict[str, Sequence[Cell]] = {"start_s": [], "end_s": []}
    if timeline:
        spans = list(pairwise(edge / SECOND for edge in timeline.edges_ns))
        columns = {"start_s": [span[0] for span in spans], "end_s": [span[1] for span in spans]}
        for name, series in timeline.tenants.items():
            for field in "ios", "bytes", "mean_us", "max_us":
                columns[f"tenants.{name}.{field}"] = getattr(series, field)
        for queue in timeline.queues:
            controller = "" if queue.controller is None else f".controller{queue.controller}"
            columns[f"drive{queue.drive}{controller}.sq{queue.sq}.waiting"] = queue.waiting
    # Use to_json for speed: there may be a million numbers, which take the csv module a second.
    rows = (to_json(row)[1:-1].replace(b"null", b"") for row in zip_longest(*columns.values()))
    return csv_text(list(columns), []) + "".join(f"{row.decode()}\n" for row in rows)
