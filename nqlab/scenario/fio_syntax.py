# SPDX-License-Identifier: GPL-2.0-or-later
"""fio's notation for the few kinds of value that nqlab has to understand itself."""

import re
from collections.abc import Iterable

from nqlab.base.units import HOUR, MS, SECOND, US

# A job's files have these names unless it sets filename or filename_format.
DEFAULT_FILENAME_FORMAT = "$jobname.$jobnum.$filenum"
FILENAME_KEYWORD = re.compile(r"\$(jobname|jobnum|filenum|clientuid)", re.IGNORECASE)

SIZE_WITH_UNIT = re.compile(r"(\d+)([kmgtp])(ib|i|b)?", re.IGNORECASE)

_TIME_UNITS = {"us": US, "ms": MS, "": SECOND, "s": SECOND, "m": 60 * SECOND, "h": HOUR}


def parse_number(value: object, kb_base: object = 1024) -> int:
    """Parse one size or count. Raise ValueError for anything else, such as a percentage.

    With fio's default kb_base of 1024, 4k is 4096 and 4KiB is 4000. With 1000 they swap.
    """
    text = str(value).lower()
    if not (size := SIZE_WITH_UNIT.fullmatch(text)):
        return int(text, 16) if text.startswith("0x") else int(text.removesuffix("b"))
    base = 1024 if (str(kb_base) == "1000") == (size[3] == "ib") else 1000
    return int(int(size[1]) * base ** ("kmgtp".index(size[2]) + 1))


def parse_time(value: object) -> int:
    """Parse one time whose default unit is the second, and return it in nanoseconds."""
    if not (time := re.fullmatch(r"(\d+)(?:([um]s)(?:ec)?|([smh]?))", str(value).lower())):
        raise ValueError(f"must be one whole number and its unit; got {value!r}")
    return int(time[1]) * _TIME_UNITS[time[2] or time[3]]


def parse_cpus(value: object) -> list[int]:
    """Expand a CPU list such as "0-2,5"."""
    spans = re.findall(r"(\d{1,4})(?:-(\d{1,4}))?", str(value))
    return [cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1)]


def split_names(value: object) -> list[str]:
    """Split a list of files or directories at its unescaped colons."""
    return [name.replace("\\:", ":") for name in re.split(r"(?<!\\):", str(value)) if name]


def join_names(names: Iterable[object]) -> str:
    return ":".join(str(name).replace(":", "\\:") for name in names)


def fill_format(filename_format: object, **values: object) -> str:
    """Replace those keywords of a filename_format that `values` has, such as `jobnum`."""
    return FILENAME_KEYWORD.sub(
        lambda keyword: str(values.get(keyword[1].lower(), keyword[0])), str(filename_format)
    )
