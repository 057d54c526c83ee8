# SPDX-License-Identifier: GPL-2.0-or-later
"""No command replaces a file that nqlab did not write, and each can reuse what it did write.

directories.tar.gz has the first release's outputs, with the pages cut short. Never regenerate it.
"""

import os
import shutil
import subprocess
from pathlib import Path

import pytest
from typer.testing import CliRunner

from nqlab.base.paths import PROJECT
from nqlab.base.publish import publish
from nqlab.cli import app
from nqlab.studies.policy_skeleton import SKELETON

RELEASED = PROJECT / "nqlab/tests/format-1/directories.tar.gz"

LOGS = ["job.fio", "console.log", "qemu.log", "fio.log"]
TABLES = ["tenants.csv", "queues.csv", "breakdown.csv", "timeline.csv", "junit.xml"]
POINT = [*LOGS, *TABLES, "verdict.json", "fio.json", "timeline.json", "host.json", "result.json"]
RUN = [*POINT, "report.html"]
GOOD, FAILS = "points/case=good", "failed/case=fails"

# Each command, with the files below new/ that it would write.
WRITES = {
    "run hol --trace --out new": [*RUN, "trace.json", ".written", *(f"failed/{n}" for n in LOGS)],
    "run hol --copy-out x --out new": ["files", "files/x", "files/x/y", "failed/files/x", "failed"],
    "run hol --set tenants.C={command='true'} --out new": ["output/C.log", "failed/output/C.log"],
    "demo --out new": ["dare-pack/job.fio"],
    "calibrate pm1735 --out new": ["4/result.json"],
    "policy score mine.c --out new": ["report.html", "verify/job.fio"],
    "policy new new/mine.c": ["mine.c"],
    "lab start 1 new --student a": ["README.md"],
    "sweep exp.toml --out new": [
        *("report.html", "points.csv", "summary.json", f"{FAILS}/error.txt", f"{FAILS}/job.fio"),
        *(GOOD, f"{GOOD}/job.fio", f"{GOOD}/point.json", f"{GOOD}/result.json"),
    ],
    "compare run --out new": ["compare.html", "compare.csv"],
    "compare run --out new/a.html": ["a.html", "a.csv"],
    "scoreboard sweep --out new/README.md": ["README.md"],
    "bundle export new/lab.tgz": ["lab.tgz"],
    "exec --copy-out x:new true": ["x", "x/y"],
    "exec --copy-out x:new/y true": ["y"],
    "shell --copy-out x:new": ["x"],
}


def nqlab(command):
    return CliRunner().invoke(app, command.split(), catch_exceptions=False)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.fixture(autouse=True)
def released(guests, tmp_path, monkeypatch):
    """Work in a directory that has the released outputs."""
    subprocess.run(["tar", "-xf", RELEASED, "-C", tmp_path], check=True)
    shutil.copy(SKELETON, tmp_path / "mine.c")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("nqlab.run.execute.prepare", lambda *_, **__: pytest.fail("a VM started"))
    monkeypatch.setattr("nqlab.cli.build.ensure_all", lambda *_: pytest.fail("a build started"))


@pytest.mark.parametrize(("command", "name"), [(c, n) for c in WRITES for n in WRITES[c]])
def test_a_user_s_file_is_refused_before_any_vm_starts(guests, command, name):
    publish({Path("new", name): "mine\n"})
    before = contents("new")
    done = nqlab(command)
    assert done.exit_code == (125 if command.startswith(("exec", "shell")) else 2), done.stderr
    assert f"new/{name}" in done.stderr
    assert guests.booted == []
    assert {f: data for f, data in contents("new").items() if f.name != "lock"} == before


REUSES = (
    "run hol --trace --copy-out x --out run",
    "report run",
    "compare run --out cmp",
    "sweep exp.toml --out sweep",
    "scoreboard sweep --out score.md",
)


@pytest.mark.parametrize("copied", [False, True])
@pytest.mark.parametrize("command", REUSES)
def test_released_outputs_are_reused_and_so_are_today_s(command, copied):
    if copied:  # as git checks files out
        for number, file in enumerate(sorted(contents("."))):
            os.utime(file, (number / 1000,) * 2)
    for _ in range(2):
        done = nqlab(command)
        assert done.exit_code == 0, done.stderr


def test_a_run_removes_what_the_released_run_wrote_and_no_more():
    publish({Path("run", name): "mine" for name in ("notes", "files/notes", "failed/notes")})
    assert nqlab("run hol --no-report --out run").exit_code == 0
    names = {str(file.relative_to("run")) for file in contents("run")}
    assert names - {*POINT} == {".written", "notes", "files/notes", "failed/notes"}


@pytest.mark.parametrize("name", RUN)
def test_a_user_s_file_in_a_released_directory_is_not_taken_for_ours(name):
    Path("run", name).write_text("[global]\nthread=1\n")
    done = nqlab("run hol --out run")
    assert (done.exit_code, Path("run", name).read_text()) == (2, "[global]\nthread=1\n")


def test_a_released_job_file_that_was_edited_later_is_the_user_s():
    job = Path("run/job.fio")
    job.write_text(job.read_text().replace("bs=4k", "bs=8k"))
    os.utime(job, (Path("run/result.json").stat().st_mtime + 3600,) * 2)
    assert "run/job.fio was not written by nqlab" in nqlab("run hol --out run").stderr


@pytest.mark.parametrize("name", ["report.html", "tenants.csv", "junit.xml"])
def test_report_keeps_a_user_s_file(name):
    Path("run", name).write_text("mine")
    before = contents("run")
    assert (nqlab("report run").exit_code, contents("run")) == (2, before)


def test_report_works_on_a_copy_that_lacks_the_list():
    assert nqlab("run hol --out new").exit_code == 0
    Path("new/.written").unlink()
    assert nqlab("report new").exit_code == 0


def test_a_sweep_keeps_what_the_user_put_among_its_points():
    names = f"{GOOD}/notes", f"{FAILS}/notes", "points/old.partial/notes", "failed/notes.partial"
    publish({Path("sweep", name): "mine" for name in names})
    assert nqlab("sweep exp.toml --out sweep").exit_code == 0
    assert [Path("sweep", name).read_text() for name in names] == ["mine"] * 4
    assert [file.name for file in contents(f"sweep/{FAILS}")] == ["notes"]


def test_a_changed_point_runs_again_and_the_change_is_kept(guests):
    for number in 1, 2:  # a released point, then one of today's
        Path(f"sweep/{GOOD}/result.json").write_text(f"edit {number}")
        guests.booted.clear()
        assert nqlab("sweep exp.toml --only case=good --out sweep").exit_code == 0
        assert len(guests.booted) == 1
        assert Path(f"sweep/{GOOD}/result.json.~{number}~").read_text() == f"edit {number}"


def test_two_copies_out_cannot_share_a_name():
    done = nqlab("exec --copy-out a/log --copy-out b/log true")
    assert (done.exit_code, "would both be log" in done.stderr) == (125, True)
