# SPDX-License-Identifier: GPL-2.0-or-later
"""Measurements in CSV, and how files are found."""

import pytest

from nqlab.base.errors import InputError
from nqlab.base.units import GIB, MIB
from nqlab.measured.checks import require_enough, require_one_drive
from nqlab.measured.model import Row, Run
from nqlab.measured.read import read_runs
from nqlab.measured.replay import Rig, scenario_for
from nqlab.scenario.origin import shipped_measurements

PLAIN = """\
run,engine,rw,bs_bytes,iodepth,iops,mean_us,p99_us
1,io_uring,randread,4096,1,15000,66.5,80
2,io_uring,randread,4096,1,2000,499.5,
2,io_uring,randwrite,4096,128,90000,1400,12000
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "m.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_runs([tmp_path / "m.csv"])

    return read


def test_every_column(read, tmp_path):
    cells = {
        **{"run": "a", "drive": "X 1", "drives": 2, "state": "Steady", "engine": "io_uring"},
        **{"engine_options": "hipri fixedbufs", "scheduler": "kyber read=1s", "tenant": "w"},
        **{"cpus_allowed": '"1-2,5"', "jobs": 3, "rw": "write", "bs_bytes": 8192, "iodepth": 4},
        **{"rate_mib_s_per_job": 2.5, "span": "40G", "iops": 900, "mean_us": 50, "p50_us": 40},
        **{"p99_us": 60, "p999_us": 70, "cpu_pct": 8, "sync": 1, "excluded": "hot", "other": "?"},
    }
    row = Row("w", 3, "write", 8192, 4, 5 * MIB // 2, (1, 2, 5), 900, 50, 40, 60, 70, 8, True)
    assert read(f"{','.join(cells)}\n{','.join(map(str, cells.values()))}") == [
        Run(
            *("m/a", str(tmp_path / "m.csv"), (row,), "io_uring", ("hipri", "fixedbufs")),
            *("kyber read=1s", "X 1", 2, "steady", 40 * GIB, "hot"),
        )
    ]


def test_lines_with_one_number_are_one_run(read):
    alone, pair = read(PLAIN)
    assert (alone.scheduler, alone.drives, alone.state, alone.span) == ("none", 1, "", None)
    assert [(row.iops, row.p99_us) for row in pair.rows] == [(2000, None), (90000, 12000)]
    assert [run.name for run in read(PLAIN.replace("run,", "note,"))] == ["m/2", "m/3", "m/4"]


def test_cells_as_pandas_writes_them(read):
    headings = "engine,rw,bs_bytes,iodepth,iops,mean_us,cpus_allowed,sync,excluded"
    (run,) = read(f"{headings}\npsync,write,4096,1,100,50,1.0,1.0,False")
    assert (run.rows[0].cpus, run.rows[0].sync, run.excluded) == ((1,), True, "")


def test_a_synchronous_engine_has_depth_one(read):
    (run,) = read("engine,rw,bs_bytes,iodepth,iops,mean_us\npsync,read,4096,32,100,50")
    assert run.rows[0].iodepth == 1


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PLAIN.replace("\n", "\r\n"),
        PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ";"),
        PLAIN.replace(",", ";").replace(".", ","),
        PLAIN.replace(",", ", "),
        PLAIN.replace("\n", ",,\n,,,\n"),
        PLAIN.upper(),
        PLAIN.replace("4096", "4096.0").replace("15000", "1.5E+04"),
        "My drive,,\n\n" + PLAIN,
        PLAIN.replace("\n2", "\n" + PLAIN.partition("\n")[0] + "\n2", 1),
    ],
)
def test_as_a_spreadsheet_saves_it(read, text):
    assert read(text) == read(PLAIN)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("mean_us", "mean", "m.csv: has no column mean_us"),
        ("p99_us", "iops", "two columns named iops"),
        ("15000", '"15,000"', "m.csv:2: iops must be a plain number"),
        ("15000", "15,000", "m.csv:2: has more cells"),
        ("15000", "", "m.csv:2: iops is empty"),
        ("15000", "0", "must be more than 0"),
        ("15000", "-1", "plain number"),
        ("15000", "inf", "plain number"),
        ("66.5", "66500", "latencies are in microseconds"),
        ("randwrite", "randrw", "m.csv:4: rw=randrw mixes"),
        ("randwrite", "trim", "the pattern 'trim' cannot be replayed"),
        ("1,io_uring", "1,mmap", "the engine 'mmap' cannot be replayed"),
        ("io_uring,randwrite", "libaio,randwrite", "m.csv:4: engine differs"),
        ("4096,128", "4,128", "multiple of 512"),
        ("4096,128", "4096,1.5", "whole number"),
        ("4096,128", "4096,0", "queue depth must be between"),
        ("\n1,", "\n,", "run is empty"),
        ("12000", '"12000', "not valid CSV"),
        (PLAIN.partition("\n")[2], "", "no measurements"),
        (PLAIN, "", "is empty; `nqlab measure`"),
        (PLAIN, "a,b\n1,2\n", "neither fio's JSON output nor CSV"),
        (PLAIN, "Run status group 0 (all jobs):", "--output-format=json"),
    ],
)
def test_refusals(read, old, new, message):
    with pytest.raises(InputError, match=message):
        read(PLAIN.replace(old, new))


def test_a_point_is_refused_where_the_comma_is_the_decimal_mark(read):
    with pytest.raises(InputError, match=r"such as 1234,5; got '15.000'"):
        read(PLAIN.replace(",", ";").replace(".", ",").replace("15000", "15.000"))


def test_a_directory(tmp_path):
    for name in "a/m.csv", "b/m.CSV", ".hidden/m.csv", "b/notes.txt":
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(PLAIN)
    runs = read_runs([tmp_path, tmp_path / "b/../a/m.csv"])
    assert [run.name for run in runs] == ["m/1", "m/2", "m/1 (2)", "m/2 (2)"]


def test_nothing_to_read(tmp_path):
    with pytest.raises(InputError, match="holds neither"):
        read_runs([tmp_path])
    with pytest.raises(InputError, match="did you mean optane-reads"):
        read_runs(["optane-read"])


@pytest.mark.parametrize("name", shipped_measurements())
def test_shipped_measurements_can_be_fitted_and_replayed(name):
    runs = read_runs([name])
    assert require_one_drive(runs)
    require_enough(runs)
    for run in runs:
        assert len(scenario_for(run, Rig("pm1735", 10)).tenants) == len(run.rows)
