# SPDX-License-Identifier: GPL-2.0-or-later
"""What the pages of a run and of a comparison say in words and tables."""

import html
import re

import pytest

from nqlab.analysis.differences import change_text
from nqlab.analysis.verdict import judge
from nqlab.report.compare_page import compare_page
from nqlab.report.run_page import run_page
from nqlab.tests import made_up
from nqlab.tests.made_up import tenant


def report(result):
    return run_page(result, None, judge(result))


def comparison(**results):
    return compare_page({label: (result, None) for label, result in results.items()})


def text(page):
    """Return what a page shows, with | after each cell."""
    body = re.search("<header>(.*)</main>", page, re.DOTALL)[1]
    return html.unescape(re.sub("<.*?>", "", re.sub("</t[dh]>", "|", body)))


def collecting(flash_us):
    result = made_up.result()
    drive = result.drives[0]
    drive.counts |= {"collections": 394, "bytes_moved": 2200 * 10**6}
    drive.counts |= {"host_bytes_written": 10**9, "flash_bytes_written": 3200 * 10**6}
    drive.write_amplification = 3.2
    result.breakdown[0].stage_us = {"queue": 0, "flash": flash_us, "firmware": 59}
    return result


def test_garbage_collection_and_its_cost():
    shown = text(report(collecting(336)))
    assert "reclaimed 394 blocks, and moved 2,200 MB" in shown
    assert "wrote 1,000 MB and the flash 3,200 MB, a write amplification of 3.20" in shown
    assert "(L) spent 336 µs of their 400 µs in the flash" in shown
    assert "an idle die reads a page in 36 µs" in shown
    assert "cost each about 300 µs (75%)" in shown
    assert "to enter the drive" not in shown
    assert "collection cost them little" in text(report(collecting(40)))

    idle = made_up.result()
    idle.drives[0].counts |= {"collections": 0, "bytes_moved": 0, "new_counter": 1234}
    assert "reclaimed" not in text(report(idle))
    both = text(comparison(a=collecting(336), b=idle))
    assert "a|Garbage collection reclaimed 394" in both
    assert "blocks collected|394|0|" in both
    assert "new counter|-|1,234|" in both


@pytest.mark.parametrize(
    ("ratio", "words"),
    [
        *((0.0311, "32× lower"), (0.25, "4× lower"), (0.98, "1.02× lower"), (0, "fell to 0")),
        *((1.001, "the same"), (2.5, "2.5× higher"), (1234.5, "1,234× higher"), (None, "-")),
    ],
)
def test_a_change_is_a_factor_and_a_direction(ratio, words):
    assert change_text(ratio) == words


def test_a_comparison_gives_each_change_in_words():
    slow, fast = (
        made_up.result(L=tenant(100, mean=1000.0)),
        made_up.result(L=tenant(3200, mean=31.1)),
    )
    assert "b|L|32× higher|32× lower|32× lower|" in text(comparison(a=slow, b=fast))


def test_different_scenarios_have_different_titles():
    settings = (), ("seed=2",), ("device.isolation=zoned-ftl",), ("tenants.T.fio.iodepth=8",)
    results = [made_up.result(*setting) for setting in settings]
    pages = [*map(report, results), *(comparison(a=results[0], b=other) for other in results)]
    titles = [re.search("<title>(.*) · nqlab</title>\n<style>", page)[1] for page in pages]
    assert len(set(titles)) == len(titles)
    assert titles[0].startswith("daredevil on pm1735-datasheet: L randread, T randwrite (scenario ")


def test_a_percentile_below_the_mean_is_explained():
    assert "below the mean" not in text(report(made_up.result()))
    result = made_up.result(A=tenant(), B=tenant())
    result.tenants["A"].latency_us.mean = 2500.0
    result.tenants["B"].latency_us.mean = 1005.0
    shown = text(report(result))
    assert re.search(r"pull the mean up[^.]*: p50, p99 of A\.", shown)
    assert re.search(r"rounded by up to 1%[^.]*: p50 of B\.", shown)
    assert "p50, p99 of A in b." in text(comparison(a=made_up.result(), b=result))


def test_a_dash_has_its_reason():
    result = made_up.result(few=tenant(500), brief=tenant(), script=tenant())
    result.tenants["brief"].rates_measured = False
    result.tenants["script"].latency_us.mean = None
    shown = text(report(result))
    assert "the p99.9 of few (it takes 1,000 requests and few completed 500" in shown
    assert "the rates of brief (brief ran for 1 s" in shown
    assert "the mean of script (script is a command" in shown


def test_reads_writes_and_trims_are_shown_apart():
    assert "Reads, writes and trims" not in text(report(made_up.result()))
    mixed = made_up.result(M=tenant(6000, size=10**6, writes=2000, trims=1000))
    shown = text(report(mixed))
    for row in "reads|3,000|3,000|3,000 MB/s", "writes|2,000|2,000|2,000 MB/s", "trims|1,000":
        assert f"M|{row}|" in shown
    assert "M|b|trims|1,000|" in text(comparison(a=made_up.result(), b=mixed))


def test_a_request_that_never_completed_is_pointed_out():
    assert "still in flight" not in text(report(made_up.result()))
    shown = text(report(made_up.result(L=tenant(stuck_us=900_000.0), T=tenant())))
    assert "The max of L is the wait of a request that was still in flight" in shown
    assert "|900.00 ms|1|0|" in shown
