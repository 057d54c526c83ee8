# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands for writing a routing policy."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from nqlab.cli.common import SCENARIO_HELP, Settings, reporting
from nqlab.report import tables
from nqlab.scenario.load import shipped
from nqlab.studies.policy_skeleton import write_skeleton
from nqlab.studies.scorecard import score as score_policy

app = typer.Typer(name="policy", help="Write a routing policy of your own.", no_args_is_help=True)

File = Annotated[Path, typer.Argument(help="The policy's C file.")]
DEFAULT_FILE = Path("policy.c")


@app.command()
def new(file: File = DEFAULT_FILE) -> None:
    """Write a working policy skeleton for you to edit."""
    with reporting():
        write_skeleton(file)
        tables.show(
            f"Made {file}. Build and boot it, then rank it against the shipped stacks:\n"
            f"  nqlab run uneven --set {shlex.quote(f'stack={file}')}\n"
            f"  nqlab policy score {shlex.quote(str(file))}"
        )


@app.command()
def score(
    file: File = DEFAULT_FILE,
    scenario: Annotated[
        str | None, typer.Option(help=f"{SCENARIO_HELP} By default, uneven.")
    ] = None,
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(help="By default, results/score-FILE.")] = None,
) -> None:
    """Verify data under a policy, and rank it against the shipped stacks."""
    with reporting():
        out = out or Path("results", f"score-{file.name}")
        load = shipped("scenario")["uneven"] if scenario is None else scenario
        card = score_policy(file, out, load, settings or ())
        tables.show(card.table(), "", card.summary(), f"Its report is {out / 'report.html'}")
