# SPDX-License-Identifier: GPL-2.0-or-later
"""Lab 2: cause head-of-line blocking, find it, and predict its size."""

from types import MappingProxyType

from nqlab.base.units import KIB
from nqlab.course.handout import Values
from nqlab.course.quantities import MEGABYTES, MILLISECONDS, NUMBER
from nqlab.course.readings import bulk_mb, longest_stage, mean_ms, small_reads
from nqlab.course.sheet import Choice, Figure
from nqlab.course.task import Task
from nqlab.course.worksheet import Worksheet
from nqlab.report.tables import latency_text
from nqlab.result import STAGES, Result

BULK_BYTES = 128 * KIB
TOLERANCE = 0.04


def _fetched_meanwhile(result: Result) -> float:
    """Return how many of T's commands the drive fetches while a read of L waits in its SQ."""
    return result.tenants["T"].iops * small_reads(result).stage_us["queue"] / 1e6


class Blocking(Worksheet):
    number = 2
    title = "Head-of-line blocking"
    page = "2-blocking.md"
    scenario = "blocking.toml"
    tools = ("follow.py",)
    # As handed out, L's latency is 3.5 to 34 ms. Every goal is above that, but within the warm-up.
    parameters = MappingProxyType(
        {
            "link_mb": range(1000, 2401, 50),
            "threads": (4, 6, 8),
            "depth": range(16, 33),
            "goal_ms": range(36, 61),
        }
    )
    questions = (
        Figure(
            "bulk_throughput",
            "Step 2. What is T's throughput?",
            (),
            bulk_mb,
            MEGABYTES,
            "T keeps the drive's slowest stage busy.",
        ),
        Figure(
            "blocked_latency",
            "Step 2. What is L's mean latency beside T?",
            (),
            mean_ms,
            MILLISECONDS,
            "Count the bytes that all of T's threads keep queued. 128k is 131,072 bytes.",
        ),
        Choice(
            "stage",
            "Step 2. In which stage does L's read spend the longest?",
            (),
            longest_stage,
            STAGES,
            "See the table 'Time in each step' in the report, in the row of the 4 KiB reads.",
        ),
        Figure(
            "fetched_meanwhile",
            "Step 3. How many commands does the drive fetch, from all SQs, while one of L's "
            "reads waits in its SQ?",
            (),
            _fetched_meanwhile,
            NUMBER,
            "follow.py counts them. The drive also serves the SQ that L is not in.",
            tolerance=0.05,
        ),
        Figure(
            "small_latency",
            "Step 4. What is L's mean latency if T reads 64 KiB at a time?",
            ("tenants.T.fio.bs=64k",),
            mean_ms,
            MILLISECONDS,
            "As many commands are ahead of L as before. How long does each take now?",
        ),
    )

    def task(self, values: Values) -> Task:
        goal = values["goal_ms"]

        def judge(result: Result) -> tuple[bool, str]:
            met = abs(mean_ms(result) - goal) <= TOLERANCE * goal
            return met, f"L's mean latency is {latency_text(result.tenants['L'].latency_us.mean)}."

        queued_bytes = goal * 1000 * values["link_mb"]
        return Task(
            f"a load that gives L a mean latency of {goal} ms, to within {TOLERANCE:.0%}.",
            ("tenants.T.count", "tenants.T.fio.iodepth", "tenants.T.fio.bs"),
            judge,
            {"depth": round(queued_bytes / BULK_BYTES / values["threads"])},
        )
