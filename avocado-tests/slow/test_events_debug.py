# SPDX-License-Identifier: GPL-2.0-or-later
"""Each event under lockdep, KASAN, kmemleak and the RCU checks.

The seed and the quantum change how the vCPUs interleave. A short quantum stops a vCPU in the
middle of critical sections, and a long one lets the others get far ahead.
"""

from events import EventTest

DEBUG = "machine.kernel=debug"


class DebugEvents(EventTest):
    timeout = 7200
    variants = (
        (DEBUG, "stack=daredevil", "seed=1", "machine.quantum=8000"),
        (DEBUG, "stack=daredevil", "seed=2", "machine.quantum=701", "machine.cpus=3"),
        (DEBUG, "stack=dare-base", "seed=3", "machine.quantum=50000"),
    )
