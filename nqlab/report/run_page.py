# SPDX-License-Identifier: GPL-2.0-or-later
"""report.html: one run, and why its figures are what they are."""

from collections.abc import Iterator, Mapping
from textwrap import shorten

from nqlab.analysis.differences import scenario_id, scenario_keys
from nqlab.analysis.figures import number_text, time_text
from nqlab.analysis.stored_drives import drive_keys
from nqlab.analysis.verdict import Verdict
from nqlab.base.units import US
from nqlab.report import tables
from nqlab.report.cpu import cpu_chart, cpu_table
from nqlab.report.drives import drives_table, garbage_collection
from nqlab.report.layouts import layout_tables
from nqlab.report.memory import memory_table
from nqlab.report.notes import first_few, tenant_notes, trust_warnings
from nqlab.report.occupancy import occupancy_chart
from nqlab.report.operations import operations_table
from nqlab.report.page import Part, Table, notice_for, page
from nqlab.report.series import Line, tenant_charts
from nqlab.report.stages import finding, stage_parts
from nqlab.report.traffic import Traffic, traffic_by_queue
from nqlab.result import Result
from nqlab.result.timeline import Timeline

TENANTS_EXPLAINED = (
    "Latency runs from a request's submission to its completion; p99 is the time within which 99 "
    "in 100 were done. A command's requests are its bios, as the block layer timed them."
)
METRICS_EXPLAINED = "What the tenants' commands reported about themselves."
IN_FLIGHT_EXPLAINED = "The requests in flight are those that had not completed at the end."


def verdict_table(verdict: Verdict) -> Table:
    checks = sorted(verdict.checks, key=lambda check: (check.met, check.undecided))
    rows = [
        [
            *(check.label, check.source, check.key),
            *(check.value_text, check.wanted, check.finding),
        ]
        for check in checks
    ]
    return Table(
        f"Verdict: {verdict.summary}",
        " ".join(verdict.notes),
        ["", "by", "figure", "is", "wanted", ""],
        rows,
        names=6,
        marked=frozenset(range(len(verdict.misses))),
    )


def _workload(keys: Mapping[str, str], name: str) -> str:
    """Describe a tenant's workload, as in "4 × randread 4k, depth 1, realtime"."""
    count, ionice, command, rw, bs, depth = (
        keys.get(f"tenants.{name}.{key}", "")
        for key in ("count", "ionice", "command", "fio.rw", "fio.bs", "fio.iodepth")
    )
    bs = keys.get(f"tenants.{name}.fio.bssplit") or keys.get(f"tenants.{name}.fio.bsrange") or bs
    pattern = "an iolog" if f"tenants.{name}.iolog" in keys else f"{rw} {bs}".strip()
    work = [shorten(command, 40)] if command else [pattern, depth and f"depth {depth}"]
    return (f"{count} × " if count else "") + ", ".join(filter(None, [*work, ionice]))


def _count(count: int | None) -> str:
    return "uncounted" if count is None else f"{count:,}"


def _tenants(result: Result) -> Iterator[Table]:
    tenants, keys = result.tenants.items(), scenario_keys(result)
    rows = [
        [
            name,
            _workload(keys, name),
            *tables.tenant_cells(t),
            *map(_count, (t.in_flight, t.errors)),
        ]
        for name, t in tenants
    ]
    failed = frozenset(row for row, (_, tenant) in enumerate(tenants) if tenant.errors)
    headings = ["tenant", "runs", *tables.TENANT_HEADINGS, "in flight", "errors"]
    explanation = " ".join([TENANTS_EXPLAINED, IN_FLIGHT_EXPLAINED, *tenant_notes({"": result})])
    yield Table("Tenants", explanation, headings, rows, names=2, marked=failed)
    yield operations_table({"": result})
    rows = [[name, key, number_text(v)] for name, t in tenants for key, v in t.metrics.items()]
    yield Table("Metrics", METRICS_EXPLAINED, ["tenant", "metric", "value"], rows, names=2)


def _queues(result: Result) -> Table:
    traffic = traffic_by_queue(result)
    rows = [
        [
            f"{q.drive}" if q.controller is None else f"{q.drive}, controller {q.controller}",
            *map(str, (q.sq, q.cq, traffic[q.key].value)),
            *(f"{count:,}" for count in (q.reads, q.writes, q.others, q.doorbells)),
            time_text(q.stage_ns.get("queue", 0) / q.commands / US),
        ]
        for q in result.queues
        if q.commands
    ]
    headings = ["drive", "SQ", "CQ", "carried", "reads", "writes", "others", "doorbells", "wait"]
    explanation = "The SQs that carried a command in the measured time, and the mean wait in each."
    return Table("Queues", explanation, headings, rows, names=4, folded=True)


def _parts(result: Result, timeline: Timeline | None, verdict: Verdict) -> Iterator[Part | None]:
    yield verdict_table(verdict)
    yield from _tenants(result)
    yield memory_table({"": result})
    yield from stage_parts(result)
    yield occupancy_chart({"": (result, timeline)})
    yield from tenant_charts([Line(name, t, timeline, name) for name, t in result.tenants.items()])
    yield cpu_chart(result)
    yield cpu_table({"": result})
    yield drives_table({"": result})
    yield from layout_tables({"": result})
    layers = [[layer, f"{count:,}"] for layer, count in result.layer_instructions.items()]
    yield Table("Instructions", "What the guest's CPUs executed.", ["layer", "count"], layers)
    yield _queues(result)
    build = result.build.model_dump(exclude={"sources"})
    keys = scenario_keys(result) | {
        f"build.{part}": sha256 for part, sha256 in build.items() if sha256
    }
    explanation = "The same scenario gives the same figures on the same build."
    yield Table("Scenario", explanation, ["key", "value"], [*keys.items()], names=2, folded=True)


def _introduction(result: Result, timeline: Timeline | None) -> Iterator[str]:
    if result.power_cut:
        yield "The scenario's power cut ended this run, and what had been measured went with it."
        return
    yield from trust_warnings(result, timeline)
    traffic = [kind for kind in traffic_by_queue(result).values() if kind is not Traffic.NONE]
    at_least = "at least " if Traffic.UNKNOWN in traffic else ""
    sentences = []
    if shared := traffic.count(Traffic.MIXED):
        sentences.append(
            f"Small and bulky commands shared {at_least}{shared:,} of the "
            f"{len(traffic):,} submission queue{'s' if len(traffic) > 1 else ''} (SQs) in use."
        )
    elif set(traffic) == {Traffic.SMALL, Traffic.BULKY}:
        sentences.append("Small and bulky commands were in separate submission queues (SQs).")
    if sentences := sentences + finding(result):
        yield " ".join(sentences)
    if sentences := garbage_collection(result):
        yield " ".join(sentences)
    if not timeline:
        yield "This result has no timeline.json, so there are no charts over time."


def _title(result: Result) -> str:
    """Return a title such as "vanilla on pm1735: L randread, T randwrite (scenario 3fa2c1)"."""
    keys = scenario_keys(result)
    profiles = (drive_keys(result, n).get("profile") for n in range(len(result.drives) or 1))
    drives = " and ".join(map(str, dict.fromkeys(filter(None, profiles))))
    title = " on ".join(filter(None, [keys.get("stack", "A run"), drives]))
    title += "" if result.guest else ", with no guest"
    tenants = [
        f"{name} {keys.get(f'tenants.{name}.fio.rw', '')}".strip() for name in result.tenants
    ]
    return f"{title}{': ' if tenants else ''}{first_few(tenants)} (scenario {scenario_id(result)})"


def run_page(result: Result, timeline: Timeline | None, verdict: Verdict) -> str:
    parts = [part for part in _parts(result, timeline, verdict) if part]
    filled = [part for part in parts if not isinstance(part, Table) or part.rows]
    return page(
        _title(result), filled, list(_introduction(result, timeline)), notice_for(result.guest)
    )
