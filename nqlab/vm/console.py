# SPDX-License-Identifier: GPL-2.0-or-later
"""What the guest's console says about how things went."""

import re

LINES_BEFORE, LINES_AFTER = 5, 45

_STAMP = r"^\[[ \d.]+\] "
_TROUBLE = re.compile(
    _STAMP + r"(-+\[ cut here|WARNING:|BUG:|Oops|Kernel panic|INFO: task|rcu: INFO|watchdog: BUG"
    r"|Out of memory|sysrq: Show Blocked)|^(init|tar): ",
    re.MULTILINE,
)
_NOTICE = re.compile(_STAMP + r"(.*blex: falling back.*)", re.MULTILINE)


def trouble(console: str) -> str | None:
    """The kernel's first complaint, with what is around it."""
    if found := _TROUBLE.search(console):
        before, after = console[: found.start()], console[found.start() :]
        return "\n".join([last_lines(before, LINES_BEFORE), *after.splitlines()[:LINES_AFTER]])
    return None


def last_lines(text: str, count: int = 15) -> str:
    return "\n".join(text.splitlines()[-count:])


def notices(console: str) -> list[str]:
    """What is no failure, but changes the meaning of a result."""
    return list(dict.fromkeys(_NOTICE.findall(console)))
