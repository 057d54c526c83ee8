# SPDX-License-Identifier: GPL-2.0-or-later
"""fio job files and iologs as scenarios."""

import configparser

import pytest

from nqlab.base.errors import InputError
from nqlab.guest.fio import job_file
from nqlab.scenario import load_scenario

JOBS = """\
; two disks
[global]
ioengine=libaio
direct
group_reporting
runtime=2
time_based

[urgent reads]   # a name that is no tenant's
filename=/dev/sdb
prioclass=1
rw=randread
bs=4KiB
thinktime=150 µs

[global]
iodepth=8

[bulk]
filename=/dev/nvme3n1
numjobs=$ncpus
offset_increment=10g
size=10g

[bulk]
stonewall
filename=/dev/sdb
"""


def load(tmp_path, text, *settings, **how):
    file = tmp_path / "my jöb, 1.fio"
    file.write_text(text, **how)
    return load_scenario(file, settings)


def sections(scenario):
    parser = configparser.ConfigParser(interpolation=None)
    parser.read_string(job_file(scenario))
    return parser


def test_jobs_become_tenants(tmp_path):
    scenario = load(tmp_path, JOBS, "machine.cpus=3")
    tenants = [(n, t.count, t.ionice, t.namespaces, t.after) for n, t in scenario.tenants.items()]
    assert tenants == [
        ("urgent_reads", 1, "realtime", [1], []),
        ("bulk", 3, "best-effort", [2], []),
        ("bulk-2", 1, "best-effort", [1], ["urgent_reads", "bulk"]),
    ]
    assert [n.size for n in scenario.namespaces] == [8 * 2**30, 30 * 2**30]

    jobs = sections(scenario)
    urgent, bulk = jobs["urgent_reads.0"], jobs["bulk.2"]
    assert (urgent["bs"], urgent["thinktime"], urgent["iodepth"]) == ("4K", "150us", "1")
    assert (bulk["rw"], bulk["iodepth"], bulk["offset"]) == ("read", "8", str(20 * 2**30))
    assert (bulk["filename"], bulk["cpus_allowed"]) == ("/dev/nvme0n2", "0,1,2")


def test_as_windows_saves_it(tmp_path):
    clean = load(tmp_path, JOBS).model_dump()
    assert load(tmp_path, JOBS, encoding="utf-8-sig", newline="\r\n").model_dump() == clean


def test_files_go_to_a_file_system(tmp_path):
    scenario = load(tmp_path, "[a]\ndirectory=/home/me\nfilename=sub/data\nsize=1m\n")
    job = sections(scenario)["a.0"]
    assert scenario.namespaces[0].filesystem == "ext4"
    assert (job["directory"], job["filename"]) == ("/mnt/nvme0n1", "data")
    assert (job["ioengine"], job["direct"], job["time_based"]) == ("psync", "0", "0")


def test_includes_and_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("DEPTH", "7")
    (tmp_path / "common").write_text("iodepth=${DEPTH}\n")
    scenario = load(tmp_path, "[a]\nfilename=/dev/sda\ninclude common\n")
    assert scenario.tenants["a"].fio["iodepth"] == 7


def test_a_hostile_name_is_reduced_to_its_letters(tmp_path):
    assert list(load(tmp_path, '[<b>&"$(x),]\nfilename=/dev/sda\n').tenants) == ["b_x"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "between 1 and 1024 jobs"),
        ("[a]\nfilename=/dev/sda\n" * 1025, "between 1 and 1024 jobs"),
        ("bs=4k\n[a]", r"1.fio:1: must come after a section"),
        ("[a]\nbs=${NO_SUCH_THING}", r"1.fio:2: .* no variable NO_SUCH_THING"),
        ("[a]\nfilename=/dev/sda\nbs=$(reboot)", r"tenants.a.fio.bs: .* \$"),
        ("[a]\nprioclass=9", "prioclass must be .*; got 9"),
        ("[a]\nfilename=/dev/sda\nioengine=", "tenants.a.fio.ioengine: has no value"),
        ("[a]\nrw=read", "must have a size"),
        ("[a]\nfilename=/dev/sda\nnumjobs=2000", "tenants.a.count"),
        ("[a]\nfilename=/dev/sda\nwait_for=b", "tenants.a.after"),
        ("[a]\ninclude my jöb, 1.fio", "limit of 16 includes"),
        ("[a]\nread_iolog=nowhere", "tenants.a.iolog: .*No such file"),
    ],
    ids=range(12),
)
def test_refusals(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("/dev/sda read 0 4096", "must begin .*; got '/dev/sda"),
        ("fio version 2 iolog\n/dev/sda read\xa00 4096", "log:2: not an iolog entry"),
        ("fio version 2 iolog\n/dev/sda add", "has no request"),
        ("fio version 2 iolog\n/dev/sda raed 0 4096", "log:2: not an iolog entry"),
        ("fio version 3 iolog\n/dev/sda read 0 4096", "log:2: not an iolog entry"),
        ("fio version 2 iolog\n/dev/sda read 100 4096", "not whole blocks"),
        ("fio version 2 iolog\n/dev/sda read 8589934592 4096", "past the end of namespace 1"),
    ],
)
def test_unfit_iologs(tmp_path, lines, message):
    (tmp_path / "log").write_text(lines)
    (tmp_path / "s.toml").write_text('tenants.A.iolog = "log"')
    with pytest.raises(InputError, match=message):
        load_scenario(tmp_path / "s.toml")
