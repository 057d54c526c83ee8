# SPDX-License-Identifier: GPL-2.0-or-later
"""An instructor's secret: what it changes, who needs it, and where it must not appear."""

import json
from pathlib import Path

import pytest

from nqlab.course import find_lab
from nqlab.course.secret import Secret
from nqlab.course.student import seed_of
from nqlab.tests.course.test_course import edit, lab, nothing_is_built  # noqa: F401

TEXT = "Correct horse = battery staple"
WITH = "--secret-file secret"


@pytest.fixture(autouse=True)
def secrets(tmp_path, monkeypatch):
    monkeypatch.delenv("NQLAB_SECRET_FILE", raising=False)
    (tmp_path / "secret").write_text(f"{TEXT}\n")
    (tmp_path / "other").write_text("a different secret")


def texts(folder):
    files = (file for file in Path(folder).rglob("*") if file.is_file())
    return {str(file.relative_to(folder)): file.read_text() for file in files}


def points(arguments):
    return json.loads(lab(f"check {arguments} --json", 1).stdout)["points"]


def copy_answers(arguments, folder):
    """Lab 8's sheet needs no VM."""
    key = json.loads(lab(f"key 8 {arguments} --json").stdout)
    Path(folder, "answers.txt").write_text(key["answers.txt"])


def test_a_seed_never_changes():
    secret = Secret.read(Path("secret"))
    assert (secret.id, secret.seed_of(" ADA ")) == ("2ccf97ac", 0x43480BBA39A7B022)
    Path("secret").write_bytes(f"\ufeff {TEXT}\r\n".encode())
    assert Secret.read(Path("secret")) == secret
    assert TEXT not in repr(secret)


@pytest.mark.parametrize("number", [1, 2, 3, 4, 5, 6, 8])
def test_a_handout_depends_on_the_secret_and_does_not_hold_it(number):
    for folder, option in ("none", ""), ("one", WITH), ("two", "--secret-file other"):
        lab(f"start {number} {folder} {option}")
    assert len({texts(f)[find_lab(number).scenario] for f in ("none", "one", "two")}) == 3
    handout, seed = texts("one"), Secret(TEXT).seed_of("login")
    for hidden in "horse", str(seed), f"{seed:x}":
        assert hidden not in "".join(handout.values())

    # The student can put a file back.
    Path("one", find_lab(number).scenario).unlink()
    lab(f"start {number} one")
    assert texts("one") == handout


def test_only_the_instructor_s_key_fits(monkeypatch):
    lab(f"start 8 mine {WITH}")
    for option, right in ("", 1), ("--secret-file other", 1), (WITH, 4):
        copy_answers(option, "mine")
        assert points("mine") == points(f"mine --student login {WITH}") == right
    monkeypatch.setenv("NQLAB_SECRET_FILE", "secret")
    assert points("mine --student login") == 4


def test_the_instructor_does_not_believe_the_record():
    lab(f"start 8 forged {WITH}")
    record = Path("forged/lab.toml").read_text().partition("[parameters]\n")
    values = "".join(f"{k} = {v}\n" for k, v in find_lab(8).values(seed_of("login")).items())
    Path("forged/lab.toml").write_text(record[0] + record[1] + values)
    lab("start 8 own")
    for folder in "forged", "own":
        Path(folder, "count.c").unlink()
        lab(f"start 8 {folder}")
        copy_answers("", folder)
        assert points(folder) == 4
        Path(folder, "count.c").write_text(
            find_lab(8).files(Secret(TEXT).seed_of("login"))["count.c"]
        )
        assert points(f"{folder} {WITH}") == 1
    assert "started without the secret" in lab(f"check own {WITH}", 1).stderr


def test_json_says_whether_the_secret_was_used():
    lab(f"start 1 {WITH}")
    for option in "", WITH:
        assert json.loads(lab(f"check 1 --json {option}", 1).stdout)["with_secret"] == bool(option)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("key 2", "was handed out with a secret"),
        ("check 2 --student login", "To grade it, give --secret-file"),
        ("check 2 --secret-file other", "with another secret"),
        ("start 2 --secret-file other", "with another secret"),
        (f"start 3 {WITH}", "without a secret"),
        (f"start 1 . {WITH}", "which the student will get"),
        (f"key 1 --secret-file '{TEXT}'", "NQLAB_SECRET_FILE names: No such file"),
        ("start 1 --secret-file ''", "NQLAB_SECRET_FILE names: Is a directory"),
        ("start 1 --secret-file short", "16 to 4096 characters"),
        ("start 1 --secret-file /dev/zero", "names: larger than the limit of 4"),
    ],
)
def test_refusals(arguments, message):
    lab(f"start 2 {WITH}")
    lab("start 3")
    Path("short").write_text("horse" + " " * 20)
    done = lab(arguments, 2)
    assert message in done.stderr
    assert "horse" not in done.output


@pytest.mark.parametrize("new", ["threads = 5000 #", "threads = '4' #", "thread = "])
def test_a_damaged_record_is_bad_input(new):
    lab(f"start 2 {WITH}")
    edit("lab2/lab.toml", "threads = ", new)
    assert "lab.toml" in lab("check 2", 2).stderr


@pytest.mark.parametrize("name", ["answers.txt", "mine.toml", "lab.toml"])
def test_no_error_quotes_a_linked_secret(name):
    lab(f"start 2 {WITH}")
    Path("lab2", name).unlink()
    Path("lab2", name).symlink_to("../secret")
    for command in f"check lab2 {WITH}", *[f"start 2 {WITH}"] * (name == "lab.toml"):
        assert "horse" not in lab(command, 2).output
