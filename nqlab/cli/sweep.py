# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands that run experiments and gather their claims."""

from pathlib import Path
from typing import Annotated

import typer

from nqlab.analysis.verdict import MISSED
from nqlab.base.destination import LooseFiles
from nqlab.base.errors import InputError, NqlabError
from nqlab.base.progress import say
from nqlab.cli.common import Seeds, Settings, reporting
from nqlab.report import tables
from nqlab.report.replicates import stacked_rows
from nqlab.sweep.experiment import load_experiment
from nqlab.sweep.flips import Comparison, compare
from nqlab.sweep.outputs import (
    CSV_FILE,
    PAGE_FILE,
    SUMMARY_FILE,
    SweepResult,
    points_table,
    seeds_text,
)
from nqlab.sweep.points import Form, replicates_of
from nqlab.sweep.scoreboard import load_summaries
from nqlab.sweep.scoreboard import scoreboard as page
from nqlab.sweep.signatures import is_scoreboard
from nqlab.sweep.sweep import plan
from nqlab.sweep.sweep import sweep as run_sweep

app = typer.Typer()

SCOREBOARD_FILE = Path("docs/scoreboard.md")


def _show(analysis: SweepResult) -> None:
    """Print a sweep's points, its summary tables and its claims."""
    summary, points = analysis.summary, points_table(analysis, narrow=True)
    table = tables.new_table(
        list(points.headings[: points.names]), list(points.headings[points.names :])
    )
    for row in stacked_rows(points):
        table.add_row(*row)
    tables.show(table, "")
    for extra in summary.tables:
        table = tables.new_table([extra.row_title, *extra.columns], [])
        for row in extra.rows():
            table.add_row(*row)
        tables.show(extra.title, table, "")
    for claim in summary.claims:
        published = f"; published: {claim.published}" if claim.published else ""
        tables.show(f"[{claim.verdict}] {claim.statement}", f"  Ours: {claim.ours}{published}")
        tables.show(*([f"  What holds: {claim.agreement}"] if claim.agreement else []))
        tables.show(*(f"  {text}" for text in (claim.finding, *claim.what_if) if text), "")
    tables.show(*(f"undecided {p.name}: {check}" for p in summary.points for check in p.undecided))
    tables.show(*filter(None, [seeds_text(summary)]), tables.modelled_text(summary.guest))


@app.command()
def sweep(
    experiment: Annotated[str, typer.Argument(help="An experiment file, or a shipped one's name.")],
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, help="VMs at once. By default, one a core.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="By default, results/EXPERIMENT.")] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Run the short form.")] = False,
    settings: Settings = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="AXIS=VALUE", help="Run just these points.")
    ] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask cluster.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Check and list the points.")] = False,
    simulate: Annotated[
        bool, typer.Option("--simulate", help="Run each point on the drive alone, with no guest.")
    ] = False,
    seeds: Seeds = None,
    seed_set: Annotated[
        int,
        typer.Option(
            metavar="K",
            min=1,
            help="Use the Kth of the disjoint sets of seeds, by default in results/set-K/.",
        ),
    ] = 1,
    claims_only: Annotated[
        bool,
        typer.Option(
            "--claims-only", help="With --seeds, repeat only the points that claims read."
        ),
    ] = False,
) -> None:
    """Run an experiment's matrix of scenarios, draw its figures and judge its claims."""
    with reporting():
        if jobs and scheduler:
            raise InputError("--jobs: with --scheduler, each worker's --nthreads sets this")
        loaded = load_experiment(experiment)
        form = Form(quick, settings or (), only or (), simulate, seeds, seed_set, claims_only)
        if dry_run:
            replicates = replicates_of(plan(loaded, form), seeds)
            tables.show(*(point.name for replicate in replicates for point in replicate))
            return
        suffix = ("-quick" if quick else "") + ("-simulated" if simulate else "")
        parent = Path("results", f"set-{seed_set}" if seed_set > 1 else "")
        out = out or parent / (loaded.name + suffix)
        analysis = run_sweep(loaded, out, form, jobs, scheduler)
        _show(analysis)
        say(f"Wrote {out / PAGE_FILE}, {CSV_FILE} and {SUMMARY_FILE}")

        points = analysis.summary.points
        misses = [f"{point.name}: {miss}" for point in points for miss in point.misses]
        for miss in misses:
            say(f"nqlab: {miss}")
        retry = "Run the same command again to retry only those points"
        if failed := [point.name for point in points if point.error]:
            raise NqlabError(
                f"{len(failed)} of {len(points)} points failed, first {failed[0]}. {retry}"
            )
        tests = (test for claim in analysis.summary.claims for test in claim.what_if)
        if failed := [name for test in tests for name in test.failed]:
            raise NqlabError(f"points of a what-if failed, first {failed[0]}. {retry}")
        raise typer.Exit(MISSED if misses else 0)


def _show_changes(comparison: Comparison, first: Path, second: Path) -> None:
    for pair in comparison.changes:
        kind = "flips" if pair.flips else "changes"
        tables.show(
            f"[{kind}] {pair.experiment}, claim {pair.number}: {pair.first.statement}",
            f"  {first}: {pair.first.outcome}: {pair.first.ours}",
            f"  {second}: {pair.second.outcome}: {pair.second.ours}",
        )
    tables.show(*comparison.caveats, str(comparison))


@app.command()
def scoreboard(
    results: Annotated[
        Path, typer.Argument(metavar="RESULTS_DIR", help="Has a subdirectory for each sweep.")
    ],
    out: Annotated[
        Path | None,
        typer.Option(help=f"By default {SCOREBOARD_FILE}, or no page with --against."),
    ] = None,
    against: Annotated[
        Path | None,
        typer.Option(
            metavar="RESULTS_DIR", help="List the verdicts that differ there. Exit 1 if one flips."
        ),
    ] = None,
) -> None:
    """Gather the claims of finished sweeps into one page of Markdown."""
    with reporting():
        summaries, comparison = load_summaries(results), None
        destination = LooseFiles(is_scoreboard)
        if out := out or (None if against else SCOREBOARD_FILE):
            if out.is_dir():
                raise InputError(f"--out: {out} is a directory; name a file")
            destination.check([str(out)])
        if against:
            comparison = compare(summaries, load_summaries(against))
            if not comparison.pairs:
                raise InputError(f"--against: {results} and {against} have no claim in common")
            _show_changes(comparison, results, against)
        if out:
            destination.write({str(out): page(summaries, comparison)})
            say(f"Wrote {out}, with {sum(len(summary.claims) for summary in summaries)} claims")
        if comparison and comparison.flips:
            raise typer.Exit(MISSED)
