# SPDX-License-Identifier: GPL-2.0-or-later
"""Where the CPU time went, in the report and the CSV files."""

from nqlab.report.compare_page import compare_page
from nqlab.report.cpu import MAX_BARS, USES, cpu_chart, cpu_table
from nqlab.report.csv_files import tenants_csv
from nqlab.result import CPU_USES
from nqlab.tests import made_up
from nqlab.tests.made_up import cpu_ns, tenant
from nqlab.tests.report.test_report import charts, files, rows


def accounted():
    """Return a run of 100 ms with a fio tenant, one that made no request, and a command."""
    result = made_up.result(L=tenant(ios=2000), idle=tenant(), command=tenant(ios=3000))
    result.measured_s = 0.1
    result.tenants["idle"].ios = 0
    result.tenants["idle"].latency_us = made_up.operation(0, 0, 0).latency_us
    result.tenants["L"].cpu_ns = cpu_ns(user=2_000_000, kernel=6_000_000)
    result.tenants["idle"].cpu_ns = cpu_ns(user=150_000_000)
    result.other_cpu_ns = cpu_ns(kernel=4_000_000, wake=1_000_000)
    return result


def test_every_use_has_a_label_and_a_colour_of_its_own():
    assert tuple(USES) == CPU_USES
    assert len({colour for _, colour in USES.values()}) == len(USES)


def test_the_table():
    table = cpu_table({"": accounted()})
    assert table.headings == [
        *("tenant", "share of a CPU", "per request", "user code", "kernel code", "waking from idle")
    ]
    assert table.rows == [
        ["L", "8.0%", "4 µs", "1 µs", "3 µs", "0"],
        ["idle", "150.0%", "-", "-", "-", "-"],
        ["other work", "5.0%", "1 µs", "0", "800 ns", "200 ns"],
    ]


def test_the_chart():
    figure = charts(files(accounted())["report.html"])["Where the CPU time went"]
    assert figure["data"][0]["y"] == ["L", "idle", "other work"]
    assert {bar["name"]: bar["x"] for bar in figure["data"]} == {
        "user code": [25, 100, 0],
        "kernel code": [75, 0, 80],
        "waking from idle": [0, 0, 20],
    }


def test_only_the_busiest_are_drawn():
    result = made_up.result(**{f"t{n}": tenant() for n in range(20)})
    for number, each in enumerate(result.tenants.values()):
        each.cpu_ns = cpu_ns(user=1 + number)
    assert cpu_chart(result).figure["data"][0]["y"] == [f"t{n}" for n in range(20 - MAX_BARS, 20)]
    assert len(cpu_table({"": result}).rows) == 20


def test_a_result_without_accounts_shows_none():
    old = made_up.result()
    assert "CPU time" not in files(old)["report.html"]
    assert "CPU time per request" in compare_page({"old": (old, None), "new": (accounted(), None)})
    assert {row[1] for row in cpu_table({"old": old, "new": accounted()}).rows} == {"new"}


def test_csv():
    column = [row["cpu_ns.user"] for row in rows(tenants_csv(accounted()))]
    assert column == ["2000000", "150000000", ""]
