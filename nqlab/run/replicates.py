# SPDX-License-Identifier: GPL-2.0-or-later
"""Run a scenario under several seeds, each into its own directory, and summarise the results."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from nqlab.analysis.replicated_verdict import judge_replicates
from nqlab.analysis.replicates import summarise
from nqlab.analysis.verdict import Baseline
from nqlab.base.errors import GuestError, InputError
from nqlab.base.progress import activity
from nqlab.base.units import SECOND
from nqlab.report.files import REPORT_FILE
from nqlab.report.replicates_page import SUMMARY_FILES, replicates_files
from nqlab.result import Result
from nqlab.result.replicates import MAX_SEEDS, REPLICATES_FILE, Replicates, replicate_folder
from nqlab.run import output_dir
from nqlab.run.parallel import run_in_parallel, vms_at_once
from nqlab.run.runner import prepare_run, run_prepared
from nqlab.scenario import Scenario
from nqlab.vm.launch import DIRECT, Backend, Launch
from nqlab.vm.process import Watcher

SEED_LIMIT = 2**63


def with_seeds(scenario: Scenario, count: int) -> list[Scenario]:
    """Return `count` copies of a scenario, with its own seed and the ones that follow."""
    if not isinstance(count, int) or not 2 <= count <= MAX_SEEDS:
        raise InputError(f"--seeds: must be from 2 to {MAX_SEEDS:,}; got {count!r}")
    if scenario.seed + count > SEED_LIMIT:
        raise InputError(f"--seeds: {count} seeds from {scenario.seed} would pass the largest seed")
    scenario.require_repeatable("replicate")
    return [scenario.model_copy(update={"seed": scenario.seed + n}) for n in range(count)]


def plan_replicates(
    scenario: Scenario, count: int, out: Path, report: bool
) -> dict[Path, Scenario]:
    """Return the replicates by directory. Raise InputError if a user's file is in the way."""
    replicates = {out / replicate_folder(each.seed): each for each in with_seeds(scenario, count)}
    names = [name for name in (*SUMMARY_FILES, REPLICATES_FILE) if report or name != REPORT_FILE]
    output_dir.results_in(out).check(names)
    for folder, each in replicates.items():
        output_dir.check(each, folder, report=False)
    return replicates


def collect_replicates(
    replicates: Mapping[Path, Scenario],
    run: Callable[[Scenario, Path, Watcher], Result],
    jobs: int,
) -> list[Result]:
    """Call `run` for each replicate, `jobs` at a time. A failure stops the others."""
    reached: dict[Path, float] = {}

    def run_one(folder: Path, scenario: Scenario, watcher: Watcher) -> Result:
        def watch(now: int) -> None:
            reached[folder] = now / SECOND
            watcher(now)

        output_dir.create(folder)
        try:
            return run(scenario, folder, watch)
        except GuestError as error:
            error.cause = f"with seed {scenario.seed}: {error.cause}"
            raise
        finally:
            reached.pop(folder, None)

    runs = [partial(run_one, *each) for each in replicates.items()]
    results: dict[int, Result] = {}
    with (
        closing(run_in_parallel(runs, jobs)) as batches,
        activity(f"Running {len(runs):,} replicates") as progress,
    ):
        for ended in batches:
            results |= ended
            times = ", ".join(f"{seconds:.2f}" for seconds in list(reached.values()))
            progress(f"{len(results):,} done" + (f", running at {times} s" if times else ""))
    return [results[number] for number in range(len(runs))]


def write_summary(
    results: Sequence[Result], out: Path, report: bool, baseline: Baseline | None
) -> Replicates:
    """Summarise and judge the replicates' results, and write the files of that to `out`."""
    summary = summarise(results)
    files = replicates_files(summary, judge_replicates(summary, baseline), report)
    output_dir.write_result(out, files | {REPLICATES_FILE: summary.to_json()})
    return summary


def run_replicates(
    scenario: Scenario,
    out: str | Path,
    seeds: int,
    launch: Launch = DIRECT,
    *,
    report: bool = True,
    baseline: Baseline | None = None,
) -> Replicates:
    """Run a scenario under `seeds` seeds, into `out`/seed-N, and write their summary to `out`.

    A failure stops the other replicates, and leaves an earlier summary as it was.
    """
    if launch.gdb or launch.trace or launch.backend is not Backend.QEMU:
        raise InputError(
            "--seeds: cannot go with --gdb, --trace or --backend libvirt; "
            "run one replicate with --set seed=N"
        )
    out = Path(out)
    replicates = plan_replicates(scenario, seeds, out, report)
    build = prepare_run(scenario, out, launch)

    def run(each: Scenario, folder: Path, watcher: Watcher) -> Result:
        return run_prepared(each, build, folder, watcher, launch, report=False)

    results = collect_replicates(replicates, run, vms_at_once(scenario.machine.memory))
    return write_summary(results, out, report, baseline)
