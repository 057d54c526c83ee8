# SPDX-License-Identifier: GPL-2.0-or-later
"""A cache of results, for callers that need a run's figures but not its files.

The same scenario on the same build gives an identical result, so only what has changed is run.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from nqlab.base.errors import GuestError, InputError
from nqlab.base.paths import cache
from nqlab.base.publish import publish
from nqlab.base.scratch import scratch_folder
from nqlab.build import Build
from nqlab.result import Result, load_result
from nqlab.run.identity import run_key
from nqlab.run.parallel import jobs_for, run_all
from nqlab.run.runner import run_prepared
from nqlab.scenario import Scenario
from nqlab.vm.launch import DIRECT
from nqlab.vm.process import Watcher


def _builds(scenarios: Mapping[str, Scenario]) -> dict[str, Build]:
    """Return each scenario's emulator, kernel and image, building any that are missing.

    Scenarios that need the same build share one lookup, because a lookup hashes the sources.
    """
    needs = {name: scenario.build_needs() for name, scenario in scenarios.items()}
    one_of_each = {needs[name]: scenario for name, scenario in scenarios.items()}
    found = {need: DIRECT.build(scenario) for need, scenario in one_of_each.items()}
    return {name: found[need] for name, need in needs.items()}


def _file(scenario: Scenario, build: Build) -> Path:
    return cache() / "results" / f"{run_key(scenario, build)}.json"


def _load_or_run(scenario: Scenario, build: Build, watcher: Watcher) -> Result:
    file = _file(scenario, build)
    with suppress(InputError):
        return load_result(file)
    with scratch_folder() as scratch:
        result = run_prepared(scenario, build, scratch / "out", watcher, report=False)
    publish({file: result.to_json()})
    return result


def cached_runs(scenarios: Mapping[str, Scenario]) -> dict[str, Callable[[Watcher], Result]]:
    """Build what is missing, and return for each scenario a run to give to `run_in_parallel`.

    A run takes its result from the cache, or puts it there as soon as it has it.
    """
    builds = _builds(scenarios)
    return {name: partial(_load_or_run, scenarios[name], builds[name]) for name in scenarios}


def cached_results(scenarios: Mapping[str, Scenario], jobs: int | None = None) -> dict[str, Result]:
    """Return each scenario's result, running only the scenarios that are not in the cache."""
    jobs = jobs_for(scenarios.values(), jobs)
    builds = _builds(scenarios)
    files = {name: _file(scenario, builds[name]) for name, scenario in scenarios.items()}
    results = {}
    for file in files.values():
        with suppress(InputError):
            results[file] = load_result(file)
    missing = {file: name for name, file in files.items() if file not in results}
    runs = [partial(_load_or_run, scenarios[name], builds[name]) for name in missing.values()]
    try:
        results |= zip(missing, run_all(runs, jobs), strict=True)
    except GuestError as error:
        error.logs = None  # the logs are deleted with the scratch directory
        raise
    return {name: results[file] for name, file in files.items()}
