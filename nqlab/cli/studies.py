# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands that run a fixed set of scenarios."""

from pathlib import Path
from typing import Annotated

import typer

from nqlab.cli.common import Settings, reporting
from nqlab.studies.bench import bench as run_bench
from nqlab.studies.calibrate import calibrate as run_calibration
from nqlab.studies.calibrate import show_calibration
from nqlab.studies.demo import demo as run_demo

app = typer.Typer()


@app.command()
def demo(out: Path = Path("results/demo")) -> None:
    """Run the scenario hol on each stack."""
    with reporting():
        run_demo(out)


@app.command()
def calibrate(
    profile: Annotated[str, typer.Argument(help="A profile file, or the name of a shipped one.")],
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(help="By default, results/calibrate-PROFILE.")] = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, help="VMs at once. By default, one a core.")
    ] = None,
) -> None:
    """Run a datasheet's workloads, and compare published and modelled figures."""
    with reporting():
        out = out or Path("results", f"calibrate-{Path(profile).stem}")
        show_calibration(run_calibration(profile, out, settings or (), jobs))


@app.command()
def bench(rounds: Annotated[int, typer.Option(min=1)] = 5) -> None:
    """Measure the host's CPU time per guest I/O, against upstream's QEMU."""
    with reporting():
        run_bench(rounds)
