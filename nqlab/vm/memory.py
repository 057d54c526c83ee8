# SPDX-License-Identifier: GPL-2.0-or-later
"""Recognise a guest that has run out of memory, from its console and its programs' output."""

import re

from nqlab.base.errors import GuestError
from nqlab.base.units import SIZE

# After any of these the guest may carry on, but not as the scenario says: a process or a drive is
# missing, or queues are shallower.
_FATAL = re.compile(
    r"\[[ \d.]+\] (Out of memory.*?(?=, UID| total-vm|$)|blk-mq: reduced tag depth.*"
    r"|blk-mq: failed to allocate.*|nvme .*: probe .* failed with error -12)",
    re.MULTILINE,
)

# fio drops the job, and still exits with status 0.
_NO_RANDOM_MAP = "fio: failed allocating random map"

# A program may survive these, so they only explain a failure.
_REFUSED = re.compile(
    r"__vm_enough_memory|page allocation failure|Cannot allocate memory|memory exhausted"
    r"|(?<!cgroup )[Oo]ut of memory|std::bad_alloc|MemoryError|[Ff]ailed to allocate"
)
_NO_SPACE = re.compile(r"^(?!.*(/dev/nvme|/mnt/)).*No space left on device", re.MULTILINE)


def _advice(memory: int) -> str:
    return "raise machine.memory" + (f", which is {SIZE.format(memory)}" if memory else "")


def _error(memory: int, evidence: str) -> GuestError:
    return GuestError(f"the guest ran out of memory; {_advice(memory)}\n{evidence}")


def check_kernel(console: str, memory: int = 0) -> None:
    """Raise GuestError if the guest's kernel ran out of memory. `memory` is its size, if known."""
    if found := _FATAL.search(console):
        raise _error(memory, f"Its kernel said: {found[1].strip()}")


def check_fio(errors: str, memory: int) -> None:
    """Raise GuestError if fio's standard error says that it left a job out for lack of memory."""
    if _NO_RANDOM_MAP in errors:
        raise _error(memory, f"{_NO_RANDOM_MAP}; with fio's norandommap = 1 it needs none")


def explain(output: str, memory: int = 0) -> str:
    """Return a line for a failure's message if `output` shows a lack of memory, or else ""."""
    if _REFUSED.search(output):
        return f"\nThe guest ran out of memory; {_advice(memory)}"
    if _NO_SPACE.search(output):
        return f"\nFiles that are not on a namespace are in memory. For those, {_advice(memory)}"
    return ""
