# SPDX-License-Identifier: GPL-2.0-or-later
"""What the guest's console and the emulator's log say about how things went."""

import re
import signal

from nqlab.base.errors import HostError

EMULATOR_LOG = "qemu.log"
POWER_CUT = "nvme: power cut"
# QEMU says so, and exits with 0.
TERMINATED = "terminating on signal"

LINES_BEFORE, LINES_AFTER = 5, 45

_STAMP = r"^\[[ \d.]+\] "
_TROUBLE = re.compile(
    _STAMP + r"(-+\[ cut here|WARNING:|BUG:|Oops|Kernel panic|INFO: task|rcu: INFO|watchdog: BUG"
    r"|Out of memory|sysrq: Show Blocked)|^(init|tar): ",
    re.MULTILINE,
)
_NOTICE = re.compile(_STAMP + r"(.*blex: falling back.*)", re.MULTILINE)


def kernel_error(console: str) -> str | None:
    """The kernel's first complaint, with what is around it."""
    if found := _TROUBLE.search(console):
        before, after = console[: found.start()], console[found.start() :]
        return "\n".join([last_lines(before, LINES_BEFORE), *after.splitlines()[:LINES_AFTER]])
    return None


def last_lines(text: str, count: int = 15) -> str:
    return "\n".join(text.splitlines()[-count:])


def emulator_failure(code: int, log: str) -> HostError:
    how = f"was killed by {signal.Signals(-code).name}" if code < 0 else f"failed ({code})"
    return HostError(f"QEMU {how}\n{last_lines(log)}".rstrip())


def notices(console: str) -> list[str]:
    """What is no failure, but changes the meaning of a result."""
    return list(dict.fromkeys(_NOTICE.findall(console)))
