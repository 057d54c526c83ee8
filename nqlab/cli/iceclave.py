# SPDX-License-Identifier: GPL-2.0-or-later
"""The commands for writing a program that runs in the drive."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from nqlab.cli.common import reporting
from nqlab.iceclave.files import write_compiled, write_skeleton

app = typer.Typer(
    name="iceclave", help="Write a program that runs in the drive.", no_args_is_help=True
)

File = Annotated[Path, typer.Argument(help="The program's C file.")]
DEFAULT_FILE = Path("program.c")


def _trial(program: Path) -> str:
    """Return a command that runs `program` in the drive and on the guest's CPU."""
    setting = f"guest.iceclave_programs={json.dumps([str(program)], ensure_ascii=False)}"
    name = ["--", program.stem] if program.stem.startswith("-") else [program.stem]
    check = shlex.join(["iceclave", "check", "--size", "1M", *name, "/dev/nvme0n1"])
    script = f"iceclave generate text /dev/nvme0n1 1M && {check}"
    return shlex.join(["nqlab", "exec", "--set", setting, "--", "sh", "-c", script])


@app.command()
def new(file: File = DEFAULT_FILE) -> None:
    """Write a working program for you to edit."""
    with reporting():
        write_skeleton(file)
        print(f"Made {file}. Run it in the drive, and check its answer:\n  {_trial(file)}")


@app.command("compile")
def compile_(
    file: File = DEFAULT_FILE,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="By default, the directory of FILE.")
    ] = None,
) -> None:
    """Compile a program to NAME.wasm for the drive, and NAME.so for the guest's CPU."""
    with reporting():
        wasm, native = write_compiled(file, out or file.parent)
        print(f"Made {wasm} and {native}. Run them, and compare their answers:\n  {_trial(wasm)}")
