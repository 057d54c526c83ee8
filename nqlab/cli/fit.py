# SPDX-License-Identifier: GPL-2.0-or-later
"""The command that fits a drive's or a host's profile to measurements."""

import os
import shlex
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer

from nqlab.base.destination import LooseFiles
from nqlab.base.errors import InputError
from nqlab.base.progress import activity, say
from nqlab.base.text import printable
from nqlab.cli.common import reporting
from nqlab.fit.comparison import Comparison, summarise
from nqlab.fit.host import checked_values, distinct, fit_host
from nqlab.fit.host_runs import host_replays
from nqlab.fit.profile_file import (
    host_labels,
    host_profile_text,
    is_fitted_host,
    is_fitted_profile,
    labels,
    profile_text,
)
from nqlab.fit.selection import select
from nqlab.fit.stages import STARTS, Effort
from nqlab.fit.stages import fit as run_fit
from nqlab.measured.checks import require_enough, require_one_drive
from nqlab.measured.read import SEE_MEASURE, read_runs
from nqlab.measured.replay import Rig
from nqlab.run.parallel import cores
from nqlab.scenario.load import apply_setting, shipped
from nqlab.scenario.model import MAX_CPUS
from nqlab.scenario.origin import HostOrigin, Origin

app = typer.Typer()


def _given(settings: list[str], table: str) -> dict[str, Any]:
    """Return the keys of --set, which may be written with or without their table's name."""
    keys: dict[str, Any] = {}
    for setting in settings:
        apply_setting(keys, setting.strip().removeprefix(f"{table}."))
    return keys


def _seen_from(profile: Path, name: str) -> str:
    """Return the name of measurements or of another profile as the profile's [origin] has it."""
    if not Path(name).exists():
        return name  # a shipped file's
    return os.path.relpath(Path(name).resolve(), profile.parent.resolve())


def _options(name: str, values: Iterable[object]) -> list[str]:
    return [word for value in values for word in (name, str(value))]


def _destination(out: Path, is_ours: Callable[[Path], bool]) -> LooseFiles:
    if out.is_dir():
        raise InputError(f"--out: {out} is a directory; name a file")
    destination = LooseFiles(is_ours)
    destination.check([str(out)])
    return destination


def _conclude(out: Path, keys: dict[str, list[str]], rows: list[Comparison]) -> None:
    summary = summarise(rows)
    print(f"Fitted: {', '.join(keys['fitted']) or 'nothing'}")
    print(f"Undetermined: {', '.join(keys['undetermined']) or 'nothing'}")
    print(
        f"Modelled IOPS are within {rows[0].bounds.iops:.0%} in {summary.iops_met} of the "
        f"{summary.rows} rows that were fitted to, with a median error of "
        f"{summary.median_iops_error:.1%}."
    )
    say(printable(f"Wrote {out}. Check it with: nqlab validate {shlex.quote(str(out))}"))


@dataclass(frozen=True)
class _Request:
    """The options that a drive's fit and a host's share."""

    measurements: list[str]
    out: Path
    settings: list[str]
    set_aside: bool
    host_cpus: int | None
    effort: Effort

    @property
    def names(self) -> list[str]:
        return [_seen_from(self.out, name) for name in self.measurements]

    def command(self, *own: str) -> str:
        words = ["nqlab", "fit", *self.names, *own, *_options("--set", self.settings)]
        words += ["--set-aside"] if self.set_aside else []
        words += ["--host-cpus", str(self.host_cpus)] if self.host_cpus else []
        return shlex.join([*words, "--rounds", str(self.effort.rounds)])


def _fit_drive(request: _Request, base: str | None, host: str | None) -> None:
    if not request.measurements:
        raise InputError(f"give the measurements to fit to; {SEE_MEASURE}")
    runs, host_cpus = read_runs(request.measurements), request.host_cpus or MAX_CPUS
    drive = require_one_drive(runs)
    require_enough(runs)
    selection = select(runs, host_cpus, request.set_aside)
    if selection.left_out:
        counts = (f"{count} {reason}" for reason, count in selection.left_out.items())
        say(f"Of {len(runs)} runs, leaving out: {', '.join(counts)}")
    require_enough(selection.runs)

    given, machine = _given(request.settings, "device"), {"profile": host} if host else {}
    if "profile" in given:
        raise InputError("--set profile: name the profile to start from with --base")
    profiles = [base] if base else [str(shipped("device")[name]) for name in STARTS]
    starts = [Rig(profile, host_cpus, given, machine=machine) for profile in profiles]
    destination = _destination(request.out, is_fitted_profile)

    with activity("Fitting") as report:
        found = run_fit(selection.runs, starts, request.effort, report)

    own = ["--base", base or Path(found.start.profile).stem, "--seed", str(request.effort.seed)]
    command = request.command(*own, *_options("--host", machine.values()))
    origin = Origin(drive=drive, measurements=request.names, host_cpus=host_cpus, command=command)
    destination.write({str(request.out): profile_text(found, origin)})
    _conclude(request.out, labels(found), found.rows)


def _fit_host(request: _Request, drives: list[str]) -> None:
    origin = HostOrigin(
        drives=drives, measurements=request.measurements, host_cpus=request.host_cpus
    )
    given = checked_values(_given(request.settings, "machine"))
    replays = distinct(host_replays(origin, request.set_aside))
    destination = _destination(request.out, is_fitted_host)

    found = fit_host(replays, given, request.effort.rounds, request.effort.jobs)

    origin.drives = [_seen_from(request.out, drive) for drive in drives]
    origin.measurements = request.names
    origin.command = request.command(*_options("--drive", origin.drives))
    destination.write({str(request.out): host_profile_text(found, origin)})
    _conclude(request.out, host_labels(found), found.rows)


@app.command()
def fit(
    out: Annotated[Path, typer.Option(metavar="PROFILE", help="The profile file to write.")],
    measurements: Annotated[
        list[str] | None,
        typer.Argument(
            help="fio's JSON files, CSV files, directories of them, or names of shipped "
            "measurements. With --drive, by default those in the drive's [origin]."
        ),
    ] = None,
    drives: Annotated[
        list[str] | None,
        typer.Option(
            "--drive", metavar="PROFILE", help="Fit the host, given this drive. May be repeated."
        ),
    ] = None,
    host: Annotated[
        str | None,
        typer.Option(metavar="PROFILE", help="Fit the drive on this host. By default, server."),
    ] = None,
    base: Annotated[
        str | None,
        typer.Option(
            metavar="PROFILE",
            help="The drive to start from. By default, the nearest shipped one.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Give a key, such as capacity=2TB."),
    ] = None,
    set_aside: Annotated[
        bool, typer.Option("--set-aside", help="Keep a third of the runs for `nqlab validate`.")
    ] = False,
    host_cpus: Annotated[
        int | None,
        typer.Option(
            min=1,
            help=f"The measured host's CPUs. By default the drive's [origin]'s, or {MAX_CPUS}.",
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**63 - 1, help="For a drive's search.")] = 1,
    rounds: Annotated[int, typer.Option(min=1, help="At most, for each kind of run.")] = 3,
    jobs: Annotated[
        int | None,
        typer.Option(min=1, help="Replays at a time. By default, one for each core."),
    ] = None,
) -> None:
    """Fit a profile to fio's measurements of a real drive or host."""
    with reporting():
        effort = Effort(seed, rounds, jobs or cores())
        request = _Request(measurements or [], out, settings or [], set_aside, host_cpus, effort)
        if not drives:
            _fit_drive(request, base, host)
        elif base or host:
            raise InputError("--base and --host are for fitting a drive, and --drive fits a host")
        else:
            _fit_host(request, drives)
