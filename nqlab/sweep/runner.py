# SPDX-License-Identifier: GPL-2.0-or-later
"""Running the points that have no up-to-date result in a sweep's directory."""

import functools
import time
from collections import defaultdict
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from typing import TypeVar

from nqlab.base.errors import InputError
from nqlab.base.progress import activity, say
from nqlab.build import Build
from nqlab.run.identity import harness_digest, inputs_key, run_key
from nqlab.run.parallel import cores, run_in_parallel, vms_at_once
from nqlab.run.runner import prepare_run
from nqlab.scenario import Scenario
from nqlab.simulate.program import find_program, program_id
from nqlab.sweep.points import Point
from nqlab.sweep.store import FAILED, Store
from nqlab.sweep.task import Outcome, run_point, simulate_point
from nqlab.vm.process import Watcher

CHECKING_INTERVAL_S = 5

Run = TypeVar("Run")
Outcomes = Generator[dict[int, Outcome], None, None]


def _outcomes(
    runs: Sequence[tuple[Scenario, Build]], jobs: int | None, scheduler: str | None
) -> Outcomes:
    """Start `runs` on a Dask cluster or locally, by default as many as cores and memory allow."""
    if scheduler:
        try:
            from nqlab.sweep.cluster import on_cluster  # noqa: PLC0415 - Dask is optional
        except ModuleNotFoundError:
            raise InputError("--scheduler needs Dask: install nqlab[dask]") from None
        return on_cluster(scheduler, runs)
    memory = max(scenario.machine.memory for scenario, _ in runs)
    calls = [functools.partial(run_point, *run) for run in runs]
    return run_in_parallel(calls, jobs or vms_at_once(memory))


def _complete(
    points: Sequence[Point],
    store: Store,
    prepare: Callable[[Scenario], tuple[str, Run]],
    start: Callable[[list[Run]], Outcomes],
) -> dict[str, str]:
    """Run the points that `store` lacks, and return the errors of failed points by point name.

    `prepare` returns a scenario's run key, and what `start` needs to run it. Points that have the
    same run key share one run.
    """
    runs: dict[str, Run] = {}
    waiting: dict[str, list[Point]] = defaultdict(list)
    reported = time.monotonic()
    for number, point in enumerate(points, start=1):
        # Report progress with say(), since prepare_run() may show a build's activity().
        if time.monotonic() - reported >= CHECKING_INTERVAL_S:
            say(f"Checking point {number} of {len(points)}")
            reported = time.monotonic()
        key, run = prepare(point.scenario)
        if not store.has(point.folder, key):
            store.check(point.folder, point.scenario)
            runs[key] = run
            waiting[key].append(point)
    cached = len(points) - sum(map(len, waiting.values()))
    title = f"{store.experiment}: {len(points)} points, {cached} already there, {len(runs)} to run"
    if not runs:
        say(title)
        return {}

    keys, errors, done, started = list(runs), {}, 0, time.monotonic()
    with (
        closing(start(list(runs.values()))) as outcomes,
        activity(title) as report,
    ):
        for ended in outcomes:
            for number, outcome in ended.items():
                done += 1
                for point in waiting[keys[number]]:
                    store.keep(point.folder, keys[number], outcome)
                    if outcome.error:
                        errors[point.name] = outcome.error
                        logs = store.out / FAILED / point.folder
                        say(f"nqlab: {point.name}: {outcome.error}\nThe logs are in {logs}")
            left = done and (time.monotonic() - started) / done * (len(runs) - done)
            report(f"{done} done, about {left:.0f} s to go" if left else f"{done} done")
    return errors


def run_points(
    points: Sequence[Point], store: Store, jobs: int | None = None, scheduler: str | None = None
) -> dict[str, str]:
    """Run the points that `store` lacks in guests, and return the failed ones' errors by name."""

    def prepare(scenario: Scenario) -> tuple[str, tuple[Scenario, Build]]:
        build = prepare_run(scenario, store.out)
        return run_key(scenario, build), (scenario, build)

    return _complete(points, store, prepare, lambda runs: _outcomes(runs, jobs, scheduler))


def simulate_points(
    points: Sequence[Point], store: Store, jobs: int | None = None
) -> dict[str, str]:
    """Simulate the points that `store` lacks, and return the failed ones' errors by name."""
    program = find_program()

    def prepare(scenario: Scenario) -> tuple[str, Callable[[Watcher], Outcome]]:
        key = inputs_key(scenario, [program_id(program), harness_digest()])
        return key, functools.partial(simulate_point, scenario, program)

    return _complete(points, store, prepare, lambda runs: run_in_parallel(runs, jobs or cores()))
