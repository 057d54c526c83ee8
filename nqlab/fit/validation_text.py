# SPDX-License-Identifier: GPL-2.0-or-later
"""A validation as text, for the terminal, Markdown and CSV. The page shares its cells and notes."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from nqlab.base.text import printable
from nqlab.base.units import MIB, SIZE
from nqlab.fit.comparison import Bounds, Comparison, Pair, summarise
from nqlab.fit.host_runs import scheduler_pairs
from nqlab.fit.validate import Validation
from nqlab.measured.checks import drive_model
from nqlab.measured.model import Row, Run
from nqlab.report import tables
from nqlab.report.csv_files import Cell, csv_text

CLAT = "Real percentiles are fio's clat; modelled ones are lat, which adds the time to submit."
CELLS_EXPLAINED = "A cell is real / modelled (ratio), and latencies are in µs."


@dataclass(frozen=True)
class Column:
    """One of the figures that are compared."""

    heading: str
    key: str
    """Its field in Comparison, and its name in the CSV file."""
    is_miss: Callable[[Comparison], bool] = lambda _: False

    def of(self, comparison: Comparison) -> Pair:
        pair: Pair = getattr(comparison, self.key)
        return pair


IOPS = Column("IOPS", "iops", lambda each: not each.iops_met)
P99 = Column("p99", "p99_us", lambda each: each.p99_met is False)
COLUMNS = IOPS, Column("mean", "mean_us"), Column("p50", "p50_us"), P99


def bound_texts(bounds: Bounds) -> dict[Column, str]:
    """Return the figures that are judged, each with its bound in words."""
    texts = {IOPS: f"within {bounds.iops:.0%}"}
    return texts | {P99: f"within {bounds.p99}×"} if bounds.p99 else texts


def rules(validation: Validation) -> str:
    texts = bound_texts(validation.bounds)
    rule = f"A row is a miss unless its IOPS are {texts[IOPS]}"
    if P99 in texts:
        rule += f" and its p99 is {texts[P99]}. A row with no real p99 is judged on IOPS"
    return f"{rule}. {CLAT}"


def summary_headings(validation: Validation) -> list[str]:
    texts = bound_texts(validation.bounds)
    met = [f"{column.heading} {text}" for column, text in texts.items()]
    return ["rows", *(["both met", *met] if P99 in texts else met), "median IOPS error"]


def title(validation: Validation) -> str:
    if validation.host:
        return f"The host {Path(validation.host).stem} beside real hosts"
    drives = dict.fromkeys(filter(None, map(drive_model, validation.runs)))
    return f"{Path(validation.rig.profile).stem} beside {' and '.join(drives) or 'a real drive'}"


def modelled_notice(validation: Validation) -> str:
    how = "with no guest" if validation.simulated else "in the guest's virtual time"
    return f"Real figures are fio's, from a real drive. All others are modelled by nqlab, {how}."


def workload_text(row: Row) -> str:
    """Describe a row's jobs, as in "4× randread 4KiB QD32"."""
    words = [f"{row.jobs}×"] * (row.jobs > 1) + [row.rw, SIZE.format(row.block_size)]
    words += [f"QD{row.iodepth}", *["sync"] * row.sync]
    return " ".join(words) + (f" at {row.rate / MIB:.4g} MiB/s" if row.rate else "")


def host_text(run: Run) -> str:
    """Name a run's engine, and whatever else of its host is not the default."""
    polling = [option for option in run.engine_options if option in ("hipri", "sqthread_poll")]
    facts = [" ".join([run.engine, *polling])]
    if (scheduler := run.scheduler.split()[0]) != "none":
        facts.append(scheduler)
    if run.drives > 1:
        facts.append(f"{run.drives} drives")
    return ", ".join(facts)


def _kind(validation: Validation, run: Run) -> str:
    """Say how a run stands to the fit."""
    facts = ["set aside"] * run.is_set_aside + ["excluded"] * bool(run.excluded)
    return ", ".join(facts + ["host-bound"] * (run in validation.host_bound)) or "fitted"


def _verdict(comparison: Comparison) -> str:
    if comparison.failure:
        return "MISS: failed"
    missed = [column.heading for column in COLUMNS if column.is_miss(comparison)]
    return f"MISS: {', '.join(missed)}" if missed else ""


def _figures(pair: Pair) -> list[str]:
    """Format the real figure, the modelled one and their ratio."""
    values = (
        "-" if value is None else f"{value:,.{0 if value >= 100 else 1}f}"
        for value in (pair.real, pair.modelled)
    )
    return [*values, "-" if pair.ratio is None else f"{pair.ratio:.2f}"]


def _pair_text(pair: Pair) -> str:
    real, modelled, ratio = _figures(pair)
    return f"{real} / {modelled}" + (f" ({ratio})" if pair.ratio is not None else "")


ROW_NAMES = ["run", "workload", "host", "use", "verdict"]
ROW_HEADINGS = [*ROW_NAMES, *(column.heading for column in COLUMNS)]


def row_cells(validation: Validation, each: Comparison) -> list[str]:
    """Format a row in the order of ROW_HEADINGS."""
    names = each.run.name, workload_text(each.row), host_text(each.run)
    pairs = (_pair_text(column.of(each)) for column in COLUMNS)
    return [*names, _kind(validation, each.run), _verdict(each), *pairs]


def _share(count: int, total: int) -> str:
    # Round down, so that a share is never shown as reaching a target that it misses.
    return f"{count} of {total} ({100 * count // total}%)" if total else "-"


def summary_rows(validation: Validation) -> Iterator[list[str]]:
    """Yield a name and then the summary's cells, for the runs set aside and for the others."""
    for is_set_aside, name in (True, "set aside"), (False, "not set aside"):
        rows = [each for each in validation.comparisons if each.run.is_set_aside == is_set_aside]
        groups = {name: rows}
        if any(each.run.excluded for each in rows):
            groups[f"{name}, less the excluded"] = [e for e in rows if not e.run.excluded]
        for label, group in groups.items():
            if group:
                total = summarise(group)
                error = total.median_iops_error
                shares = [_share(total.iops_met, total.rows)]
                if validation.bounds.p99:
                    both = _share(total.met, total.rows)
                    shares = [both, *shares, _share(total.p99_met, total.with_p99)]
                median = f"{error:.1%}" if math.isfinite(error) else "-"
                yield [label, str(total.rows), *shares, median]


def _by_cause(causes: dict[str, str]) -> Iterator[str]:
    """Yield each cause once, after the names of its runs."""
    names = defaultdict(list)
    for name, cause in causes.items():
        names[" ".join(cause.split()).rstrip(".")].append(name)
    yield from (f"{', '.join(runs)}: {cause}." for cause, runs in names.items())


def _scheduler_order(validation: Validation) -> Iterator[str]:
    pairs = list(scheduler_pairs(validation.comparisons))
    wrong = [(a, b) for a, b in pairs if (a.iops.modelled or 0) <= (b.iops.modelled or 0)]
    if pairs:
        yield (
            "Pairs of runs that differ only in the scheduler, and are in the real order: "
            f"{len(pairs) - len(wrong)} of {len(pairs)}."
        )
    for fast, slow in wrong:
        yield (
            f"Out of order: {fast.run.name} ({fast.run.scheduler}) was really "
            f"{fast.row.iops / slow.row.iops - 1:.1%} faster than {slow.run.name} "
            f"({slow.run.scheduler})."
        )


def notes(validation: Validation) -> Iterator[str]:
    """Yield what the tables do not show, such as the runs that were left out or failed."""
    replayed = {run.name for run in validation.runs} | set(validation.skipped)
    if left_out := [run for run in validation.host_bound if run.name not in replayed]:
        yield (
            f"Left out, because the host's CPU set the pace: {len(left_out)} of the runs, with "
            f"{sum(len(run.rows) for run in left_out)} of the rows. --host-bound includes them."
        )
    for reason in dict.fromkeys(run.excluded for run in validation.runs if run.excluded):
        yield f"Excluded from fits: {reason.rstrip('.')}."
    if validation.host:
        yield from _scheduler_order(validation)
    yield from (f"Skipped {text}" for text in _by_cause(validation.skipped))
    yield from (f"Failed {text}" for text in _by_cause(validation.failures))
    if validation.rig.effort != 1:
        yield f"The replays had {validation.rig.effort:g} times their usual length."


def show_validation(validation: Validation) -> None:
    """Print every row, on three lines so that it fits a terminal, and then the summary."""
    table = tables.new_table(["run", ""], [column.heading for column in COLUMNS] + ["miss"])
    for each in validation.comparisons:
        names = (
            f"{each.run.name} ({_kind(validation, each.run)})",
            f"  {workload_text(each.row)}",
            f"  {host_text(each.run)}",
        )
        figures = ("\n".join(_figures(column.of(each))) for column in COLUMNS)
        missed = _verdict(each).removeprefix("MISS: ").replace(", ", "\n")
        table.add_row(printable("\n".join(names)), "real\nmodelled\nratio", *figures, missed)
    headings = [each.replace(" IOPS ", " IOPS\n") for each in summary_headings(validation)]
    summary = tables.new_table(["runs"], headings)
    for cells in summary_rows(validation):
        summary.add_row(*cells)
    tables.show(title(validation), "", table, "", summary, "", *notes(validation))
    tables.show(f"Latencies are in µs. {rules(validation)}", modelled_notice(validation))


def _literal(text: str) -> str:
    """Escape `text` so that Markdown shows it as it is, on one line."""
    special = r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(special, r"\\\g<0>", " ".join(printable(text).split()))


def _markdown_table(headings: list[str], names: int, rows: list[list[str]]) -> str:
    rule = ["---"] * names + ["---:"] * (len(headings) - names)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *rows))


def validation_markdown(validation: Validation) -> str:
    """Return the summary and a table of every row, in which missed figures are bold."""
    rows = []
    for each in validation.comparisons:
        bold = [False] * len(ROW_NAMES) + [column.is_miss(each) for column in COLUMNS]
        cells = map(_literal, row_cells(validation, each))
        rows.append([f"**{c}**" if b else c for c, b in zip(cells, bold, strict=True)])
    blocks = [
        f"# {_literal(title(validation))}",
        f"{modelled_notice(validation)} {rules(validation)}",
        _markdown_table(["runs", *summary_headings(validation)], 1, list(summary_rows(validation))),
        *map(_literal, notes(validation)),
        CELLS_EXPLAINED,
        _markdown_table(ROW_HEADINGS, len(ROW_NAMES), rows),
    ]
    return "\n\n".join(blocks) + "\n"


def _record(validation: Validation, each: Comparison) -> dict[str, Cell]:
    run, row = each.run, each.row
    record: dict[str, Cell] = {
        **{"run": run.name, "tenant": row.tenant, "drives": run.drives, "engine": run.engine},
        **{"engine_options": " ".join(run.engine_options), "scheduler": run.scheduler},
        **{"jobs": row.jobs, "rw": row.rw, "bs_bytes": row.block_size, "iodepth": row.iodepth},
        **{"rate_mib_s_per_job": row.rate and row.rate / MIB, "sync": int(row.sync)},
        **{"set_aside": int(run.is_set_aside), "host_bound": int(run in validation.host_bound)},
        "excluded": run.excluded,
        "modelled_by": "simulate" if validation.simulated else "guest",
    }
    for column in *COLUMNS, Column("p99.9", "p999_us"):
        pair = column.of(each)
        record[f"real_{column.key}"] = pair.real and round(pair.real, 3)
        record[f"modelled_{column.key}"] = pair.modelled and round(pair.modelled, 3)
        record[f"{column.key.removesuffix('_us')}_ratio"] = pair.ratio and round(pair.ratio, 4)
    p99_met = None if each.p99_met is None else int(each.p99_met)
    record |= {"iops_met": int(each.iops_met), "p99_met": p99_met, "met": int(each.met)}
    return record | {"failure": " ".join(each.failure.split())}


def validation_csv(validation: Validation) -> str:
    records = [_record(validation, each) for each in validation.comparisons]
    return csv_text(list(records[0]), (list(record.values()) for record in records))
