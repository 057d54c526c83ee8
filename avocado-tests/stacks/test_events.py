# SPDX-License-Identifier: GPL-2.0-or-later
"""Each event once, on the usual kernel."""

from events import EVENTS, EventTest


class Events(EventTest):
    def test_first_half(self):
        self.survive(EVENTS[::2], "stack=daredevil")

    def test_second_half(self):
        self.survive(EVENTS[1::2], "stack=daredevil")

    def test_with_requests_held(self):
        self.survive(["elevator", "remove", "reset", "timeout"], "stack=dare-pack")
