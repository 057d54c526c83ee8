# SPDX-License-Identifier: GPL-2.0-or-later
"""Progress of long work, on standard error."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.text import Text

# A status line can be redrawn only on a terminal. Elsewhere, print a new line at this interval.
LOG_INTERVAL_S = 20

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

Report = Callable[[str], None]


def say(message: str) -> None:
    """Print `message` on standard error."""
    console.print(message)


@contextmanager
def activity(title: str, quiet: bool = False) -> Iterator[Report]:
    """Show `title` while the block runs. Yields a function that takes the latest detail.

    Set `quiet` for work that is usually short: when standard error is not a terminal, nothing
    is then printed for the first LOG_INTERVAL_S.
    """
    started = logged = time.monotonic()

    def report(detail: str) -> None:
        nonlocal logged
        now = time.monotonic()
        line = f"{title} ({now - started:.0f} s): {detail}"
        if console.is_terminal:
            status.update(Text(line[: console.width - 3]))
        elif now - logged >= LOG_INTERVAL_S:
            logged = now
            say(line)

    if not console.is_terminal and not quiet:
        say(title)
    with console.status(Text(title)) as status:
        yield report
