# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands for measuring a real drive or host, and for checking a profile against it."""

from pathlib import Path
from typing import Annotated

import typer

from nqlab.base.destination import Destination
from nqlab.base.errors import GuestError, InputError
from nqlab.cli.common import reporting
from nqlab.fit.host_runs import host_replays
from nqlab.fit.validate import Selection, validate_host
from nqlab.fit.validate import validate as run_validation
from nqlab.fit.validation_page import validation_page
from nqlab.fit.validation_text import show_validation, validation_csv, validation_markdown
from nqlab.measured.instructions import JOB_FILES, copy_job_files, instructions
from nqlab.measured.of_drive import measured_runs
from nqlab.measured.replay import Rig
from nqlab.report import tables
from nqlab.run.parallel import cores
from nqlab.scenario.model import MAX_CPUS
from nqlab.scenario.origin import HostOrigin, is_host_profile, load_host_origin, load_origin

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
    host: Annotated[
        bool, typer.Option("--host", help="Print the jobs that measure the host. They only read.")
    ] = False,
    copy: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Copy the job files to this directory.")
    ] = None,
) -> None:
    """Print the fio commands that measure your own drive, and run none."""
    with reporting():
        if destructive and host:
            raise InputError("give --destructive or --host, not both")
        if copy:
            copy_job_files(copy)
        print(instructions(destructive, copy or JOB_FILES, host), end="")


def _host_origin(
    profile: str, drives: list[str] | None, measurements: list[str] | None, host_cpus: int | None
) -> HostOrigin:
    """Return the host's [origin], with what the command line gives in place of its keys."""
    origin = load_host_origin(profile)
    if drives:
        origin = HostOrigin(drives=drives)
    origin.measurements = measurements or origin.measurements
    origin.host_cpus = host_cpus or origin.host_cpus
    return origin


@app.command()
def validate(
    profile: Annotated[
        str, typer.Argument(help="A drive's or a host's profile: a file, or a shipped name.")
    ],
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
    drives: Annotated[
        list[str] | None,
        typer.Option(
            "--drive",
            metavar="PROFILE",
            help="Check a host, with this drive. By default, those in its [origin].",
        ),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="PROFILE", help="Check a drive on this host. By default, server."),
    ] = None,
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
    """Replay measurements of a real drive or host, and show real beside modelled."""
    with reporting():
        if not MIN_EFFORT <= effort <= MAX_EFFORT:
            raise InputError(f"--effort must be between {MIN_EFFORT} and {MAX_EFFORT}")
        destination = Destination(out or Path("results", f"validate-{Path(profile).stem}"))
        jobs = jobs or cores()
        if drives or is_host_profile(profile):
            if host or simulate:
                raise InputError("--host and --simulate are for a drive's profile, not a host's")
            replays = host_replays(_host_origin(profile, drives, measurements, host_cpus))
            destination.check(FILES)
            validation = validate_host(profile, replays, runs, effort, jobs)
        else:
            cpus = host_cpus or load_origin(profile).host_cpus or MAX_CPUS
            rig = Rig(profile, cpus, effort=effort, machine={"profile": host} if host else {})
            measured = measured_runs(profile, measurements or ())
            destination.check(FILES)
            validation = run_validation(
                measured, rig, runs, with_host_bound=host_bound, simulate=simulate, jobs=jobs
            )
        destination.deliver({name: render(validation) for name, render in FILES.items()})
        show_validation(validation)
        tables.show(f"The plots are in {destination.folder / PAGE}")
        if failures := validation.failures:
            raise GuestError(f"{len(failures)} of {len(validation.runs)} replays failed")
