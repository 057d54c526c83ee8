# SPDX-License-Identifier: GPL-2.0-or-later
"""Lab 7: fit a model to a drive, and find where it fails.

Each student gets measurements of a modelled drive, and never its parameters. Marking needs only the
measurements, so with an instructor's secret the parameters are nowhere in the student's files.
"""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from nqlab.base.errors import InputError
from nqlab.base.units import KIB
from nqlab.course.handout import require_files
from nqlab.course.lab import Lab, Mark
from nqlab.course.quantities import MEGABYTES, MICROSECONDS, NUMBER
from nqlab.course.sheet import SHEET_FILE, Choice, Figure, read_sheet, sheet_text, unanswered
from nqlab.course.student import draw
from nqlab.fit.comparison import DRIVE_BOUNDS, Comparison
from nqlab.fit.validate import replay_and_compare
from nqlab.measured.csv_runs import csv_runs
from nqlab.measured.model import Row, Run
from nqlab.measured.replay import Rig
from nqlab.report.csv_files import csv_text
from nqlab.run.parallel import cores
from nqlab.scenario.load import shipped
from nqlab.scenario.text import read_text

BASE = "pm1735-datasheet"
SMALL, LARGE, LATER = "small.csv", "large.csv", "later.csv"
FIRST, MINE = "first.toml", "mine.toml"

# Each file's runs: the KiB of a request, the jobs, and the depth of each.
WORKLOADS = {
    SMALL: ((4, 1, 1), (4, 1, 2), (4, 1, 4), (4, 1, 8), (4, 4, 8), (4, 4, 64)),
    LARGE: ((32, 1, 1), (64, 1, 1), (128, 1, 1), (128, 1, 32)),
    LATER: ((4, 1, 3), (4, 4, 4), (4, 4, 32), (32, 1, 4), (64, 1, 2), (64, 1, 32)),
}


def _name(file: str, kib: int, jobs: int, depth: int) -> str:
    """Return a run's name as `nqlab validate` prints it."""
    return f"{Path(file).stem}/{kib}k-{jobs * depth}"


NAMES = {file: [_name(file, *each) for each in WORKLOADS[file]] for file in WORKLOADS}

# The drive's keys, with their units. The fetch engine limits its small reads, and the link its
# large ones. No read of 4 KiB shows split_read_time.
DRIVE = {
    "fetch_time": (range(1800, 3201, 50), "ns"),
    "read_firmware_time": (range(10, 41), "us"),
    "page_read_time": (range(25, 51), "us"),
    "link_bandwidth": (range(2500, 5001, 50), "MB/s"),
    "split_read_time": (range(60, 161, 5), "us"),
}
# In one of the later runs the whole drive is slower by this factor, as a hot one is.
SLOWDOWN_PERCENT = range(140, 221, 5)

# The profiles that a student writes, each with the measurements that it must meet.
GOALS = {FIRST: (SMALL,), MINE: (SMALL, LARGE)}


def _drive(seed: int, slowdown: float = 1) -> dict[str, str]:
    keys = {}
    for key, (choices, unit) in DRIVE.items():
        value = draw(seed, f"7 {key}", choices)
        keys[key] = f"{round(value / slowdown if unit == 'MB/s' else value * slowdown)}{unit}"
    return keys


def _replay(rigs: dict[Run, Rig], jobs: int | None) -> dict[str, Comparison]:
    rows = replay_and_compare(rigs, DRIVE_BOUNDS, simulate=True, jobs=jobs or cores())
    return {row.run.name: row for row in rows}


def _unmeasured(file: str, kib: int, jobs: int, depth: int) -> Run:
    """Return a run whose figures are a guess, which only sets the length of its first replay."""
    row = Row("randread", jobs, "randread", kib * KIB, depth, None, (), 100_000, 100)
    return Run(_name(file, kib, jobs, depth), file, (row,), "io_uring", state="full")


def _as_measured(replayed: Comparison) -> Run:
    iops, mean, p50, p99 = (
        round(pair.modelled or 0, 1)
        for pair in (replayed.iops, replayed.mean_us, replayed.p50_us, replayed.p99_us)
    )
    row = replace(replayed.row, iops=iops, mean_us=mean, p50_us=p50, p99_us=p99)
    return replace(replayed.run, rows=(row,))


def _csv(runs: Sequence[Run]) -> str:
    headings = "run engine state rw bs_bytes jobs iodepth iops mean_us p50_us p99_us"
    return csv_text(
        headings.split(),
        (
            [
                *(run.name.partition("/")[2], run.engine, run.state, row.rw, row.block_size),
                *(row.jobs, row.iodepth, row.iops, row.mean_us, row.p50_us, row.p99_us),
            ]
            for run in runs
            for row in run.rows
        ),
    )


def _measure(seed: int, jobs: int | None) -> dict[str, str]:
    """Simulate the student's drive, and return the files of measurements."""
    slow_run = draw(seed, "7 slow run", NAMES[LATER])
    slowdown = draw(seed, "7 slowdown", SLOWDOWN_PERCENT) / 100

    def rig(run: Run) -> Rig:
        drive = _drive(seed, slowdown if run.name == slow_run else 1)
        return Rig(str(shipped("device")[BASE]), device=drive)

    runs = [_unmeasured(file, *each) for file in WORKLOADS for each in WORKLOADS[file]]
    for _ in range(2):  # the second replay is as long as those of a fit will be
        replayed = _replay({run: rig(run) for run in runs}, jobs)
        runs = [_as_measured(row) for row in replayed.values()]
    return {file: _csv([run for run in runs if run.source == file]) for file in WORKLOADS}


def _parse(measurements: Mapping[str, str]) -> dict[str, Run]:
    """Return the runs by their names, or raise InputError if a file has other runs."""
    runs: dict[str, Run] = {}
    for file, text in measurements.items():
        found = {run.name: run for run in csv_runs(text, Path(file))}
        if list(found) != NAMES[file] or any(len(run.rows) > 1 for run in found.values()):
            raise InputError(f"{file} has been edited; ask your instructor for another")
        runs |= found
    return runs


@dataclass(frozen=True)
class _Findings:
    """What the questions are about."""

    runs: Mapping[str, Run]
    replays: Mapping[str, Mapping[str, Comparison]]
    """Each run beside its replay, for each of the student's profiles that there is."""

    def real(self, run: str) -> Row:
        return self.runs[run].rows[0]

    def ratio(self, profile: str, run: str) -> float:
        return self.replays[profile][run].iops.ratio or 0

    @property
    def worst_later(self) -> str:
        return max(NAMES[LATER], key=lambda run: self.replays[MINE][run].iops_error)

    def mark(self, profile: str) -> Mark:
        if profile not in self.replays:
            return Mark(profile, False, "There is no such file yet.", attempted=False)
        files = " and ".join(GOALS[profile])
        runs = [run for file in GOALS[profile] for run in NAMES[file]]
        if missed := [run for run in runs if not self.replays[profile][run].met]:
            return Mark(profile, False, f"It must meet {files}, but misses {', '.join(missed)}.")
        return Mark(profile, True, f"It meets every row of {files}.")


QUESTIONS = (
    Figure(
        "bottleneck_time",
        "Step 1. For how long does a 4 KiB read occupy the drive's slowest stage?",
        (),
        lambda found: 1e6 / found.real("small/4k-256").iops,
        MICROSECONDS,
        "That stage takes one read at a time, and at the greatest depth it is never idle.",
    ),
    Figure(
        "knee",
        "Step 1. At what depth would 4 KiB reads reach their ceiling, if none waited before then?",
        (),
        lambda found: found.real("small/4k-256").iops * found.real("small/4k-1").mean_us / 1e6,
        NUMBER,
        "Apply Little's law to the ceiling and a lone read's latency.",
        tolerance=0.05,
    ),
    Figure(
        "link",
        "Step 3. What is the drive's greatest throughput in large.csv?",
        (),
        lambda found: found.real("large/128k-32").iops * 128 * KIB / 1e6,
        MEGABYTES,
        "128k is 131,072 bytes, and an MB is 1,000,000.",
    ),
    Figure(
        "first_ratio",
        "Step 3. Under first.toml, what is modelled over real IOPS for the run large/64k-1?",
        (),
        lambda found: found.ratio(FIRST, "large/64k-1"),
        NUMBER,
        "Validate first.toml on large.csv, and read that run's ratio.",
    ),
    Choice(
        "worst_run",
        "Step 5. In which run of later.csv are the IOPS of mine.toml furthest off?",
        (),
        lambda found: found.worst_later,
        NAMES[LATER],
        "Validate mine.toml on later.csv.",
    ),
    Figure(
        "worst_ratio",
        "Step 5. What is modelled over real IOPS for that run?",
        (),
        lambda found: found.ratio(MINE, found.worst_later),
        NUMBER,
        "Validate mine.toml on later.csv, and read that run's ratio.",
    ),
)
# The questions about a profile, which count only if that meets its goal.
ABOUT = {"first_ratio": FIRST, "worst_run": MINE, "worst_ratio": MINE}


def _findings(runs: Mapping[str, Run], rigs: Mapping[str, Rig], jobs: int | None) -> _Findings:
    replays = {name: _replay(dict.fromkeys(runs.values(), rig), jobs) for name, rig in rigs.items()}
    return _Findings(runs, replays)


class Fitting(Lab):
    number = 7
    title = "Fit a model to a drive, and find where it fails"
    page = "7-fitting.md"
    _handed_out: Path | None = None
    """The directory to take the measurements from, if the seed is not known."""

    def _measurements(self, seed: int, jobs: int | None = None) -> dict[str, str]:
        if self._handed_out is None:
            return _measure(seed, jobs)
        files = [self._handed_out / name for name in WORKLOADS]
        if lost := [file for file in files if not file.is_file()]:
            raise InputError(f"{lost[0]} is missing; ask your instructor for another")
        return {file.name: read_text(file) for file in files}

    def _sheet(self, answers: Mapping[str, str]) -> dict[str, str]:
        return {SHEET_FILE: sheet_text(f"Lab {self.number}: {self.title}", QUESTIONS, answers)}

    def as_handed_out(self, values: Mapping[str, int], folder: Path) -> Lab:
        fixed = copy.copy(self)
        fixed._handed_out = folder
        return fixed

    def files(self, seed: int) -> dict[str, str]:
        return self._measurements(seed) | self._sheet({})

    def check(self, seed: int, folder: Path, jobs: int | None = None) -> list[Mark]:
        require_files(folder, [SHEET_FILE])
        answers = read_sheet(folder / SHEET_FILE, QUESTIONS)
        rigs = {name: Rig(str(folder / name)) for name in GOALS if (folder / name).is_file()}
        for rig in rigs.values():
            rig.drive()  # raises InputError for a bad profile
        runs = _parse(self._measurements(seed, jobs)) if answers or rigs else {}
        found = _findings(runs, rigs, jobs)
        profiles = {name: found.mark(name) for name in GOALS}

        marks = []
        for question in QUESTIONS:
            if (name := question.name) not in answers:
                marks.append(unanswered(question))
            elif name in ABOUT and not profiles[ABOUT[name]].right:
                marks.append(Mark(name, False, f"{ABOUT[name]} must be right first."))
            else:
                marks.append(question.mark(answers[name], found))
        return [*marks, *profiles.values()]

    def key(self, seed: int) -> dict[str, str]:
        """The key's mine.toml is the drive itself, and first.toml what small reads show of it."""
        drive = _drive(seed)
        drives = {FIRST: {k: v for k, v in drive.items() if k != "split_read_time"}, MINE: drive}
        rigs = {name: Rig(str(shipped("device")[BASE]), device=drives[name]) for name in drives}
        found = _findings(_parse(self._measurements(seed)), rigs, None)
        return self._sheet({question.name: question.answer(found) for question in QUESTIONS}) | {
            name: "".join(f'{k} = "{v}"\n' for k, v in {"profile": BASE, **keys}.items())
            for name, keys in drives.items()
        }
