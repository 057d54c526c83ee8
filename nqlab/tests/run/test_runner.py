# SPDX-License-Identifier: GPL-2.0-or-later
"""What a run raises, and what it leaves in its folder. No VM runs here."""

import io
import json
import pickle
import tarfile
from contextlib import nullcontext

import pytest

from nqlab.analysis.verdict import judge
from nqlab.base.errors import GuestError, HostError, InputError
from nqlab.base.hashing import sha256_of
from nqlab.base.publish import publish
from nqlab.guest.job import JOB_FOLDER
from nqlab.guest.ports import FILES, STDERR
from nqlab.report.perfetto import trace_json
from nqlab.report.run_page import run_page
from nqlab.run.collect import LOGS
from nqlab.run.runner import cause_of, run_scenario
from nqlab.scenario import load_scenario
from nqlab.tests import made_up


def run(out, *settings):
    return run_scenario(load_scenario("hol", settings), out, report=False)


def test_a_cause_is_whole_whatever_the_guest_says(guests, tmp_path):
    def job(machine):
        (machine.folder / STDERR).write_text("The logs are in /var/log\nand here is why")
        return 1

    guests.job = job
    with pytest.raises(GuestError) as caught:
        run(tmp_path)
    cause = "fio failed:\nThe logs are in /var/log\nand here is why"
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert cause_of(error) == cause
        assert str(error) == f"{cause}\nThe logs are in {tmp_path / 'failed'}"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def send(guests, out):
    """Run a guest that makes these files: /root/NAME for files/NAME, or a command's output."""

    def send(*names, status=0):
        def job(machine):
            with tarfile.open(machine.folder / FILES, "w") as archive:
                for name in names:
                    path = name.replace("files/", "root/").replace(
                        "output/", f"{JOB_FOLDER}/output/"
                    )
                    member = tarfile.TarInfo(path.lstrip("/"))
                    member.size = 5
                    archive.addfile(member, io.BytesIO(b"guest"))
            return status

        guests.job = job
        copied = sorted({name.split("/")[1] for name in names if name.startswith("files/")})
        with pytest.raises(GuestError) if status else nullcontext():
            run(out, f"guest.copy_out={copied}", "tenants.C={command='true'}")

    return send


def kept(folder):
    found = (file for top in ("files", "output") for file in (folder / top).rglob("*"))
    return {str(file.relative_to(folder)) for file in found if file.is_file()}


def test_a_folder_describes_the_last_run(send, out):
    send("files/a", "files/b/c/d", "files/b/e", "output/old.log")
    assert kept(out) == {"files/a", "files/b/c/d", "files/b/e", "output/old.log"}
    send("files/b/e", "output/C.log")
    assert kept(out) == {"files/b/e", "output/C.log"}
    send()
    assert [path for path in out.iterdir() if path.is_dir()] == []


def test_a_file_may_become_a_folder_and_back(send, out):
    for name in "files/a", "files/a/b/c", "files/a":
        send(name)
        assert kept(out) == {name}


def test_what_the_user_added_changed_or_moved_stays(send, out, tmp_path):
    send("files/edited", "files/stale", "files/moved/a", "files/linked")
    (out / "files/edited").write_text("notes")
    (out / "files/added").write_text("guest")
    (out / "files/empty").mkdir()
    for name in "moved", "linked":
        (out / "files" / name).symlink_to((out / "files" / name).rename(tmp_path / name))
    send()
    names = {path.name for path in (out / "files").iterdir()}
    assert names == {"edited", "added", "empty", "moved", "linked"}
    assert (tmp_path / "moved/a").exists()


def test_a_failure_replaces_only_an_earlier_failure(send, out):
    send("files/good")
    send("files/first", status=1)
    send("files/second", status=1)
    assert (kept(out), kept(out / "failed")) == ({"files/good"}, {"files/second"})
    send()
    assert (kept(out), (out / "failed").exists()) == (set(), False)


def test_a_list_of_files_removes_nothing_outside_its_directory(send, out, tmp_path):
    send("files/a")
    (mine := tmp_path / "mine").write_text("mine")
    names = "../mine", "files/../../mine", str(mine)
    listed = json.loads((out / ".written").read_text()) | dict.fromkeys(names, sha256_of(mine))
    (out / ".written").write_text(json.dumps(listed))
    send()
    assert (mine.exists(), kept(out)) == (True, set())


def test_a_page_or_trace_goes_only_if_it_is_ours(send, out):
    result = made_up.result()
    ours = {"report.html": run_page(result, None, judge(result)), "trace.json": trace_json([""])}
    for files, stay in (ours, False), (dict.fromkeys(ours, "mine"), True):
        publish({out / name: text for name, text in files.items()})
        send()
        assert {(out / name).exists() for name in files} == {stay}


def test_a_directory_of_the_user_s_is_not_copied_into(send, guests, out):
    publish({out / "files/data/notes": "mine"})
    with pytest.raises(InputError, match="files/data/notes was not written by nqlab"):
        send("files/data/other")
    assert guests.booted == []


def test_a_guest_s_file_never_replaces_one_that_the_user_added(send, out):
    send("files/data/a")
    (out / "files/data/b").write_text("mine")
    send("files/data/a")
    with pytest.raises(HostError, match="data/b was not written by nqlab, so the new files are in"):
        send("files/data/a", "files/data/b")
    (spare,) = out.glob("nqlab-*")
    assert [(top / "files/data/b").read_text() for top in (out, spare)] == ["mine", "guest"]
    assert (spare / "result.json").exists()


@pytest.mark.parametrize("name", ["files/a", "output/C.log"])
def test_an_edited_file_of_the_guest_s_is_not_replaced(send, guests, out, name):
    send(name)
    (out / name).write_text("edited")
    with pytest.raises(InputError, match=f"{name} has changed since nqlab wrote it"):
        send(name)
    assert (len(guests.booted), (out / name).read_text()) == (1, "edited")


def test_logs_that_no_list_names_go_too(send, out):
    """As an earlier version left them."""
    publish({out / "failed" / name: "" for name in ("job.fio", *LOGS.values())})
    send()
    assert not (out / "failed").exists()
