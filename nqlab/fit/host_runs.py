# SPDX-License-Identifier: GPL-2.0-or-later
"""The measured runs that show the host rather than the drive, each with the rig that replays it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

from nqlab.base.errors import InputError
from nqlab.fit.comparison import Comparison
from nqlab.measured.checks import drive_model
from nqlab.measured.model import Run
from nqlab.measured.of_drive import measured_runs
from nqlab.measured.pace import is_host_bound
from nqlab.measured.replay import Rig
from nqlab.scenario.machine import MAX_CPUS
from nqlab.scenario.origin import HostOrigin, load_origin

# The host takes a few microseconds over a request, and so a large part of a latency this short.
SHORT_LATENCY_US = 15

Replays = dict[Run, Rig]


def _is_short_lone_read(run: Run) -> bool:
    """Leave out SPDK: its latency is what tells the drive's part from the kernel's."""
    (row, *others) = run.rows
    is_lone = not others and row.jobs == row.iodepth == 1
    return is_lone and not row.writes and row.mean_us < SHORT_LATENCY_US and run.engine != "spdk"


def host_replays(origin: HostOrigin, set_aside: bool = False) -> Replays:
    """Return the runs whose pace the host's CPU set, and lone reads of a very fast drive.

    With `set_aside`, nothing depends on the runs that are set aside.
    """
    if origin.measurements and len(origin.drives) > 1:
        raise InputError(
            "measurements are of one drive, so give one --drive with them; "
            "without them, each drive's [origin] names its own"
        )
    replays: Replays = {}
    for drive in origin.drives:
        rig = Rig(drive, origin.host_cpus or load_origin(drive).host_cpus or MAX_CPUS)
        runs = measured_runs(drive, origin.measurements)
        runs = [run for run in runs if not (set_aside and run.is_set_aside)]
        replays |= {
            run: rig
            for run in runs
            if is_host_bound(run, runs, rig.host_cpus) or _is_short_lone_read(run)
        }
    if not replays:
        raise InputError(
            "no run shows the host. Measure jobs that keep their CPUs busy, such as small reads "
            "at queue depth 128; `nqlab measure --host` prints what to run"
        )
    return replays


def scheduler_pairs(rows: Sequence[Comparison]) -> Iterator[tuple[Comparison, Comparison]]:
    """Yield the pairs of runs that differ only in the scheduler, the really faster one first."""
    alike = defaultdict(list)
    for each in rows:
        if len(each.run.rows) == 1 and not each.failure:
            set_up = replace(each.run, scheduler="none").set_up
            alike[drive_model(each.run), set_up, each.row.cpus].append(each)
    for group in alike.values():
        for pair in combinations(sorted(group, key=lambda each: -each.row.iops), 2):
            if pair[0].run.scheduler != pair[1].run.scheduler:
                yield pair
