# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab lab: the commands that hand out the course's labs and mark them."""

import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from nqlab.analysis.verdict import MISSED
from nqlab.base.errors import InputError
from nqlab.base.progress import say
from nqlab.base.text import printable
from nqlab.cli.common import reporting
from nqlab.course import LABS, find_lab
from nqlab.course.folder import TEXT_FILE, default_folder, hand_out, identify
from nqlab.course.student import seed_of, student_name
from nqlab.report import tables

app = typer.Typer()
labs = typer.Typer(help="Hand out the course's labs, and mark them.", no_args_is_help=True)
app.add_typer(labs, name="lab")

Number = Annotated[int, typer.Argument(metavar="N", help="The lab's number.")]
Student = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The student's name. By default, your login name."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]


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
) -> None:
    """Write a lab's handout and files to a directory, keeping any existing files."""
    with reporting():
        lab, name = find_lab(number), student_name(student)
        folder = folder or default_folder(number)
        written = hand_out(lab, name, folder)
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
) -> None:
    """Run and mark the work in a directory. Exits 1 unless it earns full marks."""
    with reporting():
        number, folder = _lab_and_folder(words or [])
        target, record = identify(folder, number, student)
        lab, seed = find_lab(target.lab), seed_of(target.student)
        if record and seed_of(record.student) != seed:
            say(printable(f"{folder} was started for {record.student}, with other parameters"))
        marks = lab.check(seed, folder)
        points = sum(mark.right for mark in marks)
        if as_json:
            summary = asdict(target) | {"started_for": record and record.student}
            summary |= {"points": points, "out_of": len(marks), "marks": list(map(asdict, marks))}
            print(json.dumps(summary))
        else:
            table = tables.new_table(["mark", "for", "remark"], [])
            for mark in marks:
                verdict = "right" if mark.right else "WRONG" if mark.attempted else "to do"
                table.add_row(verdict, mark.name, printable(mark.feedback))
            tables.show(table, "", f"Lab {lab.number}, {target.student}: {points} of {len(marks)}")
    raise typer.Exit(0 if points == len(marks) else MISSED)


@labs.command()
def key(number: Number, student: Student = None, as_json: Json = False) -> None:
    """For instructors: print the solution files for one student."""
    with reporting():
        files = find_lab(number).key(seed_of(student_name(student)))
        texts = [f"# ==> {name} <==\n{text}" for name, text in files.items()]
        print(json.dumps(files) if as_json else "\n".join(texts).rstrip())
