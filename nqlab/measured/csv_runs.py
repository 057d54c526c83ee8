# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs from a CSV file, which has a line for each tenant of each run."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.units import MIB
from nqlab.measured import replayable
from nqlab.measured.model import Row, Run
from nqlab.scenario.fio_syntax import parse_cpus
from nqlab.scenario.tenant import fio_size

REQUIRED = "engine", "rw", "bs_bytes", "iodepth", "iops", "mean_us"

# The headings are looked for in this many lines, since a spreadsheet may put a title above them.
HEADINGS_WITHIN = 20

_NOT_KNOWN = "", "-", "na", "n/a", "nan", "not recorded", "unknown"
_FLAGS = {"": False, "0": False, "no": False, "false": False, "1": True, "yes": True, "true": True}


@dataclass(frozen=True)
class _Line:
    cells: dict[str, str]
    decimal_mark: str

    def text(self, column: str) -> str:
        text = self.cells.get(column, "")
        return "" if text.lower() in _NOT_KNOWN else text

    def number(self, column: str) -> float | None:
        if not (text := self.text(column)):
            if column in REQUIRED:
                raise ValueError(f"{column} is empty")
            return None
        mark = re.escape(self.decimal_mark)
        if not re.fullmatch(rf"\+?(\d+({mark}\d*)?|{mark}\d+)([eE][-+]?\d\d?)?", text[:64]):
            example = f"1234{self.decimal_mark}5"
            raise ValueError(f"{column} must be a plain number, such as {example}; got {text!r}")
        return float(text[:64].replace(",", "."))

    def count(self, column: str) -> int:
        """Return a whole number, which is 1 if the cell is empty."""
        if (number := self.number(column)) is None:
            return 1
        if not number.is_integer():
            raise ValueError(f"{column} must be a whole number; got {self.text(column)!r}")
        return int(number)


def _row(line: _Line, engine: str) -> Row:
    rw = replayable.pattern(line.text("rw").lower())
    # pandas writes 1 as 1.0 in a column that has empty cells.
    cpus, sync = (line.text(key).lower().removesuffix(".0") for key in ("cpus_allowed", "sync"))
    if not re.fullmatch(r"[\d, -]*", cpus):
        raise ValueError(f"cpus_allowed must be a list such as 0-3,8; got {cpus!r}")
    if sync not in _FLAGS:
        raise ValueError(f"sync must be 1, 0 or empty; got {sync!r}")
    row = Row(
        tenant=line.text("tenant") or rw,
        jobs=line.count("jobs"),
        rw=rw,
        block_size=line.count("bs_bytes"),
        iodepth=replayable.depth(engine, line.count("iodepth")),
        rate=round((line.number("rate_mib_s_per_job") or 0) * MIB) or None,
        cpus=tuple(parse_cpus(cpus)),
        iops=line.number("iops") or 0,
        mean_us=line.number("mean_us") or 0,
        p50_us=line.number("p50_us") or None,
        p99_us=line.number("p99_us") or None,
        p999_us=line.number("p999_us") or None,
        cpu_percent=line.number("cpu_pct"),
        sync=_FLAGS[sync] and rw.endswith("write"),
    )
    return replayable.checked_row(row)


def _span(text: str) -> int | None:
    try:
        return None if not text or text.endswith("%") else fio_size(text) or None
    except ValueError:
        raise ValueError(f"span must be a size such as 40G, or 100%; got {text!r}") from None


def _run(line: _Line, name: str, file: Path) -> Run:
    """Return a run with the one tenant that `line` describes."""
    engine, excluded = line.text("engine").lower(), line.text("excluded")
    return Run(
        name=name,
        source=str(file),
        rows=(_row(line, engine),),
        engine=engine,
        engine_options=tuple(line.text("engine_options").lower().split()),
        scheduler=line.text("scheduler").lower() or "none",
        drive=line.text("drive"),
        drives=line.count("drives"),
        state=line.text("state").lower(),
        span=_span(line.text("span")),
        excluded=excluded if _FLAGS.get(excluded.lower(), True) else "",
    )


def _joined(run: Run, more: Run) -> Run:
    """Return `run` with the tenants of `more` added. All else must be the same in both."""
    for key in (field.name for field in fields(Run) if field.name not in ("rows", "excluded")):
        if getattr(run, key) != getattr(more, key):
            raise ValueError(
                f"{key} differs from that in an earlier line of the same run; "
                "give each run its own number"
            )
    return replace(run, rows=run.rows + more.rows, excluded=run.excluded or more.excluded)


def _heading(cell: str) -> str:
    return "_".join(cell.lower().split())


def _find_headings(text: str) -> tuple[int, str] | None:
    """Return the index of the line of headings, and its delimiter."""
    for number, line in enumerate(text.split("\n", HEADINGS_WITHIN)[:HEADINGS_WITHIN]):
        for delimiter in ",;\t":
            headings = {_heading(cell).strip('"') for cell in line.split(delimiter)}
            if len(headings.intersection(REQUIRED)) > 1:
                return number, delimiter
    return None


def is_csv(text: str) -> bool:
    """Return whether `text` has the headings of a table of measurements."""
    return _find_headings(text) is not None


def _lines(text: str, file: Path) -> Iterator[tuple[int, _Line]]:
    """Yield each line of figures, with its number in the file."""
    skipped, delimiter = _find_headings(text) or (0, ",")
    body = text.split("\n", skipped)[-1]
    reader = csv.reader(io.StringIO(body), delimiter=delimiter, skipinitialspace=True, strict=True)
    try:
        records = [(skipped + reader.line_num, record) for record in reader]
    except csv.Error as error:
        raise InputError(f"{file}:{skipped + reader.line_num}: not valid CSV: {error}") from None

    headings = [_heading(cell) for cell in records[0][1]]
    if missing := [column for column in REQUIRED if column not in headings]:
        needed = ", ".join(REQUIRED)
        raise InputError(f"{file}: has no column {', '.join(missing)}; a table needs {needed}")
    if twice := [column for column in headings if column and headings.count(column) > 1]:
        raise InputError(f"{file}: has two columns named {twice[0]}")

    # Spreadsheets separate with semicolons where the comma is the decimal mark.
    means = (cell for _, row in records for cell in row[headings.index("mean_us") :][:1])
    mark = "," if delimiter == ";" and any("," in mean for mean in means) else "."
    for number, record in records[1:]:
        cells = [" ".join(cell.split()) for cell in record]
        if any(cells[len(headings) :]):
            raise InputError(f"{file}:{number}: has more cells than there are headings")
        if any(cells) and [_heading(cell) for cell in cells] != headings:
            yield number, _Line(dict(zip(headings, cells, strict=False)), mark)


def csv_runs(text: str, file: Path) -> list[Run]:
    """Return the runs in `text`, which was read from `file`. A run is named FILE/NUMBER."""
    runs: dict[str, Run] = {}
    for number, line in _lines(text, file):
        try:
            if "run" in line.cells and not line.cells["run"]:
                raise ValueError("run is empty; lines that ran together need the same number")
            name = f"{file.stem}/{line.cells.get('run', number)}"
            run = _run(line, name, file)
            runs[name] = replayable.checked_run(_joined(runs[name], run) if name in runs else run)
        except ValueError as error:
            raise InputError(f"{file}:{number}: {error}") from None
    if not runs:
        raise InputError(f"{file}: has headings, but no measurements")
    return list(runs.values())
