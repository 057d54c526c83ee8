# SPDX-License-Identifier: GPL-2.0-or-later
"""Lab 4: garbage collection and write amplification."""

import math
from types import MappingProxyType

from nqlab.course.handout import Values
from nqlab.course.quantities import MEGABYTES, MILLISECONDS, NUMBER
from nqlab.course.readings import bulk_mb, mean_ms
from nqlab.course.sheet import Figure
from nqlab.course.task import Task
from nqlab.course.worksheet import Worksheet
from nqlab.result import Result

READER = "tenants.L.count=1", "tenants.T.namespaces=[2]"
ERASES = 3000
TOLERANCE = 0.04


def _amplification(result: Result) -> float:
    return result.drives[0].write_amplification or math.inf


def _drive_writes(result: Result) -> float:
    """Return how many times the host can write the drive's capacity before the flash wears out."""
    return ERASES * (1 + float(result.scenario["device"]["spare"])) / _amplification(result)


class Garbage(Worksheet):
    number = 4
    title = "Garbage collection and write amplification"
    page = "4-garbage.md"
    scenario = "flash.toml"
    # As handed out, write amplification is 2.8 to 6.9. Every goal is below that.
    parameters = MappingProxyType(
        {
            "spare_permille": range(80, 241, 5),
            "page_read_us": range(40, 91, 5),
            "program_us": range(500, 1201, 20),
            "goal_percent": range(140, 241, 5),
        }
    )
    questions = (
        Figure(
            "fresh_throughput",
            "Step 1. What is T's throughput on the empty drive?",
            ("device.precondition=empty",),
            bulk_mb,
            MEGABYTES,
            "Each of the dies takes a page over its channel, and then programs it.",
        ),
        Figure(
            "amplification",
            "Step 2. What is the write amplification in the steady state?",
            (),
            _amplification,
            NUMBER,
            "It is all that is written to the flash, T's own pages too, over what T writes.",
            tolerance=0.05,
        ),
        Figure(
            "steady_throughput",
            "Step 2. What is T's throughput in the steady state?",
            (),
            bulk_mb,
            MEGABYTES,
            "A page that is moved is read as well as programmed, and blocks must be erased.",
            tolerance=0.05,
        ),
        Figure(
            "drive_writes",
            f"Step 2. A block endures {ERASES} erases. How many times can T write the drive's "
            "capacity before all the flash is worn out?",
            (),
            _drive_writes,
            NUMBER,
            "The spare flash takes its share of the wear, and so does every page that is moved.",
            tolerance=0.05,
        ),
        Figure(
            "reader_latency",
            "Step 4. What is L's mean latency while it shares the FTL with T?",
            READER,
            mean_ms,
            MILLISECONDS,
            "Take the mean in L's row, from the run without zoned-ftl.",
            tolerance=0.1,
        ),
        Figure(
            "zoned_throughput",
            "Step 4. What is T's throughput under zoned-ftl?",
            (*READER, "device.isolation=zoned-ftl"),
            bulk_mb,
            MEGABYTES,
            "How many dies can T use now?",
            tolerance=0.05,
        ),
    )

    def task(self, values: Values) -> Task:
        goal = values["goal_percent"] / 100

        def judge(result: Result) -> tuple[bool, str]:
            measured = _amplification(result)
            met = abs(measured - goal) <= TOLERANCE * goal
            return met, f"The write amplification is {measured:.2f}."

        live = 1 - 1 / goal
        return Task(
            f"a drive whose write amplification is {goal:.2f}, to within {TOLERANCE:.0%}.",
            ("device.spare",),
            judge,
            {"spare_permille": round(1000 * (-math.log(live) * goal - 1))},
        )
