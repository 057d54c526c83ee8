# SPDX-License-Identifier: GPL-2.0-or-later
"""The demo: head-of-line blocking, the stacks that avoid it, and a drive on which most do not."""

from collections.abc import Mapping
from pathlib import Path

from rich.table import Table

from nqlab.analysis.trust import TAIL_NEEDED
from nqlab.report import tables
from nqlab.result import Result, TenantResult
from nqlab.run.runner import run_scenarios
from nqlab.scenario import load_scenario
from nqlab.scenario.load import shipped

HOW_QUEUES_ARE_CHOSEN = {
    "vanilla": "by CPU (stock Linux)",
    "split-rw": "by CPU, reads apart",
    "static-split": "by CPU and priority",
    "dare-base": "by priority, in turn",
    "dare-sched": "by priority and merit",
    "daredevil": "the same, L unbatched",
    "dare-pack": "the same, T held back",
}

# A drive that keeps its backlog inside itself, and the stacks that the demo shows on it.
FITTED_DRIVE = "wd-datacenter"
FITTED_STACKS = "vanilla", "daredevil", "dare-pack"

# dare-pack takes up to 200 ms to find how far it may hold T back.
WARMUP = "warmup=300ms"
# Half a second gives L over 1,000 requests, unless it waits behind T's backlog. Then it completes
# about 110 a second, or 40 on the fitted drive, and a p99 takes 100.
DURATION = "500ms"
LONGER = {"vanilla": "1s", f"{FITTED_DRIVE}-vanilla": "3s", f"{FITTED_DRIVE}-daredevil": "3s"}

# A p99 of fewer requests is marked.
ENOUGH_REQUESTS = 100 * TAIL_NEEDED

INTRODUCTION = """
Urgent tenants (L) read 4 KiB at a time, while bulk tenants (T) keep one NVMe
drive busy with 128 KiB writes. Only the guest's storage stack differs.
"""

ON_THE_FITTED_DRIVE = f"""
That drive follows a data sheet, and leaves T's backlog in the queues. The
profile {FITTED_DRIVE} is fitted to a real drive, which takes the backlog in.
There separate queues are not enough:
"""

EXPLANATION = f"""
The speed-up is of L's mean, and T's share is of its throughput under vanilla.
A p99 with a ~ is rough, since L completed fewer than {ENOUGH_REQUESTS:,} requests.

Where L shares a queue with T, it waits behind all that T has queued there, so
a speed-up over vanilla grows with T's queue depth, which is 32 here.
With a queue of its own L still waits for a turn of each of T's, and for what
the drive has taken in, unless T's backlog stays in the host, as under dare-pack.
Linux's own I/O controls can keep it there too: nqlab sweep frontier has them.
split-rw helps only because T writes. To see it fail, try
  nqlab run hol --set stack=split-rw --set tenants.T.fio.rw=randread
{tables.MODELLED} Every run gives these same figures."""


def _tail_text(tenant: TenantResult) -> str:
    p99 = tenant.latency_us.p99
    return ("~" if p99 and tenant.ios < ENOUGH_REQUESTS else "") + tables.latency_text(p99)


def _table(results: Mapping[str, Result]) -> Table:
    stock = results["vanilla"].tenants
    stock_mean, stock_rate = stock["L"].latency_us.mean, stock["T"].bytes_per_s
    table = tables.new_table(
        ["stack", "queue chosen"], ["L mean", "L p99", "speed-up", "T's share"]
    )
    for stack, result in results.items():
        mean = result.tenants["L"].latency_us.mean
        table.add_row(
            stack,
            HOW_QUEUES_ARE_CHOSEN[stack],
            tables.latency_text(mean),
            _tail_text(result.tenants["L"]),
            f"{stock_mean / mean:.1f}×" if stock_mean and mean else "-",
            f"{result.tenants['T'].bytes_per_s / stock_rate:.0%}" if stock_rate else "-",
        )
    return table


def _lead_text(results: Mapping[str, Result]) -> str:
    """Set dare-pack's mean against the lowest of the other stacks."""
    means = {s: mean for s, r in results.items() if (mean := r.tenants["L"].latency_us.mean)}
    ours = means.pop("dare-pack", None)
    if not ours or not means:
        return ""
    rival = min(means, key=means.__getitem__)
    lead = means[rival] / ours
    return f"\nOver the best of these rivals, {rival}, dare-pack's speed-up is {lead:.2f}×."


def demo(out: Path) -> None:
    """Run the hol scenario on each stack, with results under `out`, and print the comparison."""
    hol, profile = shipped("scenario")["hol"], f"device.profile={shipped('device')[FITTED_DRIVE]}"
    # The longest runs go first, so that no core is left idle at the end.
    runs = {f"{FITTED_DRIVE}-{stack}": [f"stack={stack}", profile] for stack in FITTED_STACKS}
    runs |= {stack: [f"stack={stack}"] for stack in HOW_QUEUES_ARE_CHOSEN}
    scenarios = {
        out / name: load_scenario(hol, [*own, WARMUP, f"duration={LONGER.get(name, DURATION)}"])
        for name, own in runs.items()
    }
    results = dict(zip(runs, run_scenarios(scenarios), strict=True))
    on_hol_s_drive = {stack: results[stack] for stack in HOW_QUEUES_ARE_CHOSEN}
    tables.show(
        INTRODUCTION,
        _table(on_hol_s_drive),
        _lead_text(on_hol_s_drive),
        ON_THE_FITTED_DRIVE,
        _table({stack: results[f"{FITTED_DRIVE}-{stack}"] for stack in FITTED_STACKS}),
        EXPLANATION,
    )
