# SPDX-License-Identifier: GPL-2.0-or-later
"""The progress of a fit, as a bar."""

from dataclasses import dataclass

from nqlab.base.progress import Report

WIDTH = 20


@dataclass
class Progress:
    report: Report
    steps: int = 1
    done: int = 0
    doing: str = ""
    simulations: int = 0

    def simulated(self) -> None:
        self.simulations += 1
        bar = ("#" * (WIDTH * self.done // self.steps)).ljust(WIDTH, ".")
        self.report(f"[{bar}] {self.doing}; {self.simulations:,} simulations")
