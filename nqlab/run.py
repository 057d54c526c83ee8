# SPDX-License-Identifier: GPL-2.0-or-later
"""Run a scenario's tenants, and keep what they measured."""

import json
import os
import tempfile
import threading
import time
from collections.abc import Mapping
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path

from nqlab import fio
from nqlab.build import Build, ensure, ensure_all
from nqlab.errors import GuestError, InputError, PowerCutError
from nqlab.measure import fio_report, measure, unmeasured
from nqlab.progress import activity, say
from nqlab.report import REPORT_FILE, derived_files
from nqlab.result import RESULT_FILE, Result
from nqlab.scenario import Scenario
from nqlab.scenario.units import SECOND
from nqlab.verdict import Baseline, judge
from nqlab.vm.boot import boot, prepare
from nqlab.vm.console import last_lines
from nqlab.vm.job import JOB_FOLDER, Job
from nqlab.vm.launch import DIRECT, Launch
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
    # The second file tells init that fio says when the workload starts.
    files = {JOB_FILE: fio.job_file(scenario), "own-start": ""}
    return Job(script, 2 * span + scenario.timeout, files)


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
            partials[name].write_text(text, encoding="utf-8")
        for name, partial in partials.items():
            partial.replace(out / name)
    finally:
        for partial in partials.values():
            partial.unlink(missing_ok=True)


def _logs(folder: Path, job: Job) -> dict[str, str]:
    present = {name: folder / own for own, name in LOGS.items() if (folder / own).exists()}
    return {
        JOB_FILE: job.files[JOB_FILE],
        **{n: file.read_text(errors="replace") for n, file in present.items()},
    }


def _prepare_run(scenario: Scenario, out: Path) -> Build:
    """Refuse what can be refused without a VM, then build."""
    if not fio.threads(scenario):
        raise InputError(
            f"{scenario.origin}: tenants: there is nothing to run; add a table such as "
            "[tenants.L], with a count of 1 or more"
        )
    fio.check_options(scenario, ensure("fio").folder / "fio")
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise InputError(f"cannot write results to {out}: {error.strerror}") from None
    return ensure_all(scenario.machine.kernel)


def _run(
    scenario: Scenario,
    build: Build,
    out: Path,
    watcher: Watcher,
    launch: Launch = DIRECT,
    report: bool = True,
    baseline: Baseline | None = None,
) -> Result:
    job, started = tenants_job(scenario), time.monotonic()
    with scratch_folder() as folder:
        try:
            machine = prepare(scenario, build, job, folder, launch=launch)
            fio_json = fio_report(run_tenants(machine, job, watcher))
            result = measure(scenario, build, fio_json, (folder / METER).read_text())
        except PowerCutError as cut:
            say(f"nqlab: {cut}; what the tenants had measured went with it")
            fio_json, result = {}, unmeasured(scenario, build, power_cut=True)
        except GuestError as error:
            (out / FAILED).mkdir(exist_ok=True)
            _publish(_logs(folder, job), out / FAILED)
            raise GuestError(f"{error}\nThe logs are in {out / FAILED}") from None
        files = _logs(folder, job)

    files["fio.json"] = json.dumps(fio_json, indent=2) + "\n"
    files["host.json"] = json.dumps({"wall_s": round(time.monotonic() - started, 3)}) + "\n"
    files |= derived_files(result, None, judge(result, baseline), report)
    _publish(files | {RESULT_FILE: result.to_json()}, out)
    if not report:
        (out / REPORT_FILE).unlink(missing_ok=True)
    for name in JOB_FILE, *LOGS.values():
        (out / FAILED / name).unlink(missing_ok=True)
    with suppress(OSError):
        (out / FAILED).rmdir()
    return result


def run_scenario(
    scenario: Scenario,
    out: Path,
    launch: Launch = DIRECT,
    *,
    report: bool = True,
    baseline: Baseline | None = None,
) -> Result:
    """Write result.json, the logs and, with `report`, report.html to `out`.

    A failure leaves an earlier result as it was, and puts its logs in `out`/failed.
    """
    build = _prepare_run(scenario, out)
    with activity(f"Running {scenario.stack}") as progress:

        def watcher(now: int) -> None:
            progress(f"guest time {now / SECOND:.2f} s")

        return _run(scenario, build, out, watcher, launch, report, baseline)


def run_scenarios(scenarios: Mapping[Path, Scenario], *, report: bool = True) -> list[Result]:
    """Run each into its folder, one to a core. A failure stops the others."""
    builds = {out: _prepare_run(scenario, out) for out, scenario in scenarios.items()}
    stop = threading.Event()

    def watcher(_: int) -> None:
        if stop.is_set():
            raise CancelledError

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        runs = [
            pool.submit(_run, s, builds[out], out, watcher, report=report)
            for out, s in scenarios.items()
        ]
        with activity(f"Running {len(runs)} VMs") as progress:
            while not all(run.done() for run in runs):
                done, _ = wait(runs, timeout=0.5, return_when=FIRST_EXCEPTION)
                progress(f"{len([run.result() for run in done])} done")
        return [run.result() for run in runs]
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
