# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading of a user's text files."""

from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.units import MIB, SIZE

MAX_FILE_SIZE = MIB


def read_text(file: Path, limit: int = MAX_FILE_SIZE, *, subject: str | None = None) -> str:
    """Read a UTF-8 file of at most `limit` characters, or raise InputError.

    A byte order mark and CRLF line endings are accepted. A message has `subject`, if there is one,
    in place of the file's name.
    """
    name = subject or file
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(limit + 1)
    except UnicodeDecodeError:
        raise InputError(f"{name}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    if len(text) > limit:
        raise InputError(f"{name}: larger than the limit of {SIZE.format(limit)}")
    return text
