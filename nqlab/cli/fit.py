# SPDX-License-Identifier: GPL-2.0-or-later
"""The command that fits a device profile to measurements."""

import os
import shlex
from pathlib import Path
from typing import Annotated, Any

import typer

from nqlab.base.destination import LooseFiles
from nqlab.base.errors import InputError
from nqlab.base.progress import activity, say
from nqlab.base.text import printable
from nqlab.cli.common import reporting
from nqlab.fit.comparison import summarise
from nqlab.fit.profile_file import is_fitted_profile, labels, profile_text
from nqlab.fit.selection import select
from nqlab.fit.stages import STARTS, Effort
from nqlab.fit.stages import fit as run_fit
from nqlab.measured.checks import require_enough, require_one_drive
from nqlab.measured.read import read_runs
from nqlab.measured.replay import Rig
from nqlab.run.parallel import cores
from nqlab.scenario.load import apply_setting, shipped
from nqlab.scenario.model import MAX_CPUS
from nqlab.scenario.origin import Origin

app = typer.Typer()


def _given(settings: list[str]) -> dict[str, Any]:
    """Return the [device] keys of --set, which may be written with or without "device."."""
    keys: dict[str, Any] = {}
    for setting in settings:
        apply_setting(keys, setting.strip().removeprefix("device."))
    if "profile" in keys:
        raise InputError("--set profile: name the profile to start from with --base")
    return keys


def _seen_from(profile: Path, measurements: str) -> str:
    """Return a name of measurements as the profile's [origin] has it."""
    if not Path(measurements).exists():
        return measurements  # a shipped file's
    return os.path.relpath(Path(measurements).resolve(), profile.parent.resolve())


@app.command()
def fit(
    measurements: Annotated[
        list[str],
        typer.Argument(
            help="fio's JSON files, CSV files, directories of them, or names of shipped "
            "measurements."
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="PROFILE", help="The profile file to write.")],
    base: Annotated[
        str | None,
        typer.Option(
            metavar="PROFILE",
            help="The profile to start from. By default, the nearest shipped one.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Give a key, such as capacity=2TB."),
    ] = None,
    set_aside: Annotated[
        bool, typer.Option("--set-aside", help="Keep a third of the runs for `nqlab validate`.")
    ] = False,
    host_cpus: Annotated[int, typer.Option(min=1, help="The measured host's CPUs.")] = MAX_CPUS,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="For the search.")] = 1,
    rounds: Annotated[int, typer.Option(min=1, help="At most, for each kind of run.")] = 3,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="Simulations at a time. By default, one for each core."),
    ] = None,
) -> None:
    """Fit a device profile to fio's measurements of a real drive."""
    with reporting():
        runs = read_runs(measurements)
        drive = require_one_drive(runs)
        require_enough(runs)
        selection = select(runs, host_cpus, set_aside)
        if selection.left_out:
            counts = (f"{count} {reason}" for reason, count in selection.left_out.items())
            say(f"Of {len(runs)} runs, leaving out: {', '.join(counts)}")
        require_enough(selection.runs)

        profiles = [base] if base else [str(shipped("device")[name]) for name in STARTS]
        starts = [Rig(profile, host_cpus, _given(settings or [])) for profile in profiles]
        if out.is_dir():
            raise InputError(f"--out: {out} is a directory; name a file")
        destination = LooseFiles(is_fitted_profile)
        destination.check([str(out)])

        with activity("Fitting") as report:
            found = run_fit(selection.runs, starts, Effort(seed, rounds, jobs or cores()), report)

        names = [_seen_from(out, name) for name in measurements]
        words = ["nqlab", "fit", *names, "--base", base or Path(found.start.profile).stem]
        words += [word for setting in settings or [] for word in ("--set", setting)]
        words += ["--set-aside"] if set_aside else []
        words += ["--host-cpus", str(host_cpus), "--seed", str(seed), "--rounds", str(rounds)]
        origin = Origin(
            drive=drive, measurements=names, host_cpus=host_cpus, command=shlex.join(words)
        )
        destination.write({str(out): profile_text(found, origin)})

        summary, keys = summarise(found.rows), labels(found)
        print(f"Fitted: {', '.join(keys['fitted']) or 'nothing'}")
        print(f"Undetermined: {', '.join(keys['undetermined']) or 'nothing'}")
        print(
            f"Modelled IOPS are within 15% in {summary.iops_met} of the {summary.rows} rows that "
            f"were fitted to, with a median error of {summary.median_iops_error:.1%}."
        )
        say(printable(f"Wrote {out}. Check it with: nqlab validate {shlex.quote(str(out))}"))
