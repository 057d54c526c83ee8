# SPDX-License-Identifier: GPL-2.0-or-later
"""Results that are wanted for their figures alone, and are kept in the cache.

The same scenario on the same build gives the same bytes, so only what has changed is booted.
"""

from collections.abc import Mapping
from contextlib import suppress

from nqlab.errors import GuestError, InputError
from nqlab.paths import cache
from nqlab.publish import publish
from nqlab.result import Result, load_result
from nqlab.run import run_scenarios
from nqlab.scenario import Scenario
from nqlab.sweep.task import point_key
from nqlab.vm.launch import DIRECT
from nqlab.vm.scratch import scratch_folder


def results_of(scenarios: Mapping[str, Scenario]) -> dict[str, Result]:
    files = {
        name: cache() / "results" / f"{point_key(scenario, DIRECT.build(scenario))}.json"
        for name, scenario in scenarios.items()
    }
    results = {}
    for file in files.values():
        with suppress(InputError):
            results[file] = load_result(file)
    if missing := {files[n]: s for n, s in scenarios.items() if files[n] not in results}:
        with scratch_folder() as scratch:
            try:
                runs = {scratch / file.stem: scenario for file, scenario in missing.items()}
                results |= zip(missing, run_scenarios(runs, report=False), strict=True)
            except GuestError as error:
                error.logs = None  # they go with the scratch folder
                raise
        publish({file: results[file].to_json() for file in missing})
    return {name: results[file] for name, file in files.items()}
