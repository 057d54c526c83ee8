# SPDX-License-Identifier: GPL-2.0-or-later
"""A student's parameters, derived from their name identically on every host and Python."""

import getpass
import hashlib
import unicodedata
from collections.abc import Sequence
from typing import TypeVar

from nqlab.base.errors import InputError

LONGEST_NAME = 200

Value = TypeVar("Value")


def student_name(given: str | None) -> str:
    """Return `given`, or else the login name, without invisible characters or extra spaces."""
    try:
        name = getpass.getuser() if given is None else given
    except (KeyError, OSError):
        raise InputError("you have no login name; give one with --student NAME") from None
    visible = "".join(c for c in name if unicodedata.category(c) != "Cf")
    name = " ".join(unicodedata.normalize("NFKC", visible).split())
    if not name or len(name) > LONGEST_NAME or not name.isprintable():
        raise InputError(
            f"a student's name is 1 to {LONGEST_NAME} printable characters of UTF-8; "
            f"got {name[:LONGEST_NAME]!r}"
        )
    return name


def _hash(text: str) -> int:
    return int.from_bytes(hashlib.sha256(text.encode()).digest()[:8]) >> 1


def seed_of(name: str) -> int:
    """Return the seed for a student's name, ignoring case and the kind of apostrophe.

    The seed is below 2**63, like a scenario's.
    """
    plain = student_name(name).replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    return _hash(unicodedata.normalize("NFKC", plain.casefold()))


def draw(seed: int, what: str, choices: Sequence[Value]) -> Value:
    """Pick the value of the parameter `what` from `choices`.

    Each parameter is hashed separately, so adding one does not change the others.
    """
    return choices[_hash(f"{seed} {what}") % len(choices)]
