# SPDX-License-Identifier: GPL-2.0-or-later
"""Measurements in fio's JSON output. The samples are from the guest's fio, with keys left out."""

import json
import re
from pathlib import Path

import pytest

from nqlab.base.errors import InputError
from nqlab.base.units import GIB, MIB
from nqlab.measured.read import read_runs

HERE = Path(__file__).parent


@pytest.fixture
def report():
    """Two identical readers and a paced writer, reported apart, as json+."""
    return json.loads((HERE / "plus.json").read_text())


@pytest.fixture
def read(tmp_path):
    def read(report):
        text = report if isinstance(report, str) else json.dumps(report, indent=2)
        (tmp_path / "out.txt").write_text(text)
        (run,) = read_runs([tmp_path])
        return run

    return read


def test_stonewalls_divide_a_file_into_runs():
    paced, free = read_runs([HERE / "interference.json"])
    assert paced.name == "interference/reader-qd1-beside-4k-qd8-50m"
    assert (paced.drive, paced.state, paced.scheduler) == ("QEMU NVMe Ctrl", "steady", "none")
    assert (paced.engine, paced.drives, paced.devices) == ("libaio", 1, ("nvme0",))
    assert [row.workload for row in paced.rows] == ["1,randread,4096,1,0", "1,randwrite,4096,8,50"]
    reader = free.rows[0]
    assert (reader.iops, reader.mean_us) == pytest.approx((32857.142857, 28.585837681))
    assert (reader.p50_us, reader.p99_us, reader.p999_us) == (27.264, 28.288, 67.072)
    assert reader.cpu_percent == 5


def test_identical_jobs_are_merged_by_their_histograms(read, report):
    readers, writer = read(report).rows
    assert (readers.jobs, readers.iodepth, readers.cpu_percent) == (2, 4, 30)
    assert (readers.iops, readers.mean_us) == pytest.approx((249190.476, 30.09243))
    # Of their 5,233 requests, five took longer than this.
    assert readers.p999_us == 134.144
    assert (writer.block_size, writer.rate) == (65536, 100 * MIB)


def test_without_histograms_only_close_percentiles_are_merged(read, report):
    for job in report["jobs"][:2]:
        del job["read"]["clat_ns"]["bins"]
    readers = read(report).rows[0]
    assert (readers.p50_us, readers.p99_us, readers.p999_us) == (27.392, 67.072, None)


def test_a_group_counts_its_jobs(read, report):
    del report["jobs"][1:]
    assert read(report).rows[0].jobs == 1
    report["global options"]["group_reporting"] = ""
    report["jobs"][0]["job_runtime"] = 40
    assert read(report).rows[0].jobs == 2
    report["jobs"][0]["job_runtime"] = 60
    with pytest.raises(InputError, match=r"job r: is reported together with .* new_group"):
        read(report)


def test_microseconds_before_fio_3(read, report):
    del report["jobs"][:2]
    old = report["jobs"][0]["write"]
    del old["lat_ns"], old["clat_ns"]
    old |= {"lat": {"mean": 32.5}, "clat": {"percentile": {"50.000000": 28, "0.00": 0}}}
    (row,) = read(report).rows
    assert (row.mean_us, row.p50_us, row.p99_us) == (32.5, 28, None)


def test_messages_around_the_report(read, report):
    noisy = f"note: {{depth}} is capped\nfio: x\n{json.dumps(report)}\nRun status group 0"
    assert read(noisy) == read(report)


def test_options(read, report):
    report["global options"] |= {
        **{"ioengine": "io_uring", "hipri": "", "fixedbufs": "0", "ioscheduler": "bfq"},
        **{"filename": "/dev/nvme1n1p2:/dev/nvme0n1", "size": "8g", "cpus_allowed": "2-3"},
        **{"sync": "dsync", "rate_iops": "200000,1000", "bs": "8k,16k"},
    }
    del report["jobs"][2]["job options"]["rate"], report["jobs"][2]["job options"]["bs"]
    run = read(report)
    assert (run.engine_options, run.scheduler, run.span) == (("hipri",), "bfq", 4 * GIB)
    assert (run.drives, run.devices) == (2, ("nvme0", "nvme1"))
    assert [(row.block_size, row.rate, row.sync, row.cpus) for row in run.rows] == [
        (8192, 200_000 * 8192, False, (2, 3)),
        (16384, 1000 * 16384, True, (2, 3)),
    ]


def test_a_file_is_on_the_disk_that_the_kernel_names(read, report):
    report["global options"]["filename"] = "/mnt/test"
    report["disk_util"] = [{"name": "dm-0"}, {"name": "nvme3n1"}]
    assert read(report).devices == ("nvme3",)
    report["disk_util"].append({"name": "nvme4n1"})
    with pytest.raises(InputError, match="spread over nvme3, nvme4"):
        read(report)


def test_spdk(read, report):
    del report["disk_util"], report["global options"]["direct"]
    report["global options"]["ioengine"] = "/opt/build/fio/spdk_nvme"
    report["global options"]["filename"] = "trtype=PCIe traddr=0000.04.00.0 ns=1"
    run = read(report)
    assert (run.engine, run.devices) == ("spdk", ("0000.04.00.0",))


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("direct=0", "job w: buffered I/O measures the page cache; measure with direct=1"),
        ("rw=randrw", "measure a reading job beside a writing job"),
        ("rw=write:4k", "the pattern 'write:4k' cannot be replayed"),
        ("rw=read", "its figures mix writes"),
        ("fsync=1", "measure with sync=1 instead"),
        ("bssplit=4k/50:8k/50", "measure without it"),
        ("random_distribution=zipf:1.2", "measure without it"),
        ("bs=(4*1024)", "not a plain number"),
        ("ioengine=io_uring", "jobs r and w ran together with different engines"),
        ("filename=/dev/nvme1n1", "different drives"),
        ("startdelay=5", "different start delays"),
    ],
)
def test_options_that_cannot_be_replayed(read, report, option, message):
    report["jobs"][2]["job options"].update([option.split("=")])
    with pytest.raises(InputError, match=f"out.txt: .*{re.escape(message)}"):
        read(report)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda job: job.update(error=5), "job w: failed with error 5"),
        (lambda job: job["write"].update(iops=0), "job w: completed no I/O"),
        (lambda job: job["read"].update(iops=9), "mix reads and writes"),
        (lambda job: job["write"].update(runtime=5), "job r ran on after job w"),
        (lambda job: job["write"]["lat_ns"].update(mean=0), "gtod_reduce"),
        (lambda job: job["write"].update(iops=1e6), "requests in flight"),
        (lambda job: job["write"].update(iops="many"), "not as fio writes it"),
        (lambda job: job["write"]["clat_ns"]["percentile"].update({"99": -1}), "is not a time"),
        (lambda job: job.pop("groupid"), "'groupid' is missing"),
    ],
)
def test_figures_that_cannot_be_replayed(read, report, change, message):
    change(report["jobs"][2])
    with pytest.raises(InputError, match=message):
        read(report)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda text: text[:2000], "not valid JSON"),
        (lambda text: text + text, "several of fio's reports"),
        (lambda text: text.replace('"jobs"', '"client_stats"'), "--client"),
        (lambda text: text.replace('"jobs"', '"other"'), "reports no job"),
        (lambda text: text.replace(" options", ""), "fio 3 or later"),
        (lambda text: text.replace('"direct"', '"direct": "0", "direct"'), "direct more than once"),
    ],
)
def test_reports_that_cannot_be_read(read, report, change, message):
    with pytest.raises(InputError, match=message):
        read(change(json.dumps(report)))
