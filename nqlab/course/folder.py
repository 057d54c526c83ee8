# SPDX-License-Identifier: GPL-2.0-or-later
"""A student's lab directory: writing its files, and identifying its lab and student."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.publish import publish
from nqlab.course.lab import ANY_SEED, PAGES, Lab
from nqlab.course.secret import OPTION, Secret
from nqlab.course.student import seed_of, student_name
from nqlab.scenario.load import read_toml

RECORD_FILE, TEXT_FILE = "lab.toml", "README.md"


@dataclass(frozen=True)
class Record:
    """The contents of lab.toml: which lab a directory holds, and for which student."""

    lab: int
    student: str
    secret_id: str = ""
    """The id of the secret that the directory was handed out with, if any."""
    values: Mapping[str, int] = field(default_factory=dict, hash=False)
    """With a secret, the parameters, which the student cannot derive from the name."""

    def __str__(self) -> str:
        whose = f"lab = {self.lab}\nstudent = {json.dumps(self.student, ensure_ascii=False)}\n"
        if not self.secret_id:
            return (
                "# Whose folder this is. 'nqlab lab check' derives the parameters from the name.\n"
                + whose
            )
        values = "".join(f"{name} = {value}\n" for name, value in self.values.items())
        return (
            "# Whose folder this is. Your own 'nqlab lab check' takes the parameters from here.\n"
            "# Your instructor's does not, so editing them gains nothing.\n"
            f'{whose}secret_id = "{self.secret_id}"\n\n[parameters]\n{values}'
        )


def default_folder(number: int) -> Path:
    return Path(f"lab{number}")


def read_record(folder: Path) -> Record | None:
    if not (file := folder / RECORD_FILE).exists():
        return None
    keys = read_toml(file)
    lab, student = keys.get("lab"), keys.get("student")
    if type(lab) is not int or not isinstance(student, str):
        raise InputError(f'{file}: must have two lines, such as lab = 1 and student = "NAME"')
    secret_id, values = keys.get("secret_id", ""), keys.get("parameters", {})
    are_numbers = isinstance(values, dict) and all(type(value) is int for value in values.values())
    if not isinstance(secret_id, str) or not are_numbers:
        raise InputError(f"{file}: secret_id must be a string, and [parameters] whole numbers")
    return Record(lab, student_name(student), secret_id, values)


def require_same_secret(record: Record, secret: Secret, folder: Path) -> None:
    if record.secret_id != secret.id:
        how = "with another secret" if record.secret_id else "without a secret"
        raise InputError(f"{folder} was handed out {how}; check {OPTION}")


def hand_out(lab: Lab, student: str, folder: Path, secret: Secret | None = None) -> list[str]:
    """Write the lab's files that `folder` lacks, and return their names. Never overwrite one.

    A directory that was handed out with a secret keeps its parameters if `secret` is not given.
    """
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; name a folder")
    record = read_record(folder)
    if record and (record.lab, seed_of(record.student)) != (lab.number, seed_of(student)):
        raise InputError(f"{folder} holds lab {record.lab} of {record.student}; name a new folder")
    seed, new = seed_of(student), Record(lab.number, student)
    if secret:
        if record:
            require_same_secret(record, secret, folder)
        seed = secret.seed_of(student)
        new = Record(lab.number, student, secret.id, lab.shown_values(seed))
    elif record and record.secret_id:
        lab, seed = lab.as_handed_out(record.values, folder), ANY_SEED
    files = {
        RECORD_FILE: str(new),
        TEXT_FILE: (PAGES / lab.page).read_text(encoding="utf-8"),
        **lab.files(seed),
    }
    present = [name for name in files if os.path.lexists(folder / name)]
    if present and not record:
        raise InputError(f"{folder / present[0]} already exists; name a new folder")
    missing = [name for name in files if name not in present]
    try:
        publish({folder / name: files[name] for name in missing})
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    return missing


def identify(folder: Path, number: int | None, student: str | None) -> tuple[Record, Record | None]:
    """Return the lab and student to mark `folder` as, and its own lab.toml record, if any.

    `student` overrides the recorded name. `number` must match the recorded lab.
    """
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder; 'nqlab lab start' makes one")
    if record := read_record(folder):
        if number not in (None, record.lab):
            raise InputError(f"{folder} holds lab {record.lab}, not lab {number}")
        name = record.student if student is None else student_name(student)
        return Record(record.lab, name), record
    if number is None or student is None:
        raise InputError(
            f"{folder.resolve()} has no {RECORD_FILE}. Name the folder that 'nqlab lab start' "
            "made, or give both the lab's number and --student NAME"
        )
    return Record(number, student_name(student)), None
