# SPDX-License-Identifier: GPL-2.0-or-later
"""Replay measured runs on a profile, and compare each row with its replay."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import partial

from nqlab.base.errors import GuestError, InputError
from nqlab.base.progress import activity
from nqlab.fit.comparison import DRIVE_BOUNDS, HOST_BOUNDS, Bounds, Comparison, compare, failed
from nqlab.fit.host_runs import Replays
from nqlab.measured.model import Run
from nqlab.measured.pace import is_host_bound
from nqlab.measured.replay import Rig, scenario_for
from nqlab.result import Result
from nqlab.run.parallel import run_in_parallel
from nqlab.run.result_cache import cached_runs
from nqlab.scenario import Scenario
from nqlab.simulate.plan import plan
from nqlab.simulate.program import find_program
from nqlab.simulate.runner import simulate_scenario
from nqlab.vm.process import Watcher

Replay = Callable[[Watcher], Result]


class Selection(StrEnum):
    SET_ASIDE = "set-aside"
    FITTED = "fitted"
    ALL = "all"

    def holds(self, run: Run) -> bool:
        return self is Selection.ALL or run.is_set_aside == (self is Selection.SET_ASIDE)


@dataclass(frozen=True)
class Validation:
    rig: Rig
    simulated: bool
    """Whether the drive was replayed alone, with no guest."""
    comparisons: list[Comparison]
    host_bound: list[Run]
    """The selected runs whose pace the host's CPU set, whether or not they were replayed."""
    skipped: dict[str, str]
    """Why a run could not be simulated, by its name."""
    host: str = ""
    """The host's profile, if that is what was validated and not the drive's."""

    @property
    def bounds(self) -> Bounds:
        return HOST_BOUNDS if self.host else DRIVE_BOUNDS

    @property
    def runs(self) -> list[Run]:
        """The runs that were replayed."""
        return list(dict.fromkeys(each.run for each in self.comparisons))

    @property
    def failures(self) -> dict[str, str]:
        """Why a replay failed, by the run's name."""
        return {each.run.name: each.failure for each in self.comparisons if each.failure}


def _scenario(run: Run, rig: Rig, simulated: bool) -> Scenario:
    try:
        return scenario_for(run, rig, simulated)
    except InputError as error:
        raise InputError(f"{run.source}: cannot replay {run.name}: {error}") from None


def _needing_a_guest(scenarios: Mapping[str, Scenario]) -> dict[str, str]:
    """Return why each scenario cannot be simulated, leaving out those that can."""
    causes = {}
    for name, scenario in scenarios.items():
        try:
            plan(scenario, timeline=False)
        except InputError as error:
            # The advice that follows the cause is for the author of a scenario.
            causes[name] = str(error).removeprefix(f"{scenario.origin}: ").partition("; ")[0]
    return causes


def _simulations(scenarios: Mapping[str, Scenario]) -> dict[str, Replay]:
    program = find_program()

    def replay(scenario: Scenario, _: Watcher) -> Result:
        return simulate_scenario(scenario, program=program)

    return {name: partial(replay, scenario) for name, scenario in scenarios.items()}


def _attempt(replay: Replay, watcher: Watcher) -> Result | str:
    """Return the result of a replay, or why it failed."""
    try:
        return replay(watcher)
    except GuestError as error:
        return error.cause or type(error).__name__


def _replay_all(replays: Mapping[str, Replay], jobs: int, title: str) -> dict[str, Result | str]:
    names = list(replays)
    outcomes: dict[str, Result | str] = {}
    with (
        closing(run_in_parallel([partial(_attempt, replays[n]) for n in names], jobs)) as batches,
        activity(f"{title} {len(names)} set-up{'s' * (len(names) != 1)}") as progress,
    ):
        for ended in batches:
            outcomes |= {names[number]: outcome for number, outcome in ended.items()}
            failures = sum(isinstance(outcome, str) for outcome in outcomes.values())
            progress(f"{len(outcomes)} done" + (f", {failures} failed" if failures else ""))
    return outcomes


def replay_and_compare(
    replays: Replays,
    bounds: Bounds,
    simulate: bool = False,
    jobs: int = 1,
    title: str = "Replaying",
) -> list[Comparison]:
    """Replay each run on its rig, `jobs` at a time. A replay that fails does not stop the others.

    Repeats of an experiment that give the same scenario are replayed once.
    """
    scenarios = {run: _scenario(run, rig, simulate) for run, rig in replays.items()}
    keys = {run: scenario.model_dump_json() for run, scenario in scenarios.items()}
    distinct = {key: scenarios[run] for run, key in keys.items()}
    ways = _simulations(distinct) if simulate else cached_runs(distinct)
    outcomes = _replay_all(ways, jobs, title)

    comparisons = []
    for run, key in keys.items():
        outcome = outcomes[key]
        comparisons += failed(run, outcome) if isinstance(outcome, str) else compare(run, outcome)
    return [replace(each, bounds=bounds) for each in comparisons]


def _selected(runs: Iterable[Run], selection: Selection) -> list[Run]:
    if selected := [run for run in runs if selection.holds(run)]:
        return selected
    raise InputError(f"--runs {selection}: there is no such run; try --runs all")


def validate(
    runs: Sequence[Run],
    rig: Rig,
    selection: Selection = Selection.ALL,
    *,
    with_host_bound: bool = False,
    simulate: bool = False,
    jobs: int = 1,
) -> Validation:
    """Replay the selected runs, to check the drive's profile."""
    rig.drive()  # a fault in the profile is not to be blamed on the first run
    selected = _selected(runs, selection)
    host_bound = [run for run in selected if is_host_bound(run, runs, rig.host_cpus)]
    wanted = [run for run in selected if with_host_bound or run not in host_bound]
    if not wanted:
        raise InputError(
            "the host's CPU, and not the drive, set the pace of every run; "
            "measure with more jobs or a lower queue depth, or give --host-bound"
        )

    skipped = _needing_a_guest({r.name: _scenario(r, rig, True) for r in wanted if simulate})
    if not (wanted := [run for run in wanted if run.name not in skipped]):
        name, cause = next(iter(skipped.items()))
        raise InputError(f"no run can be simulated ({name}: {cause}); leave out --simulate")

    comparisons = replay_and_compare(dict.fromkeys(wanted, rig), DRIVE_BOUNDS, simulate, jobs)
    return Validation(rig, simulate, comparisons, host_bound, skipped)


def validate_host(
    host: str, replays: Replays, selection: Selection, effort: float = 1, jobs: int = 1
) -> Validation:
    """Replay the selected runs in the guest, to check the profile `host`."""
    wanted = {
        run: replace(replays[run], machine={"profile": host}, effort=effort)
        for run in _selected(replays, selection)
    }
    comparisons = replay_and_compare(wanted, HOST_BOUNDS, jobs=jobs)
    return Validation(next(iter(wanted.values())), False, comparisons, [], {}, host)
