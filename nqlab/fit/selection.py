# SPDX-License-Identifier: GPL-2.0-or-later
"""Which of the measured runs a fit uses."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from nqlab.measured.model import Run
from nqlab.measured.pace import is_host_bound
from nqlab.measured.replay import is_unthrottled_kyber, precondition

# No scheduler holds back a tenant that is alone and has at most this many requests in flight.
SHALLOW = 16


@dataclass(frozen=True)
class Selection:
    runs: list[Run]
    """One run of each set-up, without its scheduler."""
    left_out: Counter[str]
    """The other runs, counted by the reason."""


def _scheduler_matters(run: Run) -> bool:
    if run.scheduler == "none" or is_unthrottled_kyber(run):
        return False
    return len(run.rows) > 1 or run.rows[0].jobs * run.rows[0].iodepth > SHALLOW


def _objection(run: Run, runs: Sequence[Run], host_cpus: int, set_aside: bool) -> str:
    if set_aside and run.is_set_aside:
        return "set aside"
    if run.excluded:
        return "marked as excluded"
    if is_host_bound(run, runs, host_cpus):
        return "paced by the host's CPU"
    if _scheduler_matters(run):
        return "under an I/O scheduler"
    if run.drives > 1 and any(row.writes for row in run.rows):
        return "writing to several drives"  # each would need its own FTL simulated for seconds
    return ""


def median_run(repeats: Sequence[Run]) -> Run:
    """Return the run whose first row has the median IOPS."""
    return sorted(repeats, key=lambda run: run.rows[0].iops)[len(repeats) // 2]


def select(runs: Sequence[Run], host_cpus: int, set_aside: bool) -> Selection:
    """Choose the runs that show the drive. Of repeats, take the one with the median IOPS.

    With `set_aside`, nothing depends on the figures of the runs that are set aside.
    """
    seen = [run for run in runs if not (set_aside and run.is_set_aside)]
    left_out: Counter[str] = Counter()
    repeats = defaultdict(list)
    for run in runs:
        if objection := _objection(run, seen, host_cpus, set_aside):
            left_out[objection] += 1
        else:
            plain = replace(run, scheduler="none")
            repeats[plain.set_up, precondition(run), run.span].append(plain)

    chosen = []
    for alike in repeats.values():
        chosen.append(median_run(alike))
        left_out["repeats"] += len(alike) - 1
    return Selection(chosen, +left_out)
