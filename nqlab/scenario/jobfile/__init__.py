# SPDX-License-Identifier: GPL-2.0-or-later
"""Conversion of an ordinary fio job file to a scenario, in which each job is a tenant.

fio parses the file, and the guest's fio gets the options that it understood. Only three things are
rewritten: paths (storage.py), the order of jobs (order.py), and the options of reporting, which are
dropped. What the guest cannot honour is refused by name.
"""

import re
from collections.abc import Container
from itertools import count
from pathlib import Path
from typing import Any

from nqlab.base.errors import InputError
from nqlab.base.progress import say
from nqlab.build import ensure
from nqlab.scenario.fio_program import with_spdk
from nqlab.scenario.fio_syntax import parse_number
from nqlab.scenario.jobfile.job import LOG_OPTIONS, Job, parse_jobs
from nqlab.scenario.jobfile.job import Options as Options
from nqlab.scenario.jobfile.layouts import device_keys
from nqlab.scenario.jobfile.limits import check_supported
from nqlab.scenario.jobfile.order import timetable
from nqlab.scenario.jobfile.sections import MAX_INCLUDES as MAX_INCLUDES
from nqlab.scenario.jobfile.sections import read_sections
from nqlab.scenario.jobfile.storage import FILES as FILES
from nqlab.scenario.jobfile.storage import NAMESPACE_SIZE as NAMESPACE_SIZE
from nqlab.scenario.jobfile.storage import Storage
from nqlab.scenario.tenant import FIO_OWN_DEFAULTS as FIO_OWN_DEFAULTS
from nqlab.scenario.tenant import MAX_JOBS, RESERVED_FIO_OPTIONS, SPDK_ENGINE, named_cpus

SUFFIXES = ".fio", ".job", ".ini"

# By prioclass. fio takes 0 as best-effort.
IONICE = {0: "best-effort", 1: "realtime", 2: "best-effort", 3: "idle"}

SECTOR = 512


def _read_jobs(file: Path, cpus: int) -> list[Job]:
    fio = ensure("fio").folder / "fio"
    sections = read_sections(file, cpus, fio)
    if not 0 < (total := sum(not section.is_global for section in sections)) <= MAX_JOBS:
        raise InputError(f"{file}: must have between 1 and {MAX_JOBS} jobs; it has {total}")
    if any(f"ioengine={SPDK_ENGINE}" in section.lines for section in sections):
        fio = with_spdk()
    return parse_jobs(sections, fio)


def _tenant_name(job: Job, taken: Container[str]) -> str:
    """Return a valid, unique tenant name for the job."""
    stem = re.sub(r"[^\w-]+", "_", job.name, flags=re.ASCII).strip("_-")[:27] or "job"
    names = (f"{stem}-{n}" if n > 1 else stem for n in count(1))
    name = next(name for name in names if name not in taken)
    if name != job.name:
        say(f"{job.location}: the job {job.name!r} is the tenant {name}")
    return name


def _explain_units(job: Job) -> None:
    """Point out that fio reads KiB as 1,000 bytes, or read it as 1,024 if fio could only fail."""
    keys = [key for key, value in job.options.items() if re.search(r"(?i)\d[kmgt]ib\b", str(value))]
    if not keys or job.number("kb_base") == 1000:
        return
    if "bs" in keys and job.number("direct") and job.number("bs") % SECTOR:
        given = job.options["bs"]
        size = job.options["bs"] = parse_number(given, 1000)
        keys.remove("bs")
        say(f"{job.location}: bs={given} is taken as {size} bytes; plain fio would fail")
    if keys:
        say(f"{job.location}: {', '.join(keys)}: to fio, 1KiB is 1,000 bytes and 1k is 1,024")


def _tenant(job: Job) -> Options:
    """Return the tenant's keys that follow from the job alone, with the rest of its options."""
    _explain_units(job)
    has_class = {"prio", "prioclass", "priohint"} & set(job.options)
    dropped = {*RESERVED_FIO_OPTIONS, "numjobs", "prioclass"}
    if str(job.options.get("runtime", 0)) == "0":  # fio then ignores time_based
        dropped |= {"runtime", "time_based"}
    logs = {key: job.safe_title for key in LOG_OPTIONS if job.options.get(key) == ""}
    return {
        "job": job.safe_title,
        "count": job.number("numjobs", 1),
        "ionice": IONICE[job.number("prioclass")] if has_class else "none",
        "fio": {key: value for key, value in job.options.items() if key not in dropped} | logs,
    }


def convert(file: Path, cpus: int) -> dict[str, Any]:
    """Convert a job file to a scenario document, which runs until its jobs are done.

    `cpus` is the minimum number of vCPUs. There are more if a job names a higher one.
    """
    parsed = _read_jobs(file, cpus)
    named = [cpu for job in parsed for found in named_cpus(job.options).values() for cpu in found]
    if max(named, default=0) >= cpus:
        cpus = max(named) + 1
        parsed = _read_jobs(file, cpus)  # $ncpus has changed

    jobs: dict[str, Job] = {}
    for job in parsed:
        check_supported(job)
        jobs[_tenant_name(job, jobs)] = job
    times, storage = timetable(jobs), Storage(file, parsed)
    tenants = {name: times[name] | storage.place(job) | _tenant(job) for name, job in jobs.items()}
    for nsid, device in enumerate(storage.namespaces, start=1):
        what = "files go to ext4 on" if device == FILES else f"{device} is"
        say(f"{file}: {what} namespace {nsid}")
    return {
        "until": "done",
        "warmup": "0",
        "duration": "1h",
        "machine": {"cpus": cpus},
        "device": device_keys(parsed),
        "guest": {"setup": storage.setup_script()},
        "namespaces": list(storage.namespaces.values()) or [{"data": "discard"}],
        "tenants": tenants,
    }
