# SPDX-License-Identifier: GPL-2.0-or-later
"""Sanitising of untrusted strings, such as those from a stored result or a directory name."""

import re

# Control characters, which XML forbids and terminals obey, and bytes that are not UTF-8.
_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


def printable(text: str) -> str:
    """Replace control characters, except tab and newline, and invalid Unicode with U+FFFD."""
    return _UNPRINTABLE.sub("\N{REPLACEMENT CHARACTER}", text)
