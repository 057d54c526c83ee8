# SPDX-License-Identifier: GPL-2.0-or-later
"""Each event under lockdep, KASAN, kmemleak and the RCU checks.

The seed and the quantum change how the vCPUs interleave. A short quantum stops a vCPU in the
middle of critical sections, and a long one lets the others get far ahead.
"""

import random

from events import EVENTS, EventTest


class DebugEvents(EventTest):
    timeout = 7200

    def survive_all(self, seed, *settings):
        order = random.Random(seed).sample(EVENTS, len(EVENTS))
        self.survive(order, "machine.kernel=debug", "timeout=1h", f"seed={seed}", *settings)

    def test_usual_quantum(self):
        self.survive_all(1, "stack=daredevil")

    def test_short_quantum(self):
        self.survive_all(2, "stack=daredevil", "machine.quantum=701", "machine.cpus=3")

    def test_long_quantum(self):
        self.survive_all(3, "stack=daredevil", "machine.quantum=50000", "machine.cpus=2")

    def test_dare_base(self):
        self.survive_all(4, "stack=dare-base", "machine.quantum=3001")

    def test_static_split(self):
        self.survive_all(8, "stack=static-split", "machine.quantum=3001")

    def test_blk_switch(self):
        self.survive_all(5, "stack=blk-switch", "machine.quantum=3001")

    def test_d2fq(self):
        self.survive_all(6, "stack=d2fq", "machine.quantum=3001")

    def test_dare_pack(self):
        self.survive_all(7, "stack=dare-pack", "machine.quantum=701")
