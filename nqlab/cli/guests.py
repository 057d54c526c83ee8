# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands that boot one guest, for one job."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from nqlab.cli.common import (
    OWN_FAILURE,
    SCENARIO_HELP,
    Connect,
    Copies,
    GuestCommand,
    OptionalScenario,
    Settings,
    reporting,
)
from nqlab.cli.results import BaselineFolder, Report, Tolerance, conclude, read_baseline
from nqlab.execute import execute
from nqlab.execute import shell as run_shell
from nqlab.run import run_scenario
from nqlab.scenario import load_scenario
from nqlab.vm.job import Copy
from nqlab.vm.launch import Backend, Launch

app = typer.Typer()


@app.command()
def run(
    scenario: Annotated[str, typer.Argument(help=SCENARIO_HELP)],
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(help="By default, results/SCENARIO-STACK.")] = None,
    backend: Backend = Backend.QEMU,
    connect: Connect = None,
    baseline: BaselineFolder = None,
    tolerance: Tolerance = None,
    report: Report = True,
) -> None:
    """Run a scenario's tenants and write result.json."""
    with reporting():
        loaded = load_scenario(scenario, settings or ())
        out = out or Path("results", f"{Path(scenario).stem}-{loaded.stack}")
        stored = read_baseline(baseline, tolerance, loaded)
        result = run_scenario(loaded, out, Launch(backend, connect), report=report, baseline=stored)
        conclude(result, out, stored, report)


@app.command("exec", cls=GuestCommand, context_settings={"allow_interspersed_args": False})
def exec_(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND [ARG]...")],
    scenario: OptionalScenario = None,
    settings: Settings = None,
    copies: Copies = None,
) -> None:
    """Run a command in a new guest, and exit with its status."""
    with reporting(OWN_FAILURE):
        loaded = load_scenario(scenario, settings or ())
        files = [Copy.parse(text) for text in copies or ()]
        raise typer.Exit(execute(loaded, command, sys.stdout.buffer, sys.stderr.buffer, files))


@app.command(cls=GuestCommand)
def shell(
    scenario: OptionalScenario = None, settings: Settings = None, copies: Copies = None
) -> None:
    """Open a shell in a new guest."""
    with reporting(OWN_FAILURE):
        loaded = load_scenario(scenario, settings or ())
        raise typer.Exit(run_shell(loaded, [Copy.parse(text) for text in copies or ()]))
