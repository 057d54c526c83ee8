# SPDX-License-Identifier: GPL-2.0-or-later
"""Lab 5: schedulers and cgroups against queue separation."""

from types import MappingProxyType

from nqlab.course.handout import Values
from nqlab.course.quantities import MEGABYTES, MILLISECONDS
from nqlab.course.readings import bulk_mb, mean_ms
from nqlab.course.sheet import Choice, Figure
from nqlab.course.task import Task
from nqlab.course.worksheet import Worksheet
from nqlab.report.tables import latency_text, throughput_text
from nqlab.result import Result

DAREDEVIL = ("stack=daredevil",)
TAIL_MS = 3
TOLERANCE = 0.04


def _max_ms(result: Result) -> float:
    return (result.tenants["L"].latency_us.max or float("inf")) / 1000


def _share_of_link(result: Result) -> str:
    link_mb = float(result.scenario["device"]["link_bandwidth"].removesuffix("MB/s"))
    share = bulk_mb(result) / link_mb
    return "little" if share < 1 / 3 else "half" if share < 2 / 3 else "most"


class Controls(Worksheet):
    number = 5
    title = "Schedulers and cgroups against queue separation"
    page = "5-controls.md"
    scenario = "controls.toml"
    # Without controls, L's latency is 9 ms or more. T's queue depth fits in what the io.max in the
    # lab's instructions allows per 100 ms, and leaves L some of a scheduler's 256 tags.
    parameters = MappingProxyType(
        {
            "link_mb": range(400, 901, 10),
            "depth": range(64, 129),
            "goal_percent": range(50, 81),
        }
    )
    questions = (
        Figure(
            "deadline_max",
            "Step 2. What is L's greatest latency under mq-deadline?",
            ("io.scheduler=mq-deadline",),
            _max_ms,
            MILLISECONDS,
            "How many of T's commands can be in the SQ when L's read comes?",
        ),
        Choice(
            "bfq_share",
            "Step 2. How much of the link's bandwidth does T get under BFQ?",
            ("io.scheduler=bfq",),
            _share_of_link,
            ("little", "half", "most"),
            "Look at T's row, and not only at L's.",
        ),
        Figure(
            "short_queue",
            "Step 3. What is L's mean latency with SQs of 16 entries?",
            ("device.queue_depth=16",),
            mean_ms,
            MILLISECONDS,
            "Only the commands that fit in the SQ and the drive can be ahead of L's.",
            tolerance=0.05,
        ),
        Figure(
            "separate_latency",
            "Step 5. What is L's mean latency under daredevil?",
            DAREDEVIL,
            mean_ms,
            MILLISECONDS,
            "Only what is in the drive's buffer is ahead of L's read.",
            tolerance=0.05,
        ),
        Figure(
            "separate_throughput",
            "Step 5. What is T's throughput under daredevil?",
            DAREDEVIL,
            bulk_mb,
            MEGABYTES,
            "Does anything hold T back?",
        ),
    )

    def task(self, values: Values) -> Task:
        goal = values["link_mb"] * values["goal_percent"] // 100

        def judge(result: Result) -> tuple[bool, str]:
            tail = result.tenants["L"].latency_us.p99
            bulk_ok = abs(bulk_mb(result) - goal) <= TOLERANCE * goal
            bulk = f"T gets {throughput_text(result.tenants['T'].bytes_per_s)}, and"
            if tail is None:
                return False, f"{bulk} L completes too few reads to have a p99."
            return bulk_ok and tail <= TAIL_MS * 1000, f"{bulk} L's p99 is {latency_text(tail)}."

        return Task(
            f"settings of stock Linux with which T gets {goal} MB/s, to within {TOLERANCE:.0%}, "
            f"and L's p99 is at most {TAIL_MS} ms.",
            ("io", "tenants.L.io", "tenants.T.io", "tenants.L.ionice", "tenants.T.ionice"),
            judge,
            {"cost_mb": goal},
        )
