# SPDX-License-Identifier: GPL-2.0-or-later
"""Each event once, on the usual kernel."""

from events import EventTest


class Events(EventTest):
    variants = (("stack=daredevil",),)
