# SPDX-License-Identifier: GPL-2.0-or-later
"""Whether a set of runs can stand for a drive: they are all of one model, and there are enough."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence

from nqlab.base.errors import InputError
from nqlab.base.text import printable
from nqlab.measured.model import Run
from nqlab.measured.read import SEE_MEASURE

# The distinct set-ups that a fit needs, before a third of them is set aside.
MIN_SET_UPS = 6
# From this many requests in flight on, a run shows the drive's parallelism.
DEEP = 8
# Reads alone repeat to within some 20% on one drive. This factor between repeats means two drives.
CONTRADICTION = 2

MAX_NAMED = 4


def drive_model(run: Run) -> str:
    """Return the model of a run's drive, without "(inferred)". Empty if it is not confirmed."""
    if re.search(r"(?i)\([^()]*\bunconfirmed\)", run.drive):
        return ""
    return " ".join(re.sub(r"(?i)\(inferred\)", "", run.drive).split())


def _mixed(drives: Mapping[str, Run], advice: str = "") -> InputError:
    named = [f"{name} ({run.source})" for name, run in drives.items()]
    more = f" and {len(named) - MAX_NAMED} more" if len(named) > MAX_NAMED else ""
    return InputError(
        printable(
            f"the measurements are of several drives: {', '.join(named[:MAX_NAMED])}{more}. "
            f"A profile models one, so give the files of one drive{advice}; {SEE_MEASURE}"
        )
    )


def _require_one_device(runs: Sequence[Run]) -> None:
    """Raise InputError if a run that names no model used a device that is not known to be alike.

    The devices that one run used together count as alike.
    """
    located = sorted((run for run in runs if run.devices), key=lambda run: -run.drives)
    if not located:
        return
    named = [run for run in located if drive_model(run)] or located[:1]
    alike = {device for run in named for device in run.devices}
    if other := next((run for run in located if alike.isdisjoint(run.devices)), None):
        raise _mixed(
            {" ".join(run.devices): run for run in (named[0], other)},
            ', or record that they are one model with description="drive=MODEL"',
        )


def _require_agreeing_repeats(runs: Sequence[Run]) -> None:
    """Raise InputError if reads that name no model contradict their repeats, as on two hosts."""
    repeats = defaultdict(list)
    for run in runs:
        if not run.drive and not any(row.writes for row in run.rows):
            repeats[run.set_up, run.state, run.span].append((sum(r.iops for r in run.rows), run))
    for found in repeats.values():
        found.sort(key=lambda repeat: repeat[0])
        if found[-1][0] > CONTRADICTION * found[0][0]:
            ends = found[0], found[-1]
            raise _mixed({f"one with {iops:,.0f} IOPS in {run.name}": run for iops, run in ends})


def require_one_drive(runs: Sequence[Run]) -> str:
    """Return the drive's model, or "" if no run names it. Raise InputError if there are several."""
    models: dict[str, Run] = {}
    for run in runs:
        if model := drive_model(run):
            models.setdefault(model.casefold().replace(" ", ""), run)
    if len(models) > 1:
        raise _mixed({drive_model(run): run for run in models.values()})
    _require_one_device(runs)
    _require_agreeing_repeats(runs)
    return next(map(drive_model, models.values()), "")


def require_enough(runs: Sequence[Run]) -> None:
    """Raise InputError unless the runs that are not excluded can be fitted to.

    Reads alone are enough, and so are writes alone.
    """
    usable = [run for run in runs if not run.excluded]
    depths = [sum(row.jobs * row.iodepth for row in run.rows) for run in usable]
    set_ups, lacking = len({run.set_up for run in usable}), []
    if set_ups < MIN_SET_UPS:
        lacking.append(
            f"at least {MIN_SET_UPS} different workloads, where these have {set_ups}, such as "
            "random reads of 4 KiB and 128 KiB at queue depths 1, 8 and 64"
        )
    if 1 not in depths:
        lacking.append("one job alone at queue depth 1, which shows the drive's latency")
    if max(depths, default=0) < DEEP:
        lacking.append(f"a queue depth of {DEEP} or more, which shows the drive's throughput")
    if lacking:
        wanted = "".join(f"\n  {each}" for each in lacking)
        raise InputError(f"too few measurements to fit to. Measure{wanted}\n{SEE_MEASURE}.")
