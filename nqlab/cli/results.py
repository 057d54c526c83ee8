# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands that read results."""

from pathlib import Path
from typing import Annotated

import typer

from nqlab.analysis.replicated_verdict import ReplicatedBaseline, judge_replicates
from nqlab.analysis.replicates import as_replicates, load_run
from nqlab.analysis.verdict import (
    DEFAULT_TOLERANCE,
    MISSED,
    VERDICT_FILE,
    Baseline,
    Verdict,
    judge,
    load_baseline,
    load_verdict,
)
from nqlab.base.destination import Destination, LooseFiles
from nqlab.base.errors import InputError
from nqlab.base.progress import say
from nqlab.base.text import printable
from nqlab.cli.common import reporting
from nqlab.report import replicates, replicates_page, tables
from nqlab.report.compare_page import COMPARE_FILE, MAX_RUNS, compare_page, strip_common_prefix
from nqlab.report.csv_files import comparison_csv
from nqlab.report.files import REPORT_FILE, derived_files
from nqlab.report.notes import trust_warnings
from nqlab.report.signatures import is_comparison, is_derived_file
from nqlab.result import RESULT_FILE, Result, load_result, read_model
from nqlab.result.replicates import (
    REPLICATES_FILE,
    Replicates,
    is_replicated,
    load_replicates,
    replicate_folder,
)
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
    if not is_replicated(folder):
        return load_baseline(folder, scenario, per_cent)
    per_cent = DEFAULT_TOLERANCE if per_cent is None else per_cent
    baseline = ReplicatedBaseline.of(printable(str(folder)), load_replicates(folder), per_cent)
    baseline.check_usable(scenario.tenants)
    return baseline


def _warn(result: Result, folder: Path) -> None:
    for warning in trust_warnings(result, load_timeline(folder)):
        say(printable(warning))


def conclude(result: Result, out: Path, baseline: Baseline | None, report: bool) -> None:
    """Finish `nqlab run`: print the figures and the verdict, and exit 1 if a check failed."""
    verdict = judge(result, baseline)
    tables.show_results({result.scenario["stack"]: result})
    tables.show_verdict(verdict)
    _warn(result, out)
    say(f"Wrote {out / RESULT_FILE}" + (f" and {out / REPORT_FILE}" if report else ""))
    if verdict.misses:
        raise typer.Exit(MISSED)


def conclude_replicates(
    run: Replicates, out: Path, baseline: Baseline | None, report: bool
) -> None:
    """Do as `conclude` does, for replicates. An undecided check is not a failure."""
    verdict = judge_replicates(run, baseline)
    replicates.show_replicates({"": run})
    tables.show_verdict(verdict)
    first = out / replicate_folder(run.seeds[0])
    _warn(load_result(first), first)
    say(f"Wrote {out / REPLICATES_FILE}" + (f" and {out / REPORT_FILE}" if report else ""))
    if verdict.misses:
        raise typer.Exit(MISSED)


@app.command()
def report(folder: Annotated[Path, typer.Argument(metavar="RESULT_DIR")]) -> None:
    """Regenerate report.html, the CSV files and junit.xml from a stored result."""
    with reporting():
        run, path = load_run(folder), folder
        folder = path if path.is_dir() else path.parent
        if isinstance(run, Replicates):
            stored = folder / VERDICT_FILE
            verdict = read_model(Verdict, stored) if stored.exists() else judge_replicates(run)
            files = replicates_page.replicates_files(run, verdict)
        else:
            files = derived_files(run, load_timeline(path), load_verdict(folder, run))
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
        runs = {str(folder): load_run(folder) for folder in folders}
        results = {name: run for name, run in runs.items() if isinstance(run, Result)}
        replicated = {}
        if len(results) < len(runs):
            replicated = {name: as_replicates(run) for name, run in runs.items()}
            replicates.show_replicates(replicated)
        else:
            tables.show_comparison(results)
        if out:
            if replicated:
                rows = replicates.compared_csv(replicated)
                html = replicates_page.compared_page(strip_common_prefix(replicated))
            else:
                timed = {name: (run, load_timeline(Path(name))) for name, run in results.items()}
                rows, html = comparison_csv(results), compare_page(timed)
            page = out if out.suffix.lower() == ".html" else out / COMPARE_FILE
            sheet = page.with_suffix(".csv")
            destination = LooseFiles(is_comparison)
            destination.check([str(page), str(sheet)])
            destination.write({str(sheet): rows, str(page): html})
            say(printable(f"Wrote {page} and {sheet}"))
