# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab lab: the commands that hand out the course's labs and mark them."""

import json
import re
import sys
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Annotated

import typer

from nqlab.analysis.verdict import MISSED
from nqlab.base.copies import Copy
from nqlab.base.errors import InputError
from nqlab.base.text import printable
from nqlab.cli.common import OWN_FAILURE, GuestCommand, reporting
from nqlab.course import LABS, find_lab
from nqlab.course.folder import TEXT_FILE, default_folder, hand_out, identify, read_record
from nqlab.course.handout import require_files
from nqlab.course.lab8_command import AddCommand, launch_for
from nqlab.course.marking import mark_folder
from nqlab.course.secret import OPTION, VARIABLE, using_secret
from nqlab.course.student import seed_of, student_name
from nqlab.report import tables
from nqlab.run.execute import execute
from nqlab.scenario import load_scenario

app = typer.Typer()
labs = typer.Typer(help="Hand out the course's labs, and mark them.", no_args_is_help=True)
app.add_typer(labs, name="lab")

Number = Annotated[int, typer.Argument(metavar="N", help="The lab's number.")]
Student = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The student's name. By default, your login name."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
SecretFile = Annotated[
    Path | None,
    typer.Option(
        OPTION, metavar="FILE", envvar=VARIABLE, help="For instructors: the course's secret."
    ),
]


@labs.command("list")
def list_labs() -> None:
    """Show the labs."""
    with reporting():
        print("\n".join(f"{lab.number}  {lab.title}" for lab in LABS))


@labs.command()
def start(
    number: Number,
    folder: Annotated[Path | None, typer.Argument(help="By default, labN.")] = None,
    student: Student = None,
    secret_file: SecretFile = None,
) -> None:
    """Write a lab's handout and files to a directory, keeping any existing files."""
    with reporting(), using_secret(secret_file) as secret:
        lab, name = find_lab(number), student_name(student)
        folder = folder or default_folder(number)
        if secret_file and secret_file.resolve().is_relative_to(folder.resolve()):
            raise InputError(f"the secret's file is in {folder}, which the student will get")
        written = hand_out(lab, name, folder, secret)
        tables.show(
            f"Lab {number} for {name}: {lab.title}",
            f"Wrote {', '.join(written)} to {folder}" if written else f"{folder} has every file",
            f"Begin with {folder / TEXT_FILE}",
        )


def _lab_and_folder(words: list[str]) -> tuple[int | None, Path]:
    """Parse the arguments [N] [FOLDER] into a lab number, if given, and a directory.

    The directory defaults to labN if that exists, or else to the current directory.
    """
    number = int(words[0]) if words and re.fullmatch("[0-9]{1,2}", words[0]) else None
    folders = words if number is None else words[1:]
    if len(folders) > 1:
        raise InputError(f"give a lab number, a directory, or both in that order; got {words}")
    if folders:
        return number, Path(folders[0])
    return number, default_folder(number) if number and default_folder(number).is_dir() else Path()


@labs.command()
def check(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[N] [FOLDER]", help="By default, labN or the current directory."),
    ] = None,
    student: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Mark for this student, not the one recorded at start."),
    ] = None,
    as_json: Json = False,
    secret_file: SecretFile = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, help="VMs at once. By default, one a core.")
    ] = None,
) -> None:
    """Run and mark the work in a directory. Exits 1 unless it earns full marks."""
    with reporting(), using_secret(secret_file) as secret:
        number, folder = _lab_and_folder(words or [])
        target, record = identify(folder, number, student)
        lab = find_lab(target.lab)
        marks = mark_folder(lab, folder, record, student and target.student, secret, jobs)
        points = sum(mark.right for mark in marks)
        if as_json:
            summary: dict[str, object] = {"lab": target.lab, "student": target.student}
            summary["started_for"] = record and record.student
            if secret or (record and record.secret_id):
                summary["with_secret"] = bool(secret)
            summary |= {"points": points, "out_of": len(marks), "marks": list(map(asdict, marks))}
            print(json.dumps(summary))
        else:
            table = tables.new_table(["mark", "for", "remark"], [])
            for mark in marks:
                verdict = "right" if mark.right else "WRONG" if mark.attempted else "to do"
                table.add_row(verdict, mark.name, printable(mark.feedback))
            tables.show(table, "", f"Lab {lab.number}, {target.student}: {points} of {len(marks)}")
    raise typer.Exit(0 if points == len(marks) else MISSED)


@labs.command("exec", cls=GuestCommand, context_settings={"allow_interspersed_args": False})
def exec_(command: Annotated[list[str], typer.Argument(metavar="-- COMMAND [ARG]...")]) -> None:
    """In lab 8's directory: run a command in a guest with your device, driver and scripts."""
    with reporting(OWN_FAILURE):
        here = Path()
        if not (record := read_record(here)) or record.lab != AddCommand.number:
            raise InputError(f"run this in the directory of lab {AddCommand.number}")
        require_files(here, [AddCommand.scenario])
        scenario = load_scenario(AddCommand.scenario)
        scripts = [Copy(file, PurePosixPath("/root", file)) for file in sorted(here.glob("*.sh"))]
        streams = sys.stdout.buffer, sys.stderr.buffer
        raise typer.Exit(execute(scenario, command, *streams, scripts, launch=launch_for(here)))


def _refuse_beside_a_secret(number: int) -> None:
    """Raise InputError if the lab's directory is at hand, and was handed out with a secret."""
    for folder in Path(), default_folder(number):
        try:
            record = read_record(folder)
        except InputError:
            continue  # some other lab.toml
        if record and record.lab == number and record.secret_id:
            raise InputError(f"{folder.resolve()} was handed out with a secret; give {OPTION}")


@labs.command()
def key(
    number: Number, student: Student = None, as_json: Json = False, secret_file: SecretFile = None
) -> None:
    """For instructors: print the solution files for one student."""
    with reporting(), using_secret(secret_file) as secret:
        lab, name = find_lab(number), student_name(student)
        if not secret:
            _refuse_beside_a_secret(number)
        files = lab.key(secret.seed_of(name) if secret else seed_of(name))
        texts = [f"# ==> {name} <==\n{text}" for name, text in files.items()]
        print(json.dumps(files) if as_json else "\n".join(texts).rstrip())
