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
from typer.core import TyperGroup

from nqlab import __version__

# The modules whose `app` has commands, in the order of --help.
MODULES = "guests", "vm", "results", "sweep", "studies", "policy", "lab", "build"

# Allocations between two collections. At Python's 700, they take a tenth of the imports' time.
GC_THRESHOLD = 100_000


def _new_app(**options: Any) -> typer.Typer:
    return typer.Typer(
        add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None, **options
    )


class _LazyGroup(TyperGroup):
    """Imports MODULES only as far as the one that has the command."""

    def _load(self, wanted: str | None = None) -> None:
        for module in MODULES:
            if wanted in self.commands:
                return
            holder = _new_app()
            holder.add_typer(importlib.import_module(f"{__name__}.{module}").app)
            group = typer.main.get_command(holder)
            assert isinstance(group, TyperGroup)
            self.commands.update(group.commands)

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        self._load(cmd_name)
        return super().get_command(ctx, cmd_name)

    def list_commands(self, ctx: Any) -> list[str]:
        self._load()
        return super().list_commands(ctx)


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
    atexit.register(gc.freeze)  # nor need the last collection visit all that was imported
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")  # the locale may have no µ
    # Unwind, so that the VM is stopped and its files are removed.
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGTERM:
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda received, _: sys.exit(128 + received))
    app()
