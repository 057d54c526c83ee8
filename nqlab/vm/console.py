# SPDX-License-Identifier: GPL-2.0-or-later
"""Find errors and notices in the guest's console output and in QEMU's log."""

import re
import signal

from nqlab.base.errors import GuestError, HostError
from nqlab.guest.setup import FALLBACK

EMULATOR_LOG = "qemu.log"
POWER_CUT = "nvme: power cut"
# QEMU logs this when a signal terminates it, and then exits with status 0.
TERMINATED = "terminating on signal"

LINES_BEFORE, LINES_AFTER = 5, 45

# Not always at the start of a line: a message may follow unfinished output.
_STAMP = r"\[[ \d.]+\] "
_ERROR = re.compile(
    _STAMP + r"(-+\[ cut here|WARNING:|BUG:|Oops|Kernel panic|INFO: task|rcu: INFO|watchdog: BUG"
    r"|Out of memory|sysrq: Show Blocked)|^(init|tar): ",
    re.MULTILINE,
)
_NOTICE = re.compile(_STAMP + f"(.*{FALLBACK}.*)", re.MULTILINE)


def kernel_error(console: str) -> str | None:
    """Return the first error or warning on the console, with the lines around it, or None."""
    if found := _ERROR.search(console):
        before, after = console[: found.start()], console[found.start() :]
        return "\n".join([last_lines(before, LINES_BEFORE), *after.splitlines()[:LINES_AFTER]])
    return None


def last_lines(text: str, count: int = 15) -> str:
    return "\n".join(text.splitlines()[-count:])


def _signal_name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:  # most real-time signals have no name
        return f"signal {number}"


def emulator_failure(code: int, log: str) -> HostError:
    """Return the error for a QEMU that exited with `code`, which is negative for a signal."""
    how = f"was killed by {_signal_name(-code)}" if code < 0 else f"failed ({code})"
    return HostError(f"QEMU {how}\n{last_lines(log)}".rstrip())


def notices(console: str) -> list[str]:
    """Return the console messages that are not failures but change what a result means."""
    return list(dict.fromkeys(_NOTICE.findall(console)))


def require_no_fallback(console: str) -> None:
    """Raise GuestError if the console says that blex left a drive to plain blk-mq."""
    if found := _NOTICE.search(console):
        raise GuestError(
            f"the guest did not run the scenario's stack. Its kernel said: {found[1].strip()}\n"
            "Check device.completion_queues, device.arbitration and machine.kernel_args"
        )
