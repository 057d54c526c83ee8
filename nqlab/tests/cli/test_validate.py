# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab validate, with a stand-in for the guest, and nqlab measure."""

import csv
import re
from pathlib import Path

import pytest
from markdown_it import MarkdownIt
from typer.testing import CliRunner

from nqlab.base.errors import GuestError
from nqlab.cli import app
from nqlab.measured.instructions import JOB_FILES
from nqlab.run.collect import Collected
from nqlab.tests import made_up

# The stand-in gives every tenant 10,000 IOPS, with a mean of 100 µs and a p99 of 200.
MEASURED = """\
run,drive,engine,scheduler,rw,bs_bytes,iodepth,iops,mean_us,p99_us,cpu_pct,excluded
near,X,io_uring,none,randread,4096,1,10500,90,150,10,
repeat,X,io_uring,none,randread,4096,1,10500,90,90,10,hot
aside,X,io_uring,none,randread,4096,2,20000,50,,10,
busy,X,io_uring,bfq,randread,4096,64,10000,100,200,99,
"""


def tenants(scenario):
    return made_up.result(**dict.fromkeys(scenario.tenants, made_up.tenant(10_000, mean=100)))


@pytest.fixture(autouse=True)
def folder(guests, tmp_path, monkeypatch):
    monkeypatch.setattr("nqlab.run.runner.collect", lambda it, *_: Collected(tenants(it)))
    monkeypatch.chdir(tmp_path)
    Path("m.csv").write_text(MEASURED)


def nqlab(*arguments, status=0):
    done = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert done.exit_code == status, done.stderr
    return done


def validate(*options, status=0):
    return nqlab("validate", "pm1735", "m.csv", "--out=out", *options, status=status)


def records():
    return {r["run"][2:]: r for r in csv.DictReader(Path("out/validation.csv").open())}


def test_every_form_has_every_row(guests):
    shown = validate().stdout
    assert [(name, r["iops_ratio"], r["p99_met"], r["met"]) for name, r in records().items()] == [
        ("near", "0.9524", "1", "1"),
        ("repeat", "0.9524", "0", "0"),
        ("aside", "0.5", "", "0"),
    ]
    assert re.search(r"\nnot set aside +2 +1 of 2 \(50%\) +2 of 2 \(100%\) +1 of 2 .* 4.8%", shown)
    assert re.search(r"less the excluded +1 +1 of 1", shown)
    assert "set the pace: 1 of the runs" in shown

    markdown, page = (Path(f"out/validation.{kind}").read_text() for kind in ("md", "html"))
    assert "| set aside | MISS: IOPS | **20,000 / 10,000 (0.50)** | 50.0 / 100 (2.00) |" in markdown
    assert page.count('<tr class="marked">') == 2
    assert '"x":[20000.0],"y":[10000.0]' in page
    assert "None was measured on a real drive" not in page
    assert all("modelled by nqlab" in text for text in (shown, markdown, page))


def test_a_scenario_is_run_once(guests):
    validate()
    assert len(guests.booted) == 2
    validate("--host-bound")
    assert len(guests.booted) == 3
    assert records()["busy"]["host_bound"] == "1"


@pytest.mark.parametrize(
    ("runs", "names"), [("set-aside", ["aside"]), ("fitted", ["near", "repeat"])]
)
def test_one_side(runs, names):
    validate(f"--runs={runs}")
    assert list(records()) == names


def test_a_failure_is_a_miss_and_the_rest_goes_on(guests):
    def job(machine):
        if machine.scenario.tenants["row0"].fio["iodepth"] == 1:
            raise GuestError("the guest hung")

    guests.job = job
    done = validate("--jobs=1", status=3)
    assert "Failed m/near, m/repeat: the guest hung." in done.stdout
    assert "2 of 3 replays failed" in done.stderr
    assert (records()["near"]["met"], records()["aside"]["modelled_iops"]) == ("0", "10000.0")


def test_simulate_names_what_needs_a_guest(guests, monkeypatch):
    monkeypatch.setattr("nqlab.fit.validate.find_program", Path)
    monkeypatch.setattr("nqlab.fit.validate.simulate_scenario", lambda it, program: tenants(it))
    shown = validate("--simulate", "--host-bound").stdout
    assert "Skipped m/busy: io.scheduler: the scheduler bfq needs a guest." in shown
    assert (len(records()), records()["near"]["modelled_by"], guests.booted) == (3, "simulate", [])


def test_the_origin_gives_the_defaults(guests):
    Path("p.toml").write_text(
        'profile = "pm1735"\n[origin]\nmeasurements = ["m.csv"]\nhost_cpus = 2\n'
    )
    Path("m.csv").write_text(
        "engine,rw,jobs,bs_bytes,iodepth,iops,mean_us\nlibaio,read,8,512,1,9,9"
    )
    nqlab("validate", "p.toml")
    nqlab("validate", "p.toml", "--host-cpus=3")
    assert [scenario.machine.cpus for scenario in guests.booted] == [2, 3]
    assert Path("results/validate-p/validation.html").exists()


def test_names_stay_text():
    name = made_up.HOSTILE + "|*a*_b_`c`"
    quoted = '"' + name.replace('"', '""') + '"'
    Path("m.csv").write_text(MEASURED.replace("near", quoted).replace(",X,", f",{quoted},"))
    validate()
    assert "<img" not in Path("out/validation.html").read_text().partition("</main>")[0]
    blocks = MarkdownIt().enable("table").parse(Path("out/validation.md").read_text())
    assert [f"m/{name}"] in [[part.content for part in b.children or ()] for b in blocks]
    assert name in records()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("pm173 m.csv", "did you mean pm1735"),
        ("ideal", "names no measurements"),
        ("bad.toml m.csv", "channels"),
        ("pm1735 m.csv optane-reads", "several drives"),
        ("pm1735 bad.toml", "neither fio's JSON output nor CSV"),
        ("pm1735 m.csv --effort=nan", "--effort must be between"),
        ("pm1735 m.csv --out=mine", "was not written by nqlab"),
        ("pm1735 busy.csv", "give --host-bound"),
        ("pm1735 busy.csv --host-bound --simulate", "no run can be simulated"),
    ],
)
def test_bad_input_boots_and_writes_nothing(guests, arguments, message):
    Path("bad.toml").write_text("channels = 0")
    Path("busy.csv").write_text("\n".join(MEASURED.splitlines()[::4]))
    Path("mine").mkdir()
    Path("mine/validation.md").write_text("mine")
    before = sorted(Path().rglob("*"))
    assert message in nqlab("validate", *arguments.split(), status=2).stderr
    assert (guests.booted, sorted(Path().rglob("*"))) == ([], before)


def commands(*options):
    shown = nqlab("measure", *options).stdout
    assert ("DESTROY ALL" in shown) != ("--host" in options)
    assert re.findall(r"/dev/\S+", shown) == ["/dev/YOUR-DRIVE"]
    return "\n".join(line for line in shown.splitlines() if not line.startswith("#"))


def test_measure_prints_writing_jobs_only_when_asked():
    assert re.findall(r"fio (\S+) .*/(\S+\.fio)", commands()) == [("--readonly", "reads.fio")]
    printed = re.findall(r"[\w-]+\.fio", commands("--destructive") + commands("--host"))
    assert re.findall(r"fio (\S+) .*/(\S+\.fio)", commands("--host")) == [
        ("--readonly", "host.fio")
    ]
    assert sorted(printed) == sorted(file.name for file in JOB_FILES.iterdir())


@pytest.mark.parametrize("file", sorted(JOB_FILES.iterdir()), ids=lambda file: file.name)
def test_a_job_file_names_no_device_and_warns_if_it_writes(file):
    text = file.read_text()
    assert re.findall(r"(?m)^filename=(.*)", text) == ["${NQLAB_DEVICE}"]
    writes = bool(re.search(r"(?m)^rw=(?!(rand)?read$)", text))
    assert writes == file.name.startswith("destructive-") == ("DESTROYS ALL DATA" in text)


def test_measure_copies_the_job_files_but_replaces_no_edit(tmp_path):
    assert f"'{tmp_path}/my jobs/reads.fio'" in commands("--copy=my jobs")
    assert Path("my jobs/reads.fio").read_text() == (JOB_FILES / "reads.fio").read_text()
    Path("my jobs/reads.fio").write_text("edited")
    assert "has changed" in nqlab("measure", "--copy=my jobs", status=2).stderr
