# SPDX-License-Identifier: GPL-2.0-or-later
"""Run a scenario's tenants, and write the result to an output directory."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from nqlab.analysis.verdict import Baseline, judge
from nqlab.base.errors import (
    CommandError,
    FioError,
    GuestError,
    HostError,
    InputError,
    PowerCutError,
)
from nqlab.base.progress import activity, say
from nqlab.base.scratch import scratch_folder
from nqlab.base.units import SECOND
from nqlab.build import Artifact, Build, ensure
from nqlab.guest import fio
from nqlab.guest.job import JOB_FOLDER, Job
from nqlab.guest.plan import PLAN_FILE, active_tenants, tenant_files
from nqlab.guest.ports import SAMPLES, STDERR, STDOUT, port
from nqlab.guest.setup import with_guest_setup
from nqlab.report import page
from nqlab.report.files import derived_files
from nqlab.result import RESULT_FILE, Result
from nqlab.run import output_dir
from nqlab.run.collect import (
    Collected,
    collect,
    copies_out,
    end_of_output,
    guest_files,
    logs,
)
from nqlab.run.measure import empty_result
from nqlab.run.parallel import jobs_for, run_all
from nqlab.run.signatures import HOST_FILE
from nqlab.scenario import Scenario
from nqlab.scenario.fallback import require_stack
from nqlab.vm import memory
from nqlab.vm.boot import boot, prepare
from nqlab.vm.console import last_lines
from nqlab.vm.launch import DIRECT, Launch
from nqlab.vm.machine import CONSOLE, Machine
from nqlab.vm.process import Watcher

FAILED = output_dir.FAILED

OPTIONAL_FILES = tuple(output_dir.SIGNATURES)


def tenants_job(scenario: Scenario, outlast_window: bool = True, launch: Launch = DIRECT) -> Job:
    """Return the guest job that runs the scenario's tenants.

    With `outlast_window` false, the run ends once all tenants are done, as with until = "done".
    """
    if not active_tenants(scenario):
        raise InputError(
            f"{scenario.origin}: tenants: there is nothing to run; add a table such as "
            "[tenants.L], with a count of 1 or more"
        )
    require_stack(scenario)
    if not outlast_window:
        scenario = scenario.model_copy(update={"until": "done"})
    job = Job(
        f"exec conduct {JOB_FOLDER / PLAN_FILE} {port(SAMPLES)}\n",
        2 * (scenario.warmup + scenario.duration) + scenario.timeout,
        # own-start tells init that the conductor will signal the start of the workload.
        tenant_files(scenario) | {"own-start": ""},
        needs_stack=True,
    )
    return with_guest_setup(
        job,
        scenario,
        [c.guest for c in copies_out(scenario)],
        bool(launch.kernel),
        for_tenants=True,
    )


def run_tenants(machine: Machine, job: Job, watcher: Watcher = lambda _: None) -> str:
    """Boot the VM, and return fio's output. Raise if fio or a command tenant fails."""
    status = boot(machine, job, watcher)
    output = (machine.folder / STDOUT).read_text(errors="replace")
    errors = (machine.folder / STDERR).read_text(errors="replace")
    memory.check_fio(errors, machine.memory)
    if status:
        if command := re.search(r"^tenant (\S+) exited with.*", errors, re.MULTILINE):
            raise CommandError(command[0], tenant=command[1])
        notes = ("\n" + output).partition("\n{")[0]
        raise FioError(f"fio failed:\n{last_lines(errors + notes).strip()}")
    return output


def prepare_run(scenario: Scenario, out: Path, launch: Launch = DIRECT) -> Build:
    """Check the scenario and `out` as far as possible without a VM, and return the build."""
    tenants_job(scenario)
    return _check_and_build(scenario, out, launch)


def _check_and_build(scenario: Scenario, out: Path, launch: Launch) -> Build:
    _check(scenario, out, ensure("fio"))
    return launch.build(scenario)


def _check(scenario: Scenario, out: Path, fio_build: Artifact) -> None:
    """Check the tenants' fio options, and create `out` and check that it is writable."""
    fio.check_options(scenario, fio_build.folder / "fio")
    output_dir.create(out)


def _keep_logs(error: GuestError, scenario: Scenario, job: Job, folder: Path, out: Path) -> None:
    """Save a failed run's logs in `out`/failed.

    Add their location to `error`, with the last lines of output if a command tenant failed, and
    with advice if a tenant lacked memory.
    """
    files = logs(folder, job)
    with suppress(GuestError, OSError):
        files |= guest_files(scenario, folder)
    if isinstance(error, CommandError) and (tail := last_lines(end_of_output(files, error.tenant))):
        error.cause += f"\n{tail}"
    if isinstance(error, CommandError | FioError):
        console = (folder / CONSOLE).read_text(errors="replace")
        error.cause += memory.explain(f"{error.cause}\n{console}", scenario.machine.memory)
    try:
        output_dir.write_logs(out, files)
        error.logs = out / FAILED
    except HostError as diverted:
        error.cause += f"\n{diverted}"
    except (OSError, InputError) as write_error:
        error.cause += f"\nThe logs could not be kept: {write_error}"


def cause_of(error: Exception) -> str:
    """Return an error's message without the logs' location, for when the logs are temporary."""
    return error.cause if isinstance(error, GuestError) else str(error)


def run_prepared(
    scenario: Scenario,
    build: Build,
    out: Path,
    watcher: Watcher,
    launch: Launch = DIRECT,
    report: bool = True,
    baseline: Baseline | None = None,
    job: Job | None = None,
) -> Result:
    """Run a scenario that is already checked and built, and write its files to `out`.

    `job` is the scenario's `tenants_job`, if the caller has made it already.
    """
    job, started = job or tenants_job(scenario, launch=launch), time.monotonic()
    output_dir.check(scenario, out, report, bool(launch.trace))

    def while_waiting(now: int) -> None:
        if report:
            page.preload()
        watcher(now)

    with scratch_folder() as folder:
        try:
            machine = prepare(scenario, build, job, folder, launch=launch)
            run = collect(scenario, machine, run_tenants(machine, job, while_waiting))
        except PowerCutError as cut:
            say(f"nqlab: {cut}; what the tenants had measured went with it")
            run = Collected(empty_result(scenario, build, power_cut=True))
        except GuestError as error:
            _keep_logs(error, scenario, job, folder, out)
            raise

        files = logs(folder, job) | run.files
        files[HOST_FILE] = json.dumps({"wall_s": round(time.monotonic() - started, 3)}) + "\n"
        files |= derived_files(run.result, run.timeline, judge(run.result, baseline), report)
        files[RESULT_FILE] = run.result.to_json()
        output_dir.write_result(out, files)
    return run.result


def run_scenario(
    scenario: Scenario,
    out: str | Path,
    launch: Launch = DIRECT,
    *,
    report: bool = True,
    baseline: Baseline | None = None,
) -> Result:
    """Run a scenario, and write result.json, the logs and, with `report`, report.html to `out`.

    A failure leaves an earlier result as it was, and puts its logs in `out`/failed. Raise
    InputError, before the VM starts, if the run could replace a file that nqlab did not write.
    """
    out, job = Path(out), tenants_job(scenario, launch=launch)
    output_dir.check(scenario, out, report, bool(launch.trace))
    build = _check_and_build(scenario, out, launch)
    with activity(f"Running {scenario.stack}") as progress:

        def watcher(now: int) -> None:
            progress(f"guest time {now / SECOND:.2f} s")

        return run_prepared(scenario, build, out, watcher, launch, report, baseline, job)


def run_scenarios(
    scenarios: Mapping[Path, Scenario],
    *,
    report: bool = True,
    builds: Mapping[Path, Build] | None = None,
    jobs: int | None = None,
) -> list[Result]:
    """Run each scenario into its directory, `jobs` at once. A failure stops the other runs.

    `builds` has each scenario's build, if the caller has made them already.
    """
    jobs = jobs_for(scenarios.values(), jobs)
    for out, scenario in scenarios.items():
        output_dir.check(scenario, out, report)
    runs = []
    for out, scenario in scenarios.items():
        job = tenants_job(scenario)
        if builds:
            build = builds[out]
            _check(scenario, out, build.fio)
        else:
            build = _check_and_build(scenario, out, DIRECT)
        runs.append(partial(run_prepared, scenario, build, out, report=report, job=job))
    return run_all(runs, jobs)
