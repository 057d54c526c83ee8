# SPDX-License-Identifier: GPL-2.0-or-later
"""The trials of lab 8's Count command: what a guest sends, and what has to come back.

count.c.j2 in configs/labs/ specifies the command, and count.sh.j2 has the shell functions.
"""

import hashlib
import operator
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from nqlab.base.units import MIB
from nqlab.course.handout import Values
from nqlab.course.student import draw

# As in count.toml.j2: each namespace's bytes, and its block size by its id.
SIZE = MIB
BLOCK_SIZES = {1: 4096, 2: 512}

# What a student's command may count: in words, in C and in Python.
RELATIONS = (
    ("equal to", "==", operator.eq),
    ("below", "<", operator.lt),
    ("above", ">", operator.gt),
    ("other than", "!=", operator.ne),
)

# Any admin command is in the drive for this long. nvme-cli's latency has the host's part too.
ADMIN_US, MOST_HOST_US = 10, 10

INVALID_FIELD, INVALID_NSID, LBA_RANGE = 0x2, 0xB, 0x80
STATUS_MASK = 0x7FF
ERRORS = {
    INVALID_FIELD: ("Invalid Field", "EINVAL", "Invalid argument"),
    INVALID_NSID: ("Invalid Namespace", "EIO", "Input/output error"),
    LBA_RANGE: ("LBA Out of Range", "ERANGE", "Numerical result out of range"),
}

Count = tuple[int, int, int, int]
"""A command's NSID, first block, number of blocks and value."""


@dataclass(frozen=True)
class Trial:
    """One line of the guest's script."""

    point: str
    """The mark that it counts towards."""
    command: str
    expected: str
    """For the student: what should come back."""
    accepts: Callable[[str], bool]
    """Whether the line's output is right."""


def command_us(values: Values, blocks: float) -> float:
    """Return the time for which Count is in the drive."""
    return ADMIN_US + values["setup_us"] + blocks * values["block_ns"] / 1000


def contents(seed: int) -> dict[int, bytes]:
    """Return the data of each namespace, by its id."""
    return {nsid: hashlib.shake_128(f"{seed} {nsid}".encode()).digest(SIZE) for nsid in BLOCK_SIZES}


def _number(pattern: str, output: str) -> int | None:
    return int(found[1], 0) if (found := re.search(pattern, output)) else None


def _words(count: Count) -> str:
    return " ".join(map(str, count))


def _valid(values: Values, seed: int) -> dict[Count, int]:
    """Return commands that succeed, each with its result."""
    most, data, is_counted = values["most_blocks"], contents(seed), RELATIONS[values["relation"]][2]

    def result(nsid: int, first: int, blocks: int, value: int) -> int:
        size = BLOCK_SIZES[nsid]
        return sum(is_counted(byte, value) for byte in data[nsid][first * size :][: blocks * size])

    low, high = draw(seed, "low", range(1, 128)), draw(seed, "high", range(128, 255))
    last = SIZE // BLOCK_SIZES[1] - 1
    counts = (1, 0, 1, 0), (1, 5, 9, low), (1, last + 1 - most, most, high), (2, 2041, 7, 255)
    return {count: result(*count) for count in (*counts, (2, 300, 30, low))}


def _invalid(values: Values) -> dict[Count, int]:
    """Return commands that fail, each with its status. Those that may crash QEMU are last."""
    end = SIZE // BLOCK_SIZES[1]
    return {
        (1, 0, 0, 7): INVALID_FIELD,
        (1, 0, values["most_blocks"] + 1, 7): INVALID_FIELD,
        (1, 0, 1, 256): INVALID_FIELD,
        (1, end - 1, 2, 7): LBA_RANGE,
        (1, 2**32 - 1, 2, 7): LBA_RANGE,
        (1, 0, 2**32 - 1, 7): INVALID_FIELD,
        (3, 0, 1, 7): INVALID_NSID,
    }


def _result(count: Count, result: int) -> Trial:
    def accepts(output: str) -> bool:
        return _number(r"result: (0x[0-9a-f]+)", output) == result

    return Trial("result", f"direct {_words(count)}", f"the result {result:#x}", accepts)


def _time(count: Count, least: float) -> Trial:
    def accepts(output: str) -> bool:
        return least <= (_number(r"latency: (\d+) us", output) or 0) <= least + MOST_HOST_US

    expected = f"a latency of {least:.0f} to {least + MOST_HOST_US:.0f} us"
    return Trial("time", f"direct {_words(count)}", expected, accepts)


def _refusal(count: Count, status: int) -> Trial:
    def accepts(output: str) -> bool:
        found = _number(r"NVMe status: .*\((0x[0-9a-f]+)\)", output) or 0
        return found & STATUS_MASK == status

    return Trial("refusals", f"direct {_words(count)}", ERRORS[status][0], accepts)


def _prints(point: str, command: str, expected: str) -> Trial:
    return Trial(point, command, expected, lambda output: output.split() == expected.split())


def _error(count: Count, status: int) -> Trial:
    _, name, text = ERRORS[status]
    return Trial("errors", f"driver {_words(count)}", name, lambda output: text in output)


def device_trials(values: Values, seed: int) -> Iterator[Trial]:
    """Yield the trials that need no driver. The log's has counted all those before it."""
    valid, timed = _valid(values, seed), [(1, 0, 2, 7), (1, 0, values["most_blocks"] // 2, 7)]
    first_refusal, *refusals = (_refusal(*each) for each in _invalid(values).items())
    yield from (_result(*each) for each in valid.items())
    yield from (_time(count, command_us(values, count[2])) for count in timed)
    yield first_refusal
    sent = [*valid, *timed]
    yield _prints("log", "totals", f"{len(sent)} {sum(count[2] for count in sent)}")
    yield from refusals


def driver_trials(values: Values, seed: int) -> Iterator[Trial]:
    for count, result in _valid(values, seed).items():
        yield _prints("driver", f"driver {_words(count)}", str(result))
    yield from (_error(*each) for each in _invalid(values).items())
