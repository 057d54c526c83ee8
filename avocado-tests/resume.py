# SPDX-License-Identifier: GPL-2.0-or-later
"""Which tests have already passed with the present sources and builds.

A directory of logs has the hashes of what its tests ran on. Avocado and pytest each add to a
journal there as soon as a test ends, so a run that is killed loses only the tests that were
running. This module is also the plugin that gives pytest its journal.
"""

import json
import os
import re
import sqlite3
import subprocess
import tempfile
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import closing, suppress
from pathlib import Path

import pytest

from nqlab.base.hashing import digest_of, is_executable, sha256_of

INPUTS_FILE, PYTEST_JOURNAL = "inputs.json", "pytest-passed.txt"
PHASES = "setup", "call", "teardown"

# Where a run's own output is likely to be sent.
OUTPUT = "/*.log", "/nohup.out"

# No file of Avocado tests imports another, and only the linters and pytest read them.
TEST_FILE = re.compile(r"avocado-tests/(.+/test_\w+\.py)")
LINTERS = "lint/"

Inputs = Mapping[str, str]
"""A hash for each file and each build, by name."""


def sources(checkout: Path) -> Inputs:
    """Hash each file that .gitignore does not name, whether or not it is committed."""
    # To an empty repository every file is untracked, so this works in an unpacked tarball too.
    with tempfile.TemporaryDirectory() as empty:
        subprocess.run(["git", "init", "--quiet", "--bare", empty], check=True)
        command = ["git", f"--git-dir={empty}", "--work-tree=.", "ls-files", "-z", "--others"]
        command += ["--exclude-standard", *(f"--exclude={pattern}" for pattern in OUTPUT)]
        names = os.fsdecode(subprocess.check_output(command, cwd=checkout)).split("\0")
    files = {name: file for name in names if (file := checkout / name).is_file()}
    return {name: digest_of([sha256_of(f), str(is_executable(f))]) for name, f in files.items()}


def changes(before: Inputs, after: Inputs) -> list[str]:
    return sorted({name for name, _ in before.items() ^ after.items()})


def recorded_inputs(logs: Path) -> Inputs | None:
    with suppress(OSError, ValueError):
        return dict(json.loads((logs / INPUTS_FILE).read_text()))
    return None


def record_inputs(logs: Path, inputs: Inputs) -> None:
    (logs / INPUTS_FILE).write_text(json.dumps(inputs, indent=2))


def forget(logs: Path) -> None:
    """Make the next run start afresh."""
    (logs / INPUTS_FILE).unlink(missing_ok=True)


def forget_affected(logs: Path, changed: Collection[str]) -> bool:
    """Forget each pass that a change of these inputs puts in doubt. Return whether that is all."""
    files = [found[1] for name in changed if (found := TEST_FILE.fullmatch(name))]
    if len(files) < len(changed):
        forget(logs)
        return True
    if files:
        (logs / PYTEST_JOURNAL).unlink(missing_ok=True)
        for journal in journals(logs):
            tags = [tag for tag in passes(journal) if name_of(tag).startswith((LINTERS, *files))]
            with closing(sqlite3.connect(journal)) as database, database:
                for tag in tags:
                    database.execute("DELETE FROM test_journal WHERE tag = ?", [tag])
    return False


def journals(logs: Path) -> list[Path]:
    return list(logs.glob("job-*/.journal.sqlite"))


def passes(journal: Path) -> list[str]:
    """Return the tags of the tests that passed in one of Avocado's jobs."""
    # A job that was killed as it started may have left a journal with no table.
    with suppress(sqlite3.Error), closing(sqlite3.connect(journal)) as database:
        rows = database.execute("SELECT tag FROM test_journal WHERE status = 'PASS'")
        return [tag for (tag,) in rows]
    return []


def name_of(tag: str) -> str:
    """Return FILE:Class.test, which follows the test's number in its job."""
    return tag.partition("-")[2]


def passed_in_avocado(logs: Path) -> set[str]:
    return {name_of(tag) for journal in journals(logs) for tag in passes(journal)}


def passed_in_pytest(logs: Path) -> set[str]:
    with suppress(FileNotFoundError):
        return set((logs / PYTEST_JOURNAL).read_text().splitlines())
    return set()


class PytestJournal:
    """Leaves out the tests that have passed, and notes each one that now does."""

    def __init__(self, logs: Path) -> None:
        self.logs = logs
        self.phases: Counter[str] = Counter()

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        passed = passed_in_pytest(self.logs)
        items[:] = [item for item in items if item.nodeid not in passed]

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self.phases[report.nodeid] += report.passed
        if self.phases[report.nodeid] == len(PHASES):
            with (self.logs / PYTEST_JOURNAL).open("a") as journal:
                journal.write(f"{report.nodeid}\n")


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--journal-in", type=Path, help="the directory of logs to resume")


def pytest_configure(config: pytest.Config) -> None:
    config.pluginmanager.register(PytestJournal(config.getoption("--journal-in")))
