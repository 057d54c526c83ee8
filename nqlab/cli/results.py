# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands that read results."""

from pathlib import Path
from typing import Annotated

import typer

from nqlab import tables
from nqlab.cli.common import reporting
from nqlab.errors import InputError
from nqlab.progress import say
from nqlab.report import REPORT_FILE
from nqlab.result import RESULT_FILE, Result, load_result
from nqlab.scenario import Scenario
from nqlab.verdict import DEFAULT_TOLERANCE, MISSED, Baseline, judge, load_baseline

app = typer.Typer()

BaselineFolder = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Exit 1 if a figure is worse than in this result."),
]
Tolerance = Annotated[
    str | None,
    typer.Option(
        metavar="PCT", help=f"How much worse it may be; by default {DEFAULT_TOLERANCE:g}%."
    ),
]
Report = Annotated[bool, typer.Option(help=f"Write {REPORT_FILE}, which is 5 MB.")]


def read_baseline(
    folder: Path | None, tolerance: str | None, scenario: Scenario
) -> Baseline | None:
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
    """End `nqlab run`: show the figures and the verdict, and exit as the verdict says."""
    verdict = judge(result, baseline)
    tables.show_results({result.scenario["stack"]: result})
    tables.show_verdict(verdict)
    say(f"Wrote {out / RESULT_FILE}" + f" and {out / REPORT_FILE}" * report)
    if verdict.misses:
        raise typer.Exit(MISSED)


@app.command()
def compare(folders: Annotated[list[Path], typer.Argument(metavar="RESULT_DIR...")]) -> None:
    """Show results side by side."""
    with reporting():
        tables.show_results({str(folder): load_result(folder) for folder in folders})
