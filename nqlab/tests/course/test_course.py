# SPDX-License-Identifier: GPL-2.0-or-later
"""The course, as far as it needs no VM."""

import json
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

from nqlab.base.errors import GuestError, InputError
from nqlab.cli import app
from nqlab.course import LABS, find_lab
from nqlab.course.quantities import IOPS, MEGABYTES, MICROSECONDS, MILLISECONDS, NUMBER
from nqlab.course.sheet import Choice, Figure, read_sheet
from nqlab.course.student import draw, seed_of
from nqlab.course.worksheet import Worksheet
from nqlab.report.tables import latency_text, throughput_text
from nqlab.scenario import load_scenario
from nqlab.vm import boot, console, process
from nqlab.vm.disk_space import check_room

WORKSHEETS = [lab for lab in LABS if isinstance(lab, Worksheet)]


@pytest.fixture(autouse=True)
def nothing_is_built(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOGNAME", "login")
    monkeypatch.setattr("nqlab.vm.launch.ensure_all", lambda *_: pytest.fail("a VM was wanted"))


def lab(arguments, status=0):
    done = CliRunner().invoke(app, ["lab", *shlex.split(arguments)], catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done


def edit(file, old, new):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new, 1))


def mark(question, typed):
    Path("sheet").write_bytes(f"\ufeff# note\r\n\r\nThe One : {typed}\r\n".encode())
    return question.mark(read_sheet(Path("sheet"), [question])["the_one"], None)


def figure(truth, measure):
    return Figure("the_one", "?", (), lambda _: truth, measure, "A hint.")


def test_a_seed_never_changes():
    """Folders that are handed out must be marked the same after an upgrade."""
    assert seed_of("abc") == 0xBA7816BF8F01CFEA >> 1  # SHA-256's own test vector
    assert [draw(seed, "depth", range(1000)) for seed in (0, 1)] == [88, 908]


@pytest.mark.parametrize(
    "typed",
    ["ZOË O'X", " zoe\u0308\u00a0 o\u2019x\r\n", "\ufeffZoë O'X", "\uff3aoë\tO'X"],
)
def test_a_name_however_it_is_typed(typed):
    assert seed_of(typed) == seed_of("Zoë O'X") != seed_of("Zoe O'X")


@pytest.mark.parametrize("sheet", WORKSHEETS, ids=lambda sheet: sheet.page)
def test_a_class_gets_scenarios_that_differ_and_load(sheet):
    handouts = [sheet.files(seed_of(f"student {n}")) for n in range(30)]
    assert len({files[sheet.scenario] for files in handouts}) >= 28
    for files in handouts:
        Path("s.toml").write_text(files[sheet.scenario])
        assert "L" in load_scenario("s.toml").tenants
        assert files.get("answers.txt", "").isascii()


@pytest.mark.parametrize(
    ("truth", "measure", "spellings"),
    [
        (35.6, MILLISECONDS, "35.6|35,6|35.6ms|35,6 MS|35600 us|35,600 µs|35600μs|0.0356 s|.0356s"),
        (35.6, MILLISECONDS, "“35.6 ms”|'35.6'|~35.6 msec.|≈ 36|3.56e1|35.6\u00a0ms # by step 2"),
        (3797, MEGABYTES, "3,797 MB/s|3 797|3\u202f797|3\u2019797|3.797,0|3,797.0|3.8 GB/s"),
        (3797, MEGABYTES, "3,797 GB/s|3621 MiB/s|3797 MBps|\uff13\uff17\uff19\uff17"),
        (1.125, MILLISECONDS, "1,125|1.125|1,125 us|1125 microseconds"),
        (1_250_000, IOPS, "1,250,000|1.250.000|1.25M|1250k IOPS|1250000/s|1_250_000"),
        (0.125, NUMBER, "0,125|0.125×|0.125x"),
    ],
)
def test_answers_as_they_are_typed(truth, measure, spellings):
    for typed in spellings.split("|"):
        assert mark(figure(truth, measure), typed).right, typed
        assert not mark(figure(truth * 1.1, measure), typed).right, typed


@given(st.floats(9, 1e6))
def test_what_the_terminal_prints_is_right(value):
    for measure, text in (
        (MICROSECONDS, latency_text(value)),
        (MEGABYTES, throughput_text(value * 1e6)),
    ):
        assert measure.read(text.replace("µ", "μ"))[0] == pytest.approx(value, rel=0.006)


def test_feedback_gives_the_side_and_not_the_answer():
    question = figure(3797, MEGABYTES)
    assert mark(question, "3900").right
    assert mark(question, "3920").feedback == "3,920 MB/s is too high. A hint."
    assert mark(question, "3.6 GB/s").feedback == "3,600 MB/s is too low. A hint."
    assert "3.797 MB/s is too low. Check its unit" in mark(question, "3.797").feedback


def test_a_choice():
    question = Choice("the_one", "?", (), lambda _: "link", ("flash", "link"), "A hint.")
    assert mark(question, "\u2018Link.\u2019").right
    assert mark(question, "flash").feedback == "It is not flash. A hint."
    with pytest.raises(InputError, match="must be one of flash, link; got 'flash or link'"):
        mark(question, "flash or link")


@pytest.mark.parametrize(
    "typed",
    ["30-40", "30 40", "1/2", "1.2.3", "12,34,5", "-5", "nan", "inf", "1e999", "?", "5 ms 3"],
)
def test_what_is_no_number(typed):
    with pytest.raises(InputError, match="line 3: the_one: must be one number"):
        mark(figure(1, MILLISECONDS), typed)


def test_every_unreadable_line_is_named_before_a_vm_starts():
    lab("start 1")
    lines = "drive_time = 5 MB/s", "lone_iop = 5", "see above", "in_flash = 1", "in_flash = 2"
    Path("lab1/answers.txt").write_text("\n".join(lines))
    done = lab("check 1 --json", 2)
    assert done.stdout == ""
    for cause in "1: drive_time: wrong unit 'mb/s'", "mean lone_iops?", "3: must be NAME", "5: in_":
        assert cause in done.stderr


def test_start_replaces_nothing():
    lab("start 2 'my lab, é' --student 'Zoë \"Z\" \\'")
    folder = Path("my lab, é")
    (folder / "answers.txt").write_text("stage = queue")
    (folder / "mine.toml").unlink()
    assert "Wrote mine.toml to" in lab("start 2 'my lab, é' --student 'zoë \"z\" \\'").stdout
    assert "holds lab 2 of Zoë" in lab("start 2 'my lab, é'", 2).stderr
    assert "holds lab 2 of Zoë" in lab("start 3 'my lab, é' --student 'Zoë \"Z\" \\'", 2).stderr
    assert (folder / "answers.txt").read_text() == "stage = queue"
    assert (folder / "README.md").read_text().startswith("# Lab 2")

    Path("README.md").write_text("mine")
    assert "README.md already exists" in lab("start 1 .", 2).stderr
    assert sorted(Path().iterdir()) == [Path("README.md"), folder]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("start 0", "there is no lab 0"),
        ("start 1 new --student ' '", "a student's name is"),
        ("start 1 lab2/lab.toml", "is a file"),
        ("start 1 lab2/lab.toml/below", "cannot write to"),
        ("check", "has no lab.toml"),
        ("check 1", "has no lab.toml"),
        ("check 1 lab2", "holds lab 2, not lab 1"),
        ("check lab2 2", "in that order"),
        ("check nowhere", "no such folder"),
        ("check 2 . --student x", "answers.txt is missing"),
        ("key 99", "there is no lab 99"),
    ],
)
def test_refusals(arguments, message):
    lab("start 2")
    assert message in lab(arguments, 2).stderr


def test_untouched_work_is_marked_without_a_vm(monkeypatch):
    lab("start 3")
    marked = json.loads(lab("check 3 --student Roster --json", 1).stdout)
    assert not any(mark["attempted"] for mark in marked.pop("marks"))
    assert marked == {
        "lab": 3,
        "student": "Roster",
        "started_for": "login",
        "points": 0,
        "out_of": 7,
    }
    lab("start 2")
    monkeypatch.chdir("lab2")
    shown = lab("check", 1).stdout
    assert "Lab 2, login: 0 of 6" in shown
    assert shown.count("to do") == 6


@pytest.mark.parametrize(
    ("number", "old", "new", "key"),
    [
        (2, '"1MiB"', '"64MiB"', "device.buffer_size"),
        (2, "iodepth = 1 }", "iodepth = 900 }", "tenants.L.fio.iodepth"),
        (2, "[tenants.T]", "[tenants.X]\n[tenants.T]", "tenants.X.count"),
        (2, "[machine]", "[[faults]]\nkind = 'latency-spike'\n[machine]", "faults.0."),
        (2, "[machine]", "[guest]\ncopy_in = ['lab.toml:/x']\n[machine]", "guest.copy_in"),
        (4, "pages_per_block = 128", "pages_per_block = 2", "device.pages_per_block"),
        (5, "[tenants.T]", "[tenants.T]\ncount = 0", "tenants.T.count"),
        (5, "[tenants.T]", "[tenants.T]\niops = 100", "tenants.T.iops"),
        (5, "[tenants.T]\ncpus = [0]", "[tenants.T]\ncpus = [1]", "tenants.T.cpus"),
        (5, "queue_depth = 1024", "queue_depth = 4", "device.queue_depth"),
    ],
)
def test_a_task_s_rules(number, old, new, key):
    lab(f"start {number}")
    edit(f"lab{number}/mine.toml", old, new)
    task = json.loads(lab(f"check {number} --json", 1).stdout)["marks"][-1]
    assert (task["attempted"], task["right"]) == (True, False)
    assert key in task["feedback"].partition("You may")[0]


def test_a_broken_task_is_bad_input():
    lab("start 4")
    edit("lab4/mine.toml", "spare = 0.", "spare = 0,")
    assert "mine.toml: not valid TOML" in lab("check 4", 2).stderr


def test_a_check_does_nothing_twice(guests, monkeypatch):
    """Lab 1 has seven questions about three scenarios."""
    sheet, rendered, loaded = find_lab(1), [], []
    lab("start 1")
    answers = (f"{q.name} = {'link' if isinstance(q, Choice) else 1}" for q in sheet.questions)
    Path("lab1/answers.txt").write_text("\n".join(answers))
    render = Worksheet.scenario_text
    monkeypatch.setattr(Worksheet, "scenario_text", lambda *a: rendered.append(a) or render(*a))
    monkeypatch.setattr(
        "nqlab.course.worksheet.load_scenario", lambda *a: loaded.append(a) or load_scenario(*a)
    )
    lab("check 1", 1)
    assert (len(rendered), len(loaded), guests.builds, len(guests.booted)) == (1, 3, 1, 3)


def crash(machine):
    raise GuestError("it crashed")


def killed(machine):
    raise console.emulator_failure(-9, "")


def terminated(machine):
    (machine.folder / console.EMULATOR_LOG).write_text("qemu: terminating on signal 15 from pid 9")
    boot.exit_status(machine.folder)


def stalled(machine):
    monitor = SimpleNamespace(start=lambda: None, now=0, interrupted=False)
    process.watch(monitor, lambda: False, lambda _: None)


def disk_full(machine):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
        check_room(machine.folder, [], "", failed=False)


@pytest.mark.parametrize("run", [1, 2], ids=["verification", "load"])
def test_a_policy_s_failure_is_the_student_s(guests, run):
    lab("start 6")
    guests.job = lambda machine: len(guests.booted) == run and crash(machine)
    marked = json.loads(lab("check 6 --json", 1).stdout)
    assert (marked["points"], marked["marks"][0]["feedback"]) == (0, "it crashed")


@pytest.mark.parametrize(
    ("stack", "failure"),
    [("vanilla", crash), *(("policy.c", f) for f in (killed, terminated, stalled, disk_full))],
)
def test_no_other_failure_is_marked(guests, stack, failure):
    lab("start 6")
    guests.job = lambda machine: str(machine.scenario.stack) == stack and failure(machine)
    done = lab("check 6 --json", 3)
    assert done.stdout == ""
    assert "The logs are in" not in done.stderr


def test_list():
    assert lab("list").stdout.splitlines()[3] == f"4  {find_lab(4).title}"
