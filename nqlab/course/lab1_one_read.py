# SPDX-License-Identifier: GPL-2.0-or-later
"""Lab 1: the life of one read. Queues, doorbells, interrupts and Little's law."""

from types import MappingProxyType

from nqlab.course.quantities import IOPS, MICROSECONDS, NUMBER
from nqlab.course.readings import longest_stage, mean_us, small_reads
from nqlab.course.sheet import Choice, Figure
from nqlab.course.worksheet import Worksheet
from nqlab.result import STAGES, Result

DEEP = ("tenants.L.fio.iodepth=64",)
COALESCED = ("device.coalescing_threshold=8",)


def _iops(result: Result) -> float:
    return result.tenants["L"].iops


def _in_drive_us(result: Result) -> float:
    return sum(small_reads(result).stage_us.values())


def _in_flash(result: Result) -> float:
    """Return the mean number of reads in the flash stage, by Little's law."""
    return _iops(result) * small_reads(result).stage_us["flash"] / 1e6


class OneRead(Worksheet):
    number = 1
    title = "The life of one read"
    page = "1-one-read.md"
    scenario = "read.toml"
    tools = "follow.py", "one-read.sh"
    # The link is the slowest stage for every student, and 64 reads are enough to fill it.
    parameters = MappingProxyType(
        {
            "firmware_us": range(10, 41),
            "page_read_us": range(30, 121),
            "link_mb": range(200, 601, 10),
            "coalescing_us": range(200, 901, 100),
        }
    )
    questions = (
        Figure(
            "drive_time",
            "Step 2. How long is one read in the drive, from its doorbell to its CQ entry?",
            (),
            _in_drive_us,
            MICROSECONDS,
            "Add up the stages. The data crosses both a flash channel and the link.",
        ),
        Figure(
            "lone_iops",
            "Step 2. How many reads a second does L complete at depth 1?",
            (),
            _iops,
            IOPS,
            "One read is under way at a time, and the next starts when it ends.",
        ),
        Figure(
            "deep_iops",
            "Step 3. How many reads a second does L complete at depth 64?",
            DEEP,
            _iops,
            IOPS,
            "Find the stage that can pass the fewest reads a second. An MB is 1,000,000 bytes.",
        ),
        Figure(
            "deep_latency",
            "Step 3. What is L's mean latency at depth 64?",
            DEEP,
            mean_us,
            MICROSECONDS,
            "Little's law ties it to the depth and the IOPS.",
        ),
        Choice(
            "deep_stage",
            "Step 3. In which stage does a read spend the longest at depth 64?",
            DEEP,
            longest_stage,
            STAGES,
            "See the table 'Time in each step' in that run's report.",
        ),
        Figure(
            "in_flash",
            "Step 3. Of those 64 reads, how many are in the flash stage on average?",
            DEEP,
            _in_flash,
            NUMBER,
            "Little's law holds for one stage too. Take that stage's time at depth 64.",
            tolerance=0.05,
        ),
        Figure(
            "coalesced_latency",
            "Step 4. What is L's mean latency at depth 1, if a CQ interrupts for every "
            "eighth completion?",
            COALESCED,
            mean_us,
            MICROSECONDS,
            "The eighth completion never comes. What else makes the CQ interrupt?",
        ),
    )
