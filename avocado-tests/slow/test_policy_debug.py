# SPDX-License-Identifier: GPL-2.0-or-later
"""A user's policy under lockdep and KASAN."""

from labtest import LabTest

from nqlab.base.errors import GuestError
from nqlab.studies.policy_skeleton import POLICIES, SKELETON

DEBUG = "machine.kernel=debug"


class DebugPolicy(LabTest):
    timeout = 7200

    def test_the_example_that_holds_requests_is_clean(self):
        result = self.measure(DEBUG, f"stack={POLICIES / 'quota.c'}", scenario="verify")
        self.assertLess(result.measured_s, 10)

    def test_a_stray_write_is_traced_to_its_line(self):
        old, new = "mine->nr_sqs = blex->", "mine[1].nr_sqs = blex->"
        text = SKELETON.read_text()
        (file := self.new_folder() / "mine.c").write_text(text.replace(old, new))
        line = text[: text.index(old)].count("\n") + 1
        with self.assertRaisesRegex(
            GuestError, rf"not its own\n  at mine\.c:{line}, in mine_start"
        ):
            self.measure(DEBUG, f"stack={file}", scenario="verify")
