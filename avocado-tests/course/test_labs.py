# SPDX-License-Identifier: GPL-2.0-or-later
"""Every command on the course's pages, as written, and each lab's check on right and wrong work."""

import json
import os
import re
import shutil
from pathlib import Path

from desk import Desk
from labtest import LabTest
from pages import Terminal, commands
from solutions import SOLUTIONS, AddCommand, Fitting

from nqlab.build.recipe import load_recipe
from nqlab.course import LABS, find_lab
from nqlab.course.lab import PAGES

NOTES = PAGES / "instructor"
CHECK, KEY = "nqlab lab check", "nqlab lab key {} --json"
WRONG_WORDS = {"link": "flash", "queue": "flash", "little": "most"}

# Login names. Their parameters lie far apart.
STUDENTS = "student-76", "student-20", "student-13"


def spoiled(answer):
    """Off by a fifth, in the same unit."""

    def more(digits):
        return f"{float(digits[0].replace(',', '')) * 1.2:.2f}"

    return WRONG_WORDS.get(answer) or re.sub(r"[\d,.]+", more, str(answer))


class Course(LabTest):
    def terminal(self, student=STUDENTS[0]):
        return Terminal(self, self.new_folder(), os.environ | {"LOGNAME": student})

    def tearDown(self):
        for large in "*.html", "trace.json", "*.tar.gz":
            for file in Path(self.outputdir).rglob(large):
                file.unlink()

    def marks(self, terminal, options="", status=1):
        marked = json.loads(terminal.type(f"{CHECK} --json {options}", [status]))
        return {mark["name"]: mark for mark in marked["marks"]}

    def solve(self, number, student=STUDENTS[0]):
        """Follow the page to a check that passes."""
        terminal, solution, answers = self.terminal(student), SOLUTIONS[number], None
        for command in commands(PAGES / find_lab(number).page):
            if "mine.toml" in command:
                solution.make(Desk(terminal))
            if command == CHECK:
                Desk(terminal).fill_in(answers := solution.answers(Desk(terminal)))
            terminal.type(command)
        self.assertRegex(terminal.output_of(CHECK), rf"{student}: (\d+) of \1\n")
        for command in commands(NOTES / find_lab(number).page):
            terminal.type(command)
        return Desk(terminal), answers

    def copy_key(self, terminal, number, options=""):
        for name, text in json.loads(terminal.type(f"{KEY.format(number)} {options}")).items():
            (terminal.folder / name).write_text(text)

    def wrong(self, terminal, options=""):
        return [name for name, mark in self.marks(terminal, options).items() if not mark["right"]]

    def assert_key_passes(self, terminal, number):
        self.copy_key(terminal, number)
        terminal.type(CHECK)

    def assert_wrong_work_fails(self, number, desk, answers):
        solution = SOLUTIONS[number]
        desk.fill_in({name: spoiled(answer) for name, answer in answers.items()})
        if has_task := (desk.folder / "mine.toml").exists():
            solution.miss(desk)
        marks = self.marks(desk.terminal)
        self.assertEqual(list(marks), [*answers, *["mine.toml"] * has_task])
        self.assertEqual([n for n, m in marks.items() if m["right"] or not m["attempted"]], [])
        if has_task:
            self.assertIn("The goal:", marks["mine.toml"]["feedback"])
            honest = (desk.folder / "mine.toml").read_text()
            for cheat in solution.CHEATS:
                desk.edit("mine.toml", *cheat)
                self.assertIn("It changes", self.marks(desk.terminal)["mine.toml"]["feedback"])
                (desk.folder / "mine.toml").write_text(honest)

    def assert_copying_fails(self, desk, answers, copier):
        marks = self.marks(desk.terminal, f"--student {copier}")
        self.assertGreater(sum(not mark["right"] for mark in marks.values()), len(answers) / 2)

    def lab(self, number):
        self.assert_wrong_work_fails(number, *self.solve(number))

    def test_lab_1(self):
        desk, answers = self.solve(1)
        self.assert_copying_fails(desk, answers, STUDENTS[1])
        # The handout has no say in the marks.
        desk.edit("read.toml", r'link_bandwidth = "\d+', 'link_bandwidth = "5000')
        desk.terminal.type(CHECK)
        self.assert_wrong_work_fails(1, desk, answers)
        self.assert_key_passes(desk.terminal, 1)

    def test_lab_2(self):
        self.lab(2)

    def test_lab_3(self):
        self.lab(3)

    def test_lab_4(self):
        self.lab(4)

    def test_lab_5(self):
        self.lab(5)

    def test_lab_6(self):
        """The skeleton misses two goals, a bad queue all four, and step 4's policy none."""
        terminal, page = self.terminal(), find_lab(6).page
        for command in commands(PAGES / page) + commands(NOTES / page):
            terminal.type(command, [int(command == CHECK)])
        self.assertRegex(terminal.output_of("policy score"), r"> policy\.c .*\n(?s:.*)Of 10 stacks")
        self.assertEqual(
            re.findall(r"^(right|WRONG) +(\w+)", terminal.output_of(CHECK), re.MULTILINE),
            [
                ("right", "data"),
                ("WRONG", "latency"),
                ("right", "throughput"),
                ("WRONG", "fairness"),
            ],
        )

        Desk(terminal).edit("policy.c", r"raw_smp_processor_id\(\) % mine->nr_sqs", "mine->nr_sqs")
        marks = self.marks(terminal)
        self.assertEqual([mark["right"] for mark in marks.values()], [False] * 4)
        self.assertIn("route() returned NULL", marks["data"]["feedback"])
        self.assert_key_passes(terminal, 6)

    def test_lab_7(self):
        """The page's two fits earn every point.

        :avocado: tags=slow
        """
        terminal = self.terminal(STUDENTS[1])
        for command in commands(PAGES / find_lab(7).page):
            if command == CHECK:
                Desk(terminal).fill_in(Fitting().answers(Desk(terminal)))
            terminal.type(command)
        self.assertIn("8 of 8", terminal.output_of(CHECK))

    def test_lab_7_with_a_secret(self):
        """Only the instructor's key fits, for the student and the instructor alike."""
        terminal, secret = self.terminal(), "--secret-file ../secret"
        (terminal.folder / "secret").write_text("sixteen characters")
        terminal.type("nqlab lab start 7 --secret-file secret mine && cd mine")
        self.assertNotRegex((terminal.folder / "lab.toml").read_text(), "_time|_bandwidth")
        key = json.loads(terminal.type(f"cd .. && {KEY.format(7)} && cd mine"))
        for name, text in key.items():
            (terminal.folder / name).write_text(text)
        self.assertLessEqual({"link", "worst_run", "mine.toml"}, set(self.wrong(terminal)))

        self.copy_key(terminal, 7, secret)
        terminal.type(CHECK)
        # A profile that has seen only small reads fails, whatever the student's copies say.
        shutil.copy(terminal.folder / "first.toml", terminal.folder / "mine.toml")
        (terminal.folder / "large.csv").unlink()
        self.assertEqual(self.wrong(terminal, secret), ["worst_run", "worst_ratio", "mine.toml"])

    def test_lab_8(self):
        """The key's code earns every point, and the usual mistakes lose them. Each builds QEMU.

        :avocado: tags=slow
        """
        terminal, sources = self.terminal(), load_recipe("qemu").digest()
        for command in commands(PAGES / find_lab(8).page):
            if "lab exec" in command:
                self.assertEqual(len(self.wrong(terminal)), 10)
                self.copy_key(terminal, 8)
            if command == CHECK:
                Desk(terminal).fill_in(AddCommand().answers(Desk(terminal)))
            terminal.type(command)
        self.assertIn("10 of 10", terminal.printed[CHECK])

        for mistake in AddCommand.MISTAKES:
            Desk(terminal).edit(*mistake)
        marks = list(self.marks(terminal).values())[4:]
        self.assertEqual([mark["right"] for mark in marks], [False] * 6)
        causes = "the result", "a latency", "SIGSEGV", "'totals'", "'driver 1 5 9", "EINVAL"
        for mark, cause in zip(marks, causes, strict=True):
            self.assertIn(cause, mark["feedback"])
        self.assertEqual(load_recipe("qemu").digest(), sources)

    def test_no_page_or_command_is_left_out(self):
        names = ["README.md", *(lab.page for lab in LABS)]
        pages = {folder / name for folder in (PAGES, NOTES) for name in names}
        self.assertEqual(set(PAGES.rglob("*.md")), pages)
        self.assertTrue(all(hasattr(self, f"test_lab_{lab.number}") for lab in LABS))
        typed = [f"{command} " for page in pages for command in commands(page)]
        for lab in LABS:
            self.assertIn(CHECK, commands(PAGES / lab.page))
            typed.append(KEY.format(lab.number))
        for page in pages:
            for command in commands(page, quoted=True):
                is_synopsis = re.search(r" (N|NAME|FOLDER)\b", command)
                is_run = any(other.startswith(f"{command} ") for other in typed)
                self.assertTrue(is_run or is_synopsis, f"{page}: {command}")

    def test_a_class_from_a_bundle(self):
        """From the import on, there is an empty cache, and no program but setpriv and nqlab."""
        terminal, tools = self.terminal(), Path(self.workdir, "tools")
        tools.mkdir()
        (tools / "setpriv").symlink_to(shutil.which("setpriv"))
        bare = {"PATH": str(tools), "NQLAB_CACHE": str(Path(self.workdir, "a caché"))}
        for command in commands(PAGES / "README.md") + commands(NOTES / "README.md"):
            if "bundle import" in command:
                terminal = Terminal(self, terminal.folder, terminal.env | bare)
            terminal.type(command, [int(command.startswith(CHECK))])
        self.assertEqual(terminal.output_of("doctor").count("imported, "), 4)
        (terminal.folder / "first-lab/answers.txt").write_text(
            terminal.output_of('key 1 --student "Your Name"')
        )
        self.assertIn("Your Name: 7 of 7", terminal.type(f"{CHECK} first-lab"))
        (terminal.folder / "ada/answers.txt").write_text(
            terminal.output_of('key 1 --student "Ada Lovelace"')
        )
        self.assertIn("Ada Lovelace: 7 of 7", terminal.type(f"{CHECK} ada"))

    def every_lab(self, student, copier):
        for number in SOLUTIONS:
            desk, answers = self.solve(number, student)
            self.assert_copying_fails(desk, answers, copier)
            self.assert_wrong_work_fails(number, desk, answers)
            self.assert_key_passes(desk.terminal, number)

    def test_second_student(self):
        """:avocado: tags=slow"""
        self.every_lab(STUDENTS[1], STUDENTS[2])

    def test_third_student(self):
        """:avocado: tags=slow"""
        self.every_lab(STUDENTS[2], STUDENTS[1])
