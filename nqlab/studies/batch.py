# SPDX-License-Identifier: GPL-2.0-or-later
"""Run several scenarios, with as many VMs at once as the user has asked for with --jobs."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from nqlab.base.errors import GuestError, InputError
from nqlab.base.progress import activity
from nqlab.result import Result
from nqlab.run import output_dir
from nqlab.run.parallel import run_in_parallel, vms_at_once
from nqlab.run.result_cache import cached_runs
from nqlab.run.runner import prepare_run, run_prepared
from nqlab.scenario import Scenario
from nqlab.vm.process import Watcher


def _at_once(scenarios: Iterable[Scenario], jobs: int | None) -> int:
    """Return `jobs`, or by default as many as the host's cores and memory allow."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs: must be 1 or more; got {jobs}")
    return jobs or vms_at_once(max((each.machine.memory for each in scenarios), default=1))


def _complete(runs: Sequence[Callable[[Watcher], Result]], jobs: int) -> list[Result]:
    results: dict[int, Result] = {}
    title = f"Running {len(runs)} scenario{'s' * (len(runs) != 1)}"
    with (
        closing(run_in_parallel(runs, jobs)) as batches,
        activity(title, quiet=not runs) as progress,
    ):
        for ended in batches:
            results |= ended
            progress(f"{len(results)} done")
    return [results[number] for number in range(len(runs))]


def run_batch(scenarios: Mapping[Path, Scenario], jobs: int | None = None) -> list[Result]:
    """Run each scenario into its directory, with no report. A failure stops the other runs."""
    jobs = _at_once(scenarios.values(), jobs)
    for out, scenario in scenarios.items():
        output_dir.check(scenario, out, report=False)
    runs = [
        partial(run_prepared, scenario, prepare_run(scenario, out), out, report=False)
        for out, scenario in scenarios.items()
    ]
    return _complete(runs, jobs)


def cached_batch(scenarios: Mapping[str, Scenario], jobs: int | None = None) -> dict[str, Result]:
    """Return each scenario's result, from the cache or else a run. Equal ones share a run."""
    jobs = _at_once(scenarios.values(), jobs)
    keys = {name: scenario.model_dump_json() for name, scenario in scenarios.items()}
    runs = cached_runs({key: scenarios[name] for name, key in keys.items()})
    try:
        results = dict(zip(runs, _complete(list(runs.values()), jobs), strict=True))
    except GuestError as error:
        error.logs = None  # the logs are deleted with the scratch directory
        raise
    return {name: results[key] for name, key in keys.items()}
