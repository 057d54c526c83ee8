# SPDX-License-Identifier: GPL-2.0-or-later
"""The nqlab command."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from nqlab import tables
from nqlab.bench import bench as run_bench
from nqlab.build import ensure, series
from nqlab.build.recipe import FOLDERS, load_recipe
from nqlab.calibrate import calibrate as run_calibration
from nqlab.calibrate import show_calibration
from nqlab.demo import demo as run_demo
from nqlab.errors import NqlabError
from nqlab.execute import execute
from nqlab.execute import shell as run_shell
from nqlab.paths import PROJECT
from nqlab.progress import say
from nqlab.result import RESULT_FILE, load_result
from nqlab.run import run_scenario
from nqlab.scenario import load_scenario
from nqlab.vm.job import Copy

# For exec and shell, whose other statuses belong to the guest.
OWN_FAILURE = 125

app = typer.Typer(
    help="A reproducible NVMe multi-tenancy lab: QEMU, Linux and fio in virtual time.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
patches = typer.Typer(help="Edit a component's patch series with git.", no_args_is_help=True)
app.add_typer(patches, name="patches")

SCENARIO_HELP = "A scenario file, or the name of a shipped one."
Settings = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Override a key, such as tenants.T.count=8."),
]
OptionalScenario = Annotated[str | None, typer.Option("--scenario", help=SCENARIO_HELP)]
Copies = Annotated[
    list[str] | None,
    typer.Option("--copy", metavar="HOST:GUEST", help="Copy a file or folder into the guest."),
]
Component = Annotated[str, typer.Argument(help="qemu, kernel or fio.")]


class Backend(StrEnum):
    QEMU = "qemu"


class GuestCommand(TyperCommand):
    """A usage error is 2, which here would pass for the guest's own status."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        try:
            return super().parse_args(ctx, args)
        except Exception as error:
            if getattr(error, "exit_code", 0):
                error.exit_code = OWN_FAILURE  # type: ignore[attr-defined]
            raise


@contextmanager
def reporting(status: int | None = None) -> Iterator[None]:
    """Turn a failure into its message and an exit status, `status` if one is given."""
    try:
        yield
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise typer.Exit(128 + signal.SIGPIPE) from None
    except (NqlabError, OSError) as error:
        say(f"nqlab: {error}")
        own = error.status if isinstance(error, NqlabError) else NqlabError.status
        raise typer.Exit(status or own) from None


@app.command()
def run(
    scenario: Annotated[str, typer.Argument(help=SCENARIO_HELP)],
    settings: Settings = None,
    out: Annotated[Path | None, typer.Option(help="By default, results/SCENARIO-STACK.")] = None,
    backend: Backend = Backend.QEMU,
) -> None:
    """Run a scenario's tenants and write result.json."""
    with reporting():
        loaded = load_scenario(scenario, settings or ())
        out = out or Path("results", f"{Path(scenario).stem}-{loaded.stack}")
        tables.show_results({loaded.stack: run_scenario(loaded, out)})
        say(f"Wrote {out / RESULT_FILE}")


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


@app.command()
def compare(folders: Annotated[list[Path], typer.Argument(metavar="RESULT_DIR...")]) -> None:
    """Show results side by side."""
    with reporting():
        tables.show_results({str(folder): load_result(folder) for folder in folders})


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
) -> None:
    """Run a datasheet's workloads, and print published beside modelled."""
    with reporting():
        out = out or Path("results", f"calibrate-{Path(profile).stem}")
        show_calibration(run_calibration(profile, out, settings or ()))


@app.command()
def bench(rounds: Annotated[int, typer.Option(min=1)] = 3) -> None:
    """Measure the host's CPU time per guest I/O, against stock QEMU."""
    with reporting():
        run_bench(rounds)


@app.command()
def build(
    components: Annotated[list[str] | None, typer.Argument(help=", ".join(FOLDERS))] = None,
    variant: str = "lab",
) -> None:
    """Build what has changed, and print where each build is."""
    with reporting():
        for name in components or FOLDERS:
            print(ensure(name, variant).folder)


@patches.command("open")
def open_patches(component: Component) -> None:
    """Make .edit/COMPONENT: upstream's source, with a commit for each patch."""
    with reporting():
        tree = PROJECT / ".edit" / component
        series.open_series(load_recipe(component), tree)
        say(f"Edit and commit in {tree}, then run: nqlab patches save {component}")


@patches.command("save")
def save_patches(component: Component) -> None:
    """Write the commits in .edit/COMPONENT back as patches."""
    with reporting():
        for patch in series.save_series(load_recipe(component), PROJECT / ".edit" / component):
            print(patch)


def main() -> None:
    # Unwind, so that the VM is stopped and its files are removed.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    app()
