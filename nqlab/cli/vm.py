# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab vm: the commands for a long-lived guest."""

import json
import sys
from typing import Annotated

import typer

from nqlab import tables
from nqlab.cli.common import (
    OWN_FAILURE,
    SCENARIO_HELP,
    Connect,
    Copies,
    GuestCommand,
    Kernel,
    Settings,
    reporting,
)
from nqlab.live import terminal
from nqlab.live.start import start as start_vm
from nqlab.live.start import xml_of
from nqlab.live.vm import DEFAULT_NAME, DEFAULT_SCENARIO, Vm
from nqlab.progress import say
from nqlab.vm.job import Copy
from nqlab.vm.machine import CONSOLE

app = typer.Typer(
    name="vm", help="Keep a guest running under libvirt, and disturb it.", no_args_is_help=True
)

Name = Annotated[str, typer.Option("--name", "-n", help="The VM's name.")]
Json = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]


def _running(name: str) -> Vm:
    vm = Vm(name)
    vm.check_running()
    return vm


@app.command()
def start(
    scenario: Annotated[str, typer.Argument(help=SCENARIO_HELP)] = DEFAULT_SCENARIO,
    settings: Settings = None,
    name: Name = DEFAULT_NAME,
    copies: Copies = None,
    connect: Connect = None,
    kernel: Kernel = None,
) -> None:
    """Boot a scenario's machine, with no tenant running yet."""
    with reporting():
        vm, files = Vm(name), [Copy.parse(text) for text in copies or ()]
        loaded = start_vm(vm, scenario, settings or (), files, connect, kernel)
        tenants = [name for name, tenant in loaded.tenants.items() if tenant.count] or ["L", "T"]
        say(
            f"VM {name} is running {loaded.stack}, with no tenant yet.\n"
            "Idle time follows your clock here, so it is not reproducible. Next:\n"
            f"  nqlab vm inject{vm.option} {' '.join(tenants)}\n"
            f"  nqlab vm top{vm.option}\n"
            f"  nqlab vm stop{vm.option}"
        )


@app.command("list")
def list_(as_json: Json = False) -> None:
    """Show the VMs, and why any has ended."""
    with reporting():
        rows = [vm.summary() for vm in Vm.all()]
        if as_json:
            print(json.dumps(rows, indent=2))
        elif rows:
            table = tables.new_table(["name", "state", "scenario", "stack", "libvirt"], [])
            for row in rows:
                state = ": ".join(filter(None, [row["state"], row["cause"]])).partition("\n")[0]
                where = row["connect"] or "its own"
                table.add_row(row["name"], state.rstrip(":"), row["scenario"], row["stack"], where)
            tables.show(table)
        else:
            say("There is no VM; start one with: nqlab vm start")


@app.command("exec", cls=GuestCommand, context_settings={"allow_interspersed_args": False})
def exec_(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND [ARG]...")],
    name: Name = DEFAULT_NAME,
    stdin: Annotated[
        bool, typer.Option("--stdin", "-i", help="Pass standard input on to the command.")
    ] = False,
) -> None:
    """Run a command in the guest, and exit with its status."""
    with reporting(OWN_FAILURE):
        raise typer.Exit(terminal.run_command(_running(name), command, stdin))


@app.command(cls=GuestCommand)
def console(
    name: Name = DEFAULT_NAME,
    log: Annotated[
        bool, typer.Option("--log", help="Print the kernel's console, even of a VM that has ended.")
    ] = False,
) -> None:
    """Open a shell in the guest."""
    with reporting(OWN_FAILURE):
        if not log:
            raise typer.Exit(terminal.console(_running(name)))
        Vm(name).check_exists()
        sys.stdout.buffer.write((Vm(name).folder / CONSOLE).read_bytes())


@app.command()
def stop(
    names: Annotated[list[str] | None, typer.Argument(metavar="[NAME]...")] = None,
    name: Annotated[str | None, typer.Option("--name", "-n", help="The same as NAME.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Stop every VM.")] = False,
    force: Annotated[bool, typer.Option("--force", help="Do not sync your images.")] = False,
) -> None:
    """Switch a VM off, and remove its files."""
    with reporting():
        chosen = [*(names or ()), *[name] * (name is not None)] or [DEFAULT_NAME]
        for vm in Vm.all() if every else [Vm(str(name)) for name in chosen]:
            vm.stop(force)
            say(f"Stopped {vm.name}")


@app.command()
def xml(
    scenario: Annotated[str | None, typer.Argument(help=SCENARIO_HELP)] = None,
    settings: Settings = None,
    name: Name = DEFAULT_NAME,
    connect: Connect = None,
) -> None:
    """Print the domain of the running VM, or else the one that start would make."""
    with reporting():
        sys.stdout.buffer.write(xml_of(Vm(name), scenario, settings or (), connect).encode())
