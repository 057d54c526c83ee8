# SPDX-License-Identifier: GPL-2.0-or-later
"""The measured runs that go with a drive's profile."""

from collections.abc import Sequence
from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.measured.checks import require_one_drive
from nqlab.measured.model import Run
from nqlab.measured.read import SEE_MEASURE, read_runs
from nqlab.scenario.origin import origin_files


def measured_runs(profile: str, measurements: Sequence[str | Path] = ()) -> list[Run]:
    """Return the runs in `measurements`, or else those that the profile's [origin] names."""
    if measurements:
        runs = read_runs(measurements)
        require_one_drive(runs)
        return runs
    if files := origin_files(profile):
        return read_runs(files)
    raise InputError(
        f"{profile} names no measurements in its [origin], so give some after it; {SEE_MEASURE}"
    )
