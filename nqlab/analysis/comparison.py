# SPDX-License-Identifier: GPL-2.0-or-later
"""Compare two results, for the Python interface."""

from dataclasses import dataclass

from nqlab.analysis.differences import build_differences, scenario_differences
from nqlab.analysis.figures import figure
from nqlab.result import Result
from nqlab.scenario.expect import LATENCIES

COMPARED = "iops", "bytes_per_s", *(f"latency_us.{name}" for name in LATENCIES)


@dataclass(frozen=True)
class Comparison:
    ratios: dict[str, float]
    """The second result's figures divided by the first's, by keys such as tenants.L.iops."""
    scenario: dict[str, list[str]]
    """The scenario keys that differ, each with its two values as strings."""
    build: list[str]
    """The parts of the build that differ: emulator, kernel or image."""


def compare_results(first: Result, second: Result) -> Comparison:
    """Compare `second` with `first`. A figure has no ratio if it is missing, or 0 in `first`."""
    ratios = {}
    for key in (f"tenants.{tenant}.{name}" for tenant in first.tenants for name in COMPARED):
        before, after = figure(first, key), figure(second, key)
        if before and after is not None:
            ratios[key] = after / before
    pair = first, second
    return Comparison(ratios, scenario_differences(pair), build_differences(pair))
