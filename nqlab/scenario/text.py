# SPDX-License-Identifier: GPL-2.0-or-later
"""Reading of a user's text files."""

from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.units import MIB, SIZE

MAX_FILE_SIZE = MIB


def read_text(file: Path, limit: int = MAX_FILE_SIZE) -> str:
    """Read a UTF-8 file of at most `limit` characters, or raise InputError.

    A byte order mark and CRLF line endings are accepted.
    """
    try:
        with file.open(encoding="utf-8-sig") as stream:
            text = stream.read(limit + 1)
    except UnicodeDecodeError:
        raise InputError(f"{file}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    if len(text) > limit:
        raise InputError(f"{file}: larger than the limit of {SIZE.format(limit)}")
    return text
