# SPDX-License-Identifier: GPL-2.0-or-later
"""When the jobs of a file start and end.

fio starts a job when a stonewall or wait_for lets it, and sets it up then. nqlab sets every job
up first, and the conductor starts it, so those options become the tenant's `after`. Each tenant is
also a fio group of its own, so what fio does by group has to be told the file's groups.
"""

from collections.abc import Mapping
from itertools import accumulate

from nqlab.base.units import MS, TIME
from nqlab.scenario.fio_syntax import parse_time
from nqlab.scenario.jobfile.job import Job, Options

Jobs = Mapping[str, Job]
"""Jobs by the names of their tenants, in the file's order."""

# Options that act when a job is set up, which is too early for a job that waits.
SET_UP_OPTIONS = "exec_prerun", "pre_read", "verify_state_load"

# fio leaves 100 ms or more between a job's end and the start of one that waited for it, and the
# drive empties its write buffer meanwhile. This is enough for that, and spares a short `duration`.
PAUSE_MS = 20


def _numbered(jobs: Jobs, *separators: str) -> dict[str, int]:
    """Number the runs of jobs, where a job with one of the options `separators` begins a run."""
    begins = [any(map(job.number, separators)) for job in jobs.values()]
    return dict(zip(jobs, accumulate(begins[1:], initial=1), strict=True))


def _waited_for(name: str, jobs: Jobs) -> list[str]:
    """Return the tenant that the job's wait_for names, if it has one."""
    if (wanted := jobs[name].options.get("wait_for")) is None:
        return []
    earlier = list(jobs)[: list(jobs).index(name)]
    found = [other for other in earlier if jobs[other].name == str(wanted)]
    if len(found) != 1:
        raise jobs[name].refusal("wait_for", f"must name one earlier job; got {wanted!r}")
    return found


def _delay(job: Job) -> int:
    try:
        return parse_time(job.options.get("startdelay", 0))
    except ValueError as error:
        raise job.refusal(
            "startdelay", f"in a file whose jobs wait for others, it {error}"
        ) from None


def _check_walls(jobs: list[Job]) -> None:
    """Refuse start delays that would let a job overtake a stonewall in fio."""
    for at, job in enumerate(jobs):
        if at and job.number("stonewall"):
            before, after = min(map(_delay, jobs[:at])), min(map(_delay, jobs[at:]))
            if not before <= _delay(job) <= after:
                raise job.refusal(
                    "stonewall", "fio ignores it while a startdelay is pending; use wait_for"
                )


def _check_waiting(job: Job, awaited: list[Job]) -> None:
    """Refuse what a job that waits would do too early, or an `awaited` job too late."""
    early = [key for key in SET_UP_OPTIONS if job.options.get(key, 0) != 0]
    if not job.number("create_serialize", 1) and not all(
        f.startswith("/dev/") for f in job.files or [""]
    ):
        early.append("create_serialize=0")
    scheduler = job.options.get("ioscheduler")
    if scheduler and any(other.options.get("ioscheduler") != scheduler for other in awaited):
        early.append("ioscheduler")
    if early:
        raise job.refusal(
            early[0],
            "nqlab sets all jobs up before the first starts, and this one waits for others",
        )
    for other in awaited:
        if "exec_postrun" in other.options:
            raise other.refusal("exec_postrun", f"[{job.title}] would not wait for it to finish")


def _check_steady_state(jobs: Jobs, groups: Mapping[str, int]) -> None:
    """Refuse a steady state that fio would not judge over exactly one job's threads."""
    for name, job in jobs.items():
        if "steadystate" not in job.options:
            continue
        if job.number("group_reporting"):
            by_job = list(groups.values()).count(groups[name]) == 1
        else:
            by_job = job.number("numjobs", 1) == 1
        if not by_job:
            raise job.refusal(
                "steadystate", "nqlab judges it for each job; set group_reporting and new_group"
            )


def timetable(jobs: Jobs) -> dict[str, Options]:
    """Return each tenant's `after` and `start`, and rewrite the jobs' options to match."""
    phases, groups = _numbered(jobs, "stonewall"), _numbered(jobs, "stonewall", "new_group")
    _check_walls(list(jobs.values()))
    _check_steady_state(jobs, groups)
    # One job's exitall applies to all, and whatever its value.
    exit_together = any("exitall" in job.options for job in jobs.values())

    tenants: dict[str, Options] = {}
    for name, job in jobs.items():
        after = [other for other in jobs if phases[other] == phases[name] - 1]
        after += [other for other in _waited_for(name, jobs) if other not in after]
        tenants[name] = {"after": after}
        if after:
            _check_waiting(job, [jobs[other] for other in after])
            # fio counts the delay from the run's start, and not from the end of the wait.
            tenants[name]["start"] = TIME.format(max(_delay(job) - PAUSE_MS * MS, 0))
            job.options["startdelay"] = f"{PAUSE_MS}ms"
        if exit_together:
            job.options["exit_group"] = groups[name]
    return tenants
