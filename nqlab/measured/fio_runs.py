# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs from fio's output in the formats json and json+.

A file is one run, unless `stonewall` made some of its jobs wait for the others.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from statistics import fmean
from typing import Any

from nqlab.base.errors import InputError
from nqlab.base.units import US
from nqlab.measured import fio_jobs, replayable
from nqlab.measured.fio_jobs import Options, Workload
from nqlab.measured.model import Row, Run

_START = re.compile(r'\{\s*"fio version"')

# Figures that should be equal may differ by this factor: the run times of jobs that ran together,
# and the percentiles of jobs that are merged without their histograms.
ALIKE = 1.1

OWN_GROUPS = "give each kind of job its own new_group"


@dataclass(frozen=True)
class _Entry:
    """An entry of the report's "jobs": one job, or with group_reporting a group of them."""

    name: str
    group: int
    options: Options
    workload: Workload
    jobs: int
    figures: dict[str, Any]
    """Of the one direction in which the jobs moved data."""
    cpu_percent: float


class _Object(dict[str, Any]):
    """A JSON object that knows which of its keys were given more than one value."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.ambiguous = {key for key, value in pairs if value != self[key]}


def is_fio_json(text: str) -> bool:
    return '"fio version"' in text


def _report(text: str) -> dict[str, Any]:
    """Parse the report, skipping the messages that fio prints before and after it."""
    start = _START.search(text) or re.search(r"(?m)^\{", text)
    try:
        report: dict[str, Any]
        report, end = json.JSONDecoder(object_pairs_hook=_Object).raw_decode(
            text, text.index("{", start.start() if start else 0)
        )
    except (ValueError, RecursionError) as error:
        raise ValueError(f"not valid JSON, perhaps because fio was stopped: {error}") from None
    if is_fio_json(text[end:]):
        raise ValueError(
            "holds several of fio's reports; write each run to its own file with --output, "
            "and without --status-interval"
        )
    if "client_stats" in report:
        raise ValueError("comes from fio --client; run fio on the host that has the drive")
    if not report.get("jobs"):
        raise ValueError("reports no job; see fio's messages, and measure again")
    return report


def _options(report: dict[str, Any], job: dict[str, Any]) -> Options:
    if "job options" not in job and "global options" not in report:
        raise ValueError("its options are not in the report; measure with fio 3 or later")
    shared, own = report.get("global options", _Object([])), job.get("job options", {})
    unclear = shared.ambiguous.intersection(fio_jobs.USED).difference(own)
    if unclear and len({each["jobname"] for each in report["jobs"]}) > 1:
        raise ValueError(
            f"[global] sets {min(unclear)} more than once, and fio does not report which value "
            "a job had; set it in the jobs"
        )
    pairs = [("name", job["jobname"]), *shared.items(), *own.items()]
    return {fio_jobs.ALIASES.get(key, key): str(value).strip() for key, value in pairs}


def _entry(report: dict[str, Any], job: dict[str, Any]) -> _Entry:
    if error := job.get("error") or job.get("first_error"):
        raise ValueError(f"failed with error {error}; see fio's messages, and measure again")
    options = _options(report, job)
    workload = fio_jobs.workload(options)
    moved = {key: job[key] for key in ("read", "write", "trim") if job.get(key, {}).get("iops")}
    if not (moved or job.get("mixed", {}).get("iops")):
        raise ValueError("completed no I/O; see fio's messages, and measure again")
    if set(moved) - {workload.rw.removeprefix("rand")}:
        raise ValueError(f"its figures mix {' and '.join(f'{k}s' for k in moved)}; {OWN_GROUPS}")
    figures = next(iter(moved.values())) if moved else job["mixed"]

    # A group is reported with the options of its first job, but with the run time of all.
    is_group = fio_jobs.is_on(options, "group_reporting")
    jobs = fio_jobs.number(options, "numjobs", 1) if is_group else 1
    if is_group and job.get("job_runtime", 0) > (jobs + 0.5) * figures["runtime"]:
        raise ValueError(f"is reported together with jobs whose options fio omits; {OWN_GROUPS}")
    cpu = float(job["usr_cpu"] + job["sys_cpu"])
    return _Entry(str(job["jobname"]), job["groupid"], options, workload, jobs, figures, cpu)


def _latencies(entry: _Entry, kind: str) -> tuple[dict[str, Any], int]:
    """Return the statistics of "lat" or "clat", and how many of their units make a microsecond."""
    if f"{kind}_ns" in entry.figures:
        return entry.figures[f"{kind}_ns"], US
    return entry.figures[kind], 1  # before fio 3


def _mean_us(entry: _Entry) -> float:
    statistics, unit = _latencies(entry, "lat")
    return float(statistics["mean"] / unit)


def _distribution(entry: _Entry) -> tuple[dict[str, Any], int]:
    """Return the statistics of clat, or those of lat if lat_percentiles=1 displaced them."""
    clat = _latencies(entry, "clat")
    return clat if "percentile" in clat[0] else _latencies(entry, "lat")


def _percentile_us(entries: Sequence[_Entry], percent: float) -> float | None:
    """Return a percentile of the entries' requests taken together, if it can be known.

    It lies between the entries' own percentiles. If those are far apart, it takes the histograms
    of json+.
    """
    distributions = [_distribution(entry) for entry in entries]
    each = [
        {float(key): value / unit for key, value in found.get("percentile", {}).items()}.get(
            percent
        )
        for found, unit in distributions
    ]
    if len(each) == 1 and each[0]:
        return float(each[0])
    if all(found.get("bins") and unit == US for found, unit in distributions):
        bins: Counter[int] = Counter()
        for found, _ in distributions:
            bins.update({int(ns): count for ns, count in found["bins"].items()})
        wanted, edges = bins.total() * percent / 100, sorted(bins)
        totals = accumulate(bins[ns] for ns in edges)
        return next(ns for ns, total in zip(edges, totals, strict=True) if total >= wanted) / US
    known = [value for value in each if value]
    return fmean(known) if len(known) == len(each) and max(known) <= ALIKE * min(known) else None


def _row(entries: Sequence[_Entry]) -> Row:
    """Merge the entries of identical jobs."""
    rates, jobs = [entry.figures["iops"] for entry in entries], [entry.jobs for entry in entries]
    cpus = [fio_jobs.cpus(entry.options) for entry in entries]
    row = Row(
        tenant=entries[0].name,
        jobs=sum(jobs),
        **vars(entries[0].workload),
        cpus=tuple(sorted(set().union(*cpus))) if all(cpus) else (),
        iops=float(sum(rates)),
        mean_us=fmean([_mean_us(entry) for entry in entries], rates),
        p50_us=_percentile_us(entries, 50),
        p99_us=_percentile_us(entries, 99),
        p999_us=_percentile_us(entries, 99.9),
        cpu_percent=fmean([entry.cpu_percent for entry in entries], jobs),
    )
    return replayable.checked_row(row)


@contextmanager
def _in_job(name: object) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"job {name}: {error}") from None


def _require_one_set_up(entries: Sequence[_Entry]) -> None:
    """Raise ValueError unless the jobs ran for as long, on the same drives, with one engine."""
    for what, of in (
        ("drives", fio_jobs.devices),
        ("engines", fio_jobs.engine),
        ("engine options", fio_jobs.engine_options),
        ("start delays", lambda options: options.get("startdelay", "0")),
    ):
        if other := next((e for e in entries if of(e.options) != of(entries[0].options)), None):
            raise ValueError(
                f"jobs {entries[0].name} and {other.name} ran together with different {what}; "
                f"measure with the same {what} in both"
            )
    first, *_, last = sorted([*entries, entries[0]], key=lambda entry: entry.figures["runtime"])
    if (
        first.workload != last.workload
        and last.figures["runtime"] > ALIKE * first.figures["runtime"]
    ):
        raise ValueError(
            f"job {last.name} ran on after job {first.name} had ended; "
            "measure with time_based and one runtime"
        )


def _run(entries: Sequence[_Entry], name: str, file: Path, disks: tuple[str, ...]) -> Run:
    _require_one_set_up(entries)
    rows = []
    for workload in dict.fromkeys(entry.workload for entry in entries):
        alike = [entry for entry in entries if entry.workload == workload]
        with _in_job(alike[0].name):
            rows.append(_row(alike))
    options = entries[0].options
    facts, devices = fio_jobs.described(options), fio_jobs.devices(options)
    spans = [fio_jobs.span(entry.options) for entry in entries]
    run = Run(
        name=name,
        source=str(file),
        rows=tuple(rows),
        engine=fio_jobs.engine(options),
        engine_options=fio_jobs.engine_options(options),
        scheduler=options.get("ioscheduler") or facts.get("scheduler") or "none",
        drive=facts.get("drive", ""),
        drives=len(devices) or 1,
        state=facts.get("state", ""),
        span=max(filter(None, spans)) if all(spans) else None,
        # The kernel's names are the same however a job spelt the device, and exist for files too.
        devices=disks if len(disks) == (len(devices) or 1) else devices,
    )
    return replayable.checked_run(run)


def _runs(report: dict[str, Any], file: Path) -> list[Run]:
    stages: list[list[_Entry]] = []
    for job in report["jobs"]:
        with _in_job(job["jobname"]):
            entry = _entry(report, job)
        waits = fio_jobs.is_on(entry.options, "stonewall")
        if not stages or (waits and entry.group != stages[-1][-1].group):
            stages.append([])
        stages[-1].append(entry)

    names = {fio_jobs.drive_name(disk["name"]) for disk in report.get("disk_util", ())}
    disks = tuple(sorted(name for name in names if not name.startswith(("dm-", "md"))))
    opened = {device for stage in stages for device in fio_jobs.devices(stage[0].options)}
    if len(disks) > max(len(opened), 1):
        raise ValueError(f"the I/O was spread over {', '.join(disks)}; measure one bare drive")
    if len(stages) == 1:
        return [_run(stages[0], file.stem, file, disks)]
    return [_run(stage, f"{file.stem}/{stage[0].name}", file, disks) for stage in stages]


def fio_runs(text: str, file: Path) -> list[Run]:
    """Return the runs in `text`, which was read from `file`."""
    try:
        return _runs(_report(text), file)
    except ValueError as error:
        raise InputError(f"{file}: {error}") from None
    except (LookupError, TypeError, AttributeError, ArithmeticError) as error:
        cause = (
            f"{error} is missing" if isinstance(error, KeyError) else "a value is of the wrong kind"
        )
        raise InputError(f"{file}: not as fio writes it: {cause}; use fio's own output") from None
