# SPDX-License-Identifier: GPL-2.0-or-later
"""Results as tables for the terminal."""

from collections.abc import Iterator, Mapping

from rich import box
from rich.console import Console
from rich.table import Table

from nqlab.analysis.comparison import compare_results
from nqlab.analysis.differences import build_differences, change_text, scenario_differences
from nqlab.analysis.figures import number_text, why_missing
from nqlab.analysis.verdict import Verdict
from nqlab.base.text import printable
from nqlab.base.units import SIZE
from nqlab.report.memory import memory_table
from nqlab.result import DriveResult, OperationResult, Result, TenantResult

MODELLED = "Modelled, in guest time."
NO_GUEST = "simulated with no guest: the drive alone, and a fixed cost for the host"
POWER_CUT = "the power was cut, so nothing was measured"
RATIO_HEADINGS = ["throughput", "mean", "p99"]
RATIO_KEYS = "bytes_per_s", "latency_us.mean", "latency_us.p99"
TENANT_HEADINGS = ["IOPS", "throughput", "mean", "p50", "p99", "p99.9", "max"]

# The most tenants that a note under a table names.
MAX_NAMED = 8

# The most metrics that the terminal shows.
MAX_METRICS = 40


def modelled_text(guest: bool) -> str:
    """Return the sentence that labels figures as modelled, with a guest or without."""
    return MODELLED if guest else f"Modelled, and {NO_GUEST}."


def latency_text(microseconds: float | None) -> str:
    if microseconds is None:
        return "-"
    return f"{microseconds:.1f} µs" if microseconds < 1000 else f"{microseconds / 1000:.2f} ms"


def throughput_text(bytes_per_s: float) -> str:
    return f"{bytes_per_s / 1e6:,.{0 if bytes_per_s >= 1e8 else 1}f} MB/s"


def drive_text(drive: DriveResult) -> str:
    facts = [f"dies {drive.die_utilisation:.0%} busy"]
    if drive.write_amplification is not None:
        facts.append(f"write amplification {drive.write_amplification:.2f}")
        facts.append(f"{drive.counts['collections']:,} collections")
    if resets := drive.counts.get("zone_resets"):
        facts.append(f"{resets:,} zone reset{'s' if resets > 1 else ''}")
    if drive.scaled_down:
        facts.append(f"scaled down to {SIZE.format(drive.capacity_bytes)}")
    return ", ".join(facts)


def _cells(figures: TenantResult | OperationResult, has_rates: bool) -> list[str]:
    rates = f"{figures.iops:,.0f}", throughput_text(figures.bytes_per_s)
    latencies = map(latency_text, figures.latency_us.model_dump().values())
    return [*(rates if has_rates else ("-", "-")), *latencies]


def tenant_cells(tenant: TenantResult) -> list[str]:
    """Format a tenant's figures in the order of TENANT_HEADINGS."""
    return _cells(tenant, tenant.rates_measured)


def operation_cells(tenant: TenantResult) -> dict[str, list[str]]:
    """Format each of a tenant's operations apart, unless it only reads or only writes."""
    if len(tenant.operations) < 2 and "trim" not in tenant.operations:
        return {}
    return {name: _cells(each, tenant.rates_measured) for name, each in tenant.operations.items()}


def _listed(items: list[str]) -> str:
    more = len(items) - MAX_NAMED
    return ", ".join(items[:MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def _tenant_notes(result: Result) -> Iterator[str]:
    """Yield what a table of the tenants' figures does not show."""
    tenants = result.tenants.items()
    if waiting := [f"{name} {tenant.in_flight:,}" for name, tenant in tenants if tenant.in_flight]:
        yield f"in flight at the end: {_listed(waiting)}"
    if stuck := [name for name, tenant in tenants if tenant.max_is_in_flight]:
        yield f"max is the wait so far of a request in flight: {_listed(stuck)}"
    brief = [name for name, tenant in tenants if not tenant.rates_measured]
    yield from (why_missing(result, f"tenants.{name}.iops") for name in brief[:MAX_NAMED])


def queues_in_use(result: Result) -> int:
    return sum(1 for queue in result.queues if queue.commands)


def new_table(names: list[str], figures: list[str]) -> Table:
    """Create a table with left-aligned `names` columns, then right-aligned `figures` columns."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for heading in names:
        table.add_column(heading, overflow="fold")
    for heading in figures:
        table.add_column(heading, justify="right", no_wrap=True)
    return table


def show(*parts: Table | str) -> None:
    """Print tables and strings on standard output."""
    console = Console(markup=False, highlight=False, emoji=False)
    if not console.is_terminal:
        console.width = 200
    for part in parts:
        console.print(printable(part) if isinstance(part, str) else part)


def metric_rows(results: Mapping[str, Result]) -> list[list[str]]:
    """Return rows of tenant, metric, and the value that the tenant reported in each run."""
    each = [
        {(name, key): v for name, t in result.tenants.items() for key, v in t.metrics.items()}
        for result in results.values()
    ]
    keys = dict.fromkeys(key for metrics in each for key in metrics)
    return [[*key, *(number_text(m[key]) if key in m else "-" for m in each)] for key in keys]


def _metric_parts(results: Mapping[str, Result]) -> Iterator[Table | str]:
    rows = metric_rows(results)
    headings = list(map(printable, results)) if len(results) > 1 else ["value"]
    if rows:
        yield from (table_of(["tenant", "metric"], headings, rows[:MAX_METRICS]), "")
    if len(rows) > MAX_METRICS:
        yield f"{len(rows) - MAX_METRICS:,} more metrics are in tenants.csv"


def _memory_parts(results: Mapping[str, Result]) -> Iterator[Table | str]:
    table = memory_table(results)
    if table.rows:
        names, figures = table.headings[: table.names], table.headings[table.names :]
        yield from (table_of(list(names), list(figures), list(map(list, table.rows))), "")


def show_results(results: Mapping[str, Result]) -> None:
    """Print a table with a row for each tenant of each result, the metrics, and then notes."""
    names = ["run", "tenant"] if len(results) > 1 else ["tenant"]
    table, notes = new_table(names, TENANT_HEADINGS), []
    for label, result in results.items():
        for name, tenant in result.tenants.items():
            table.add_row(*map(printable, [label, name][-len(names) :]), *tenant_cells(tenant))
            for operation, cells in operation_cells(tenant).items():
                table.add_row(*[""] * (len(names) - 1), f"  {operation}s", *cells)
        drives = (f"drive {n}: {drive_text(drive)}" for n, drive in enumerate(result.drives))
        prefix = f"{label}: " if len(results) > 1 else ""
        notes += [prefix + note for note in (*_tenant_notes(result), *drives)]
    notes += [f"{label}: {POWER_CUT}" for label, result in results.items() if result.power_cut]
    alone = [label for label, result in results.items() if not result.guest]
    notes += [f"{label}: {NO_GUEST}" for label in alone if len(alone) < len(results)]
    modelled = modelled_text(len(alone) < len(results))
    notes.append(f"{modelled} A - stands where there are too few samples.")
    show(table, "", *_metric_parts(results), *_memory_parts(results), *notes)


def show_verdict(verdict: Verdict) -> None:
    """Print every [expect] check, but only the baseline checks that were not met."""
    if verdict.checks:
        shown = [check for check in verdict.checks if check.source == "expect" or not check.met]
        width = len("undecided" if verdict.undecided else "MISSED")
        lines = [f"{check.label:{width}} {check}" for check in shown]
        show("", *verdict.notes, *lines, f"{verdict.summary}.")


def ratio_rows(results: Mapping[str, Result]) -> list[list[str]]:
    """Return rows of run, tenant, and the tenant's figures relative to the first run's."""
    (_, first), *others = results.items()
    rows = []
    for label, result in others:
        ratios = compare_results(first, result).ratios
        for tenant in filter(first.tenants.__contains__, result.tenants):
            changes = (ratios.get(f"tenants.{tenant}.{key}") for key in RATIO_KEYS)
            rows.append([label, tenant, *map(change_text, changes)])
    return rows


def differences_text(results: Mapping[str, Result]) -> str:
    """Say whether the results' scenarios differ, and whether their builds do."""
    keys = len(scenario_differences(list(results.values())))
    parts = build_differences(list(results.values()))
    scenarios = f"differ in {keys:,} key{'s' if keys > 1 else ''}" if keys else "are the same"
    builds = f"differ: {', '.join(parts)}" if parts else "are the same"
    return f"The scenarios {scenarios}. The builds {builds}."


def table_of(names: list[str], figures: list[str], rows: list[list[str]]) -> Table:
    table = new_table(list(map(printable, names)), figures)
    for row in rows:
        table.add_row(*map(printable, row))
    return table


def show_comparison(results: Mapping[str, Result]) -> None:
    show_results(results)
    if rows := ratio_rows(results):
        title = f"Compared with {next(iter(results))}:"
        show("", title, table_of(["run", "tenant"], RATIO_HEADINGS, rows))
    show_differences(results)


def show_differences(results: Mapping[str, Result]) -> None:
    """Print whether the scenarios and builds differ, and the scenario keys that do."""
    if len(results) > 1:
        show("", differences_text(results))
    if keys := scenario_differences(list(results.values())):
        show(table_of(["key", *results], [], [[key, *values] for key, values in keys.items()]))
