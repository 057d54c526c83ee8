# SPDX-License-Identifier: GPL-2.0-or-later
"""The nqlab command."""

import atexit
import gc
import importlib
import io
import signal
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from nqlab import __version__

# Each module's commands, with their line in --help. Start-up would be slow if the modules were
# all imported, so only the one whose command is run gets imported.
MODULES = {
    "scenarios": {
        "run": "Run a scenario's tenants and write result.json.",
        "simulate": "Run a scenario's tenants on the drive alone, with no guest.",
        "schema": "Print the JSON Schema of a scenario file.",
    },
    "guests": {
        "exec": "Run a command in a new guest, and exit with its status.",
        "shell": "Open a shell in a new guest.",
    },
    "blktests": {"blktests": "Run your checkout of blktests, and write junit.xml."},
    "vm": {"vm": "Run a long-lived guest under libvirt."},
    "results": {
        "report": "Regenerate report.html, the CSV files and junit.xml from a stored result.",
        "compare": "Show results side by side.",
    },
    "sweep": {
        "sweep": "Run an experiment's matrix of scenarios, draw its figures and judge its claims.",
        "scoreboard": "Gather the claims of finished sweeps into one page of Markdown.",
    },
    "studies": {
        "demo": "Run the scenario hol on each stack.",
        "calibrate": "Run a datasheet's workloads, and compare published and modelled figures.",
        "bench": "Measure the host's CPU time per guest I/O, against upstream's QEMU.",
    },
    "fit": {"fit": "Fit a profile to fio's measurements of a real drive or host."},
    "validate": {
        "measure": "Print the fio commands that measure your own drive, and run none.",
        "validate": "Replay measurements of a real drive or host, and show real beside modelled.",
    },
    "policy": {"policy": "Write a routing policy of your own."},
    "module": {"module": "Write a kernel module, or change a copy of the NVMe driver."},
    "iceclave": {"iceclave": "Write a program that runs in the drive."},
    "lab": {"lab": "Hand out the course's labs, and mark them."},
    "build": {
        "build": "Build what has changed, and print where each build is.",
        "lock": "Lock the guest's Debian packages and the firmware at their current versions.",
        "doctor": "Show missing dependencies, and which components are built.",
        "patches": "Edit a component's patch series with git.",
        "bundle": "Move a finished build to another machine.",
    },
}

# Allocations between two runs of Python's garbage collector. At the default of 700, garbage
# collection takes a tenth of the import time.
GC_THRESHOLD = 100_000


def _new_app(**options: Any) -> typer.Typer:
    return typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, **options
    )


class _LazyGroup(TyperGroup):
    """A group that lists commands from MODULES, and imports a module only to use its command."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for summaries in MODULES.values():
            for name, summary in summaries.items():
                self.commands[name] = TyperCommand(name, help=summary)

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        TyperGroup(commands=dict(self.commands)).format_commands(ctx, formatter)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        for module, summaries in MODULES.items():
            if cmd_name in summaries:
                holder = _new_app()
                holder.add_typer(importlib.import_module(f"{__name__}.{module}").app)
                return typer.main.get_group(holder).commands[cmd_name]
        return None


app = _new_app(cls=_LazyGroup, no_args_is_help=True)


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"nqlab {__version__}")
        raise typer.Exit


@app.callback()
def _nqlab(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version and exit.")
    ] = False,
) -> None:
    """A reproducible NVMe multi-tenancy lab: QEMU, Linux and fio in virtual time."""


def main() -> None:
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # the collection at exit then skips all existing objects
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may have no µ
    # Turn these signals into SystemExit, so that the VM is stopped and its files are removed.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    app()
