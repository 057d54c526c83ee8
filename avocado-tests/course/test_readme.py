# SPDX-License-Identifier: GPL-2.0-or-later
"""Every command of the README, as written."""

import re
from pathlib import Path

from pages import Terminal, commands
from virttest import VirtTest

from nqlab.base.paths import PROJECT

README = PROJECT / "README.md"
LONG = re.compile(r"make |nqlab (sweep|demo|bench|calibrate)\b")


class Readme(VirtTest):
    def reader(self):
        (folder := Path(self.workdir, "reader")).mkdir()
        return Terminal(self, folder, self.env)

    def test_commands(self):
        terminal = self.reader()
        short = [command for command in commands(README, quoted=True) if not LONG.match(command)]
        self.assertTrue(any(command.startswith("nqlab run") for command in short))
        for command in short:
            terminal.type(command)
        for name in re.findall(r"`(results/[^`]+)`", README.read_text()):
            self.assertTrue((terminal.folder / name).exists(), name)
        self.assertEqual(self.processes(), [])

    def test_long_commands(self):
        """`make test` is what runs us, so it is only asked what it would do.

        :avocado: tags=slow
        """
        terminal, checkout = self.reader(), Terminal(self, PROJECT, self.env)
        for command in filter(LONG.match, commands(README, quoted=True)):
            if command.startswith("make test"):
                plan = checkout.type(command.replace("make", "make --dry-run", 1))
                self.assertIn("avocado-tests/run", plan)
            else:
                (checkout if command.startswith("make") else terminal).type(command)

        def words(text):
            """Another compiler gives other digits."""
            return " ".join(re.sub(r"[\d,.─]+", " ", text).split())

        shown = re.findall(r"^    stack .*\n +─+\n(?: {4}.*\n)+", README.read_text(), re.MULTILINE)
        self.assertEqual(len(shown), 2)
        printed = words(checkout.output_of("make demo"))
        for table in shown:
            self.assertIn(words(table), printed)

    def test_how_commands_are_found(self):
        page = Path(self.workdir, "page.md")
        page.write_text(
            "Run `nqlab\ndoctor`, or `nqlab`:\n\n    one \\\n      --long\n\n    two\n\nOutput:\n\n"
            "    a  b\n    ────\n\n```text\n\n    a diagram\n```\n\n```sh\n$ three\n```\n\n"
            "| to | run |\n| see | `nqlab run hol`, `result.json` |\n"
        )
        found = [command.split() for command in commands(page)]
        self.assertEqual(found, [["one", "--long"], ["two"], ["three"]])
        self.assertEqual(commands(page, quoted=True)[::4], ["nqlab doctor", "nqlab run hol"])
