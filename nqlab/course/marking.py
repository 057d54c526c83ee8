# SPDX-License-Identifier: GPL-2.0-or-later
"""Marking a directory: which parameters count, with and without the instructor's secret."""

from dataclasses import replace
from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.progress import say
from nqlab.base.text import printable
from nqlab.course.folder import Record, require_same_secret
from nqlab.course.lab import ANY_SEED, Lab, Mark
from nqlab.course.secret import OPTION, Secret
from nqlab.course.student import seed_of


def mark_folder(
    lab: Lab,
    folder: Path,
    record: Record | None,
    student: str | None,
    secret: Secret | None = None,
    jobs: int | None = None,
) -> list[Mark]:
    """Mark the work in `folder` as that of `student`, or else of the student in its `record`.

    The parameters in the record are believed only if there is neither a `student` nor a `secret`.
    """
    if record and record.secret_id and not secret:
        if student:
            raise InputError(
                f"{folder} was handed out with a secret. To grade it, give {OPTION}; "
                "to check your own work, leave out --student"
            )
        return lab.as_handed_out(record.values, folder).check(ANY_SEED, folder, jobs)

    name = student or (record.student if record else "")
    if record and secret and record.secret_id:
        require_same_secret(record, secret, folder)
    if record and seed_of(record.student) != seed_of(name):
        say(printable(f"{folder} was started for {record.student}, with other parameters"))
    elif record and secret and not record.secret_id:
        say(printable(f"{folder} was started without the secret, with other parameters"))
    if not secret:
        return lab.check(seed_of(name), folder, jobs)
    marks = lab.check(secret.seed_of(name), folder, jobs)
    return [replace(mark, feedback=secret.hide(mark.feedback)) for mark in marks]
