# SPDX-License-Identifier: GPL-2.0-or-later
"""Run a scenario's tenants, and keep what they measured."""

import json
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from nqlab import fio
from nqlab.build import ensure, ensure_all
from nqlab.errors import GuestError, InputError
from nqlab.measure import fio_report, measure
from nqlab.progress import activity
from nqlab.result import RESULT_FILE, Result
from nqlab.scenario import Scenario
from nqlab.scenario.units import SECOND
from nqlab.vm.boot import boot, prepare
from nqlab.vm.console import last_lines
from nqlab.vm.job import JOB_FOLDER, Job
from nqlab.vm.machine import CONSOLE, METER, STDERR, STDOUT, Machine
from nqlab.vm.process import EMULATOR_LOG, Watcher
from nqlab.vm.scratch import scratch_folder

JOB_FILE = "job.fio"
FAILED = "failed"

# From the VM's folder to the run's.
LOGS = {CONSOLE: CONSOLE, EMULATOR_LOG: EMULATOR_LOG, STDERR: "fio.log"}


def tenants_job(scenario: Scenario, outlast_window: bool = True) -> Job:
    span = scenario.warmup + scenario.duration
    script = (
        f"FIO_WINDOW='{scenario.warmup} {scenario.duration}' "
        f"fio --eta=never --output-format=json {JOB_FOLDER / JOB_FILE}"
    )
    if outlast_window:  # tenants may end before the meter's second sample is due
        script += f" && sleep {span // SECOND + 1}"
    return Job(script, 2 * span + scenario.timeout, {JOB_FILE: fio.job_file(scenario)})


def run_tenants(machine: Machine, job: Job, watcher: Watcher = lambda _: None) -> str:
    """Boot, and return fio's output."""
    status = boot(machine, job, watcher)
    output = (machine.folder / STDOUT).read_text(errors="replace")
    if status:
        errors = (machine.folder / STDERR).read_text(errors="replace")
        notes = ("\n" + output).partition("\n{")[0]
        raise GuestError(f"fio failed ({status}):\n{last_lines(errors + notes).strip()}")
    return output


def _publish(files: dict[str, str], out: Path) -> None:
    """Write all of `files` before any replaces its namesake, and rename them in order."""
    partials = {name: out / f".{name}.{os.getpid()}" for name in files}
    try:
        for name, text in files.items():
            partials[name].write_text(text)
        for name, partial in partials.items():
            partial.replace(out / name)
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)


def _logs(folder: Path, job: Job) -> dict[str, str]:
    present = {name: folder / own for own, name in LOGS.items() if (folder / own).exists()}
    return {**job.files, **{n: file.read_text(errors="replace") for n, file in present.items()}}


def check_runnable(scenario: Scenario) -> None:
    if not fio.threads(scenario):
        raise InputError(
            f"{scenario.origin}: tenants: there is nothing to run; add a table such as "
            "[tenants.L], with a count of 1 or more"
        )
    fio.check_options(scenario, ensure("fio").folder / "fio")


def run_scenario(scenario: Scenario, out: Path) -> Result:
    """Write result.json and the logs to `out`.

    A failure leaves an earlier result as it was, and puts its logs in `out`/failed.
    """
    check_runnable(scenario)
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(f"cannot write results to {out}: {error.strerror}") from None
    build, job = ensure_all(), tenants_job(scenario)

    started = time.monotonic()
    with scratch_folder() as folder, activity(f"Running {scenario.stack}") as report:
        try:
            output = run_tenants(
                prepare(scenario, build, job, folder),
                job,
                lambda now: report(f"{now / SECOND:.2f} s of guest time since boot"),
            )
            fio_json = fio_report(output)
            result = measure(scenario, build, fio_json, (folder / METER).read_text())
        except GuestError as error:
            (out / FAILED).mkdir(exist_ok=True)
            _publish(_logs(folder, job), out / FAILED)
            raise GuestError(f"{error}\nThe logs are in {out / FAILED}") from None
        files = _logs(folder, job)

    files["fio.json"] = json.dumps(fio_json, indent=2) + "\n"
    files["host.json"] = json.dumps({"wall_s": round(time.monotonic() - started, 3)}) + "\n"
    _publish(files | {RESULT_FILE: result.to_json()}, out)
    for name in JOB_FILE, *LOGS.values():
        (out / FAILED / name).unlink(missing_ok=True)
    with suppress(OSError):
        (out / FAILED).rmdir()
    return result
