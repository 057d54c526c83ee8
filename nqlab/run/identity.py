# SPDX-License-Identifier: GPL-2.0-or-later
"""Hash everything that a run's result depends on, so that a stored result can be reused."""

import functools
import io
import os
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from nqlab.base.hashing import digest_of, files_under, sha256_of
from nqlab.build import Build
from nqlab.run.measure import empty_result
from nqlab.scenario import Scenario

PACKAGE = Path(__file__).resolve().parent.parent
# The subpackages that cannot affect a result.
UNHASHED_PACKAGES = "build", "cli", "fit", "measured", "report", "sweep", "tests"


class ScenarioPickler(pickle.Pickler):
    """Collects in `paths` the existing paths that a scenario names, and pickles their indices."""

    def __init__(self, scenario: Scenario) -> None:
        self.paths: list[Path] = []
        self.stream = io.BytesIO()
        super().__init__(self.stream)
        self.dump(scenario)

    def persistent_id(self, thing: Any) -> int | None:
        if not isinstance(thing, Path) or not thing.exists():
            return None
        self.paths.append(thing)
        return len(self.paths) - 1


@functools.cache
def harness_digest() -> str:
    """Return a hash of the Python sources of nqlab that can affect a result."""
    names = sorted(file.relative_to(PACKAGE) for file in PACKAGE.rglob("*.py"))
    return digest_of(
        sha256_of(PACKAGE / name) for name in names if name.parts[0] not in UNHASHED_PACKAGES
    )


@functools.cache
def _file_id(file: Path, _version: tuple[int, int]) -> str:
    """Return a file's executable bit and hash. `_version` is only part of the cache's key."""
    return f"{os.access(file, os.X_OK)} {sha256_of(file)}"


def build_identity(scenario: Scenario, build: Build) -> dict[str, str]:
    """Return the hashes of the emulator, the kernel, the image and nqlab's own sources."""
    parts = empty_result(scenario, build).build.model_dump(exclude={"sources"})
    return {part: str(value) for part, value in parts.items()} | {"harness": harness_digest()}


def inputs_key(scenario: Scenario, programs: Iterable[str]) -> str:
    """Return a hash of a scenario, the files that it names, and the hashes in `programs`."""
    inputs = [
        f"{file.relative_to(path)} {_file_id(file, (file.stat().st_ctime_ns, file.stat().st_size))}"
        for path in ScenarioPickler(scenario).paths
        for file in files_under(path)
    ]
    return digest_of([scenario.model_dump_json(), *programs, *inputs])


def run_key(scenario: Scenario, build: Build) -> str:
    """Return a hash of all of a run's inputs. Runs with the same key give identical results."""
    return inputs_key(scenario, build_identity(scenario, build).values())
