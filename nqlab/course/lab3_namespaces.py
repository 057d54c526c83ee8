# SPDX-License-Identifier: GPL-2.0-or-later
"""Lab 3: why namespaces do not isolate."""

from types import MappingProxyType

from nqlab.course.quantities import MICROSECONDS, MILLISECONDS, NUMBER
from nqlab.course.readings import longest_stage, mean_ms, mean_us
from nqlab.course.sheet import Choice, Figure
from nqlab.course.worksheet import Worksheet
from nqlab.report.tables import queues_in_use
from nqlab.result import STAGES, Result

OWN_CPU = ("tenants.T.cpus=[0,1,2]",)
DAREDEVIL = ("stack=daredevil",)


def _queue_of_small_reads(result: Result) -> float:
    return next(queue.sq for queue in result.queues if queue.small)


class Namespaces(Worksheet):
    number = 3
    title = "Why namespaces do not isolate"
    page = "3-namespaces.md"
    scenario = "shared.toml"
    tools = "follow.py", "queues.sh"
    # The thread count is a multiple of four, so that every vCPU runs the same number.
    parameters = MappingProxyType(
        {
            "link_mb": range(1000, 2401, 50),
            "page_read_us": range(30, 101),
            "threads": (4, 8, 12),
            "depth": range(12, 21),
        }
    )
    questions = (
        Figure(
            "own_namespace",
            "Step 2. What is L's mean latency with a namespace to itself?",
            (),
            mean_ms,
            MILLISECONDS,
            "Which of T's commands share an SQ with L's?",
        ),
        Figure(
            "sq",
            "Step 2. What is the number of the SQ that carries L's reads?",
            (),
            _queue_of_small_reads,
            NUMBER,
            "follow.py names it. SQ 0 is for administration.",
            tolerance=0,
        ),
        Figure(
            "own_cpu",
            "Step 3. What is L's mean latency with a vCPU to itself?",
            OWN_CPU,
            mean_us,
            MICROSECONDS,
            "T's data in the drive's buffer is still ahead of L's.",
        ),
        Choice(
            "own_cpu_stage",
            "Step 3. In which stage does L's read then spend the longest?",
            OWN_CPU,
            longest_stage,
            STAGES,
            "See the table 'Time in each step' in the report, in the row of the 4 KiB reads.",
        ),
        Figure(
            "daredevil",
            "Step 4. What is L's mean latency under daredevil?",
            DAREDEVIL,
            mean_us,
            MICROSECONDS,
            "L has an SQ to itself, and waits for the turns of T's SQs and for the buffer.",
        ),
        Figure(
            "daredevil_queues",
            "Step 4. How many SQs carry commands under daredevil?",
            DAREDEVIL,
            queues_in_use,
            NUMBER,
            "Count the rows of the report's table 'Queues', L's among them.",
            tolerance=0,
        ),
        Figure(
            "own_drive",
            "Step 5. What is L's mean latency with a drive to itself?",
            ("device.count=2", "tenants.T.drives=[1]"),
            mean_us,
            MICROSECONDS,
            "Only the vCPU is still shared.",
        ),
    )
