# SPDX-License-Identifier: GPL-2.0-or-later
"""Running points on Dask workers.

A run's inputs and outputs all pass through the scheduler, so no shared file system is needed.
"""

import io
import logging
import os
import pickle
import stat
from collections import deque
from collections.abc import Generator, Sequence
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import distributed

from nqlab.base.errors import BuildError, InputError, NqlabError
from nqlab.base.hashing import files_under
from nqlab.base.progress import activity
from nqlab.base.scratch import scratch_folder
from nqlab.base.units import MIB, SIZE
from nqlab.build import Build
from nqlab.run.identity import ScenarioPickler, build_identity, harness_digest
from nqlab.run.parallel import POLL_S
from nqlab.run.runner import prepare_run
from nqlab.scenario import Scenario
from nqlab.sweep.task import Outcome, run_point

MAX_INPUT_SIZE = 256 * MIB
"""The maximum total size of the input files that are sent to a worker for one point."""
WORKER_WAIT_S = 60


@dataclass(frozen=True)
class PackedRun:
    """A scenario with its input files and build identity, ready to send to a worker."""

    identity: dict[str, str]
    scenario: bytes
    paths: list[str]
    """The relative input paths. The pickled scenario refers to each by its index here."""
    files: dict[str, tuple[int, bytes] | None]
    """The mode and content of each file or link, by relative path; None for a directory."""


def _check_size(scenario: Scenario) -> None:
    paths = ScenarioPickler(scenario).paths
    size = sum(file.stat().st_size for path in paths for file in files_under(path))
    if size > MAX_INPUT_SIZE:
        raise InputError(
            f"{scenario.origin}: its files add up to {size // MIB:,} MiB, and the limit for "
            f"--scheduler is {SIZE.format(MAX_INPUT_SIZE)}"
        )


def _packed(file: Path) -> tuple[int, bytes] | None:
    if file.is_symlink():  # the guest gets the link, and not what it leads to
        return stat.S_IFLNK, bytes(file.readlink())
    return (file.stat().st_mode, file.read_bytes()) if file.is_file() else None


def pack(scenario: Scenario, build: Build) -> PackedRun:
    """Pickle `scenario` and read the files that it names, to send to a worker."""
    pickler = ScenarioPickler(scenario)
    paths = [f"{number}/{path.resolve().name}" for number, path in enumerate(pickler.paths)]
    files = {
        str(name / file.relative_to(path)): _packed(file)
        for name, path in zip(paths, map(Path.resolve, pickler.paths), strict=True)
        for file in (path, *path.rglob("*"))
    }
    return PackedRun(build_identity(scenario, build), pickler.stream.getvalue(), paths, files)


def unpack(parcel: PackedRun, folder: Path) -> Scenario:
    """Write the input files into `folder`, and return the scenario, which now refers to them."""
    for name, file in parcel.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if file and stat.S_ISLNK(file[0]):
            (folder / name).symlink_to(os.fsdecode(file[1]))
        elif file:
            (folder / name).write_bytes(file[1])
            (folder / name).chmod(file[0])
        else:
            (folder / name).mkdir(exist_ok=True)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Path:
            return folder / parcel.paths[number]

    scenario: Scenario = Unpickler(io.BytesIO(parcel.scenario)).load()
    return scenario


def _require_same_build(ours: dict[str, str], theirs: dict[str, str], worker: str) -> None:
    """Raise BuildError if a part of the worker's build identity differs from the client's."""
    if changed := [part for part in ours if ours[part] != theirs[part]]:
        raise BuildError(
            f"the worker {worker} has another build: its {' and '.join(changed)} would give other "
            "results. Give every worker this version of nqlab, and this machine's build"
        )


def _work(parcel: PackedRun, only_check: bool = False) -> Outcome | None:
    """Run one point on a worker, or with `only_check` just compare the builds."""
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def watcher(_: int) -> None:
        # Dask cannot stop a thread, but it marks the task when its client has gone.
        if task.state == "cancelled" or worker.status.name != "running":
            raise CancelledError

    _require_same_build({"harness": harness_digest()}, parcel.identity, worker.address)
    with scratch_folder() as folder:
        scenario = unpack(parcel, folder / "inputs")
        build = prepare_run(scenario, folder)
        _require_same_build(build_identity(scenario, build), parcel.identity, worker.address)
        return None if only_check else run_point(scenario, build, watcher)


def _connect(address: str) -> Any:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return distributed.Client(address)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: cannot connect: {error}") from None


def _check_workers(client: Any, parcel: PackedRun) -> None:
    """Wait for a worker, then check that every connected worker has the client's build.

    Each point repeats the check, since workers may join later.
    """
    with activity("Checking the workers' builds"):
        try:
            client.wait_for_workers(1, timeout=WORKER_WAIT_S)
        except TimeoutError:
            raise NqlabError(f"the scheduler has had no worker for {WORKER_WAIT_S} s") from None
        checks = [
            client.submit(_work, parcel, True, workers=[worker], pure=False)
            for worker in client.nthreads()
        ]
        client.gather(checks)


def on_cluster(
    address: str, runs: Sequence[tuple[Scenario, Build]]
) -> Generator[dict[int, Outcome], None, None]:
    """Run `runs` on the cluster, periodically yielding the new outcomes by index in `runs`."""
    for scenario, _ in runs:
        _check_size(scenario)
    unsent = deque(enumerate(runs))
    pending: dict[int, Any] = {}
    with _connect(address) as client:
        try:
            _check_workers(client, pack(*runs[0]))
            while unsent or pending:
                # Packed runs can be large, so submit at most two for each worker thread.
                max_pending = 2 * sum(client.nthreads().values()) or 1
                while unsent and len(pending) < max_pending:
                    number, run = unsent.popleft()
                    pending[number] = client.submit(_work, pack(*run), pure=False)
                with suppress(TimeoutError):
                    distributed.wait(list(pending.values()), POLL_S, "FIRST_COMPLETED")  # type: ignore[no-untyped-call]
                for number in [number for number, future in pending.items() if future.done()]:
                    yield {number: _outcome(pending.pop(number))}
                yield {}
        except NqlabError:
            raise
        except Exception as error:  # a worker raised an exception, or the scheduler was lost
            raise NqlabError(f"the cluster at {address} failed: {error!r}") from None


def _outcome(future: Any) -> Outcome:
    try:
        outcome: Outcome = future.result()
    except distributed.KilledWorker:
        return Outcome({}, "each worker that took this point died")
    return outcome
