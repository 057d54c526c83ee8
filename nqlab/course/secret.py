# SPDX-License-Identifier: GPL-2.0-or-later
"""An instructor's secret, without which a student's seed does not follow from their name.

The secret is read from a file, so it is in no command line or environment. Neither it nor a seed
that comes from it is ever written or shown.
"""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from nqlab.base.errors import InputError, NqlabError
from nqlab.course.student import seed_of
from nqlab.scenario.text import read_text

OPTION, VARIABLE = "--secret-file", "NQLAB_SECRET_FILE"

# A handout lets a student test guesses, so a secret has to be long.
SHORTEST, LONGEST = 16, 4096

# A line of a message that has this many of the secret's characters in a row is not shown.
TELLING = 12


def _plain(text: str) -> str:
    """Return `text` without the differences that reading an answer sheet removes."""
    return re.sub("[ -]", "_", text.lower())


@dataclass(frozen=True)
class Secret:
    text: str = field(repr=False)

    @classmethod
    def read(cls, file: Path) -> "Secret":
        """Read the secret, without the space around it.

        No error names `file`, because a user may have given the secret itself in its place.
        """
        subject = f"the file that {OPTION} or {VARIABLE} names"
        text = read_text(file, LONGEST, subject=subject).strip()
        if len(text) < SHORTEST:
            raise InputError(f"{subject} must hold a secret of {SHORTEST} to {LONGEST} characters")
        return cls(text)

    def _hash(self, subject: str) -> bytes:
        """Hash with scrypt, which makes each guess at the secret slow."""
        return hashlib.scrypt(self.text.encode(), salt=subject.encode(), n=2**14, r=8, p=1, dklen=8)

    @property
    def id(self) -> str:
        """A label by which a directory shows which secret it was handed out with."""
        return self._hash("id")[:4].hex()

    def seed_of(self, name: str) -> int:
        """Return a student's seed, which is below 2**63 like one from the name alone."""
        return int.from_bytes(self._hash(f"student {seed_of(name)}")) >> 1

    def hide(self, message: str) -> str:
        """Return `message` without the lines that quote a part of the secret."""
        text = _plain(self.text)
        parts = {text[start : start + TELLING] for start in range(len(text) - TELLING + 1)}
        return "\n".join(
            "(a line that quotes the secret)" if any(p in _plain(line) for p in parts) else line
            for line in message.split("\n")
        )


@contextmanager
def using_secret(file: Path | None) -> Iterator[Secret | None]:
    """Yield the secret in `file`, if any, and keep it out of the block's errors.

    An error may quote any file that a student's work names or links to.
    """
    secret = None if file is None else Secret.read(file)
    try:
        yield secret
    except NqlabError as error:
        if not secret or (message := secret.hide(str(error))) == str(error):
            raise
        raise (InputError if isinstance(error, InputError) else NqlabError)(message) from None
