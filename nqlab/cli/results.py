# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands that read results."""

from pathlib import Path
from typing import Annotated

import typer

from nqlab.analysis.verdict import (
    DEFAULT_TOLERANCE,
    MISSED,
    Baseline,
    judge,
    load_baseline,
    load_verdict,
)
from nqlab.base.destination import Destination, LooseFiles
from nqlab.base.errors import InputError
from nqlab.base.progress import say
from nqlab.base.text import printable
from nqlab.cli.common import reporting
from nqlab.report import tables
from nqlab.report.compare_page import COMPARE_FILE, MAX_RUNS, compare_page
from nqlab.report.csv_files import comparison_csv
from nqlab.report.files import REPORT_FILE, derived_files
from nqlab.report.signatures import is_comparison, is_derived_file
from nqlab.result import RESULT_FILE, Result, load_result
from nqlab.result.timeline import load_timeline
from nqlab.scenario import Scenario

app = typer.Typer()

BaselineFolder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Exit 1 if a figure is worse than in this result."),
]
Tolerance = Annotated[
    str | None,
    typer.Option(
        metavar="PCT", help=f"How much worse a figure may be; by default {DEFAULT_TOLERANCE:g}%."
    ),
]
Report = Annotated[bool, typer.Option(help=f"Write {REPORT_FILE}, which is 5 MB.")]


def read_baseline(
    folder: Path | None, tolerance: str | None, scenario: Scenario
) -> Baseline | None:
    """Load the result that --baseline names, with --tolerance. Return None without --baseline."""
    if folder is None:
        if tolerance is not None:
            raise InputError("--tolerance: needs --baseline DIR, the result to compare with")
        return None
    try:
        per_cent = None if tolerance is None else float(tolerance.removesuffix("%"))
    except ValueError:
        raise InputError(
            f"--tolerance: must be a percentage, such as 2.5; got {tolerance!r}"
        ) from None
    return load_baseline(folder, scenario, per_cent)


def conclude(result: Result, out: Path, baseline: Baseline | None, report: bool) -> None:
    """Finish `nqlab run`: print the figures and the verdict, and exit 1 if a check failed."""
    verdict = judge(result, baseline)
    tables.show_results({result.scenario["stack"]: result})
    tables.show_verdict(verdict)
    say(f"Wrote {out / RESULT_FILE}" + (f" and {out / REPORT_FILE}" if report else ""))
    if verdict.misses:
        raise typer.Exit(MISSED)


@app.command()
def report(folder: Annotated[Path, typer.Argument(metavar="RESULT_DIR")]) -> None:
    """Regenerate report.html, the CSV files and junit.xml from a stored result."""
    with reporting():
        result, timeline = load_result(folder), load_timeline(folder)
        folder = folder if folder.is_dir() else folder.parent
        files = derived_files(result, timeline, load_verdict(folder, result))
        destination = Destination(folder, is_derived_file)
        destination.check(files)
        destination.write(files)
        say(printable(f"Wrote {folder / REPORT_FILE}"))


@app.command()
def compare(
    folders: Annotated[list[Path], typer.Argument(metavar="RESULT_DIR...")],
    out: Annotated[
        Path | None,
        typer.Option(help="Also write an HTML page and a CSV file, to a directory or NAME.html."),
    ] = None,
) -> None:
    """Show results side by side."""
    with reporting():
        if out and len(folders) > MAX_RUNS:
            raise InputError(f"--out: a page holds at most {MAX_RUNS} runs; got {len(folders)}")
        results = {str(folder): load_result(folder) for folder in folders}
        tables.show_comparison(results)
        if out:
            runs = {name: (result, load_timeline(Path(name))) for name, result in results.items()}
            page = out if out.suffix.lower() == ".html" else out / COMPARE_FILE
            sheet = page.with_suffix(".csv")
            destination = LooseFiles(is_comparison)
            destination.check([str(page), str(sheet)])
            destination.write({str(sheet): comparison_csv(results), str(page): compare_page(runs)})
            say(printable(f"Wrote {page} and {sheet}"))
