# SPDX-License-Identifier: GPL-2.0-or-later
"""Lab 6: the student's routing policy, marked by its scorecard."""

from pathlib import Path
from types import MappingProxyType

from nqlab.base.errors import GuestError, PolicyError
from nqlab.base.progress import console
from nqlab.base.scratch import scratch_folder
from nqlab.course.handout import Handout, require_files
from nqlab.course.lab import Mark
from nqlab.report import tables
from nqlab.studies.policy_skeleton import POLICIES, SKELETON
from nqlab.studies.scorecard import Scorecard, score

POLICY_FILE = "policy.c"

# The goals: maximum latency relative to daredevil's, minimum throughput relative to vanilla's,
# and minimum Jain's fairness index.
MOST_DELAY, LEAST_SHARE, LEAST_FAIRNESS = 1.25, 0.95, 0.95


def _marks(card: Scorecard) -> list[Mark]:
    own = card.own
    delay = own.latency_us / card.shipped["daredevil"].latency_us
    share = own.bytes_per_s / card.shipped["vanilla"].bytes_per_s
    return [
        Mark("data", True, "All that was written was read back."),
        Mark(
            "latency",
            delay <= MOST_DELAY,
            f"L's is {delay:.2f}× daredevil's; the goal is at most {MOST_DELAY}×.",
        ),
        Mark(
            "throughput",
            share >= LEAST_SHARE,
            f"Bulk has {share:.1%} of vanilla's; the goal is {LEAST_SHARE:.0%}.",
        ),
        Mark(
            "fairness",
            own.fairness >= LEAST_FAIRNESS,
            f"Jain's index is {own.fairness:.3f}; the goal is {LEAST_FAIRNESS}.",
        ),
    ]


class WritePolicy(Handout):
    number = 6
    title = "Write a routing policy"
    page = "6-policy.md"
    scenario = "load.toml"
    parameters = MappingProxyType(
        {
            "cpus": (3, 4, 5),
            "queues": (40, 48, 56, 64),
            "greedy": (3, 4, 5),
            "greedy_depth": (48, 56, 64),
            "modest": (9, 10, 11, 12),
            "modest_depth": (8, 10, 12),
        }
    )

    def files(self, seed: int) -> dict[str, str]:
        return {
            self.scenario: self.scenario_text(self.values(seed)),
            POLICY_FILE: SKELETON.read_text(encoding="utf-8"),
        }

    def check(self, seed: int, folder: Path, jobs: int | None = None) -> list[Mark]:
        require_files(folder, [POLICY_FILE])
        with scratch_folder() as scratch:
            load = scratch / self.scenario
            load.write_text(self.scenario_text(self.values(seed)), encoding="utf-8")
            try:
                card = score(folder / POLICY_FILE, scratch, load, jobs=jobs)
            except PolicyError as error:
                cause = " ".join(error.cause.split())
                goals = "latency", "throughput", "fairness"
                unmet = [Mark(goal, False, "The policy must work first.") for goal in goals]
                return [Mark("data", False, cause), *unmet]
            except GuestError as error:
                error.logs = None  # the logs are deleted with the scratch directory
                raise
        console.print(card.table(), "", tables.MODELLED, "", sep="\n")
        return _marks(card)

    def key(self, seed: int) -> dict[str, str]:
        return {POLICY_FILE: (POLICIES / "per-thread.c").read_text(encoding="utf-8")}
