# SPDX-License-Identifier: GPL-2.0-or-later
"""Scoring of a user's policy: verify data integrity, then rank it against the shipped stacks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from rich.table import Table

from nqlab.base.errors import FioError, GuestError, HostError, InputError, PolicyError
from nqlab.base.progress import say
from nqlab.base.text import printable
from nqlab.report import tables
from nqlab.result import Result, TenantResult
from nqlab.run import output_dir
from nqlab.run.measure import jain
from nqlab.run.result_cache import cached_results
from nqlab.run.runner import run_scenario
from nqlab.scenario import STACKS, Scenario, load_scenario
from nqlab.scenario.fallback import require_stack
from nqlab.scenario.load import shipped
from nqlab.scenario.stack import Policy
from nqlab.studies.policy_skeleton import require_policy_name

# Figures that differ by at most this fraction share a rank.
TIE = 0.02


@dataclass(frozen=True)
class Score:
    """The latency, throughput and fairness of one stack on the scored workload."""

    latency_us: float
    """The mean latency of the real-time tenants' requests; infinite if one completed none."""
    bytes_per_s: float
    """The total throughput of the other (bulk) tenants."""
    fairness: float
    """Jain's fairness index over the throughput of each bulk thread."""

    @classmethod
    def of(cls, result: Result) -> "Score":
        urgent: list[TenantResult] = []
        bulk: list[TenantResult] = []
        for name, tenant in result.tenants.items():
            realtime = result.scenario["tenants"][name]["ionice"] == "realtime"
            (urgent if realtime else bulk).append(tenant)
        total_us = sum(tenant.ios * (tenant.latency_us.mean or 0) for tenant in urgent)
        all_served = all(tenant.ios for tenant in urgent)
        shares = [t.bytes_per_s * ios / (t.ios or 1) for t in bulk for ios in t.thread_ios]
        return cls(
            total_us / sum(tenant.ios for tenant in urgent) if all_served else float("inf"),
            sum(tenant.bytes_per_s for tenant in bulk),
            jain(shares) or 0,
        )

    def merits(self) -> tuple[float, float, float]:
        """Return inverse latency, throughput and fairness, so that higher is better in each."""
        return 1 / self.latency_us, self.bytes_per_s, self.fairness


@dataclass(frozen=True)
class Scorecard:
    """The score of a user's policy, with the scores of the shipped stacks."""

    name: str
    own: Score
    shipped: dict[str, Score]
    verified_ios: int

    def ranks(self, score: Score) -> list[int]:
        """Return the ranks of `score` on latency, throughput and fairness.

        A rank is one plus the number of stacks that are better by more than TIE.
        """
        all_merits = [other.merits() for other in (self.own, *self.shipped.values())]
        return [
            1 + sum(other[column] > merit * (1 + TIE) for other in all_merits)
            for column, merit in enumerate(score.merits())
        ]

    def table(self) -> Table:
        headings = ["L latency", "rank", "throughput", "rank", "fairness", "rank"]
        table = tables.new_table(["stack"], headings)
        rows = {f"> {printable(self.name)}": self.own} | self.shipped
        for name, score in sorted(rows.items(), key=lambda row: row[1].latency_us):
            figures = (
                tables.latency_text(score.latency_us) if score.merits()[0] else "starved",
                tables.throughput_text(score.bytes_per_s),
                f"{score.fairness:.3f}",
            )
            cells = [str(c) for pair in zip(figures, self.ranks(score), strict=True) for c in pair]
            table.add_row(name, *cells, style="bold" if score is self.own else None)
        return table

    def summary(self) -> str:
        latency, throughput, fairness = self.ranks(self.own)
        return (
            f"Of {len(self.shipped) + 1} stacks, {self.name} ranks {latency} on latency, "
            f"{throughput} on throughput and {fairness} on fairness.\n"
            f"Figures within {TIE:.0%} share a rank. {tables.MODELLED}\n"
            f"Data verified: {self.verified_ios:,} writes and reads back."
        )


def _check_load(scenario: Scenario) -> None:
    fio = [t for t in scenario.tenants.values() if t.count and not t.command]
    if {tenant.ionice == "realtime" for tenant in fio} != {True, False}:
        raise InputError(
            f"{scenario.origin}: tenants: a score needs a fio tenant with "
            'ionice = "realtime", and one without'
        )
    scenario.require_repeatable()
    require_stack(scenario)


def _verification(policy: Policy, load: Scenario) -> Scenario:
    """Return the scenario that verifies data under `policy`.

    It uses the machine and queue configuration of `load`, since the policy may depend on them.
    """
    scenario = load_scenario(shipped("scenario")["verify"], [f"seed={load.seed}"], policy=policy)
    queues = {"submission_queues", "completion_queues", "queue_depth", "arbitration"}
    device = scenario.device.model_copy(update={key: getattr(load.device, key) for key in queues})
    spread = {"cpus": list(range(load.machine.cpus))}
    tenants = {name: tenant.model_copy(update=spread) for name, tenant in scenario.tenants.items()}
    return scenario.model_copy(
        update={"machine": load.machine, "device": device, "tenants": tenants}
    )


def _verified_ios(scenario: Scenario, out: Path) -> int:
    """Run the verification scenario, and return the number of I/Os that it completed."""
    try:
        result = run_scenario(scenario, out, report=False)
    except FioError as error:
        error.cause = f"{scenario.stack} lost or damaged data: {error.cause}"
        raise
    if result.measured_s is None or result.measured_s >= scenario.duration / 1e9:
        raise GuestError(f"{scenario.stack} is too slow for its data to be verified")
    return sum(tenant.ios for tenant in result.tenants.values())


def shipped_scores(
    load: str | Path, settings: Sequence[str] = (), jobs: int | None = None
) -> dict[str, Score]:
    """Score each shipped stack on `load`, reusing cached results.

    A stack with which the scenario is invalid is reported and left out.
    """
    scenarios: dict[str, Scenario] = {}
    for stack in STACKS:
        try:
            scenario = load_scenario(load, [*settings, f"stack={stack}"])
            require_stack(scenario)
            scenarios[stack] = scenario
        except InputError as error:
            say(f"{stack} is left out: {error}")
    return {stack: Score.of(result) for stack, result in cached_results(scenarios, jobs).items()}


def score(
    file: Path, out: Path, load: str | Path, settings: Sequence[str] = (), jobs: int | None = None
) -> Scorecard:
    """Verify the policy in `file`, run it on `load` and rank it against the shipped stacks.

    The policy's run and report go to `out`, and its verification to `out`/verify. A failure of
    either run raises PolicyError, unless the host is at fault.
    """
    require_policy_name(file)
    policy = Policy.read(file)
    scenario = load_scenario(load, settings, policy=policy)
    _check_load(scenario)
    output_dir.check(scenario, out)
    try:
        verified = _verified_ios(_verification(policy, scenario), out / "verify")
        own = Score.of(run_scenario(scenario, out))
    except HostError:
        raise
    except GuestError as error:
        raise PolicyError(error.cause, logs=error.logs) from error
    return Scorecard(policy.name, own, shipped_scores(load, settings, jobs), verified)
