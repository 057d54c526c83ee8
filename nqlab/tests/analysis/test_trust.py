# SPDX-License-Identifier: GPL-2.0-or-later
"""Warnings of figures that cannot be trusted, and silence about those that can."""

import random

import pytest
from typer.testing import CliRunner

from nqlab.base.units import MIB, MS
from nqlab.cli import app
from nqlab.cli.results import conclude
from nqlab.report.notes import trust_warnings
from nqlab.result.timeline import TenantSeries, Timeline
from nqlab.tests import made_up

FLAT = [1000] * 100
STEP = [2000] * 30 + [1000] * 70


def run(*settings, **tenants):
    """A second of hol, in which every percentile has enough requests unless `tenants` differ."""
    result = made_up.result(*settings, **(tenants or {"L": made_up.tenant(100_000)}))
    result.measured_s = 1.0
    return result


def timeline(ios=FLAT, mean_us=FLAT, names="L"):
    """In intervals of 10 ms, after a warm-up of 100 ms that is unlike the rest."""
    ios, mean_us = [1] * 10 + ios, [9e3] * 10 + mean_us
    series = TenantSeries(ios=ios, bytes=ios, mean_us=mean_us, max_us=mean_us, histogram=[])
    edges = [10 * MS * n for n in range(len(ios) + 1)]
    tenants = dict.fromkeys(names, series)
    return Timeline(edges_ns=edges, warmup_ns=100 * MS, tenants=tenants, queues=[])


def warning(result, series=None):
    (only,) = trust_warnings(result, series)
    return only


def test_a_step_in_throughput():
    assert warning(run(), timeline(STEP)) == (
        "Warning: not steady. The IOPS of L fell from 200,000 in the first 300 ms to 100,000 in "
        "the rest. Use a longer warmup, or a longer duration if the change recurs."
    )


def test_a_ramp_in_latency():
    ramp = timeline(mean_us=[100 + n for n in range(100)])
    assert "mean latency of L rose from 119.5 µs in the first 400 ms to 169.5" in warning(
        run(), ramp
    )


@pytest.mark.parametrize(
    "ios",
    [
        pytest.param(FLAT, id="only the warm-up differs"),
        pytest.param([1000] * 50 + [1080] * 50, id="a small step"),
        pytest.param([800] * 10 + [1000] * 90, id="a start that hardly moves the average"),
        pytest.param([1000] * 40 + [0] * 10 + [1000] * 50, id="a passing stall"),
        pytest.param(([2000] * 20 + [500] * 20) * 2 + [2000] * 20, id="a cycle"),
        pytest.param([1] + [0] * 99, id="one request"),
        pytest.param([2000] * 4 + [1000] * 5, id="too few intervals"),
    ],
)
def test_what_is_no_drift(ios):
    assert trust_warnings(run(), timeline(ios, FLAT[: len(ios)])) == []


def test_noise_is_no_drift():
    noise, result = random.Random(1), run()
    for _ in range(50):
        ios, means = ([round(noise.lognormvariate(6, 1)) + 1 for _ in FLAT] for _ in range(2))
        assert trust_warnings(result, timeline(ios, means)) == []


@pytest.mark.parametrize(
    "setting",
    [
        "tenants.T.start=50ms",
        'tenants.T.burst={on="300ms", off="1s"}',
        'tenants.T.ionice_changes=[{at="400ms", to="idle"}]',
        "tenants.T.fio.thinktime_blocks=1000",
        'faults=[{kind="latency-spike", at="400ms"}]',
    ],
)
def test_a_change_on_purpose_excuses_every_tenant(setting):
    tenants = dict.fromkeys("LT", made_up.tenant(100_000))
    assert trust_warnings(run(**tenants), timeline(STEP))
    assert trust_warnings(run(setting, **tenants), timeline(STEP)) == []


def test_a_tenant_that_ends_early_excuses_the_others():
    result = run(L=made_up.tenant(100_000), T=made_up.tenant(100_000))
    result.tenants["T"].active_s = 0.3
    assert trust_warnings(result, timeline(STEP)) == []


def test_many_tenants_share_a_line():
    tenants = {f"t{n}": made_up.tenant(2000) for n in range(50)}
    lines = trust_warnings(run(**tenants), timeline(STEP, names=tenants))
    assert ["and 47 more" in line for line in lines] == [True, True]


def collecting(bursts, stall_us=400e3, moved=MIB, name="T"):
    tenant = made_up.tenant(100_000, stuck_us=stall_us)
    result = run("device.gc_burst_size=100MiB", **{name: tenant})
    written = round(bursts * 100 * MIB)
    result.drives[0].counts |= {
        "host_bytes_written": written,
        "bytes_moved": moved,
        "collections": 0,
    }
    return result


def test_too_few_bursts():
    assert warning(collecting(2)) == (
        "Warning: not steady. Garbage collection on drive 0 comes in bursts, and a writer waited "
        "400 ms. An average needs 10 bursts, and the measured time holds about 2. That takes a "
        "duration of about 5.5s."
    )
    assert "holds less than one. Use a much longer duration." in warning(collecting(0))


def test_what_is_not_too_few_bursts():
    small = collecting(2)
    small.drives[0].capacity_bytes = 256 * MIB  # A burst is at most a quarter of the spare area.
    slow_writer, reader = collecting(2, stall_us=100), collecting(2, name="L")
    for result in collecting(10), collecting(2, moved=0), small, slow_writer, reader:
        assert trust_warnings(result, None) == []


@pytest.mark.parametrize(
    ("ios", "expected"),
    [
        (112, "p99 of L has 1 (of 112). That takes a duration of about 9s."),
        (9999, "p99.9 of L has 9 (of 9,999). That takes a duration of about 1.1s."),
    ],
)
def test_a_reported_percentile(ios, expected):
    assert warning(run(L=made_up.tenant(ios))).endswith(f"but {expected}")


def test_ten_requests_beyond_a_percentile_are_enough():
    assert trust_warnings(run(L=made_up.tenant(10_000)), None) == []


def test_a_percentile_of_one_operation():
    mixed = made_up.tenant(100_000, writes=500)
    assert "but p99 of the writes of L has 5 (of 500)." in warning(run(L=mixed))


@pytest.mark.parametrize("key", ["latency_us.p99.9", "read.latency_us.p99.9"])
def test_a_percentile_that_only_a_bound_names(key):
    result = run(f'expect={{"tenants.L.{key}" = "< 1s"}}', L=made_up.tenant(500))
    assert "but p99.9 of L has 0 (of 500); p99 of L has 5 (of 500)." in warning(result)


def test_a_longer_duration_does_not_help_a_tenant_that_ends():
    result = run(L=made_up.tenant(500))
    result.tenants["L"].active_s = 0.1
    assert warning(result).endswith("Let the tenants complete more requests.")


def reading(flash_us, *settings, hits=0):
    result = run("device.page_read_time=40us", *settings)
    result.breakdown[0].commands = 1000
    result.breakdown[0].stage_us["flash"] = flash_us
    result.drives[0].counts |= {"cache_read_hits": hits, "cache_read_misses": 1000 - hits}
    return result


def test_unwritten_space():
    assert warning(reading(0, "device.precondition=empty")).endswith(
        "all 1,000 reads of 4KiB by L. Set device.precondition to full or steady, or write the "
        "blocks first."
    )
    assert "at least 50% of 1,000 reads of 4KiB by L. A discard" in warning(reading(10, hits=250))


def test_what_is_not_unwritten_space():
    failed = reading(0)
    failed.tenants["L"].errors = 1000
    no_flash = reading(0, "device.page_read_time=0"), reading(0, "device.profile=ideal")
    for result in reading(40), reading(0, hits=1000), failed, *no_flash:
        assert trust_warnings(result, None) == []


def test_a_power_cut_has_no_figures_to_doubt():
    assert trust_warnings(made_up.power_cut("device.gc_burst_size=100MiB"), None) == []


def test_the_terminal_and_the_page_of_a_stored_result(tmp_path, capsys):
    result, series = run(), timeline(STEP)
    folder = made_up.store(tmp_path / "run", result, series)
    conclude(result, folder, None, report=False)
    assert warning(result, series) in capsys.readouterr().err
    assert CliRunner().invoke(app, ["report", str(folder)]).exit_code == 0
    assert warning(result, series) in (folder / "report.html").read_text()
