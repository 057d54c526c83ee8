# SPDX-License-Identifier: GPL-2.0-or-later
"""Whether the drive or the host's CPU set the pace of a measured run.

The rule reads only the measurements, and never a model's figures.
"""

from collections.abc import Sequence

from nqlab.measured.model import Run

BUSY_PERCENT = 90

# A polling job is at its CPU's limit if it nearly reached the best rate of any such job,
NEAR_BEST = 0.85
# and if more jobs got this much more from the same drives.
CLEARLY_MORE = 1.2

POLLING = {"spdk", "hipri", "sqthread_poll"}


def polls(run: Run) -> bool:
    """Return whether the jobs of `run` spin, and so show a busy CPU whatever their load."""
    return bool(POLLING & {run.engine, *run.engine_options})


def _jobs(run: Run) -> int:
    return sum(row.jobs for row in run.rows)


def _iops(run: Run) -> float:
    return sum(row.iops for row in run.rows)


def _fills_a_cpu(run: Run, host_cpus: int) -> bool:
    """Return whether a job, or a tenant's jobs together, kept their CPUs busy."""
    loads = [(row, row.cpu_percent or 0) for row in run.rows]
    return sum(row.jobs * load for row, load in loads) >= BUSY_PERCENT * host_cpus or any(
        load * max(1, row.jobs / (len(row.cpus) or host_cpus)) >= BUSY_PERCENT
        for row, load in loads
    )


def _polling_is_the_limit(run: Run, runs: Sequence[Run], host_cpus: int) -> bool:
    threads = _jobs(run) * (2 if "sqthread_poll" in run.engine_options else 1)
    if threads > host_cpus:
        return True

    def kind(run: Run) -> object:
        requests = {(row.rw, row.block_size) for row in run.rows}
        return run.engine, run.engine_options, run.drives, requests

    alike = [other for other in runs if kind(other) == kind(run)]
    best_per_job = max(_iops(other) / _jobs(other) for other in (run, *alike))
    return _iops(run) / _jobs(run) >= NEAR_BEST * best_per_job and any(
        _jobs(other) > _jobs(run) and _iops(other) >= CLEARLY_MORE * _iops(run) for other in alike
    )


def is_host_bound(run: Run, runs: Sequence[Run], host_cpus: int) -> bool:
    """Return whether the host's CPU set the pace of `run`, which is one of `runs`."""
    if polls(run):
        return _polling_is_the_limit(run, runs, host_cpus)
    return _fills_a_cpu(run, host_cpus)
