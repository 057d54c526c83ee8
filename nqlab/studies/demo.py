# SPDX-License-Identifier: GPL-2.0-or-later
"""The demo: head-of-line blocking and the stacks that avoid it, in one table."""

from pathlib import Path

from rich.table import Table

from nqlab.report import tables
from nqlab.result import Result
from nqlab.run.runner import run_scenarios
from nqlab.scenario import load_scenario
from nqlab.scenario.load import shipped

HOW_QUEUES_ARE_CHOSEN = {
    "vanilla": "by CPU (stock Linux)",
    "split-rw": "by CPU, reads apart",
    "dare-base": "by priority, in turn",
    "dare-sched": "by priority and merit",
    "daredevil": "the same, L unbatched",
    "dare-pack": "the same, T held back",
}

# A drive that keeps its backlog inside itself, and the stacks that the demo shows on it.
FITTED_DRIVE = "wd-datacenter"
FITTED_STACKS = "vanilla", "daredevil", "dare-pack"

INTRODUCTION = """
Urgent tenants (L) read 4 KiB at a time, while bulk tenants (T) keep one NVMe
drive busy with 128 KiB writes. Only the guest's storage stack differs.
"""

ON_THE_FITTED_DRIVE = f"""
That drive follows a data sheet, and leaves T's backlog in the queues. The
profile {FITTED_DRIVE} is fitted to a real drive, which takes the backlog in:
"""

EXPLANATION = f"""
Where L shares a queue with T, it waits behind all that T has queued there.
With a queue of its own it still waits for a turn of each of T's, and for what
the drive has taken in, unless T's backlog stays in the host, as under dare-pack.
split-rw helps only because T writes. To see it fail, try
  nqlab run hol --set stack=split-rw --set tenants.T.fio.rw=randread
{tables.MODELLED} Every run gives these same figures."""


def _table(results: dict[str, Result]) -> Table:
    stock = results["vanilla"].tenants["L"].latency_us.mean
    table = tables.new_table(
        ["stack", "queue chosen"], ["queues", "L latency", "speed-up", "T throughput"]
    )
    for stack, result in results.items():
        mean = result.tenants["L"].latency_us.mean
        table.add_row(
            stack,
            HOW_QUEUES_ARE_CHOSEN[stack],
            str(tables.queues_in_use(result)),
            tables.latency_text(mean),
            f"{stock / mean:.1f}×" if stock and mean else "-",
            tables.throughput_text(result.tenants["T"].bytes_per_s),
        )
    return table


def demo(out: Path) -> None:
    """Run the hol scenario on each stack, with results under `out`, and print the comparison."""
    hol, fitted = shipped("scenario")["hol"], f"device.profile={shipped('device')[FITTED_DRIVE]}"
    scenarios = {
        out / stack: load_scenario(hol, [f"stack={stack}"]) for stack in HOW_QUEUES_ARE_CHOSEN
    }
    for stack in FITTED_STACKS:
        scenarios[out / f"{FITTED_DRIVE}-{stack}"] = load_scenario(hol, [f"stack={stack}", fitted])
    results = dict(zip(scenarios, run_scenarios(scenarios), strict=True))
    tables.show(
        INTRODUCTION,
        _table({stack: results[out / stack] for stack in HOW_QUEUES_ARE_CHOSEN}),
        ON_THE_FITTED_DRIVE,
        _table({stack: results[out / f"{FITTED_DRIVE}-{stack}"] for stack in FITTED_STACKS}),
        EXPLANATION,
    )
