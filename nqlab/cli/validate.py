# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands for measuring a real drive, and for comparing a profile with the measurements."""

from pathlib import Path
from typing import Annotated

import typer

from nqlab.base.destination import Destination
from nqlab.base.errors import GuestError, InputError
from nqlab.cli.common import reporting
from nqlab.fit.validate import Selection, measured_runs
from nqlab.fit.validate import validate as run_validation
from nqlab.fit.validation_page import validation_page
from nqlab.fit.validation_text import show_validation, validation_csv, validation_markdown
from nqlab.measured.instructions import JOB_FILES, copy_job_files, instructions
from nqlab.measured.replay import Rig
from nqlab.report import tables
from nqlab.run.parallel import cores
from nqlab.scenario.model import MAX_CPUS
from nqlab.scenario.origin import load_origin

app = typer.Typer()

PAGE = "validation.html"
FILES = {
    "validation.csv": validation_csv,
    "validation.md": validation_markdown,
    PAGE: validation_page,
}

MIN_EFFORT, MAX_EFFORT = 0.01, 100


@app.command()
def measure(
    destructive: Annotated[
        bool, typer.Option("--destructive", help="Print the jobs that write, and destroy all data.")
    ] = False,
    copy: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Copy the job files to this directory.")
    ] = None,
) -> None:
    """Print the fio commands that measure your own drive, and run none."""
    with reporting():
        if copy:
            copy_job_files(copy)
        print(instructions(destructive, copy or JOB_FILES), end="")


@app.command()
def validate(
    profile: Annotated[str, typer.Argument(help="A profile file, or the name of a shipped one.")],
    measurements: Annotated[
        list[str] | None,
        typer.Argument(
            help="fio's JSON files, CSV files, directories of them, or names of shipped "
            "measurements. By default, those in the profile's [origin]."
        ),
    ] = None,
    runs: Annotated[
        Selection, typer.Option(help="The third that a fit sets aside, the rest, or both.")
    ] = Selection.ALL,
    host_bound: Annotated[
        bool, typer.Option("--host-bound", help="Include runs whose pace the host's CPU set.")
    ] = False,
    host_cpus: Annotated[
        int | None,
        typer.Option(
            min=1, help=f"The measured host's CPUs. By default [origin]'s, or {MAX_CPUS}."
        ),
    ] = None,
    effort: Annotated[float, typer.Option(help="A factor on the length of each replay.")] = 1,
    simulate: Annotated[
        bool, typer.Option("--simulate", help="Use no guest, and skip the runs that need one.")
    ] = False,
    jobs: Annotated[
        int | None, typer.Option(min=1, help="Replays at a time. By default, one for each core.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="By default, results/validate-PROFILE.")] = None,
) -> None:
    """Replay measurements of a real drive, and show real beside modelled."""
    with reporting():
        if not MIN_EFFORT <= effort <= MAX_EFFORT:
            raise InputError(f"--effort must be between {MIN_EFFORT} and {MAX_EFFORT}")
        origin = load_origin(profile)
        rig = Rig(profile, host_cpus or origin.host_cpus or MAX_CPUS, effort=effort)
        measured = measured_runs(profile, measurements or ())
        destination = Destination(out or Path("results", f"validate-{Path(profile).stem}"))
        destination.check(FILES)

        validation = run_validation(
            measured, rig, runs, with_host_bound=host_bound, simulate=simulate, jobs=jobs or cores()
        )
        destination.deliver({name: render(validation) for name, render in FILES.items()})
        show_validation(validation)
        tables.show(f"The plots are in {destination.folder / PAGE}")
        if failures := validation.failures:
            raise GuestError(f"{len(failures)} of {len(validation.runs)} replays failed")
