# SPDX-License-Identifier: GPL-2.0-or-later
"""Which files count as nqlab's, and what writing does to the others."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from nqlab.base.destination import LIST_FILE, Destination, LooseFiles
from nqlab.base.errors import InputError
from nqlab.base.locks import locked


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out"


def link_to_our_file(path):
    Destination(path.parent).write({"target": "ours"})
    path.symlink_to("target")


def directory_with_a_file(path):
    path.mkdir()
    (path / "notes").write_text("mine")


@pytest.mark.parametrize("name", ["a", "sub/a"])
@pytest.mark.parametrize(
    "make",
    [
        Path.touch,
        Path.mkdir,
        os.mkfifo,
        lambda path: path.write_text("new"),
        lambda path: path.symlink_to("nowhere"),
        link_to_our_file,
        directory_with_a_file,
    ],
)
def test_nothing_of_the_user_s_is_replaced(out, name, make):
    (out / name).parent.mkdir(exist_ok=True)
    make(out / name)
    before = (out / name).lstat().st_ino, sorted(out.rglob("*"))
    with pytest.raises(InputError, match=f"{name}.* was not written by nqlab"):
        Destination(out).check(["first", name])
    with pytest.raises(InputError, match=f"{name}.* was not written by nqlab"):
        Destination(out).write({"first": "new", name: "new"})
    assert ((out / name).lstat().st_ino, sorted(out.rglob("*"))) == before


def test_a_user_s_file_does_not_make_way_for_a_directory(out):
    (out / "a").write_text("mine")
    with pytest.raises(InputError, match="a is not a directory"):
        Destination(out).write({"a/b/c": "new"})
    assert (out / "a").read_text() == "mine"


@pytest.mark.parametrize("text", ["", "[]", "my notes", '{"a": 1}', '{"chapter 1": "done"}'])
def test_a_user_s_file_may_have_the_name_of_the_list(out, text):
    (out / LIST_FILE).write_text(text)
    with pytest.raises(InputError, match="is not a list of nqlab's files"):
        Destination(out).write({"a": "new"})
    assert (out / LIST_FILE).read_text() == text


def test_an_edited_file_is_the_user_s_even_if_it_looks_like_ours(out):
    destination = Destination(out, recognise=lambda _: True)
    destination.write({"a": "ours"})
    (out / "a").write_text("ours, edited")
    destination.write({"b": "ours"}, stale=["a"])
    with pytest.raises(InputError, match="a has changed since nqlab wrote it"):
        destination.write({"a": "new"})
    assert (out / "a").read_text() == "ours, edited"


def test_a_directory_may_be_copied_or_reached_through_a_link(out, tmp_path):
    Destination(out).write({"a": "first"})
    (tmp_path / "link").symlink_to(shutil.copytree(out, tmp_path / "copy"))
    Destination(tmp_path / "link").write({"a": "second"})
    assert (tmp_path / "copy/a").read_text() == "second"


@pytest.mark.parametrize("renames", range(4))
def test_an_interruption_between_renames_leaves_every_file_ours(out, monkeypatch, renames):
    Destination(out).write({"a": "first", "b": "first"})
    replace, allowed = Path.replace, iter(range(renames))

    def replace_or_stop(path, target):
        if next(allowed, None) is None:
            raise KeyboardInterrupt
        replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_or_stop)
        Destination(out).write({"a": "second", "b": "second"})
    Destination(out).write({"a": "third", "b": "third"})
    assert sorted(path.name for path in out.iterdir()) == [LIST_FILE, "a", "b"]


def test_writers_at_once_lose_no_entry(out):
    names = [str(number) for number in range(40)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: Destination(out).write({name: name}), names))
    assert sorted(Destination(out).listed()) == sorted(names)


def test_loose_files_leave_no_list_beside_them(out, tmp_path, monkeypatch):
    monkeypatch.setenv("NQLAB_CACHE", str(tmp_path / "cache"))
    LooseFiles().write({str(out / "a"): "first"})
    monkeypatch.chdir(out)
    LooseFiles().write({"a": "second"})
    assert {path.name: path.read_text() for path in out.iterdir()} == {"a": "second"}


def test_loose_files_need_no_cache(out, monkeypatch):
    monkeypatch.setenv("NQLAB_CACHE", os.devnull)
    LooseFiles().write({str(out / "a"): "first"})
    assert (out / "a").read_text() == "first"


def test_locking_does_not_truncate_a_file_called_lock(out):
    (out / "lock").write_text("mine")
    with locked(out):
        assert (out / "lock").read_text() == "mine"
