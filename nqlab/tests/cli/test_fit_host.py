# SPDX-License-Identifier: GPL-2.0-or-later
"""nqlab fit and nqlab validate of a host, with a formula in place of the guest."""

import csv
from pathlib import Path

import pytest
from typer.testing import CliRunner

from nqlab.cli import app
from nqlab.measured.read import read_runs
from nqlab.scenario import load_scenario
from nqlab.scenario.origin import load_host_origin
from nqlab.tests import made_up

# A request's instructions, and how often each further job takes a lock from another.
SCHEDULERS = {"none": (7000, 0), "kyber": (9000, 0), "mq-deadline": (8500, 1), "bfq": (12_000, 2)}
REAL = {"mips": 2500, "interrupt": 900, "handover": 600}


def iops(scheduler, jobs, mips, interrupt, handover):
    instructions, locks = SCHEDULERS[scheduler]
    return jobs * 1e9 / (instructions * 1000 / mips + interrupt + (jobs - 1) * locks * handover)


def formula(scenario):
    machine, jobs = scenario.machine, scenario.tenants["row0"].count
    costs = machine.mips[0], machine.interrupt_time, machine.lock_handover_time
    return made_up.result(row0=made_up.tenant(round(iops(scenario.io.scheduler, jobs, *costs))))


def measure(change=lambda scheduler, jobs: 1):
    lines = ["engine,scheduler,jobs,rw,bs_bytes,iodepth,iops,mean_us,cpu_pct"]
    for scheduler in SCHEDULERS:
        for jobs in 1, 2, 3, 4:
            rate = iops(scheduler, jobs, **REAL) * change(scheduler, jobs)
            lines.append(f"libaio,{scheduler},{jobs},randread,4096,128,{rate},100,100")
    Path("m.csv").write_text("\n".join([*lines, "libaio,none,1,randread,4096,1,10000,90,5\n"]))


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    def runs(scenarios):
        return {name: lambda _, it=it: formula(it) for name, it in scenarios.items()}

    monkeypatch.setattr("nqlab.fit.validate.cached_runs", runs)
    monkeypatch.chdir(tmp_path)
    measure()


def nqlab(line, status=0):
    done = CliRunner().invoke(app, line.split(), catch_exceptions=False)
    assert done.exit_code == status, done.stderr
    return done


def test_a_fit_finds_the_host_and_says_what_it_cannot_know():
    nqlab("fit m.csv --drive=optane --set=interrupt_time=900ns --out=hosts/mine.toml")
    machine = load_scenario(None, ["machine.profile=hosts/mine.toml"]).machine
    assert machine.mips[0] == pytest.approx(REAL["mips"], rel=0.02)
    assert machine.lock_handover_time == pytest.approx(REAL["handover"], rel=0.05)
    origin = load_host_origin("hosts/mine.toml")
    assert (origin.given, origin.fitted) == (["interrupt_time"], ["mips", "lock_handover_time"])
    assert "wake_time" in origin.undetermined
    assert "mmio_read_time" in origin.assumed

    shown = nqlab("validate hosts/mine.toml --out=out").stdout
    rows = list(csv.DictReader(Path("out/validation.csv").read_text().splitlines()))
    assert [row["met"] for row in rows] == ["1"] * 16
    assert "real order: 24 of 24" in " ".join(shown.split())


def test_a_fit_never_sees_what_is_set_aside():
    aside = {(r.scheduler, r.rows[0].jobs) for r in read_runs(["m.csv"]) if r.is_set_aside}
    assert aside
    nqlab("fit m.csv --drive=optane --set-aside --out=a.toml")
    measure(lambda *set_up: 0.5 if set_up in aside else 1)
    nqlab("fit m.csv --drive=optane --set-aside --out=b.toml")
    nqlab("fit m.csv --drive=optane --out=c.toml")
    assert Path("a.toml").read_text() == Path("b.toml").read_text()
    assert Path("a.toml").read_text().split("[origin]")[0] not in Path("c.toml").read_text()


def test_validating_a_wrong_host_shows_misses_and_the_wrong_order():
    shown = nqlab("validate ideal m.csv --drive=optane --out=out").stdout
    rows = list(csv.DictReader(Path("out/validation.csv").read_text().splitlines()))
    assert {row["met"] for row in rows} == {"0"}
    assert "IOPS within 20%" in Path("out/validation.html").read_text()
    assert "Out of order: m/9 (kyber) was really 35.6% faster than m/13" in " ".join(shown.split())


def test_schedulers_are_compared_across_files():
    header, *lines = Path("m.csv").read_text().splitlines()
    for name in "none", "bfq":
        Path(f"{name}.csv").write_text("\n".join([header, *(it for it in lines if name in it)]))
    shown = nqlab("validate server none.csv bfq.csv --drive=optane --out=out").stdout
    assert "real order: 4 of 4" in " ".join(shown.split())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("fit --out=p.toml", "give the measurements"),
        ("fit m.csv --drive=optane --drive=pm1735 --out=p.toml", "give one --drive"),
        ("fit --drive=ideal --out=p.toml", "names no measurements"),
        ("fit idle.csv --drive=optane --out=p.toml", "nqlab measure --host"),
        ("fit m.csv --drive=optane --base=optane --out=p.toml", "--drive fits a host"),
        ("fit m.csv --drive=optane --set=cpus=2 --out=p.toml", "not a host's speed or cost"),
        ("fit m.csv --drive=optane --set=wake_time=1s --out=p.toml", "wake_time"),
        ("validate server --simulate --out=p.toml", "for a drive's profile"),
        ("validate optane --host=sever --out=p.toml", "did you mean server"),
    ],
)
def test_bad_input_writes_nothing(line, cause):
    lines = Path("m.csv").read_text().splitlines()
    Path("idle.csv").write_text(f"{lines[0]}\n{lines[-1]}\n")
    assert cause in nqlab(line, status=2).stderr
    assert not Path("p.toml").exists()
