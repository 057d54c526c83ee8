# SPDX-License-Identifier: GPL-2.0-or-later
"""Points on Dask workers. All that a run needs or makes travels through the scheduler."""

import io
import logging
import pickle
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
"""Of the user's files that one point takes to a worker."""
WORKER_WAIT_S = 60


@dataclass(frozen=True)
class PackedRun:
    identity: dict[str, str]
    scenario: bytes
    paths: list[str]
    """What the numbers in the pickled scenario stand for."""
    files: dict[str, tuple[int, bytes] | None]
    """The mode and content of each. None for a folder."""


def _check_size(scenario: Scenario) -> None:
    paths = ScenarioPickler(scenario).paths
    size = sum(file.stat().st_size for path in paths for file in files_under(path))
    if size > MAX_INPUT_SIZE:
        raise InputError(
            f"{scenario.origin}: its files add up to {size // MIB:,} MiB, and the limit for "
            f"--scheduler is {SIZE.format(MAX_INPUT_SIZE)}"
        )


def pack(scenario: Scenario, build: Build) -> PackedRun:
    pickler = ScenarioPickler(scenario)
    paths = [f"{number}/{path.resolve().name}" for number, path in enumerate(pickler.paths)]
    files = {
        str(name / file.relative_to(path)): (
            (file.stat().st_mode, file.read_bytes()) if file.is_file() else None
        )
        for name, path in zip(paths, pickler.paths, strict=True)
        for file in (path, *path.rglob("*"))
    }
    return PackedRun(build_identity(scenario, build), pickler.stream.getvalue(), paths, files)


def unpack(parcel: PackedRun, folder: Path) -> Scenario:
    for name, file in parcel.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if file:
            (folder / name).write_bytes(file[1])
            (folder / name).chmod(file[0])
        else:
            (folder / name).mkdir(exist_ok=True)

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, number: int) -> Path:
            return folder / parcel.paths[number]

    scenario: Scenario = Unpickler(io.BytesIO(parcel.scenario)).load()
    return scenario


def _require(ours: dict[str, str], theirs: dict[str, str], worker: str) -> None:
    if unlike := [part for part in ours if ours[part] != theirs[part]]:
        raise BuildError(
            f"the worker {worker} has another build: its {' and '.join(unlike)} would give other "
            "results. Give every worker this version of nqlab, and this machine's build"
        )


def _work(parcel: PackedRun, only_check: bool = False) -> Outcome | None:
    """This runs on a worker."""
    worker = distributed.get_worker()
    task = worker.state.tasks[worker.get_current_task()]

    def watcher(_: int) -> None:
        # Dask cannot stop a thread, but it marks the task when its client has gone.
        if task.state == "cancelled" or worker.status.name != "running":
            raise CancelledError

    _require({"harness": harness_digest()}, parcel.identity, worker.address)
    with scratch_folder() as folder:
        scenario = unpack(parcel, folder / "inputs")
        build = prepare_run(scenario, folder)
        _require(build_identity(scenario, build), parcel.identity, worker.address)
        return None if only_check else run_point(scenario, build, watcher)


def _connect(address: str) -> Any:
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        return distributed.Client(address)  # type: ignore[no-untyped-call]
    except (OSError, ValueError) as error:
        raise InputError(f"--scheduler {address}: cannot connect: {error}") from None


def _check_workers(client: Any, parcel: PackedRun) -> None:
    """Each point checks again, since workers may join later."""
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
    """Yield, every so often, the outcomes of the runs that have ended since the last time."""
    for scenario, _ in runs:
        _check_size(scenario)
    unsent = deque(enumerate(runs))
    pending: dict[int, Any] = {}
    with _connect(address) as client:
        try:
            _check_workers(client, pack(*runs[0]))
            while unsent or pending:
                # Parcels can be large, so the scheduler holds only a few more than it can start.
                room = 2 * sum(client.nthreads().values()) or 1
                while unsent and len(pending) < room:
                    number, run = unsent.popleft()
                    pending[number] = client.submit(_work, pack(*run), pure=False)
                with suppress(TimeoutError):
                    distributed.wait(list(pending.values()), POLL_S, "FIRST_COMPLETED")  # type: ignore[no-untyped-call]
                for number in [number for number, future in pending.items() if future.done()]:
                    yield {number: _outcome(pending.pop(number))}
                yield {}
        except NqlabError:
            raise
        except Exception as error:  # whatever a worker raised, or the loss of the scheduler
            raise NqlabError(f"the cluster at {address} failed: {error!r}") from None


def _outcome(future: Any) -> Outcome:
    try:
        outcome: Outcome = future.result()
    except distributed.KilledWorker:
        return Outcome({}, "each worker that took this point died")
    return outcome
