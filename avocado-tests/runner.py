# SPDX-License-Identifier: GPL-2.0-or-later
"""Run pytest and the Avocado tests, and count both in one last line.

Avocado takes a skipped test for a success and is silent about a class that it
fails to discover. Here both are failures.

The whole of --full is long, so it resumes. No other run leaves out a test
for having passed before.
"""

import argparse
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from xml.etree import ElementTree

import resume
from pytest import ExitCode

from nqlab.build import ensure, ensure_all
from nqlab.report.notes import first_few
from nqlab.scenario.module import DRIVER_AS_MODULES

HERE = Path(__file__).resolve().parent
LOGS = HERE.parent / "results" / "tests"
FULL_LOGS = LOGS.with_name("tests-full")
SLOW = "slow"
SLOW_KERNELS = "debug", "plain", "lab-symbols"

# How long an interrupted pytest or Avocado gets to end its tests.
GRACE_S = 30

Counts = tuple[int, int]
"""The tests that passed, and those that failed."""


def call(command: Sequence[str], cwd: Path) -> int:
    """Like subprocess.call, which at an interrupt would kill the command before it cleans up."""
    with subprocess.Popen(command, cwd=cwd) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            with suppress(subprocess.TimeoutExpired):
                process.wait(GRACE_S)
            process.terminate()
            raise


def run_pytest(logs: Path, resumable: bool = False) -> Counts:
    report = logs / "pytest.xml"
    report.unlink(missing_ok=True)
    options = ["-p", "resume", f"--journal-in={logs}"] if resumable else []
    status = call(["pytest", "-q", f"--junit-xml={report}", *options], HERE.parent)
    if status == ExitCode.NO_TESTS_COLLECTED and resume.passed_in_pytest(logs):
        return 0, 0
    cases = ElementTree.parse(report).findall(".//testcase")
    passed = sum(len(case) == 0 for case in cases)
    return passed, max(len(cases) - passed, bool(status))


def run_avocado(references: list[str], slow: bool, logs: Path) -> Counts:
    if not references:
        return 0, 0
    report = logs / "avocado.json"
    report.unlink(missing_ok=True)
    options = [f"--job-results-dir={logs}", f"--json={report}", "--disable-sysinfo", "--journal"]
    options.append(f"--max-parallel-tasks={len(os.sched_getaffinity(0))}")
    if not slow:
        options += [f"--filter-by-tags=-{SLOW}", "--filter-by-tags-include-empty"]
    call(["avocado", "run", *options, "--", *references], HERE)

    tests = json.loads(report.read_text())["tests"]
    for test in tests:
        if test["status"] != "PASS":
            print(f"\n{test['status']}: {test['id']}\n{test['fail_reason']}\nSee {test['logfile']}")
    passed = sum(test["status"] == "PASS" for test in tests)
    whole_files = [name for name in references if ":" not in name]
    undiscovered = [f for f in whole_files if not any(f in test["id"] for test in tests)]
    for file in undiscovered:
        print(f"\nAvocado found no test in {file}")
    return passed, len(tests) - passed + len(undiscovered)


def files_in(folder: Path) -> list[str]:
    return [str(file.relative_to(HERE)) for file in sorted(folder.rglob("test_*.py"))]


def without(passed: Collection[str], files: list[str], logs: Path) -> list[str]:
    """Return references to the tests of `files` that are not among `passed`."""
    begun = {test.partition(":")[0] for test in passed}
    left = defaultdict(list)
    if begun:
        listing = logs / "listed.json"
        command = ["avocado", "list", f"--json={listing}", "--", *sorted(begun)]
        subprocess.run(command, cwd=HERE, check=True, capture_output=True)
        for test in (entry["Test"] for entry in json.loads(listing.read_text())):
            if test not in passed:
                file, _, name = test.partition(":")
                left[file].append(re.escape(name))
    # Avocado takes what follows the colon for a regular expression.
    rest = [f"{file}:^({'|'.join(names)})$" for file, names in left.items()]
    return rest + [file for file in files if file not in begun]


def build(full: bool) -> resume.Inputs:
    """Build what the tests need here, where the progress can be seen, and return the hashes."""
    usual = ensure_all()
    builds = {"qemu": usual.qemu, "kernel": usual.kernel, "image": usual.image, "fio": usual.fio}
    for variant in "tests", "plain":
        builds[f"{variant} qemu"] = ensure("qemu", variant)
    for variant in ("full", *(SLOW_KERNELS if full else ()), "full-symbols"):
        builds[f"{variant} kernel"] = ensure("kernel", variant)
    builds["modular kernel"] = ensure("kernel", options=sorted(DRIVER_AS_MODULES))
    return {f"the {name} build": artifact.sha256 for name, artifact in builds.items()}


def empty(logs: Path) -> None:
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir(parents=True)


def run_full(afresh: bool) -> list[Counts]:
    """Run every test that has not yet passed with these sources and builds, and count them all."""
    sources = resume.sources(HERE.parent)
    inputs, recorded = {**sources, **build(full=True)}, resume.recorded_inputs(FULL_LOGS)
    if recorded and not afresh and (changed := resume.changes(recorded, inputs)):
        afresh = resume.forget_affected(FULL_LOGS, changed)
        what = "Starting afresh" if afresh else "Running these tests and the linters again"
        print(f"{what}. Changed: {first_few(changed)}")
    if afresh or not recorded:
        resume.forget(FULL_LOGS)  # first, in case the removal is interrupted
        empty(FULL_LOGS)
    resume.record_inputs(FULL_LOGS, inputs)

    passed = resume.passed_in_avocado(FULL_LOGS)
    earlier = len(passed) + len(resume.passed_in_pytest(FULL_LOGS))
    if earlier:
        print(
            f"Skipping the tests that have passed with these sources and builds: {earlier}. "
            "To run them too: make test-full AFRESH=1"
        )
    try:
        counts = [run_pytest(FULL_LOGS, resumable=True)]
        # The longest go first, so that no core idles at the end.
        files = sorted(files_in(HERE), key=lambda file: not file.startswith(SLOW))
        counts.append(run_avocado(without(passed, files, FULL_LOGS), True, FULL_LOGS))
    finally:
        edited = resume.changes(sources, resume.sources(HERE.parent))
        if resume.forget_affected(FULL_LOGS, edited):
            print(f"The next run starts afresh. Changed during this one: {first_few(edited)}")
    if earlier:
        print(f"Skipped, and counted as passed, since they passed in an earlier run: {earlier}")
    return [(earlier, 0), *counts]


def main() -> int:
    parser = argparse.ArgumentParser(prog="avocado-tests/run")
    parser.add_argument(
        "--full",
        action="store_true",
        help=f"include {SLOW}/ and the tag {SLOW}, and skip what has passed in an earlier --full",
    )
    parser.add_argument("--afresh", action="store_true", help="with --full, skip nothing")
    parser.add_argument("only", nargs="*", metavar="FOLDER|FILE[:TEST]")
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)  # to keep our lines in order with pytest's

    if arguments.only:
        references = [file for name in arguments.only for file in files_in(HERE / name) or [name]]
        empty(LOGS)
        counts = [run_avocado(references, True, LOGS)]
    elif arguments.full:
        try:
            counts = run_full(arguments.afresh)
        except KeyboardInterrupt:
            print("\nInterrupted. To resume: make test-full")
            return 128 + signal.SIGINT
    else:
        build(full=False)
        empty(LOGS)
        references = [file for file in files_in(HERE) if not file.startswith(SLOW)]
        counts = [run_pytest(LOGS), run_avocado(references, False, LOGS)]
    passed, failed = map(sum, zip(*counts, strict=True))
    print(f"{passed} passed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
